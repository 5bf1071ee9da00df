//! Values as text.

use std::borrow::Cow;
use std::fmt::Write;

use brine_text::html::escape_text;
pub use brine_text::methods::{is_space, is_word};
use brine_value::{Result, Str, Value};

use crate::limits::{Bounded, check_text, too_much_text};
use crate::objects::Module;

#[inline]
pub fn count_newlines(text: &str) -> u32 {
    match text.len() {
        // Most pieces of output are too short to repay setting up a search.
        ..16 => text.bytes().fold(0_u8, |count, byte| count + u8::from(byte == b'\n')).into(),
        _ => u32::try_from(memchr::memchr_iter(b'\n', text.as_bytes()).count()).unwrap_or(u32::MAX),
    }
}

/// Python's `str()`.
pub fn text_of(value: &Value) -> Result<Cow<'_, str>> {
    if let Some(text) = value.check_defined()?.as_str() {
        return Ok(text.into());
    }
    let mut out = Bounded::default();
    write!(out, "{value}").map_err(|_| too_much_text())?;
    Ok(out.0.into())
}

/// A string as it is, `Markup` included, and the text of anything else.
pub fn as_string(value: Value) -> Result<Value> {
    if value.as_str().is_some() { Ok(value) } else { text_of(&value).map(Value::from) }
}

pub fn is_markup(value: &Value) -> bool {
    matches!(value, Value::Markup(_)) || value.as_object::<Module>().is_some()
}

pub fn markup_if(markup: bool, text: impl Into<Str>) -> Value {
    if markup { Value::Markup(text.into()) } else { Value::Str(text.into()) }
}

/// The text of `value`, escaped for HTML if that is wanted and it is not markup already.
pub fn escaped_if(wanted: bool, value: &Value) -> Result<Cow<'_, str>> {
    let text = text_of(value)?;
    if !wanted || is_markup(value) {
        return Ok(text);
    }
    let escaped = escape_text(&text);
    check_text(escaped.len())?;
    Ok(escaped.into())
}

/// Joins the text of `parts`. With `autoescape`, markup among them has the others escaped.
pub fn join(parts: &[Value], separator: Option<&Value>, autoescape: bool) -> Result<Value> {
    let markup = autoescape && parts.iter().chain(separator).any(is_markup);
    let separator = separator.map(|separator| escaped_if(markup, separator)).transpose()?.unwrap_or_default();
    let mut out = Bounded::default();
    for (index, part) in parts.iter().enumerate() {
        out.push(if index == 0 { "" } else { &separator })?;
        out.push(&escaped_if(markup, part)?)?;
    }
    Ok(markup_if(markup, out.0))
}
