//! One scalar as YAML text that is never folded: `yaml_dquote`, `yaml_squote` and `yaml_encode`.

use std::fmt::Write;

use brine_value::{Error, Result, Value};

use crate::dump::represent;
use crate::scalar::Type;

/// Everything outside printable ASCII is escaped.
pub fn double_quoted(text: &str) -> String {
    const NAMED: &str = "\0\x07\x08\t\n\x0b\x0c\r\x1b\"\\\u{85}\u{a0}\u{2028}\u{2029}";
    const NAMES: &str = "0abtnvfre\"\\N_LP";
    let mut out = String::from('"');
    for c in text.chars() {
        let name = NAMED.chars().zip(NAMES.chars()).find(|(named, _)| *named == c);
        _ = match (name, u32::from(c)) {
            (Some((_, name)), _) => write!(out, "\\{name}"),
            (None, 0x20..=0x7e) => out.write_char(c),
            (None, code @ ..=0xff) => write!(out, "\\x{code:02X}"),
            (None, code @ ..=0xffff) => write!(out, "\\u{code:04X}"),
            (None, code) => write!(out, "\\U{code:08X}"),
        };
    }
    out + "\""
}

/// A run of line breaks gains one, because a reader folds the first into a space.
pub fn single_quoted(text: &str) -> String {
    let mut out = String::from('\'');
    let mut after_break = false;
    for c in text.chars() {
        if c == '\'' || (c == '\n' && !after_break) {
            out.push(c);
        }
        out.push(c);
        after_break = matches!(c, '\n' | '\u{85}' | '\u{2028}' | '\u{2029}');
    }
    out + "'"
}

/// Text in double quotes, and any other scalar as YAML spells it.
pub fn encode_scalar(value: &Value) -> Result<String> {
    match represent(value.check_defined()?) {
        Some((Type::Str, text)) => Ok(double_quoted(&text)),
        Some((_, text)) => Ok(text.into_owned()),
        None => Err(Error::type_error(format!(
            "yaml_encode() only works with YAML scalar data; failed for <class '{}'>",
            value.type_name()
        ))),
    }
}
