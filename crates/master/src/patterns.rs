//! The two ways in which Salt's access options match a name.

use brine_text::fnmatch;
use brine_text::regex::{Flags, Regex};
use brine_value::Result;

/// Whether the whole of `name` fits `pattern` as a glob, or else as a regular expression.
pub(crate) fn fits(name: &str, pattern: &str) -> bool {
    fnmatch::matches(name, pattern)
        || Regex::new(&format!(r"\A{pattern}\Z"), Flags::NONE).is_ok_and(|regex| begins(name, &regex))
}

/// Whether a regular expression matches at the start of `name`.
pub(crate) fn begins(name: &str, regex: &Regex) -> bool {
    matches!(regex.match_start(name), Ok(Some(_)))
}

pub(crate) fn regex(pattern: &brine_value::Value) -> Result<Regex> {
    let pattern: String = pattern.to()?;
    // A bare star is no regular expression, but the manual uses it for "any".
    Regex::new(if pattern == "*" { ".*" } else { &pattern }, Flags::NONE)
        .map_err(|error| error.context(format!("'{pattern}' is not a regular expression")))
}
