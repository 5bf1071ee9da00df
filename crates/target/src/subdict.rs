//! `path:to:pattern` against nested data.
//!
//! The delimiter may also be part of the pattern, so each one in turn is tried as the place where
//! the path ends. Every pattern that can come up is thus a tail of the expression.

use std::collections::HashSet;
use std::sync::OnceLock;

use brine_text::fnmatch;
use brine_text::regex::{Flags, Regex};
use brine_value::{Dict, Error, MAX_DEPTH, Result, Value, grow, path};

use crate::{DEFAULT_DELIMITER, MAX_STEPS, check_length};

/// How the pattern is compared with a value. All three ignore case.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Compare {
    Glob,
    Regex,
    Exact,
}

/// A parsed grain or pillar expression.
pub struct Subdict {
    expression: String,
    delimiter: String,
    compare: Compare,
    /// The offset of each tail, and its pattern once that has been needed.
    tails: Vec<(usize, OnceLock<Option<Leaf>>)>,
}

enum Leaf {
    Glob(String),
    Regex(Regex),
    Exact(String),
}

impl Subdict {
    /// An expression without the delimiter matches nothing.
    pub fn new(expression: &str, delimiter: &str, compare: Compare) -> Result<Self> {
        if delimiter.is_empty() {
            return Err(Error::value_error("the target delimiter is empty"));
        }
        check_length(expression)?;
        let mut offsets: Vec<_> = [delimiter, DEFAULT_DELIMITER]
            .into_iter()
            .flat_map(|delimiter| expression.match_indices(delimiter).map(|(at, found)| at + found.len()))
            .chain([0])
            .collect();
        offsets.sort_unstable();
        offsets.dedup();
        if offsets.len() > MAX_STEPS + 1 {
            return Err(Error::limit(format!(
                "a grain or pillar target may have at most {MAX_STEPS} delimiters"
            )));
        }
        let tails = offsets.into_iter().map(|offset| (offset, OnceLock::new())).collect();
        Ok(Self { expression: expression.to_owned(), delimiter: delimiter.to_owned(), compare, tails })
    }

    pub fn matches(&self, data: &Dict) -> bool {
        let mut search = Search { subdict: self, tried: HashSet::new(), depth: 0 };
        search.along_paths(data, &self.expression, &self.delimiter)
    }

    /// The first step of its path, unless that stands for any key.
    pub(crate) fn first_key(&self) -> Option<&str> {
        let is_any = self.expression.strip_prefix('*').is_some_and(|rest| rest.starts_with(&self.delimiter));
        self.expression.split(&self.delimiter).next().filter(|_| !is_any)
    }

    /// Whether `value`, as text, fits the pattern `tail`. A regex that is invalid fits nothing.
    fn fits(&self, value: &Value, tail: &str) -> bool {
        let offset = self.expression.len() - tail.len();
        let slot = self.tails.iter().find(|(start, _)| *start == offset);
        let Some(leaf) = slot.and_then(|(_, leaf)| leaf.get_or_init(|| self.compile(tail)).as_ref()) else {
            return false;
        };
        let text = value.as_str().map_or_else(|| value.to_string().to_lowercase(), str::to_lowercase);
        match leaf {
            Leaf::Glob(pattern) => fnmatch::matches(&text, pattern),
            Leaf::Regex(regex) => starts_with(regex, &text),
            Leaf::Exact(exact) => text == *exact,
        }
    }

    fn compile(&self, tail: &str) -> Option<Leaf> {
        let pattern = tail.to_lowercase();
        match self.compare {
            Compare::Glob => Some(Leaf::Glob(pattern)),
            Compare::Regex => Regex::new(&pattern, Flags::NONE).ok().map(Leaf::Regex),
            Compare::Exact => Some(Leaf::Exact(pattern)),
        }
    }
}

/// A search for a character starts far sooner than one for text, which counts over a whole fleet.
fn split_once<'a>(text: &'a str, delimiter: &str) -> Option<(&'a str, &'a str)> {
    match *delimiter.as_bytes() {
        [byte] => text.split_once(char::from(byte)),
        _ => text.split_once(delimiter),
    }
}

/// Python's `re.match`. A search that gives up has not matched.
pub(crate) fn starts_with(regex: &Regex, text: &str) -> bool {
    matches!(regex.match_start(text), Ok(Some(_)))
}

struct Search<'a> {
    subdict: &'a Subdict,
    /// Many paths lead to the same dict and tail; trying each pair once keeps the cost linear.
    tried: HashSet<(usize, usize)>,
    depth: usize,
}

impl Search<'_> {
    fn along_paths(&mut self, data: &Dict, tail: &str, delimiter: &str) -> bool {
        if tail.strip_prefix('*').is_some_and(|rest| rest.starts_with(delimiter)) && self.in_dict(data, tail)
        {
            return true;
        }
        let (mut here, mut rest) = (Value::from(data), tail);
        while let Some((step, pattern)) = split_once(rest, delimiter) {
            let Some(next) = path::step(&here, step) else { break };
            if self.at_end_of_path(&next, pattern) {
                return true;
            }
            (here, rest) = (next, pattern);
        }
        false
    }

    fn at_end_of_path(&mut self, value: &Value, pattern: &str) -> bool {
        match (value.as_dict(), value.as_sequence()) {
            (Some(dict), _) => !dict.is_empty() && self.in_dict(dict, pattern),
            (_, Some(members)) => members.iter().any(|member| {
                member.as_dict().is_some_and(|dict| self.in_dict(dict, pattern))
                    || self.subdict.fits(member, pattern)
            }),
            _ => self.subdict.fits(value, pattern),
        }
    }

    fn in_dict(&mut self, dict: &Dict, tail: &str) -> bool {
        if self.depth >= MAX_DEPTH || !self.tried.insert((dict.address(), tail.len())) {
            return false;
        }
        let below_any_key = tail.strip_prefix("*:");
        let pattern = below_any_key.unwrap_or(tail);
        let entries = dict.entries();
        self.depth += 1;
        let found = grow(|| {
            pattern == "*"
                || entries.contains_key(pattern)
                || entries.keys().any(|key| self.subdict.fits(key, pattern))
                || self.along_paths(dict, pattern, DEFAULT_DELIMITER)
                || below_any_key.is_some()
                    && entries.values().any(|value| self.below_wildcard(value, pattern))
        });
        self.depth -= 1;
        found
    }

    fn below_wildcard(&mut self, value: &Value, pattern: &str) -> bool {
        match value {
            Value::Dict(dict) => self.in_dict(dict, pattern),
            Value::List(list) => list.items().iter().any(|member| self.subdict.fits(member, pattern)),
            _ => self.subdict.fits(value, pattern),
        }
    }
}
