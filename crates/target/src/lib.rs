//! Target expressions: parsed once, then matched against any number of minions.

mod compound;
mod network;
mod node;
mod nodegroup;
mod subdict;
#[cfg(test)]
mod tests;

use brine_config::Identity;
use brine_value::{Dict, Error, Result, Str, Value};

use node::{Node, Source};
pub use nodegroup::{expand_compound, expand_nodegroup};
pub use subdict::{Compare, Subdict};

/// What separates the steps of a grain or pillar path unless the caller names another.
pub const DEFAULT_DELIMITER: &str = ":";
/// The longest pattern, in bytes. A list of ids is not a pattern.
pub const MAX_PATTERN: usize = 64 * 1024;
/// The most words in a compound expression, after its nodegroups are expanded.
pub const MAX_WORDS: usize = 100_000;
/// The deepest nesting of parentheses, `not` and nodegroups.
pub const MAX_NESTING: usize = 100;
/// The most delimiters in one grain or pillar expression.
pub const MAX_STEPS: usize = 64;

const KINDS: [&str; 12] = [
    "glob",
    "list",
    "pcre",
    "grain",
    "grain_pcre",
    "pillar",
    "pillar_pcre",
    "pillar_exact",
    "ipcidr",
    "compound",
    "compound_pillar_exact",
    "nodegroup",
];

/// A parsed target.
pub struct Target(Node);

/// The data, beyond an id, that a target looks at.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Needs {
    pub grains: bool,
    pub pillar: bool,
}

impl Target {
    /// Parses `expression` as the `tgt_type` named by `kind`. `delimiter` serves the grain and
    /// pillar kinds; the words of a compound expression name their own.
    pub fn parse(expression: &Value, kind: &str, delimiter: &str, nodegroups: &Dict) -> Result<Self> {
        let text = || expression.to::<Str>().map_err(|error| error.context(format!("{kind} target")));
        let data = |source, compare| Node::data(source, &text()?, delimiter, compare);
        let compound = |words: Vec<Str>, exact| compound::parse(&words, exact);
        match kind {
            "glob" => Node::glob(&text()?),
            "list" => Node::list(expression),
            "pcre" => Node::pcre(&text()?),
            "grain" => data(Source::Grains, Compare::Glob),
            "grain_pcre" => data(Source::Grains, Compare::Regex),
            "pillar" => data(Source::Pillar, Compare::Glob),
            "pillar_pcre" => data(Source::Pillar, Compare::Regex),
            "pillar_exact" => data(Source::Pillar, Compare::Exact),
            "ipcidr" => text()?.parse().map(Node::Network),
            "compound" => compound(expand_compound(expression, nodegroups)?, false),
            "compound_pillar_exact" => compound(expand_compound(expression, nodegroups)?, true),
            "nodegroup" => compound(expand_nodegroup(&text()?, nodegroups)?, false),
            _ => Err(Error::value_error(format!(
                "'{}' is not a supported target type; use one of {}",
                shortened(kind),
                KINDS.join(", ")
            ))),
        }
        .map(Self)
    }

    pub fn matches(&self, id: &str, grains: &Dict, pillar: &Dict) -> bool {
        self.0.matches(id, grains, pillar)
    }

    pub fn matches_identity(&self, identity: &Identity) -> bool {
        let (grains, pillar) = (identity.grains(), identity.pillar());
        grains.inspect(|grains| pillar.inspect(|pillar| self.matches(identity.id(), grains, pillar)))
    }

    /// What [`matches`](Self::matches) will read. An empty dict will do for the rest.
    pub fn needs(&self) -> Needs {
        self.0.needs()
    }

    /// The top-level keys of the grains that [`matches`](Self::matches) will read, beside any that
    /// are not text. `None` if it may read all.
    pub fn grain_keys(&self) -> Option<Vec<&str>> {
        self.0.keys(Source::Grains)
    }

    /// The same for the pillar.
    pub fn pillar_keys(&self) -> Option<Vec<&str>> {
        self.0.keys(Source::Pillar)
    }

    /// The ids that the target asks for by list, in order. One that has no key is "missing".
    pub fn listed(&self) -> Vec<Str> {
        let mut ids = Vec::new();
        self.0.collect_listed(&mut ids);
        ids
    }
}

/// As much of a user's text as an error should repeat.
fn shortened(text: &str) -> &str {
    &text[..text.floor_char_boundary(200)]
}

fn check_length(pattern: &str) -> Result<&str> {
    if pattern.len() > MAX_PATTERN {
        return Err(Error::limit(format!("a target pattern may have at most {MAX_PATTERN} bytes")));
    }
    Ok(pattern)
}
