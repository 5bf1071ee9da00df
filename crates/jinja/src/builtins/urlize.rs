//! The `urlize` filter, which turns the addresses in a text into links.

use std::collections::BTreeSet;
use std::net::{Ipv4Addr, Ipv6Addr};

use brine_text::{html, number};
use brine_value::{Args, Error, Result, Value};

use super::{flag, given};
use crate::Context;
use crate::limits::Bounded;
use crate::objects::collect;
use crate::text::{escaped_if, is_space, is_word, markup_if, text_of};

const BRACKETS: [(&str, &str); 2] = [("(", ")"), ("&lt;", "&gt;")];

struct Linker {
    /// Written after the `href` of every link but a mail address.
    attributes: String,
    longest_label: Option<usize>,
    schemes: Vec<String>,
}

pub fn urlize(context: &mut dyn Context, value: Value, args: Args) -> Result<Value> {
    let ([], [limit, nofollow, target, rel, schemes]) =
        args.bind("do_urlize", [], ["trim_url_limit", "nofollow", "target", "rel", "extra_schemes"])?;
    let rel = given(rel).unwrap_or_else(|| "".into());
    let rel = text_of(&rel)?;
    let mut relations: BTreeSet<&str> = rel.split_whitespace().chain(["noopener"]).collect();
    relations.extend(flag(nofollow, false)?.then_some("nofollow"));
    let mut attributes = format!(" rel=\"{}\"", html::escape_text(&Vec::from_iter(relations).join(" ")));
    if let Some(target) = target.filter(Value::is_truthy) {
        attributes += &format!(" target=\"{}\"", escaped_if(true, &target)?);
    }
    let schemes = given(schemes).as_ref().map(collect).transpose()?.unwrap_or_default();
    let linker = Linker {
        attributes,
        longest_label: given(limit)
            .as_ref()
            .map(number::index)
            .transpose()?
            .map(|limit| limit.max(0) as usize),
        schemes: schemes.iter().map(scheme).collect::<Result<_>>()?,
    };
    let mut out = Bounded::default();
    for piece in escaped_if(true, &value)?.split_inclusive(is_space) {
        let (start, end) = address_within(piece.trim_end_matches(is_space));
        let link = linker.link(&piece[start..end]);
        [&piece[..start], link.as_deref().unwrap_or(&piece[start..end]), &piece[end..]]
            .iter()
            .try_for_each(|part| out.push(part))?;
    }
    Ok(markup_if(context.autoescape(), out.0))
}

fn scheme(value: &Value) -> Result<String> {
    let is_name = |name: &str| name.len() > 1 && name.chars().all(|c| is_word(c) || ".+-".contains(c));
    match value.as_str().and_then(|text| text.split_once(':')) {
        Some((name, "" | "/" | "//")) if is_name(name) => Ok(value.to_string()),
        _ => Err(Error::render(format!("{value:?} is not a valid URI scheme prefix."))),
    }
}

/// Leaves out the punctuation around a word, but keeps the brackets that close ones within it.
fn address_within(word: &str) -> (usize, usize) {
    let mut core = word;
    while let Some(rest) = BRACKETS.iter().find_map(|(open, _)| core.strip_prefix(open)) {
        core = rest;
    }
    let start = word.len() - core.len();
    while let Some(rest) = [")", "&gt;", ".", ","].iter().find_map(|end| core.strip_suffix(end)) {
        core = rest;
    }
    let mut end = start + core.len();
    for (open, close) in BRACKETS {
        let (opened, closed) =
            (word[start..end].matches(open).count(), word[start..end].matches(close).count());
        if opened > closed {
            end += word[end..].match_indices(close).take(opened).last().map_or(0, |(at, _)| at + close.len());
        }
    }
    (start, end)
}

impl Linker {
    fn link(&self, word: &str) -> Option<String> {
        let attributes = &self.attributes;
        if is_web_address(word) {
            let scheme =
                if word.starts_with("http://") || word.starts_with("https://") { "" } else { "https://" };
            let cut = self.longest_label.and_then(|limit| word.char_indices().nth(limit));
            let label = cut.map_or(word.into(), |(at, _)| format!("{}...", &word[..at]));
            return Some(format!("<a href=\"{scheme}{word}\"{attributes}>{label}</a>"));
        }
        let bare = Some(word)
            .filter(|word| !word.starts_with("www.") && !word.starts_with('@') && !word.contains(':'));
        if let Some(address) =
            word.strip_prefix("mailto:").or(bare).filter(|address| is_mail_address(address))
        {
            return Some(format!("<a href=\"mailto:{address}\">{address}</a>"));
        }
        let known = self.schemes.iter().any(|scheme| word.len() > scheme.len() && word.starts_with(scheme));
        known.then(|| format!("<a href=\"{word}\"{attributes}>{word}</a>"))
    }
}

fn is_mail_address(text: &str) -> bool {
    let Some((user, host)) = text.rsplit_once('@') else { return false };
    let Some((name, top)) = host.rsplit_once('.') else { return false };
    let is_host = name.starts_with(is_word) && name.chars().all(|c| is_word(c) || ".-".contains(c));
    !user.is_empty() && is_host && !top.is_empty() && top.chars().all(is_word)
}

fn is_web_address(word: &str) -> bool {
    let word = word.to_lowercase();
    let after_scheme = word.strip_prefix("https://").or_else(|| word.strip_prefix("http://"));
    let authority = after_scheme.unwrap_or(&word).split(['/', '?', '#']).next().unwrap_or_default();
    let is_port =
        |port: &str| (1..=5).contains(&port.len()) && port.bytes().all(|byte| byte.is_ascii_digit());
    let host =
        authority.rsplit_once(':').filter(|(_, port)| is_port(port)).map_or(authority, |(host, _)| host);
    let bracketed = host.strip_prefix('[').and_then(|host| host.strip_suffix(']'));
    if host.parse::<Ipv4Addr>().is_ok() || bracketed.is_some_and(|host| host.parse::<Ipv6Addr>().is_ok()) {
        return after_scheme.is_some();
    }
    let mut labels = host.rsplit('.');
    let top = labels.next().unwrap_or_default();
    let is_label = |label: &str, shortest| {
        label.len() >= shortest && label.chars().all(|c| is_word(c) || "%-".contains(c))
    };
    if after_scheme.is_some() || host.starts_with("www.") {
        let is_top =
            (top.len() > 1 && top.bytes().all(|byte| byte.is_ascii_lowercase())) || top.starts_with("xn--");
        return is_top && labels.all(|label| is_label(label, 1));
    }
    let is_well_known = matches!(top, "com" | "net" | "int" | "edu" | "gov" | "org" | "info" | "mil");
    is_well_known && host.contains('.') && labels.all(|label| is_label(label, 2))
}
