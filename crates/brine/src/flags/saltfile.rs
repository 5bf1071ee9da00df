//! A Saltfile: default flags for each command, as `{command: {flag: value}}`.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use brine_value::{Dict, Error, Result, Value};
use clap::parser::ValueSource;
use clap::{ArgMatches, Command};

/// The flags that the Saltfile adds to those already given.
pub fn flags(command: &Command, given: &ArgMatches) -> Result<Vec<OsString>> {
    let usual = || [Some("Saltfile".into()), std::env::home_dir().map(|home| home.join(".salt/Saltfile"))];
    let named = given.try_get_one::<PathBuf>("saltfile").ok().flatten().cloned();
    match named.or_else(|| usual().into_iter().flatten().find(|path| path.is_file())) {
        Some(path) => read(&path, command, given).map_err(|error| error.context(path.display())),
        None => Ok(Vec::new()),
    }
}

fn read(path: &Path, command: &Command, given: &ArgMatches) -> Result<Vec<OsString>> {
    let bytes = std::fs::read(path).map_err(|error| Error::io(&error, path))?;
    let all: Option<Dict> =
        brine_yaml::load(&brine_text::codec::source_text(&bytes)?, brine_yaml::Dicts::Plain)?.to()?;
    let section: Option<Dict> = all.unwrap_or_default().get(command.get_name()).unwrap_or_default().to()?;
    let mut words = Vec::new();
    for (key, value) in section.unwrap_or_default().entries().iter() {
        let flag = command.get_arguments().find(|flag| *key == flag.get_id().as_str());
        let Some((flag, long)) = flag.and_then(|flag| Some((flag, flag.get_long()?))) else {
            return Err(Error::value_error(format!("{} has no flag for '{key}'", command.get_name())));
        };
        if given.value_source(flag.get_id().as_str()) == Some(ValueSource::CommandLine) {
            continue;
        }
        if flag.get_action().takes_values() {
            words.extend(value.to::<Vec<Value>>()?.iter().map(|each| format!("--{long}={each}").into()));
        } else if value.is_truthy() {
            words.push(format!("--{long}").into());
        }
    }
    Ok(words)
}
