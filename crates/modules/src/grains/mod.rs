//! Grains: collecting them, and the `grains.*` functions.

mod addresses;
mod custom;
mod device;
mod distribution;
mod hardware;
mod host;
mod platform;
mod process;
mod read;
mod root;
mod virtualization;
mod write;

use std::path::PathBuf;
use std::sync::Arc;

use brine_config::{Identity, MinionId, Options, opt};
use brine_text::fnmatch;
use brine_text::regex::{Flags, Regex};
use brine_value::{Backing, Dict, Result, Value, dict};

use host::Host;
use root::Root;

brine_job::register!(brine_state::GRAIN_SOURCES, fn(&Identity) -> Result<Dict> = refresh);

/// A new identity for the minion that `options` describe, with its grains and no pillar.
pub fn identify(options: Options) -> Result<Identity> {
    let identity = Identity::new(MinionId::new(&options.get(opt::ID))?, options, &Dict::new());
    Ok(identity.with_grains(&collect(&identity, false)?))
}

/// As [`identify`], but nothing is gathered until a grain is read. Only a deep merge can fail.
pub(crate) fn identify_on_demand(options: Options) -> Result<Identity> {
    let identity = Identity::new(MinionId::new(&options.get(opt::ID))?, options, &Dict::new());
    Ok(identity.with_grains_on_demand(|identity| {
        gather(identity, false).inspect_err(|error| tracing::error!("No grains: {error}")).unwrap_or_default()
    }))
}

fn collect(identity: &Identity, is_connected: bool) -> Result<Dict> {
    gather(identity, is_connected).inspect(Dict::complete)
}

/// The core grains, then over them those of `_grains`, the `grains` file and the `grains` option.
/// A device is asked for its own only if it `is_connected`. Core grains wait until they are read, if
/// nothing here depends on them.
fn gather(identity: &Identity, is_connected: bool) -> Result<Dict> {
    let (mut grains, options) = (Dict::new(), identity.options());
    if options.get(opt::SKIP_GRAINS) {
        return Ok(grains);
    }
    let (blacklist, mut waiting) = (options.get(opt::GRAINS_BLACKLIST), None);
    if options.is_proxy() {
        process::add(&grains, options);
        device::add(&grains, identity, is_connected)?;
    } else {
        let (host, custom) = (Host::new(Root::system(), options), custom::Modules::find(identity)?);
        if custom.is_empty() && !options.get(opt::GRAINS_DEEP_MERGE) && blacklist.is_empty() {
            waiting = Some(Arc::new(host));
        } else {
            grains = host.all();
            custom.add(&grains)?;
        }
    }

    match read_file(options) {
        Ok(own) if options.get(opt::GRAINS_DEEP_MERGE) => brine_value::merge::update(&grains, &own, false)?,
        Ok(own) => grains.update(&own),
        Err(error) => tracing::warn!("Bad syntax in grains file! Skipping. {error}"),
    }
    for pattern in blacklist {
        let regex = Regex::new(&pattern, Flags::NONE).ok();
        let is_listed = |name: &str| {
            fnmatch::matches(name, &pattern)
                || regex.as_ref().is_some_and(|regex| matches!(regex.full_match(name), Ok(Some(_))))
        };
        grains.edit(|entries| entries.retain(|name, _| !name.as_str().is_some_and(is_listed)));
    }
    grains.update(&options.get(opt::GRAINS));
    Ok(match waiting {
        Some(host) => Dict::backed(host, grains.edit(std::mem::take)),
        None => grains,
    })
}

/// Grains as they are now, with the `grains` option as the configuration files have it now.
pub fn refresh(identity: &Identity) -> Result<Dict> {
    let options = identity.options();
    let Some(folder) = options.value("config_dir") else { return collect(identity, true) };
    let fixed = dict! { "id" => options.get(opt::ID) };
    if options.is_proxy() {
        fixed.insert(opt::PROXYID.name, identity.id());
    }
    match brine_config::load(options.role(), Some(&folder.to::<PathBuf>()?), &fixed) {
        Ok(now) => {
            collect(&identity.with_options(options.with(&dict! { "grains" => now.get(opt::GRAINS) })?), true)
        }
        Err(error) => {
            tracing::warn!("Keeping the 'grains' option as it was: {error}");
            collect(identity, true)
        }
    }
}

fn file_path(options: &Options) -> PathBuf {
    let conf_file = options.get(opt::CONF_FILE);
    match options.is_proxy() {
        true => conf_file.with_file_name("proxy.d").join(options.get(opt::ID)).join("grains"),
        false => conf_file.with_file_name("grains"),
    }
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
