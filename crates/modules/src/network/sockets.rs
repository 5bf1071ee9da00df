//! Open sockets and known neighbours.

use std::collections::HashMap;
use std::net::IpAddr;

use brine_job::function;
use brine_value::{Dict, Result, dict};

use super::interfaces::Family;
use super::{proc_table, run};

/// By the kernel's number, which starts at 1.
#[rustfmt::skip]
const TCP_STATES: [&str; 11] = [
    "ESTABLISHED", "SYN_SENT", "SYN_RECV", "FIN_WAIT1", "FIN_WAIT2", "TIME_WAIT", "CLOSE", "CLOSE_WAIT",
    "LAST_ACK", "LISTEN", "CLOSING",
];

struct Socket {
    local: (IpAddr, u16),
    remote: (IpAddr, u16),
    state: &'static str,
    unsent: u32,
    unread: u32,
    user: String,
    inode: String,
}

impl Socket {
    fn all(protocol: &str) -> impl Iterator<Item = Self> + use<> {
        proc_table(protocol).filter_map(|row| Self::parse(&row))
    }

    fn parse(row: &[String]) -> Option<Self> {
        let [_, local, remote, state, queues, _, _, user, _, inode, ..] = row else { return None };
        let (unsent, unread) = queues.split_once(':')?;
        Some(Self {
            local: endpoint(local)?,
            remote: endpoint(remote)?,
            state: TCP_STATES.get(usize::from_str_radix(state, 16).ok()?.checked_sub(1)?)?,
            unsent: u32::from_str_radix(unsent, 16).ok()?,
            unread: u32::from_str_radix(unread, 16).ok()?,
            user: user.clone(),
            inode: inode.clone(),
        })
    }
}

/// The kernel prints an address as 32-bit words in the host's byte order.
fn endpoint(text: &str) -> Option<(IpAddr, u16)> {
    let (address, port) = text.split_once(':')?;
    let word = |at: usize| Some(u32::from_str_radix(address.get(at..at + 8)?, 16).ok()?.to_ne_bytes());
    let bytes = (0..address.len()).step_by(8).map(word).collect::<Option<Vec<_>>>()?.concat();
    Some((super::ip_from_bytes(&bytes)?.to_canonical(), u16::from_str_radix(port, 16).ok()?))
}

/// `pid/name` by socket inode, for the processes that this user may look into.
fn owners() -> HashMap<String, String> {
    let mut owners = HashMap::new();
    let list = |folder: &str| std::fs::read_dir(folder).into_iter().flatten().flatten();
    for pid in list("/proc").filter_map(|entry| entry.file_name().to_str()?.parse::<u32>().ok()) {
        let name = std::fs::read_to_string(format!("/proc/{pid}/comm")).unwrap_or_default();
        for target in list(&format!("/proc/{pid}/fd")).filter_map(|entry| entry.path().read_link().ok()) {
            if let Some(inode) =
                target.to_str().and_then(|text| text.strip_prefix("socket:[")?.strip_suffix(']'))
            {
                owners.entry(inode.to_owned()).or_insert_with(|| format!("{pid}/{}", name.trim()));
            }
        }
    }
    owners
}

/// Lists the TCP and UDP sockets, as `netstat` does.
#[function("network.netstat")]
fn netstat() -> Result<Vec<Dict>> {
    let owners = owners();
    let shown =
        |(ip, port): (IpAddr, u16)| if port == 0 { format!("{ip}:*") } else { format!("{ip}:{port}") };
    let describe = |protocol: &str, socket: Socket| {
        let described = dict! {
            "proto" => protocol,
            "recv-q" => socket.unread.to_string(),
            "send-q" => socket.unsent.to_string(),
            "local-address" => shown(socket.local),
            "remote-address" => shown(socket.remote),
            "user" => socket.user,
            "program" => owners.get(&socket.inode).map_or("-", String::as_str),
            "inode" => socket.inode,
        };
        if protocol.starts_with("tcp") {
            described.insert("state", socket.state);
        }
        described
    };
    let protocols = ["tcp", "tcp6", "udp", "udp6"].into_iter();
    Ok(protocols
        .flat_map(|protocol| Socket::all(protocol).map(move |socket| describe(protocol, socket)))
        .collect())
}

/// Returns the established TCP connections, numbered from 0.
#[function("network.active_tcp")]
fn active_tcp() -> Result<Dict> {
    let established =
        Socket::all("tcp").chain(Socket::all("tcp6")).filter(|socket| socket.state == "ESTABLISHED");
    let describe = |Socket { local, remote, .. }| {
        dict! {
            "local_addr" => local.0.to_string(),
            "local_port" => local.1,
            "remote_addr" => remote.0.to_string(),
            "remote_port" => remote.1,
        }
    };
    Ok(established.map(describe).enumerate().collect())
}

/// Returns the IPv4 addresses of the known neighbours, by hardware address.
#[function("network.arp", "network.ip_neighs", "network.ipneighs")]
fn arp() -> Result<Dict> {
    let entry = |row: Vec<String>| match &row[..] {
        [ip, _, flags, hardware, ..] if flags.starts_with("0x") && flags != "0x0" => {
            Some((hardware.clone(), ip.clone()))
        }
        _ => None,
    };
    Ok(proc_table("arp").filter_map(entry).collect())
}

/// Returns the IPv6 addresses of the known neighbours, by hardware address.
#[function("network.ip_neighs6", "network.ipneighs6")]
fn ip_neighs6() -> Result<Dict> {
    let output = run("ip", &["-family", Family::V6.name(), "neigh", "show"])?;
    let entry = |line: &str| match line.split_whitespace().collect::<Vec<_>>()[..] {
        [ip, _, _, "lladdr", hardware, ..] => Some((hardware.to_owned(), ip.to_owned())),
        _ => None,
    };
    Ok(String::from_utf8_lossy(&output.stdout).lines().filter_map(entry).collect())
}
