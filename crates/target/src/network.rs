//! Targets by address or subnet.

use std::net::IpAddr;
use std::str::FromStr;

use brine_value::{Dict, Error, Value};
use ipnet::IpNet;

pub(crate) struct Network(IpNet);

impl FromStr for Network {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let invalid = |why: &str| {
            Error::value_error(format!("Invalid IP/CIDR target: {}{why}", crate::shortened(text)))
        };
        let network = parse(text).ok_or_else(|| invalid(""))?;
        if network.addr() != network.network() {
            return Err(invalid(&format!(" has host bits set; its network is {}", network.trunc())));
        }
        Ok(Self(network))
    }
}

/// An address alone, or with a prefix length, a netmask or a hostmask.
fn parse(text: &str) -> Option<IpNet> {
    let Some((address, mask)) = text.split_once('/') else {
        return text.parse::<IpAddr>().ok().map(IpNet::from);
    };
    let address = address.parse().ok()?;
    match mask.parse() {
        Ok(IpAddr::V4(mask)) if matches!(address, IpAddr::V4(_)) => {
            [mask, !mask].into_iter().find_map(|mask| IpNet::with_netmask(address, mask.into()).ok())
        }
        _ => IpNet::new(address, mask.parse().ok()?).ok(),
    }
}

impl Network {
    pub(crate) fn matches(&self, grains: &Dict) -> bool {
        let holds = |address: &Value| {
            let unscoped = address.as_str().and_then(|text| text.split('%').next());
            unscoped.and_then(|text| text.parse::<IpAddr>().ok()).is_some_and(|ip| self.0.contains(&ip))
        };
        let grain = grains.get(if matches!(self.0, IpNet::V4(_)) { "ipv4" } else { "ipv6" });
        grain.is_some_and(|grain| {
            grain.as_sequence().map_or_else(|| holds(&grain), |all| all.iter().any(holds))
        })
    }
}
