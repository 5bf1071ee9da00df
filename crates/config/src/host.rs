//! This host's names, as far as they can be known without asking DNS.

use std::net::IpAddr;

pub use brine_os::time_zone;

pub fn name() -> String {
    nix::unistd::gethostname().map(|name| name.to_string_lossy().into_owned()).unwrap_or_default()
}

/// The entries of a hosts file: an address and its names, the canonical one first.
#[derive(Debug, Default)]
pub struct Hosts(Vec<(IpAddr, Vec<String>)>);

impl Hosts {
    /// The entries of `/etc/hosts` that bear on `name`. Some such files block a million domains.
    pub fn about(name: &str) -> Self {
        Self::parse(&String::from_utf8_lossy(&std::fs::read("/etc/hosts").unwrap_or_default()), name)
    }

    pub fn parse(text: &str, name: &str) -> Self {
        let mut entries: Vec<(IpAddr, Vec<String>)> = Vec::new();
        let mut seen = std::collections::HashSet::new();
        for line in text.lines() {
            let mut words = line.split('#').next().unwrap_or_default().split_whitespace();
            let Some(address) = words.next().and_then(|word| word.parse().ok()) else { continue };
            let short = |host: &str| host.split('.').next().unwrap_or_default().len();
            let is_related = |host: &str| {
                host.get(..short(host))
                    .zip(name.get(..short(name)))
                    .is_some_and(|(a, b)| a.eq_ignore_ascii_case(b))
            };
            if seen.insert(address) || words.clone().any(is_related) {
                entries.push((address, words.map(str::to_owned).collect()));
            }
        }
        Self(entries)
    }

    fn naming<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a (IpAddr, Vec<String>)> {
        self.0.iter().filter(move |(_, names)| names.iter().any(|known| known.eq_ignore_ascii_case(name)))
    }

    pub fn addresses<'a>(&'a self, name: &'a str) -> impl Iterator<Item = IpAddr> {
        self.naming(name).map(|(address, _)| *address)
    }

    /// The first name on the first line that has `name`.
    pub fn canonical<'a>(&'a self, name: &'a str) -> Option<&'a str> {
        self.naming(name).next()?.1.first().map(String::as_str)
    }

    /// Python's `socket.getfqdn`: of the names that the host's address leads back to, the first with a dot.
    pub fn qualified<'a>(&'a self, name: &'a str) -> &'a str {
        let address = self.addresses(name).next();
        let names = self.0.iter().find(|(known, _)| Some(*known) == address).map(|(_, names)| names);
        let best = names.and_then(|names| names.iter().find(|name| name.contains('.')).or(names.first()));
        best.map_or(name, String::as_str)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_qualified_name_is_found_through_the_address() {
        let hosts = Hosts::parse("127.0.0.1 localhost\n10.0.0.5 web1 web1.example.org # us\n", "web1");
        assert_eq!(hosts.qualified("web1"), "web1.example.org");
        assert_eq!(hosts.canonical("web1"), Some("web1"));
        assert_eq!(hosts.qualified("other"), "other");
        let hosts = Hosts::parse("127.0.0.1 localhost\n127.0.0.1 web1\n", "web1");
        assert_eq!((hosts.qualified("web1"), hosts.canonical("web1")), ("localhost", Some("web1")));
    }
}
