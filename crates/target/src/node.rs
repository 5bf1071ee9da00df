//! The tree that every kind of target parses into.

use brine_text::fnmatch;
use brine_text::regex::{Flags, Regex};
use brine_value::{Dict, Error, Members, Result, Str, Value};

use crate::network::Network;
use crate::{Compare, Needs, Subdict, check_length, shortened};

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Source {
    Grains,
    Pillar,
}

pub(crate) enum Node {
    Glob(String),
    List(Members),
    Pcre(Regex),
    Data(Source, Subdict),
    Network(Network),
    Not(Box<Node>),
    All(Vec<Node>),
    Any(Vec<Node>),
}

impl Node {
    pub(crate) const NEVER: Self = Self::Any(Vec::new());

    pub(crate) fn glob(pattern: &str) -> Result<Self> {
        Ok(Self::Glob(check_length(pattern)?.to_owned()))
    }

    /// A list of ids, or text with commas between them.
    pub(crate) fn list(ids: &Value) -> Result<Self> {
        let ids = match ids.as_str() {
            Some(text) => text.split(',').filter(|id| !id.is_empty()).map(Str::from).collect(),
            None => ids.to::<Vec<Str>>().map_err(|error| error.context("list target"))?,
        };
        Ok(Self::List(ids.into_iter().map(Value::from).collect()))
    }

    pub(crate) fn pcre(pattern: &str) -> Result<Self> {
        Regex::new(check_length(pattern)?, Flags::NONE)
            .map(Self::Pcre)
            .map_err(|error| error.context(format!("Invalid regex '{}' in match", shortened(pattern))))
    }

    pub(crate) fn data(source: Source, expression: &str, delimiter: &str, compare: Compare) -> Result<Self> {
        if !expression.contains(delimiter) {
            return Err(Error::value_error(format!(
                "'{}' names no value to match; write it as key{}value",
                shortened(expression),
                shortened(delimiter)
            )));
        }
        Subdict::new(expression, delimiter, compare).map(|subdict| Self::Data(source, subdict))
    }

    pub(crate) fn matches(&self, id: &str, grains: &Dict, pillar: &Dict) -> bool {
        match self {
            Self::Glob(pattern) => fnmatch::matches(id, pattern),
            Self::List(ids) => ids.contains(&Value::from(id)),
            Self::Pcre(regex) => crate::subdict::starts_with(regex, id),
            Self::Data(Source::Grains, subdict) => subdict.matches(grains),
            Self::Data(Source::Pillar, subdict) => subdict.matches(pillar),
            Self::Network(network) => network.matches(grains),
            Self::Not(node) => !node.matches(id, grains, pillar),
            Self::All(nodes) => nodes.iter().all(|node| node.matches(id, grains, pillar)),
            Self::Any(nodes) => nodes.iter().any(|node| node.matches(id, grains, pillar)),
        }
    }

    pub(crate) fn needs(&self) -> Needs {
        match self {
            Self::Glob(_) | Self::List(_) | Self::Pcre(_) => Needs::default(),
            Self::Data(Source::Grains, _) | Self::Network(_) => Needs { grains: true, pillar: false },
            Self::Data(Source::Pillar, _) => Needs { grains: false, pillar: true },
            Self::Not(node) => node.needs(),
            Self::All(nodes) | Self::Any(nodes) => {
                nodes.iter().map(Self::needs).fold(Needs::default(), |all, one| Needs {
                    grains: all.grains || one.grains,
                    pillar: all.pillar || one.pillar,
                })
            }
        }
    }

    pub(crate) fn keys(&self, wanted: Source) -> Option<Vec<&str>> {
        match self {
            Self::Data(source, subdict) if *source == wanted => subdict.first_key().map(|key| vec![key]),
            Self::Network(_) if wanted == Source::Grains => Some(vec!["ipv4", "ipv6"]),
            Self::Not(node) => node.keys(wanted),
            Self::All(nodes) | Self::Any(nodes) => {
                nodes.iter().map(|node| node.keys(wanted)).collect::<Option<Vec<_>>>().map(|all| all.concat())
            }
            _ => Some(Vec::new()),
        }
    }

    pub(crate) fn collect_listed(&self, into: &mut Vec<Str>) {
        match self {
            Self::List(ids) => into.extend(ids.iter().filter_map(Value::to_str)),
            Self::All(nodes) | Self::Any(nodes) => nodes.iter().for_each(|node| node.collect_listed(into)),
            _ => {}
        }
    }
}
