//! The kernel's routing tables, and the functions that show them.

use std::net::IpAddr;

use brine_job::function;
use brine_value::{Dict, Error, Result, Str, Value, dict};
use ipnet::IpNet;

use super::interfaces::Family;
use super::{proc_table, run};

pub(crate) struct Route {
    destination: IpNet,
    next_hop: IpAddr,
    flags: u32,
    interface: String,
}

const REJECT: u32 = 0x200;

impl Route {
    pub(crate) fn is_default(&self) -> bool {
        self.destination.prefix_len() == 0
    }

    pub(crate) fn gateway(&self) -> Option<IpAddr> {
        Some(self.next_hop).filter(|ip| !ip.is_unspecified())
    }

    fn parse(family: Family, row: &[String]) -> Option<Self> {
        let hex = |column: usize| u128::from_str_radix(row.get(column)?, 16).ok();
        let (destination, prefix, next_hop, flags, interface) = match family {
            Family::V4 => {
                let ip = |column| Some(IpAddr::from(u32::try_from(hex(column)?).ok()?.to_ne_bytes()));
                (ip(1)?, hex(7)?.count_ones().into(), ip(2)?, hex(3)?, row.first()?)
            }
            Family::V6 => {
                let ip = |column| Some(IpAddr::from(hex(column)?.to_be_bytes()));
                (ip(0)?, hex(1)?, ip(4)?, hex(8)?, row.get(9)?)
            }
        };
        let destination = IpNet::new(destination, prefix.try_into().ok()?).ok()?;
        Some(Self { destination, next_hop, flags: flags.try_into().ok()?, interface: interface.clone() })
    }

    fn describe(&self) -> Dict {
        let (family, destination, netmask) = match self.destination {
            IpNet::V4(net) => (Family::V4, net.addr().to_string(), net.netmask().to_string()),
            IpNet::V6(net) => (Family::V6, net.to_string(), String::new()),
        };
        dict! {
            "addr_family" => family.name(),
            "destination" => destination,
            "gateway" => self.next_hop.to_string(),
            "netmask" => netmask,
            "flags" => [(1, 'U'), (2, 'G'), (4, 'H')].iter().filter(|(bit, _)| self.flags & bit != 0).map(|(_, letter)| letter).collect::<String>(),
            "interface" => &self.interface,
        }
    }
}

/// The routes that lead somewhere, read as they are asked for: a router has a million.
pub(crate) fn read(family: Family) -> impl Iterator<Item = Route> {
    let rows = proc_table(if family == Family::V4 { "route" } else { "ipv6_route" });
    rows.filter_map(move |row| Route::parse(family, &row)).filter(|route| route.flags & REJECT == 0)
}

fn described(family: Option<Str>, wanted: fn(&Route) -> bool) -> Result<Vec<Dict>> {
    let families = [Family::V4, Family::V6].into_iter();
    let families: Vec<_> =
        families.filter(|known| family.as_deref().is_none_or(|name| name == known.name())).collect();
    if families.is_empty() {
        return Err(Error::execution(format!("Invalid address family {}", family.unwrap_or_default())));
    }
    Ok(families.into_iter().flat_map(read).filter(wanted).map(|route| route.describe()).collect())
}

/// Lists the routes, or those of one family: `inet` or `inet6`.
#[function("network.routes")]
fn routes(family: Option<Str>) -> Result<Vec<Dict>> {
    described(family, |_| true)
}

/// Lists the default routes, or those of one family: `inet` or `inet6`.
#[function("network.default_route")]
fn default_route(family: Option<Str>) -> Result<Vec<Dict>> {
    described(family, Route::is_default)
}

/// Returns the gateway, the interface and the source address that packets to an address would use.
#[function("network.get_route", example = "10.0.0.1")]
fn get_route(ip: Str) -> Result<Dict> {
    let output = run("ip", &["route", "get", "to", &ip])?;
    if !output.success() {
        return Err(Error::execution(format!(
            "no route to {ip}: {}",
            String::from_utf8_lossy(&output.stderr).trim()
        )));
    }
    let text = String::from_utf8_lossy(&output.stdout);
    let after = |word: &str| Value::from(text.split_whitespace().skip_while(|seen| *seen != word).nth(1));
    Ok(
        dict! { "destination" => &ip, "gateway" => after("via"), "interface" => after("dev"), "source" => after("src") },
    )
}

#[test]
fn a_default_route_is_read_from_either_table() {
    let parse = |family, line: &str| {
        let row: Vec<_> = line.split(' ').map(str::to_owned).collect();
        let route = Route::parse(family, &row).unwrap();
        (route.is_default(), route.gateway().unwrap().to_string(), route.interface)
    };
    assert_eq!(
        parse(Family::V4, "eth0 00000000 0A01010A 0003 0 0 0 00000000"),
        (true, "10.1.1.10".into(), "eth0".into())
    );
    let line = "0 00 0 00 fe800000000000000000000000000001 400 1 0 00000003 eth1";
    assert_eq!(parse(Family::V6, line), (true, "fe80::1".into(), "eth1".into()));
}
