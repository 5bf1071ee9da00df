//! The host's interfaces and their addresses, asked of the kernel over netlink.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io::{self, Read, Write};
use std::net::IpAddr;

use brine_value::{Dict, Error, List, Result, dict};
use ipnet::IpNet;
use nix::libc;
use nix::sys::socket::{self, AddressFamily, SockFlag, SockProtocol, SockType};

use super::ip_from_bytes;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Family {
    V4,
    V6,
}

impl Family {
    pub(crate) fn has(self, ip: IpAddr) -> bool {
        ip.is_ipv4() == (self == Self::V4)
    }

    pub(crate) fn name(self) -> &'static str {
        if self == Self::V4 { "inet" } else { "inet6" }
    }
}

#[derive(Default)]
pub(crate) struct Interface {
    pub(crate) name: String,
    pub(crate) hardware: Option<String>,
    pub(crate) addresses: Vec<Address>,
    up: bool,
    parent: Option<String>,
}

pub(crate) struct Address {
    /// The address itself, with the length of its network's prefix.
    pub(crate) net: IpNet,
    pub(crate) secondary: bool,
    pub(crate) label: String,
    broadcast: Option<IpAddr>,
    scope: u8,
}

impl Address {
    pub(crate) fn ip(&self) -> IpAddr {
        self.net.addr()
    }

    fn describe(&self) -> Dict {
        let described = if self.secondary {
            dict! { "type" => Family::V4.name() }
        } else {
            Dict::new()
        };
        described.insert("address", self.ip().to_string());
        described.update(&match (self.net, self.scope) {
            (IpNet::V4(net), _) => dict! {
                "netmask" => net.netmask().to_string(),
                "broadcast" => self.broadcast.map(|ip| ip.to_string()),
                "label" => &self.label,
            },
            (IpNet::V6(net), scope) => dict! {
                "prefixlen" => net.prefix_len().to_string(),
                "scope" => match scope {
                    libc::RT_SCOPE_HOST => "host",
                    libc::RT_SCOPE_LINK => "link",
                    libc::RT_SCOPE_SITE => "site",
                    _ => "global",
                },
            },
        });
        described
    }
}

impl Interface {
    /// Its entry in `network.interfaces`.
    pub(crate) fn describe(&self) -> Dict {
        let described = dict! { "up" => self.up };
        for (name, value) in [("parent", &self.parent), ("hwaddr", &self.hardware)] {
            if let Some(value) = value {
                described.insert(name, value);
            }
        }
        for (name, family, secondary) in
            [("inet", Family::V4, false), ("secondary", Family::V4, true), ("inet6", Family::V6, false)]
        {
            let group = self
                .addresses
                .iter()
                .filter(|address| family.has(address.ip()) && address.secondary == secondary);
            let group: List = group.map(Address::describe).collect();
            if !group.is_empty() {
                described.insert(name, group);
            }
        }
        described
    }
}

/// The distinct addresses of one family, in order.
pub(crate) fn ips(interfaces: &[Interface], family: Family) -> BTreeSet<IpAddr> {
    interfaces
        .iter()
        .flat_map(|interface| &interface.addresses)
        .map(Address::ip)
        .filter(|ip| family.has(*ip))
        .collect()
}

pub(crate) fn all() -> Result<Vec<Interface>> {
    ask_kernel().map_err(|error| Error::execution(format!("cannot list the network interfaces: {error}")))
}

fn ask_kernel() -> io::Result<Vec<Interface>> {
    let flags = SockFlag::SOCK_CLOEXEC;
    let mut kernel =
        File::from(socket::socket(AddressFamily::Netlink, SockType::Raw, flags, SockProtocol::NetlinkRoute)?);
    let links: Vec<_> =
        dump(&mut kernel, libc::RTM_GETLINK, LINK_HEADER)?.iter().filter_map(|body| link(body)).collect();
    let names: BTreeMap<u32, String> =
        links.iter().map(|(index, link, _)| (*index, link.name.clone())).collect();
    let mut found = BTreeMap::new();
    for (index, mut interface, parent) in links {
        interface.parent =
            interface.parent.or_else(|| Some(names.get(&parent?).map_or("NONE", String::as_str).into()));
        found.insert(index, interface);
    }
    for (index, address) in
        dump(&mut kernel, libc::RTM_GETADDR, ADDRESS_HEADER)?.iter().filter_map(|body| address(body))
    {
        if let Some(interface) = found.get_mut(&index) {
            interface.addresses.push(address);
        }
    }
    Ok(found.into_values().collect())
}

/// The sizes of `nlmsghdr`, `ifinfomsg` and `ifaddrmsg`.
const MESSAGE_HEADER: usize = 16;
const LINK_HEADER: usize = 16;
const ADDRESS_HEADER: usize = 8;

fn u16_at(bytes: &[u8], at: usize) -> Option<u16> {
    bytes.get(at..)?.first_chunk().copied().map(u16::from_ne_bytes)
}

fn u32_at(bytes: &[u8], at: usize) -> Option<u32> {
    bytes.get(at..)?.first_chunk().copied().map(u32::from_ne_bytes)
}

/// The body of every message that answers a request for all objects of one kind.
fn dump(kernel: &mut File, kind: u16, header: usize) -> io::Result<Vec<Vec<u8>>> {
    let (length, flags) = (MESSAGE_HEADER + header, (libc::NLM_F_REQUEST | libc::NLM_F_DUMP) as u16);
    let mut request =
        [&(length as u32).to_ne_bytes()[..], &kind.to_ne_bytes(), &flags.to_ne_bytes()].concat();
    request.resize(length, 0);
    kernel.write_all(&request)?;
    let (mut bodies, mut buffer) = (Vec::new(), vec![0; 32 << 10]);
    loop {
        let size = kernel.read(&mut buffer)?;
        let mut rest = &buffer[..size];
        while let (Some(length), Some(kind)) = (u32_at(rest, 0), u16_at(rest, 4)) {
            let body = rest.get(MESSAGE_HEADER..length as usize).ok_or(io::ErrorKind::InvalidData)?;
            match i32::from(kind) {
                libc::NLMSG_DONE => return Ok(bodies),
                libc::NLMSG_ERROR => {
                    return Err(io::Error::from_raw_os_error(
                        u32_at(body, 0).unwrap_or(0).wrapping_neg() as i32
                    ));
                }
                _ => bodies.push(body.to_vec()),
            }
            rest = rest.get((length as usize).next_multiple_of(4)..).unwrap_or_default();
        }
    }
}

fn attribute(body: &[u8], header: usize, wanted: u16) -> Option<&[u8]> {
    let mut rest = body.get(header..)?;
    loop {
        let length = usize::from(u16_at(rest, 0)?);
        let value = rest.get(4..length)?;
        if u16_at(rest, 2)? == wanted {
            return Some(value);
        }
        rest = rest.get(length.next_multiple_of(4)..)?;
    }
}

fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).trim_end_matches('\0').to_owned()
}

/// An interface's index, the interface, and its parent's index.
fn link(body: &[u8]) -> Option<(u32, Interface, Option<u32>)> {
    let get = |wanted| attribute(body, LINK_HEADER, wanted);
    // A tunnel's hardware address is the IP address of its local end.
    let hardware = |bytes: &[u8]| match ip_from_bytes(bytes) {
        Some(end) => end.to_string(),
        None => bytes.iter().map(|byte| format!("{byte:02x}")).collect::<Vec<_>>().join(":"),
    };
    let parent = get(libc::IFLA_LINK).and_then(|bytes| u32_at(bytes, 0));
    let interface = Interface {
        name: text(get(libc::IFLA_IFNAME)?),
        hardware: get(libc::IFLA_ADDRESS).map(hardware),
        up: u32_at(body, 8)? & libc::IFF_UP as u32 != 0,
        // A parent in another namespace is known only by its number.
        parent: get(libc::IFLA_LINK_NETNSID).and(parent).map(|index| format!("if{index}")),
        addresses: Vec::new(),
    };
    Some((u32_at(body, 4)?, interface, parent))
}

fn address(body: &[u8]) -> Option<(u32, Address)> {
    let get = |wanted| attribute(body, ADDRESS_HEADER, wanted);
    let [_, prefix, flags, scope] = *body.first_chunk()?;
    let own = ip_from_bytes(get(libc::IFA_LOCAL).or(get(libc::IFA_ADDRESS))?)?;
    let address = Address {
        net: IpNet::new(own, prefix).ok()?,
        secondary: own.is_ipv4() && u32::from(flags) & libc::IFA_F_SECONDARY != 0,
        label: get(libc::IFA_LABEL).map(text).unwrap_or_default(),
        broadcast: get(libc::IFA_BROADCAST).and_then(ip_from_bytes),
        scope,
    };
    Some((u32_at(body, 4)?, address))
}
