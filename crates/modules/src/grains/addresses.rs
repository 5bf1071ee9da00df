//! Grains about names, addresses and the resolver's settings.

use std::net::IpAddr;

use brine_config::host::{self, Hosts};
use brine_config::{Options, opt};
use brine_value::{Dict, Value, dict};
use ipnet::IpNet;

use super::Root;
use crate::network::interfaces::{self, Family, Interface};
use crate::network::{resolver, routes};

pub(super) fn add(grains: &Dict, root: &Root, options: &Options) {
    let interfaces = interfaces::all().unwrap_or_else(|error| {
        tracing::warn!("The network grains are empty: {error}");
        Vec::new()
    });
    add_addresses(grains, &interfaces);
    add_interfaces(grains, &interfaces);
    let wants_fqdns = options.get(opt::ENABLE_FQDNS_GRAINS);
    grains.insert("fqdns", if wants_fqdns { resolver::names_of(&interfaces) } else { Vec::new() });

    let [ip4, ip6] = [Family::V4, Family::V6].map(|family| {
        let route = routes::read(family).find(routes::Route::is_default);
        route.map_or(false.into(), |route| {
            route.gateway().map_or(Value::Bool(true), |ip| ip.to_string().into())
        })
    });
    grains.update(&dict! { "ip_gw" => ip4.is_truthy() || ip6.is_truthy(), "ip4_gw" => ip4, "ip6_gw" => ip6 });
    if let Some(text) =
        root.text("/run/systemd/resolve/resolv.conf").or_else(|| root.text("/etc/resolv.conf"))
    {
        grains.insert("dns", dns(&text));
    }
}

fn texts(addresses: impl IntoIterator<Item = IpAddr>) -> Vec<String> {
    addresses.into_iter().map(|address| address.to_string()).collect()
}

pub(super) fn add_names(grains: &Dict) {
    let name = host::name();
    let hosts = Hosts::about(&name);
    let fqdn = hosts.canonical(&name).unwrap_or(&name);
    let (short, domain) = fqdn.split_once('.').unwrap_or((fqdn, ""));
    grains.update(&dict! { "localhost" => &name, "fqdn" => fqdn, "host" => short, "domain" => domain });
}

fn add_addresses(grains: &Dict, interfaces: &[Interface]) {
    let name = host::name();
    let hosts = Hosts::about(&name);
    let fqdn = hosts.canonical(&name).unwrap_or(&name);
    for (family, all, named) in [(Family::V4, "ipv4", "fqdn_ip4"), (Family::V6, "ipv6", "fqdn_ip6")] {
        grains.insert(all, texts(interfaces::ips(interfaces, family)));
        let listed: std::collections::BTreeSet<_> =
            hosts.addresses(fqdn).filter(|ip| family.has(*ip)).collect();
        grains.insert(named, texts(listed));
    }
}

fn add_interfaces(grains: &Dict, interfaces: &[Interface]) {
    let table = |family: Option<Family>| -> Dict {
        let of = |interface: &Interface| {
            let mut addresses: Vec<_> = interface.addresses.iter().collect();
            addresses.sort_by_key(|address| (address.secondary, address.ip().is_ipv6()));
            texts(
                addresses
                    .iter()
                    .map(|address| address.ip())
                    .filter(|ip| family.is_none_or(|family| family.has(*ip))),
            )
        };
        interfaces.iter().map(|interface| (&interface.name, of(interface))).collect()
    };
    let hardware =
        interfaces.iter().filter_map(|interface| Some((&interface.name, interface.hardware.as_ref()?)));
    grains.update(&dict! {
        "hwaddr_interfaces" => hardware.collect::<Dict>(),
        "ip4_interfaces" => table(Some(Family::V4)),
        "ip6_interfaces" => table(Some(Family::V6)),
        "ip_interfaces" => table(None),
    });
}

fn dns(resolv_conf: &str) -> Dict {
    fn add_new<T: PartialEq>(list: &mut Vec<T>, items: impl IntoIterator<Item = T>) {
        for item in items {
            if !list.contains(&item) {
                list.push(item);
            }
        }
    }
    let (mut servers, mut search, mut sortlist, mut options, mut domain) =
        (vec![], vec![], vec![], vec![], "");
    for line in resolv_conf.lines() {
        let mut words = line.split_whitespace().take_while(|word| !word.starts_with(['#', ';']));
        match words.next().unwrap_or_default().to_ascii_lowercase().as_str() {
            "nameserver" => add_new(&mut servers, words.next().filter(|word| server_address(word).is_some())),
            "domain" => domain = words.next().unwrap_or(domain),
            "search" => search = words.collect(),
            "sortlist" => add_new(&mut sortlist, words.filter_map(sorted_network)),
            "options" => add_new(&mut options, words.next()),
            _ => {}
        }
    }
    let of = |family: Family| -> Vec<&str> {
        servers.iter().copied().filter(|word| server_address(word).is_some_and(|ip| family.has(ip))).collect()
    };
    dict! {
        "nameservers" => servers.clone(),
        "ip4_nameservers" => of(Family::V4),
        "ip6_nameservers" => of(Family::V6),
        "sortlist" => sortlist,
        "domain" => domain,
        "search" => search,
        "options" => options,
    }
}

fn server_address(word: &str) -> Option<IpAddr> {
    word.split('%').next()?.parse().ok()
}

/// An address without a mask has that of its class.
fn sorted_network(word: &str) -> Option<String> {
    let (address, mask) = word.split_once('/').unwrap_or((word, ""));
    let address: IpAddr = address.parse().ok()?;
    let prefix = match address {
        _ if !mask.is_empty() => {
            mask.parse().ok().or_else(|| ipnet::ip_mask_to_prefix(mask.parse().ok()?).ok())?
        }
        IpAddr::V4(address) => 8 + 8 * address.to_bits().leading_ones().min(2) as u8,
        IpAddr::V6(_) => 128,
    };
    let network = IpNet::new(address, prefix).ok()?;
    Some(format!("{}/{}", network.network(), network.netmask()))
}

#[test]
fn resolver_settings_are_listed() {
    let found = dns(
        "nameserver 10.0.0.2 # ours\nnameserver fe80::1%eth0\nsearch a.org b.org\nsortlist 130.155.1.0\n",
    );
    assert_eq!(
        format!("{found:?}"),
        "{'nameservers': ['10.0.0.2', 'fe80::1%eth0'], 'ip4_nameservers': ['10.0.0.2'], \
         'ip6_nameservers': ['fe80::1%eth0'], 'sortlist': ['130.155.0.0/255.255.0.0'], 'domain': '', \
         'search': ['a.org', 'b.org'], 'options': []}"
    );
}
