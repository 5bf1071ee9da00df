//! Which Python runs extensions, and whether it may have Salt.

use std::env;
use std::path::{Path, PathBuf};

use brine_config::{Options, opt};
use brine_os::process::{is_executable, which};
use brine_value::{Error, Result};

/// That of Salt's own packages, for which a fleet's extensions have their libraries installed.
const ONEDIR: &str = "/opt/saltstack/salt/bin/python3";

fn named(options: &Options) -> Option<PathBuf> {
    let variable = env::var_os("BRINE_PYTHON").filter(|path| !path.is_empty());
    variable.map(PathBuf::from).or_else(|| options.get(opt::PYTHON_INTERPRETER))
}

pub(crate) fn find(options: &Options) -> Result<PathBuf> {
    let named = named(options);
    let found = match &named {
        Some(name) => which(&name.to_string_lossy()),
        None if is_executable(Path::new(ONEDIR)) => Some(ONEDIR.into()),
        None => which("python3"),
    };
    found.ok_or_else(|| {
        Error::execution(format!(
            "Python extensions need an interpreter, and {} was not found. Install python3, or name one in \
             the option python_interpreter or in BRINE_PYTHON.",
            named.unwrap_or_else(|| "python3".into()).display()
        ))
    })
}

pub(crate) fn allows_fallback(options: &Options) -> bool {
    match env::var("BRINE_PYTHON_FALLBACK").ok().filter(|word| !word.is_empty()) {
        Some(word) => !matches!(word.to_lowercase().as_str(), "0" | "false" | "no" | "off"),
        None => options.get(opt::PYTHON_FALLBACK).unwrap_or(true),
    }
}

/// Whether it is worth starting Python to ask for a name that nothing else has. An interpreter that
/// the user named is always asked. For another, Salt must be in one of the usual places.
pub(crate) fn may_fall_back(options: &Options) -> bool {
    allows_fallback(options) && (named(options).is_some() || find(options).is_ok_and(|path| has_salt(&path)))
}

fn has_salt(interpreter: &Path) -> bool {
    let paths = [Some(interpreter.to_owned()), interpreter.canonicalize().ok()];
    let prefixes = paths.iter().flatten().filter_map(|path| path.parent()?.parent());
    let prefixes = prefixes.flat_map(|prefix| [prefix.to_owned(), prefix.join("local")]);
    let mut folders: Vec<_> = env::split_paths(&env::var_os("PYTHONPATH").unwrap_or_default()).collect();
    for prefix in prefixes.chain(env::home_dir().map(|home| home.join(".local"))) {
        let pattern =
            format!("{}/lib*/python3*/*-packages", glob::Pattern::escape(&prefix.to_string_lossy()));
        folders.extend(glob::glob(&pattern).into_iter().flatten().flatten());
    }
    let holds_salt =
        |folder: &PathBuf| folder.join("salt/__init__.py").exists() || folder.join("saltext").exists();
    folders.iter().filter(|folder| folder.is_absolute()).any(holds_salt)
}
