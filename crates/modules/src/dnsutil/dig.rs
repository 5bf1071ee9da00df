//! `dig.*`: DNS records, from the `dig` program. Each function fails where that is not installed.

use brine_job::function;
use brine_value::{Result, Str};

use super::records::Dig;
use crate::network::probes::host_name;

/// Lists a host's IPv4 addresses.
#[function("dig.A", "dig.a", example = "example.org")]
fn a(host: Str, nameserver: Option<Str>) -> Result<Vec<String>> {
    Dig(nameserver).addresses(&host, "A")
}

/// Lists a host's IPv6 addresses.
#[function("dig.AAAA", "dig.aaaa", example = "example.org")]
fn aaaa(host: Str, nameserver: Option<Str>) -> Result<Vec<String>> {
    Dig(nameserver).addresses(&host, "AAAA")
}

/// Lists the names that an address leads back to.
#[function("dig.PTR", "dig.ptr", example = "192.0.2.1")]
fn ptr(host: Str, nameserver: Option<Str>) -> Result<Vec<String>> {
    Dig(nameserver).ask(&["-x", host_name(&host)?]).map(or_blank)
}

/// Returns the name for which a host's name is an alias, or empty text.
#[function("dig.CNAME", "dig.cname", example = "www.example.org")]
fn cname(host: Str, nameserver: Option<Str>) -> Result<String> {
    Ok(Dig(nameserver).answers(&host, "CNAME")?.join("\n"))
}

/// Lists a host's text records, each in its quotes.
#[function("dig.TXT", example = "example.org")]
fn txt(host: Str, nameserver: Option<Str>) -> Result<Vec<String>> {
    Dig(nameserver).answers(&host, "TXT").map(or_blank)
}

/// Lists the addresses of a domain's name servers, or without `resolve` their names.
#[function("dig.NS", "dig.ns", example = "example.org")]
fn ns(domain: Str, #[default(true)] resolve: bool, nameserver: Option<Str>) -> Result<Vec<String>> {
    Dig(nameserver).name_servers(&domain, resolve)
}

/// Lists a domain's mail servers as pairs of priority and name, or with `resolve` priority and address.
#[function("dig.MX", "dig.mx", example = "example.org")]
fn mx(domain: Str, #[default(false)] resolve: bool, nameserver: Option<Str>) -> Result<Vec<Vec<String>>> {
    Dig(nameserver).mail_servers(&domain, resolve)
}

/// Lists the addresses that a domain's SPF policy lets send its mail.
#[function("dig.SPF", "dig.spf", example = "example.org")]
fn spf(domain: Str, #[default("SPF")] record: Str, nameserver: Option<Str>) -> Result<Vec<String>> {
    Dig(nameserver).senders(&domain, &record, &mut 0)
}

/// Salt gives one empty answer for none, so templates take the first without looking.
fn or_blank(answers: Vec<String>) -> Vec<String> {
    if answers.is_empty() { vec![String::new()] } else { answers }
}
