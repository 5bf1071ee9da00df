//! The grains of a proxy minion, which describe its device and not this host.

use brine_config::{Identity, opt};
use brine_value::{Dict, Result};

use super::custom;
use crate::{proxy, standalone};

/// What Salt gives the value `proxy`, until the driver says otherwise.
const UNKNOWN: [&str; 9] = [
    "kernel",
    "kernelrelease",
    "kernelversion",
    "os",
    "os_family",
    "osarch",
    "osfinger",
    "osfullname",
    "osrelease",
];

pub(super) fn add(grains: &Dict, identity: &Identity, is_connected: bool) -> Result<()> {
    grains.remove("server_id");
    grains.update(&UNKNOWN.into_iter().map(|name| (name, "proxy")).collect());
    if !is_connected {
        return Ok(());
    }
    custom::Modules::find(identity)?.add(grains)?;
    if identity.options().get(opt::PROXY_MERGE_GRAINS_IN_MODULE) != Some(false) {
        grains.update(&proxy::grains(&standalone::errand(identity.clone())?)?);
    }
    Ok(())
}
