//! Functions that send something to another host, or run a network tool.

use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, TcpStream, UdpSocket};
use std::time::Duration;

use brine_job::function;
use brine_value::{Dict, Error, Result, Str, Value, dict};

use super::{printed, resolver, run};

/// Refuses what a tool would take for an option, or for more than a name.
pub(crate) fn host_name(host: &str) -> Result<&str> {
    let is_allowed = |c: char| c.is_ascii_alphanumeric() || ".-_:%".contains(c);
    match host.chars().all(is_allowed) && !host.starts_with('-') && (1..=255).contains(&host.len()) {
        true => Ok(host),
        false => {
            Err(Error::invocation(format!("{} is not a host name or an address", Value::from(host).repr())))
        }
    }
}

/// Sends four ICMP echo requests and returns the report, or with `return_boolean` whether any was answered.
#[function("network.ping", example = "example.org timeout=3")]
fn ping(
    host: Str,
    #[default(false)] timeout: Value,
    #[default(false)] return_boolean: bool,
) -> Result<Value> {
    let seconds =
        timeout.is_truthy().then(|| timeout.to::<f64>()).transpose()?.map(|seconds| seconds.to_string());
    let mut arguments: Vec<_> = seconds.iter().flat_map(|seconds| ["-W", seconds]).collect();
    arguments.extend(["-c", "4", host_name(&host)?]);
    let output = run("ping", &arguments)?;
    Ok(if return_boolean { output.success().into() } else { printed(&output).into() })
}

/// Returns what `dig` prints for a name.
#[function("network.dig", example = "example.org")]
fn dig(host: Str) -> Result<String> {
    Ok(printed(&run("dig", &[host_name(&host)?])?))
}

/// Lists the hops on the way to a host.
#[function("network.traceroute", example = "example.org")]
fn traceroute(host: Str) -> Result<Vec<Dict>> {
    let output = run("traceroute", &[host_name(&host)?])?;
    Ok(String::from_utf8_lossy(&output.stdout).lines().filter_map(hop).collect())
}

fn hop(line: &str) -> Option<Dict> {
    let words: Vec<_> = line.split_whitespace().filter(|word| *word != "*").collect();
    let hop =
        dict! { "count" => words.first()?.parse::<u32>().ok()?, "hostname" => *words.get(1).unwrap_or(&"*") };
    if let Some(ip) = words.get(2) {
        hop.insert("ip", ip.trim_matches(['(', ')']));
    }
    let delays =
        words.windows(2).filter(|pair| pair[1] == "ms").filter_map(|pair| pair[0].parse::<f64>().ok());
    for (delay, number) in delays.zip(1..) {
        hop.insert(format!("ms{number}"), delay);
    }
    Some(hop)
}

/// Returns the ring buffer sizes of an interface, or nothing where `ethtool` is missing.
#[function("network.get_bufsize", example = "eth0")]
fn get_bufsize(iface: Str) -> Result<Dict> {
    if brine_os::process::which("ethtool").is_none() {
        return Ok(Dict::new());
    }
    let text = printed(&run("ethtool", &["-g", host_name(&iface)?])?);
    let (sizes, mut suffix) = (Dict::new(), "");
    for (name, value) in text.lines().filter_map(|line| line.split_once(':')) {
        match value.trim().parse::<u64>() {
            Ok(size) => drop(sizes.insert(name.to_lowercase().replace(' ', "-") + suffix, size)),
            Err(_) if value.is_empty() => suffix = if name.ends_with("maximums") { "-max" } else { "" },
            Err(_) => {}
        }
    }
    sizes.update(&if sizes.is_empty() {
        dict! { "result" => false, "comment" => text }
    } else {
        dict! { "result" => true }
    });
    Ok(sizes)
}

/// Tries to reach a port. Over `udp`, success means that an answer came.
#[function("network.connect", example = "example.org 80 timeout=3")]
fn connect(
    host: Option<Str>,
    port: Option<u16>,
    #[default("tcp")] proto: Str,
    #[default(5)] timeout: Duration,
    family: Option<Str>,
) -> Result<Dict> {
    let report = |result: bool, comment: String| Ok(dict! { "result" => result, "comment" => comment });
    let Some(host) = host.filter(|host| !host.is_empty()) else {
        return report(false, "Required argument, host, is missing.".into());
    };
    let Some(port) = port.filter(|port| *port != 0) else {
        return report(false, "Required argument, port, is missing.".into());
    };
    let proto = if &*proto == "udp" { "udp" } else { "tcp" };
    let is_wanted = |ip: &IpAddr| family.as_deref() != Some(if ip.is_ipv4() { "ipv6" } else { "ipv4" });
    let Some(ip) = resolver::addresses(&host).into_iter().find(is_wanted) else {
        return report(false, format!("Unable to resolve host {host} on {proto} port {port}"));
    };
    let reached = match proto {
        "udp" => exchange((ip, port).into(), timeout).is_ok(),
        _ => TcpStream::connect_timeout(&(ip, port).into(), timeout).is_ok(),
    };
    let outcome = if reached { "Successfully connected" } else { "Unable to connect" };
    report(reached, format!("{outcome} to {host} ({ip}) on {proto} port {port}"))
}

fn exchange(peer: SocketAddr, timeout: Duration) -> io::Result<usize> {
    let any: IpAddr =
        if peer.is_ipv4() { Ipv4Addr::UNSPECIFIED.into() } else { Ipv6Addr::UNSPECIFIED.into() };
    let socket = UdpSocket::bind((any, 0))?;
    socket.set_read_timeout(Some(timeout))?;
    socket.connect(peer)?;
    socket.send(b"\n")?;
    socket.recv(&mut [0; 1])
}

/// Sends a Wake-on-LAN packet.
#[function("network.wol", example = "08-00-27-13-69-77")]
fn wol(mac: Str, #[default("255.255.255.255")] bcast: Str, #[default(9)] destport: u16) -> Result<bool> {
    let packet = [vec![0xff; 6], brine_filters::ip::mac_bytes(&mac)?.repeat(16)].concat();
    let send = || {
        let socket = UdpSocket::bind((Ipv4Addr::UNSPECIFIED, 0))?;
        socket.set_broadcast(true)?;
        socket.send_to(&packet, (&*bcast, destport))
    };
    send().map(|_| true).map_err(|error| Error::execution(format!("cannot send to {bcast}: {error}")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn hops_are_read_whether_or_not_they_answer() {
        let read = |line| hop(line).map(|hop| format!("{hop:?}"));
        assert_eq!(read("traceroute to a (10.0.0.1), 30 hops max"), None);
        assert_eq!(read(" 2  * * *").unwrap(), "{'count': 2, 'hostname': '*'}");
        assert_eq!(
            read(" 1  gw (10.0.0.1)  0.5 ms  0.25 ms  1.000 ms").unwrap(),
            "{'count': 1, 'hostname': 'gw', 'ip': '10.0.0.1', 'ms1': 0.5, 'ms2': 0.25, 'ms3': 1.0}"
        );
    }

    #[test]
    fn a_host_name_is_never_an_option() {
        assert!(["-f", "a b", "a;b", ""].iter().all(|name| host_name(name).is_err()));
        assert_eq!(host_name("fe80::1%eth0").unwrap(), "fe80::1%eth0");
    }
}
