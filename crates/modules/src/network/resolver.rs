//! Asking the system's resolver, which may ask DNS.

use std::collections::BTreeSet;
use std::net::{IpAddr, ToSocketAddrs};

use brine_job::function;
use brine_value::{Dict, Result, dict};

use super::interfaces::{self, Family, Interface};

/// A host's addresses, in the resolver's order.
pub(crate) fn addresses(host: &str) -> Vec<IpAddr> {
    (host, 0).to_socket_addrs().into_iter().flatten().map(|address| address.ip()).collect()
}

/// Of an address's names, the first that has a dot.
fn name_of(ip: IpAddr) -> Option<String> {
    let output = super::run("getent", &["hosts", &ip.to_string()]).ok()?;
    let text = String::from_utf8_lossy(&output.stdout);
    let mut names = text.lines().next()?.split_whitespace().skip(1);
    names.clone().find(|name| name.contains('.')).or(names.next()).map(str::to_owned)
}

/// The names of all addresses but those of the loopback.
pub(crate) fn names_of(interfaces: &[Interface]) -> Vec<String> {
    let ips = [Family::V4, Family::V6].into_iter().flat_map(|family| interfaces::ips(interfaces, family));
    ips.filter(|ip| !ip.is_loopback()).filter_map(name_of).collect::<BTreeSet<_>>().into_iter().collect()
}

/// Returns the host's name.
#[function("network.get_hostname")]
fn get_hostname() -> Result<String> {
    Ok(brine_config::host::name())
}

/// Returns the host's fully qualified name, as the resolver has it.
#[function("network.get_fqdn")]
fn get_fqdn() -> Result<String> {
    let name = brine_config::host::name();
    Ok(addresses(&name).first().copied().and_then(name_of).unwrap_or(name))
}

/// Returns the names that the resolver has for the host's addresses.
#[function("network.fqdns")]
fn fqdns() -> Result<Dict> {
    Ok(dict! { "fqdns" => names_of(&interfaces::all()?) })
}
