//! The filters about addresses and networks.

use std::net::{IpAddr, SocketAddr, TcpStream, ToSocketAddrs};
use std::time::Duration;

use brine_value::{Dict, Error, FromValue, Result, Str, Value};

use crate::argument::{Text, class};
use crate::ip::{self, Interface};

filters! {
    "is_ip" => is_ip(; options = ()),
    "is_ipv4" => is_ipv4(; options = ()),
    "is_ipv6" => is_ipv6(; options = ()),
    "ipaddr" => any_addresses(; options = ()),
    "ipv4" => ipv4_addresses(; options = ()),
    "ipv6" => ipv6_addresses(; options = ()),
    "ip_host" => interfaces(; options = (), version = ()),
    "network_hosts" => hosts(; options = (), version = ()),
    "network_size" => sizes(; options = (), version = ()),
    "ipwrap" => wrap(),
    "filter_by_networks" => filter_by_networks(networks),
    "mac_str_to_bytes" => mac_to_bytes(),
    "dns_check" => resolve(port; safe = false, ipv6 = ()),
}

const CONNECT_TIMEOUT: Duration = Duration::from_secs(2);

/// Kinds of address, separated by commas, all of which must hold. Salt passes over unknown ones.
struct Kinds(Option<Str>);

impl FromValue for Kinds {
    fn from_value(value: Value) -> Result<Self> {
        Ok(Self(if value.to()? { Some(value.to()?) } else { None }))
    }
}

impl Kinds {
    fn admit(&self, value: &Value, version: Option<u8>) -> Result<Option<Interface>> {
        let kinds = || self.0.iter().flat_map(|kinds| kinds.split(','));
        Ok(Interface::from_value(value.check_defined()?).filter(|found| {
            version.is_none_or(|version| version == found.version())
                && kinds().all(|kind| ip::is_kind(found.address, kind.trim()) != Some(false))
        }))
    }

    /// `describe` of the address in `value`, or a list of it for those in a list, IPv4 ones first.
    fn select(
        &self,
        value: &Value,
        version: Option<u8>,
        describe: fn(Interface) -> Result<Value>,
    ) -> Result<Value> {
        if !matches!(value.check_defined()?.type_name(), "list" | "tuple" | "generator") {
            let found = self.admit(value, version)?.filter(|_| value.as_bytes().is_some());
            return found.map_or(Ok(Value::None), describe);
        }
        let items = value.iterate()?;
        let mut found = items
            .iter()
            .filter_map(|item| self.admit(item, version).transpose())
            .collect::<Result<Vec<_>>>()?;
        found.sort_by_key(Interface::version);
        found.into_iter().map(describe).collect::<Result<Vec<_>>>().map(Value::from)
    }

    /// As [`Kinds::select`], but an empty list is `None`.
    fn describe(
        &self,
        value: &Value,
        version: Value,
        describe: fn(Interface) -> Result<Value>,
    ) -> Result<Value> {
        let version =
            version.is_truthy().then(|| version.as_i64().and_then(|it| it.try_into().ok()).unwrap_or(0));
        let selected = self.select(value, version, describe)?;
        Ok(if selected.is_truthy() { selected } else { Value::None })
    }
}

fn is_ip(value: Value, kinds: Kinds) -> Result<bool> {
    Ok(kinds.admit(&value, None)?.is_some())
}

fn is_ipv4(value: Value, kinds: Kinds) -> Result<bool> {
    Ok(kinds.admit(&value, Some(4))?.is_some())
}

fn is_ipv6(value: Value, kinds: Kinds) -> Result<bool> {
    Ok(kinds.admit(&value, Some(6))?.is_some())
}

fn as_text(found: Interface) -> Result<Value> {
    Ok(found.to_string().into())
}

fn any_addresses(value: Value, kinds: Kinds) -> Result<Value> {
    kinds.select(&value, None, as_text)
}

fn ipv4_addresses(value: Value, kinds: Kinds) -> Result<Value> {
    kinds.select(&value, Some(4), as_text)
}

fn ipv6_addresses(value: Value, kinds: Kinds) -> Result<Value> {
    kinds.select(&value, Some(6), as_text)
}

fn interfaces(value: Value, kinds: Kinds, version: Value) -> Result<Value> {
    kinds.describe(&value, version, |found| as_text(found.with_prefix()))
}

fn hosts(value: Value, kinds: Kinds, version: Value) -> Result<Value> {
    kinds.describe(&value, version, |found| ip::hosts(found.network()).map(Value::from))
}

fn sizes(value: Value, kinds: Kinds, version: Value) -> Result<Value> {
    kinds.describe(&value, version, |found| Ok(ip::size(found.network())))
}

/// Puts brackets around IPv6 addresses, and leaves all else as it is.
fn wrap(value: Value) -> Result<Value> {
    let wrap_one = |item: &Value| match Kinds(None).admit(item, Some(6))? {
        Some(found) => ip::address(&found.to_string()).map(|_| format!("[{found}]").into()),
        None => Ok(item.clone()),
    };
    match value.as_sequence() {
        Some(items) => items.iter().map(wrap_one).collect::<Result<Vec<_>>>().map(Value::from),
        None => wrap_one(&value),
    }
}

/// An address is listed once for each network that it is in.
fn filter_by_networks(values: Value, networks: Option<Vec<Str>>) -> Result<Value> {
    let Some(networks) = networks else { return Ok(values) };
    let networks = networks.iter().map(|network| ip::network(network, true)).collect::<Result<Vec<_>>>()?;
    let filter = |addresses: &Value| {
        let mut kept = Vec::new();
        for item in addresses.iterate()? {
            let address = ip::address(&item.check_defined()?.to_string())?;
            kept.extend(networks.iter().filter(|network| network.contains(&address)).map(|_| item.clone()));
        }
        Ok(Value::from(kept))
    };
    match values.check_defined()? {
        Value::Dict(by_interface) => {
            let entries = by_interface.entries();
            entries
                .iter()
                .map(|(name, list)| Ok((name, filter(list)?)))
                .collect::<Result<Dict>>()
                .map(Value::from)
        }
        Value::List(_) | Value::Tuple(_) | Value::Str(_) => filter(&values),
        _ => Err(Error::value_error(format!("Do not know how to filter a {}", class(&values)))),
    }
}

fn mac_to_bytes(mac: Text) -> Result<Value> {
    ip::mac_bytes(&mac).map(Value::bytes)
}

/// The first address of `host` that takes a connection, or else its first address. With `safe` Salt
/// raises another exception, which fails a render all the same.
fn resolve(host: Text, port: u16, _safe: bool, ipv6: Option<bool>) -> Result<String> {
    let all: Vec<SocketAddr> = (&*host, port).to_socket_addrs().into_iter().flatten().collect();
    let ipv6 = ipv6.map(|wanted| wanted && all.iter().any(SocketAddr::is_ipv6));
    let mut candidates = all.iter().filter(|address| ipv6.is_none_or(|ipv6| ipv6 == address.is_ipv6()));
    let answering =
        candidates.clone().find(|address| TcpStream::connect_timeout(address, CONNECT_TIMEOUT).is_ok());
    match answering.or(candidates.next()).map(SocketAddr::ip) {
        Some(address @ IpAddr::V6(_)) => Ok(format!("[{}]", ip::text(address))),
        Some(address) => Ok(address.to_string()),
        None => Err(Error::execution(format!("DNS lookup or connection check of '{}' failed.", &*host))),
    }
}
