//! The host's own addresses and networks, and arithmetic on any.

use std::collections::BTreeSet;
use std::net::IpAddr;

use brine_filters::ip;
use brine_job::function;
use brine_text::fnmatch;
use brine_value::{Dict, Result, Str, Value, dict};
use ipnet::IpNet;

use super::interfaces::{self, Family, Interface};

/// The addresses of the interfaces whose names match: a list of wildcards, or a comma-separated text.
fn own(family: Family, names: &Value, with_loopback: bool) -> Result<BTreeSet<IpNet>> {
    let patterns: Vec<String> = match names.as_str() {
        Some(text) => text.split(',').map(|name| name.trim().to_owned()).collect(),
        None => names.to()?,
    };
    let is_named =
        |name: &str| names.is_none() || patterns.iter().any(|pattern| fnmatch::matches(name, pattern));
    let named = interfaces::all()?.into_iter().filter(|interface| is_named(&interface.name));
    let addresses = named.flat_map(|interface| interface.addresses).map(|address| address.net);
    Ok(addresses
        .filter(|net| family.has(net.addr()) && (with_loopback || !net.addr().is_loopback()))
        .collect())
}

fn own_ips(
    family: Family,
    names: &Value,
    with_loopback: bool,
    cidr: Option<Str>,
) -> Result<BTreeSet<IpAddr>> {
    let within = cidr.filter(|cidr| !cidr.is_empty()).map(|cidr| subnet(&cidr));
    let is_within = |ip: &IpAddr| within.is_none_or(|net| net.is_some_and(|net| net.contains(ip)));
    Ok(own(family, names, with_loopback)?.iter().map(IpNet::addr).filter(is_within).collect())
}

/// As in Salt, a network that is not valid holds nothing.
fn subnet(cidr: &str) -> Option<IpNet> {
    ip::network(cidr, true).inspect_err(|error| tracing::error!("Invalid CIDR '{cidr}': {error}")).ok()
}

fn texts<T: ToString>(items: impl IntoIterator<Item = T>) -> Vec<String> {
    items.into_iter().map(|item| item.to_string()).collect()
}

/// Lists the IPv4 addresses, of some interfaces, in a network, or of a `type`: `public` or `private`.
#[function("network.ip_addrs", "network.ipaddrs", example = "eth0 cidr=10.0.0.0/8")]
fn ip_addrs(
    #[default(())] interface: Value,
    #[default(false)] include_loopback: bool,
    cidr: Option<Str>,
    r#type: Option<Str>,
) -> Result<Vec<String>> {
    let kind = r#type.filter(|_| cidr.is_none());
    let is_wanted =
        |ip: &IpAddr| kind.as_deref() != Some(if ip::is_private(*ip) { "public" } else { "private" });
    Ok(texts(own_ips(Family::V4, &interface, include_loopback, cidr)?.into_iter().filter(is_wanted)))
}

/// Lists the IPv6 addresses, of some interfaces or in a network.
#[function("network.ip_addrs6", "network.ipaddrs6")]
fn ip_addrs6(
    #[default(())] interface: Value,
    #[default(false)] include_loopback: bool,
    cidr: Option<Str>,
) -> Result<Vec<String>> {
    own_ips(Family::V6, &interface, include_loopback, cidr).map(texts)
}

fn networks(family: Family, names: &Value, with_loopback: bool, verbose: bool) -> Result<Value> {
    let networks: BTreeSet<_> = own(family, names, with_loopback)?.iter().map(IpNet::trunc).collect();
    let describe = |net: &IpNet| {
        let details = dict! {
            "address" => net.network().to_string(),
            "netmask" => net.netmask().to_string(),
            "num_addresses" => ip::size(*net),
            "prefixlen" => net.prefix_len(),
        };
        (net.to_string(), details)
    };
    Ok(if verbose { networks.iter().map(describe).collect::<Dict>().into() } else { texts(networks).into() })
}

/// Lists the IPv4 networks that the host is on, or with `verbose` describes them.
#[function("network.ip_networks")]
fn ip_networks(
    #[default(())] interface: Value,
    #[default(false)] include_loopback: bool,
    #[default(false)] verbose: bool,
) -> Result<Value> {
    networks(Family::V4, &interface, include_loopback, verbose)
}

/// Lists the IPv6 networks that the host is on, or with `verbose` describes them.
#[function("network.ip_networks6")]
fn ip_networks6(
    #[default(())] interface: Value,
    #[default(false)] include_loopback: bool,
    #[default(false)] verbose: bool,
) -> Result<Value> {
    networks(Family::V6, &interface, include_loopback, verbose)
}

/// Lists the IPv4 networks that the host, or some of its interfaces, are on.
#[function("network.subnets")]
fn subnets(#[default(())] interfaces: Value) -> Result<Value> {
    networks(Family::V4, &interfaces, false, false)
}

/// Lists the IPv6 networks that the host is on.
#[function("network.subnets6")]
fn subnets6() -> Result<Value> {
    networks(Family::V6, &Value::None, false, false)
}

/// Tells whether the host has an address in a network.
#[function("network.in_subnet", example = "10.0.0.0/16")]
fn in_subnet(cidr: Str) -> Result<bool> {
    let Some(net) = subnet(&cidr) else { return Ok(false) };
    let family = if net.addr().is_ipv4() { Family::V4 } else { Family::V6 };
    Ok(own(family, &Value::None, false)?.iter().any(|own| net.contains(&own.addr())))
}

/// Describes every interface.
#[function("network.interfaces")]
fn all_interfaces() -> Result<Dict> {
    Ok(interfaces::all()?.iter().map(|interface| (&interface.name, interface.describe())).collect())
}

/// As in Salt, the complaint about an unknown interface is the result.
fn about(name: &str, detail: impl Fn(&Interface) -> Option<Value>) -> Result<Value> {
    let all = interfaces::all()?;
    Ok(match all.iter().find(|interface| interface.name == name) {
        Some(interface) => detail(interface).unwrap_or("".into()),
        None => {
            let names: Vec<_> = all.iter().map(|interface| interface.name.as_str()).collect();
            format!("Interface \"{name}\" not in available interfaces: \"{}\"", names.join("\", \"")).into()
        }
    })
}

/// Returns an interface's hardware address.
#[function("network.hw_addr", "network.hwaddr", example = "eth0")]
fn hw_addr(iface: Str) -> Result<Value> {
    about(&iface, |interface| interface.hardware.as_ref().map(Value::from))
}

/// Describes an interface's IPv4 addresses.
#[function("network.interface", example = "eth0")]
fn interface(iface: Str) -> Result<Value> {
    about(&iface, |interface| interface.describe().get("inet"))
}

/// Returns an interface's first IPv4 address.
#[function("network.interface_ip", example = "eth0")]
fn interface_ip(iface: Str) -> Result<Value> {
    about(&iface, |interface| interface.describe().get("inet")?.as_list()?.get(0)?.get("address"))
}

/// Lists the interfaces that have an IPv4 address that starts with some text.
#[function("network.ifacestartswith", example = "10.0")]
fn ifacestartswith(cidr: Str) -> Result<Vec<String>> {
    let addresses = interfaces::all()?.into_iter().flat_map(|interface| interface.addresses);
    let primary = addresses.filter(|address| address.ip().is_ipv4() && !address.secondary);
    Ok(primary
        .filter(|address| address.ip().to_string().starts_with(&*cidr))
        .map(|address| address.label)
        .collect())
}

/// Tells whether an address, or any of a list of them, is in a network.
#[function("network.ip_in_subnet", example = "172.17.0.4 172.16.0.0/12")]
fn ip_in_subnet(ip_addr: Vec<Str>, cidr: Str) -> Result<bool> {
    let Some(net) = subnet(&cidr) else { return Ok(false) };
    let addresses = ip_addr.iter().map(|ip| ip::address(ip)).collect::<Result<Vec<_>>>()?;
    Ok(addresses.iter().any(|ip| net.contains(ip)))
}

/// Returns the network that an address is in, given its prefix or a netmask.
#[function("network.calc_net", example = "172.17.0.5 255.255.255.240")]
fn calc_net(ip_addr: Str, netmask: Option<Str>) -> Result<String> {
    let cidr = netmask.map_or_else(|| ip_addr.to_string(), |mask| format!("{ip_addr}/{mask}"));
    Ok(ip::network(&cidr, false)?.to_string())
}

/// Returns a network's first address, netmask and broadcast address.
#[function("network.convert_cidr", example = "172.31.0.0/16")]
fn convert_cidr(cidr: Str) -> Result<Dict> {
    let net = ip::network(&cidr, false)?;
    Ok(dict! {
        "network" => net.network().to_string(),
        "netmask" => net.netmask().to_string(),
        "broadcast" => net.broadcast().to_string(),
    })
}

/// Tells whether an address is set aside for private use.
#[function("network.is_private", example = "10.0.0.3")]
fn is_private(ip_addr: Str) -> Result<bool> {
    ip::address(&ip_addr).map(ip::is_private)
}

/// Tells whether an address is a loopback address.
#[function("network.is_loopback", example = "127.0.0.1")]
fn is_loopback(ip_addr: Str) -> Result<bool> {
    Ok(ip::address(&ip_addr)?.is_loopback())
}

/// Returns the name of an address's PTR record.
#[function("network.reverse_ip", example = "172.17.0.4")]
fn reverse_ip(ip_addr: Str) -> Result<String> {
    Ok(match ip::address(&ip_addr)? {
        IpAddr::V4(ip) => {
            format!("{}.in-addr.arpa", std::net::Ipv4Addr::from_bits(ip.to_bits().swap_bytes()))
        }
        IpAddr::V6(ip) => {
            format!("{:032x}", ip.to_bits()).chars().rev().flat_map(|digit| [digit, '.']).collect::<String>()
                + "ip6.arpa"
        }
    })
}

/// Returns an IPv4 address, or its first parts, in hexadecimal.
#[function("network.iphexval", example = "10.0.0.1")]
fn iphexval(ip: Str) -> Result<String> {
    ip.split('.').map(|part| Ok(format!("{:02X}", Value::from(part).to::<u16>()?))).collect()
}
