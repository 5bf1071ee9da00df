//! The packages that a user names, and the conditions on their versions.

use std::cmp::Ordering;
use std::fmt;
use std::path::PathBuf;

use brine_text::fnmatch;
use brine_value::Value;

use super::Provider;

#[derive(Clone, Debug)]
pub struct Wanted {
    pub name: String,
    /// A version, a glob, or conditions such as `>=1.2,<2`.
    pub version: Option<String>,
    /// A package file to take it from.
    pub file: Option<PathBuf>,
}

impl Wanted {
    pub fn new(name: impl Into<String>, version: Option<String>) -> Self {
        Self { name: name.into(), version, file: None }
    }

    /// Reads a list of names and `{name: version}` pairs. `None` if it is anything else.
    pub fn list(items: &Value) -> Option<Vec<Self>> {
        let read = |item: &Value| match item.as_dict().map(|pair| pair.entries()) {
            Some(pair) => pair.iter().next().filter(|_| pair.len() == 1).map(|(name, version)| {
                Self::new(name.to_string(), (!version.is_none()).then(|| version.to_string()))
            }),
            None => item.to::<String>().ok().map(|name| Self::new(name, None)),
        };
        items.as_sequence()?.iter().map(read).collect()
    }

    /// The version, unless it is empty.
    pub fn pinned(&self) -> Option<&str> {
        self.version.as_deref().map(str::trim).filter(|version| !version.is_empty())
    }
}

/// As Salt's comments show it.
impl fmt::Display for Wanted {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.pinned().filter(|_| self.file.is_none()) {
            Some(version) if version.starts_with(['<', '>', '=']) => write!(out, "{}{version}", self.name),
            Some(version) => write!(out, "{}={version}", self.name),
            None => out.write_str(&self.name),
        }
    }
}

pub fn names(packages: &[Wanted]) -> Vec<String> {
    packages.iter().map(|package| package.name.clone()).collect()
}

pub fn without_epoch(version: &str) -> &str {
    version.split_once(':').map_or(version, |(_, rest)| rest)
}

type Test = fn(Ordering) -> bool;

/// Longer operators come before their prefixes.
const OPERATORS: [(&str, Test); 9] = [
    (">=", Ordering::is_ge),
    ("<=", Ordering::is_le),
    (">>", Ordering::is_gt),
    ("<<", Ordering::is_lt),
    ("!=", Ordering::is_ne),
    ("==", Ordering::is_eq),
    (">", Ordering::is_gt),
    ("<", Ordering::is_lt),
    ("=", Ordering::is_eq),
];

/// Judges versions against conditions.
#[derive(Clone, Copy)]
pub struct Judge {
    pub provider: &'static dyn Provider,
    /// By default, an epoch counts only in `<` and `>`, or where the condition has one.
    pub ignore_epoch: Option<bool>,
    /// Reads a lone exact version as "this or newer".
    pub allow_updates: bool,
}

impl Judge {
    /// Whether one of `versions` is what is wanted.
    pub fn is_met(self, wanted: &Wanted, versions: &[String]) -> bool {
        versions
            .iter()
            .any(|version| wanted.pinned().is_none_or(|conditions| self.accepts(conditions, version)))
    }

    pub fn accepts(self, conditions: &str, version: &str) -> bool {
        let or_newer = self.allow_updates && !conditions.contains(',');
        conditions.split(',').map(str::trim).all(|condition| {
            let found =
                OPERATORS.iter().find_map(|(sign, test)| Some((*sign, *test, condition.strip_prefix(sign)?)));
            let (sign, test, goal) = found.unwrap_or(("=", Ordering::is_eq, condition));
            let (goal, is_exact) = (goal.trim(), sign.starts_with('='));
            let (test, is_ordered): (Test, _) = if is_exact && or_newer {
                (Ordering::is_ge, true)
            } else {
                (test, sign.contains(['<', '>']))
            };
            let ignore_epoch = self.ignore_epoch.unwrap_or(!is_ordered && !goal.contains(':'));
            let (own, other) =
                if ignore_epoch { (without_epoch(version), without_epoch(goal)) } else { (version, goal) };
            is_exact && (fnmatch::matches(version, goal) || fnmatch::matches(own, other))
                || self.provider.compare(own, other).is_some_and(test)
        })
    }
}

/// Whether the conditions name one version, which a package manager can be given as it is.
pub fn is_exact(conditions: &str) -> bool {
    !conditions.contains(['<', '>', '!', ',', '*'])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn conditions_are_judged_with_epochs_only_where_they_matter() {
        let judge = Judge { provider: &crate::pkg::apt::Apt, ignore_epoch: None, allow_updates: false };
        for (conditions, version, expected) in [
            ("1.0-1", "2:1.0-1", true),
            ("1:1.0-1", "2:1.0-1", false),
            ("=1.0*", "1.0.5-1", true),
            ("<2", "1:1.0", false),
            (">=1.2, <2, !=1.5", "1.10", true),
            (">=1.2, <2, !=1.5", "1.5", false),
            ("1.0", "1.1", false),
        ] {
            assert_eq!(judge.accepts(conditions, version), expected, "{version} against {conditions}");
        }
        assert!(Judge { allow_updates: true, ..judge }.accepts("1.0", "1.1"));
        assert!(Judge { ignore_epoch: Some(true), ..judge }.accepts("<2", "1:1.0"));
    }
}
