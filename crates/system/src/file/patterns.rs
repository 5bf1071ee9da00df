//! `include_pat` and `exclude_pat`.

use brine_text::fnmatch;
use brine_text::regex::{Flags, Regex};
use brine_value::Result;

/// A pattern is a glob, or a regular expression after `E@`.
pub fn any_matches(path: &str, patterns: &[String]) -> Result<bool> {
    for pattern in patterns {
        let matches = match pattern.strip_prefix("E@") {
            Some(expression) => Regex::new(expression, Flags::NONE)?.search(path)?.is_some(),
            None => fnmatch::matches(path, pattern),
        };
        if matches {
            return Ok(true);
        }
    }
    Ok(false)
}
