//! Addresses and networks as Python's `ipaddress` reads, prints and classifies them.

use std::fmt;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use brine_value::{Error, Result, Value, repr};
use ipnet::IpNet;

/// The most hosts of one network that are listed.
pub const MAX_HOSTS: u128 = 1 << 20;

const PRIVATE: &str = "0.0.0.0/8 10.0.0.0/8 127.0.0.0/8 169.254.0.0/16 172.16.0.0/12 192.0.0.0/29 \
    192.0.0.170/31 192.0.2.0/24 192.168.0.0/16 198.18.0.0/15 198.51.100.0/24 203.0.113.0/24 240.0.0.0/4 \
    ::/127 100::/64 2001::/23 2001:db8::/32 fc00::/7 fe80::/10";
const RESERVED: &str = "240.0.0.0/4 ::/3 4000::/2 8000::/2 c000::/3 e000::/4 f000::/5 f800::/6 fe00::/9";

/// An address, with a zone and a prefix length if it was written with them.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Interface {
    pub address: IpAddr,
    zone: Option<String>,
    prefix: Option<u8>,
}

impl Interface {
    /// `address[%zone][/prefix]`. For IPv4 the prefix may be a net mask or a host mask.
    pub fn parse(text: &str) -> Option<Self> {
        let (address, prefix) =
            text.split_once('/').map_or((text, None), |(address, prefix)| (address, Some(prefix)));
        let (address, zone) = match address.split_once('%') {
            Some((_, zone)) if zone.is_empty() || zone.contains('%') => return None,
            Some((address, zone)) => (IpAddr::V6(address.parse().ok()?), Some(zone.to_owned())),
            None => (address.parse().ok()?, None),
        };
        let prefix = match prefix {
            Some(prefix) => Some(IpNet::new(address, prefix_length(prefix, address)?).ok()?.prefix_len()),
            None => None,
        };
        Some(Self { address, zone, prefix })
    }

    /// Text, an integer, or 4 or 16 bytes.
    pub fn from_value(value: &Value) -> Option<Self> {
        let address = match (value, value.to_bigint()) {
            (Value::Bytes(bytes), _) => <[u8; 4]>::try_from(&**bytes)
                .map(IpAddr::from)
                .or(<[u8; 16]>::try_from(&**bytes).map(IpAddr::from))
                .ok()?,
            (_, Some(number)) => match u32::try_from(&number) {
                Ok(bits) => Ipv4Addr::from(bits).into(),
                Err(_) => Ipv6Addr::from(u128::try_from(&number).ok()?).into(),
            },
            _ => return Self::parse(value.as_str()?),
        };
        Some(Self { address, zone: None, prefix: None })
    }

    pub fn version(&self) -> u8 {
        if self.address.is_ipv4() { 4 } else { 6 }
    }

    pub fn has_prefix(&self) -> bool {
        self.prefix.is_some()
    }

    /// The same with a prefix length, which is the longest if none was written.
    pub fn with_prefix(self) -> Self {
        Self { prefix: Some(self.network().prefix_len()), ..self }
    }

    /// The network that this address is in.
    pub fn network(&self) -> IpNet {
        let network = self.prefix.and_then(|prefix| IpNet::new(self.address, prefix).ok());
        network.unwrap_or(self.address.into()).trunc()
    }
}

impl fmt::Display for Interface {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&text(self.address))?;
        self.zone.iter().try_for_each(|zone| write!(f, "%{zone}"))?;
        self.prefix.iter().try_for_each(|prefix| write!(f, "/{prefix}"))
    }
}

fn prefix_length(text: &str, address: IpAddr) -> Option<u8> {
    if text.bytes().all(|byte| byte.is_ascii_digit()) {
        return text.parse().ok();
    }
    let mask: Ipv4Addr = text.parse().ok().filter(|_| address.is_ipv4())?;
    ipnet::ipv4_mask_to_prefix(mask).or_else(|_| ipnet::ipv4_mask_to_prefix(!mask)).ok()
}

/// Python's `str(address)`, which writes an IPv4 address inside an IPv6 one in hex.
pub fn text(address: IpAddr) -> String {
    match address {
        IpAddr::V6(v6) if v6.to_ipv4_mapped().is_some() => {
            let [.., high, low] = v6.segments();
            format!("::ffff:{high:x}:{low:x}")
        }
        _ => address.to_string(),
    }
}

/// Python's `ip_address(text)`.
pub fn address(text: &str) -> Result<IpAddr> {
    let parsed = Interface::parse(text).filter(|parsed| !parsed.has_prefix());
    parsed.map(|parsed| parsed.address).ok_or_else(|| not_a("address", text))
}

/// Python's `ip_network(text, strict)`.
pub fn network(text: &str, strict: bool) -> Result<IpNet> {
    let parsed = Interface::parse(text).ok_or_else(|| not_a("network", text))?;
    if strict && parsed.network().addr() != parsed.address {
        return Err(Error::value_error(format!("{parsed} has host bits set")));
    }
    Ok(parsed.network())
}

fn not_a(what: &str, text: &str) -> Error {
    Error::value_error(format!("{} does not appear to be an IPv4 or IPv6 {what}", repr::text(text)))
}

/// How many addresses a network has.
pub fn size(network: IpNet) -> Value {
    (brine_value::BigInt::from(1) << (network.max_prefix_len() - network.prefix_len())).into()
}

/// The addresses that hosts may have.
pub fn hosts(network: IpNet) -> Result<Vec<String>> {
    let host_bits = u32::from(network.max_prefix_len() - network.prefix_len());
    if host_bits > MAX_HOSTS.ilog2() {
        return Err(Error::limit(format!("{network} has more than {MAX_HOSTS} hosts")));
    }
    // The first address of an IPv6 network belongs to its routers.
    Ok(network.hosts().skip((network.addr().is_ipv6() && host_bits > 1).into()).map(text).collect())
}

fn is_in(address: IpAddr, networks: &str) -> bool {
    networks
        .split(' ')
        .filter_map(|network| network.parse::<IpNet>().ok())
        .any(|network| network.contains(&address))
}

pub fn is_private(address: IpAddr) -> bool {
    is_in(address.to_canonical(), PRIVATE)
}

/// Whether `address` is of the kind that Salt's `options` call `kind`. `None` if there is no such kind.
pub fn is_kind(address: IpAddr, kind: &str) -> Option<bool> {
    Some(match kind {
        "private" => is_private(address),
        "global" | "public" => !is_private(address),
        "link-local" | "link_local" | "linklocal" | "ll" => is_in(address, "169.254.0.0/16 fe80::/10"),
        "site-local" | "site_local" | "sl" => is_in(address, "fec0::/10"),
        "loopback" | "lo" => address.is_loopback(),
        "multicast" => address.is_multicast(),
        "reserved" => is_in(address, RESERVED),
        "unspecified" => address.is_unspecified(),
        _ => return None,
    })
}

/// The six bytes of a MAC address, written with one kind of separator or with none.
pub fn mac_bytes(mac: &str) -> Result<[u8; 6]> {
    let digits = match mac.chars().nth(2) {
        Some(separator) if mac.len() == 17 => mac.replace(separator, ""),
        _ => mac.to_owned(),
    };
    hex::FromHex::from_hex(digits).map_err(|_| Error::value_error("Invalid MAC address"))
}
