//! Grains: collecting them, and the `grains.*` functions.

mod addresses;
mod distribution;
mod hardware;
mod platform;
mod process;
mod read;
mod root;
mod virtualization;
mod write;

use std::path::PathBuf;

use brine_config::{Options, opt};
use brine_text::fnmatch;
use brine_text::regex::{Flags, Regex};
use brine_value::{Dict, Result, Value, dict};

use root::Root;

brine_job::inventory::submit!(brine_state::GrainSource(refresh));

/// The core grains, then the `grains` file over them, then the `grains` option over both.
pub fn collect(options: &Options) -> Result<Dict> {
    let grains = Dict::new();
    if options.get(opt::SKIP_GRAINS) {
        return Ok(grains);
    }
    let root = Root::system();
    process::add(&grains, options);
    addresses::add(&grains, &root, options);
    platform::add(&grains, &root);
    hardware::add(&grains, &root, options);
    virtualization::add(&grains, &root);

    match read_file(options) {
        Ok(own) if options.get(opt::GRAINS_DEEP_MERGE) => brine_value::merge::update(&grains, &own, false)?,
        Ok(own) => grains.update(&own),
        Err(error) => tracing::warn!("Bad syntax in grains file! Skipping. {error}"),
    }
    for pattern in options.get(opt::GRAINS_BLACKLIST) {
        let regex = Regex::new(&pattern, Flags::NONE).ok();
        let is_listed = |name: &str| {
            fnmatch::matches(name, &pattern)
                || regex.as_ref().is_some_and(|regex| matches!(regex.full_match(name), Ok(Some(_))))
        };
        grains.edit(|entries| entries.retain(|name, _| !name.as_str().is_some_and(is_listed)));
    }
    grains.update(&options.get(opt::GRAINS));
    Ok(grains)
}

/// As [`collect`], with the `grains` option as the configuration files have it now.
pub fn refresh(options: &Options) -> Result<Dict> {
    let Some(folder) = options.value("config_dir") else { return collect(options) };
    let fixed = dict! { "id" => options.get(opt::ID) };
    match brine_config::load(options.role(), Some(&folder.to::<PathBuf>()?), &fixed) {
        Ok(now) => collect(&options.with(&dict! { "grains" => now.get(opt::GRAINS) })?),
        Err(error) => {
            tracing::warn!("Keeping the 'grains' option as it was: {error}");
            collect(options)
        }
    }
}

fn file_path(options: &Options) -> PathBuf {
    options.get(opt::CONF_FILE).with_file_name("grains")
}

fn read_file(options: &Options) -> Result<Dict> {
    let found = brine_config::read_mapping(&file_path(options), brine_yaml::load_standard)?;
    Ok(found.unwrap_or_default().0)
}

/// Sets the grains that have a value.
fn add_present<T: Into<Value>>(grains: &Dict, pairs: impl IntoIterator<Item = (&'static str, Option<T>)>) {
    for (name, value) in pairs {
        if let Some(value) = value {
            grains.insert(name, value);
        }
    }
}
