//! Looking DNS records up, with `dig` where it is installed.

use std::net::IpAddr;

use brine_job::function;
use brine_value::{Error, Result, Str, Value};

use crate::network::interfaces::Family;
use crate::network::probes::host_name;
use crate::network::{resolver, run};

/// The most records that one SPF policy may lead to. RFC 7208 allows ten.
const MOST_SPF_LOOKUPS: usize = 100;

/// Asks this name server, or the host's own.
pub(super) struct Dig(pub Option<Str>);

/// As in Salt, the complaint about a missing `dig` is the result.
fn with_dig<T: Into<Value>>(nameserver: Option<Str>, ask: impl FnOnce(Dig) -> Result<T>) -> Result<Value> {
    match brine_os::process::which("dig") {
        Some(_) => ask(Dig(nameserver)).map(Into::into),
        None => Ok("This function requires dig, which is not currently available".into()),
    }
}

impl Dig {
    pub(super) fn answers(&self, name: &str, kind: &str) -> Result<Vec<String>> {
        self.ask(&["-q", host_name(name)?, "-t", host_name(kind)?])
    }

    pub(super) fn ask(&self, question: &[&str]) -> Result<Vec<String>> {
        let server = self.0.as_deref().map(host_name).transpose()?.map(|server| format!("@{server}"));
        let mut arguments = [&["+short"], question].concat();
        arguments.extend(server.as_deref());
        let output = run("dig", &arguments)?;
        if !output.success() {
            tracing::warn!("dig returned exit code '{}'. Returning empty list as fallback.", output.code);
            return Ok(Vec::new());
        }
        Ok(String::from_utf8_lossy(&output.stdout).lines().map(str::to_owned).collect())
    }

    pub(super) fn addresses(&self, name: &str, kind: &str) -> Result<Vec<String>> {
        Ok(self.answers(name, kind)?.into_iter().filter(|answer| is_address(answer)).collect())
    }

    pub(super) fn name_servers(&self, domain: &str, resolve: bool) -> Result<Vec<String>> {
        match self.answers(domain, "NS")? {
            names if resolve => {
                Ok(names.iter().map(|name| self.addresses(name, "A")).collect::<Result<Vec<_>>>()?.concat())
            }
            names => Ok(names),
        }
    }

    pub(super) fn mail_servers(&self, domain: &str, resolve: bool) -> Result<Vec<Vec<String>>> {
        let pair = |(priority, name): (&str, &str)| {
            let address = if resolve { self.addresses(name, "A")?.into_iter().next() } else { None };
            Ok(vec![priority.to_owned(), address.unwrap_or_else(|| name.to_owned())])
        };
        self.answers(domain, "MX")?.iter().filter_map(|answer| answer.split_once(' ')).map(pair).collect()
    }

    pub(super) fn senders(&self, domain: &str, kind: &str, lookups: &mut usize) -> Result<Vec<String>> {
        *lookups += 1;
        if *lookups > MOST_SPF_LOOKUPS {
            return Err(Error::limit(format!(
                "the SPF policy leads to more than {MOST_SPF_LOOKUPS} records"
            )));
        }
        let mut answers = self.answers(domain, kind)?;
        if answers.is_empty() && kind == "SPF" {
            answers = self.answers(domain, "TXT")?;
        }
        let mut texts = answers.iter().map(|answer| answer.replace("\" \"", "").replace('"', ""));
        let mut senders = Vec::new();
        for term in texts.find(|text| text.starts_with("v=spf1 ")).unwrap_or_default().split_whitespace() {
            match term.trim_start_matches(['+', '~']).split_once([':', '=']) {
                Some(("ip4" | "ip6", address)) if is_address(address) => senders.push(address.to_owned()),
                Some(("include" | "redirect", other)) => senders.extend(self.senders(other, "SPF", lookups)?),
                _ => {}
            }
        }
        Ok(senders)
    }
}

fn is_address(text: &str) -> bool {
    let (address, prefix) = text.split_once('/').unwrap_or((text, "32"));
    match (address.parse(), prefix.parse::<u8>()) {
        (Ok(IpAddr::V4(_)), Ok(prefix)) => (1..=32).contains(&prefix),
        (Ok(IpAddr::V6(_)), Ok(prefix)) => (8..=128).contains(&prefix),
        _ => false,
    }
}

fn addresses(host: &str, nameserver: Option<Str>, family: Family) -> Result<Value> {
    if nameserver.is_some() || brine_os::process::which("dig").is_some() {
        return with_dig(nameserver, |dig| {
            dig.addresses(host, if family == Family::V4 { "A" } else { "AAAA" })
        });
    }
    let found: Vec<_> =
        resolver::addresses(host).iter().filter(|ip| family.has(**ip)).map(IpAddr::to_string).collect();
    Ok(if found.is_empty() { format!("Unable to resolve {host}").into() } else { found.into() })
}

/// Tells whether text is an address, with or without a prefix length.
#[function("dnsutil.check_ip", "dig.check_ip", example = "127.0.0.1")]
fn check_ip(ip_addr: Value) -> Result<bool> {
    Ok(ip_addr.as_str().is_some_and(is_address))
}

/// Lists a host's IPv4 addresses.
#[function("dnsutil.A", example = "example.org")]
fn a(host: Str, nameserver: Option<Str>) -> Result<Value> {
    addresses(&host, nameserver, Family::V4)
}

/// Lists a host's IPv6 addresses.
#[function("dnsutil.AAAA", example = "example.org")]
fn aaaa(host: Str, nameserver: Option<Str>) -> Result<Value> {
    addresses(&host, nameserver, Family::V6)
}

/// Lists the addresses of a domain's name servers, or without `resolve` their names.
#[function("dnsutil.NS", example = "example.org")]
fn ns(domain: Str, #[default(true)] resolve: bool, nameserver: Option<Str>) -> Result<Value> {
    with_dig(nameserver, |dig| dig.name_servers(&domain, resolve))
}

/// Lists a domain's mail servers as pairs of priority and name, or with `resolve` priority and address.
#[function("dnsutil.MX", example = "example.org")]
fn mx(domain: Str, #[default(false)] resolve: bool, nameserver: Option<Str>) -> Result<Value> {
    with_dig(nameserver, |dig| dig.mail_servers(&domain, resolve))
}

/// Lists the addresses that a domain's SPF policy lets send its mail.
#[function("dnsutil.SPF", example = "example.org")]
fn spf(domain: Str, #[default("SPF")] record: Str, nameserver: Option<Str>) -> Result<Value> {
    with_dig(nameserver, |dig| dig.senders(&domain, &record, &mut 0))
}
