//! Salt's own Jinja filters, tests and globals, and the helpers that execution functions share with them.

#[macro_use]
mod table;

mod argument;
mod collections;
mod data;
pub mod date;
mod files;
mod globals;
pub mod hashing;
pub mod http;
pub mod ip;
mod itertools;
mod keys;
mod network;
mod patterns;
mod query;
pub mod random;
mod serialize;
mod strings;
mod xml;

use std::sync::LazyLock;

pub use argument::Bytes;
use brine_jinja::{ContextFunction, Filter, NameKind, Test};
use brine_value::Value;
use foldhash::{HashMap, HashMapExt};
pub use strings::metric_bytes;

static FILTERS: LazyLock<HashMap<&str, Filter>> = LazyLock::new(|| {
    let tables = [
        collections::FILTERS,
        data::FILTERS,
        date::FILTERS,
        files::FILTERS,
        hashing::FILTERS,
        http::FILTERS,
        itertools::FILTERS,
        keys::FILTERS,
        network::FILTERS,
        patterns::FILTERS,
        query::FILTERS,
        random::FILTERS,
        serialize::FILTERS,
        strings::FILTERS,
    ];
    let entries = tables.into_iter().flatten();
    let mut by_name = HashMap::with_capacity(entries.clone().map(|(names, _)| names.len()).sum());
    by_name.extend(entries.flat_map(|(names, filter)| names.iter().map(|name| (*name, *filter))));
    by_name
});

const TESTS: [(&str, Test); 2] = [
    ("match", patterns::is_match),
    ("list", |_, value, args| args.bind("list", [], []).map(|_| value.as_list().is_some())),
];

/// The filters that do more than look at their arguments or at this host.
pub const NETWORK_FILTERS: [&str; 2] = ["dns_check", "http_query"];

pub fn filter(name: &str) -> Option<Filter> {
    FILTERS.get(name).copied()
}

/// See [`Host::hollow_filter`](brine_jinja::Host::hollow_filter).
pub fn hollow_filter(name: &str) -> Option<Filter> {
    (name == "yaml").then_some(serialize::to_no_yaml)
}

pub fn test(name: &str) -> Option<Test> {
    TESTS.iter().find(|(known, _)| *known == name).map(|(_, test)| *test)
}

/// The globals that need no job. `ifelse` matches targets, so the renderer adds it.
pub fn global(name: &str) -> Option<Value> {
    globals::GLOBALS
        .iter()
        .find(|(known, _)| *known == name)
        .map(|(_, function)| Value::object(ContextFunction(*function)))
}

/// Every name of one kind, sorted.
pub fn names(kind: NameKind) -> Vec<&'static str> {
    let mut names: Vec<_> = match kind {
        NameKind::Filter => FILTERS.keys().copied().collect(),
        NameKind::Test => TESTS.iter().map(|(name, _)| *name).collect(),
        NameKind::Global => globals::GLOBALS.iter().map(|(name, _)| *name).collect(),
    };
    names.sort_unstable();
    names
}
