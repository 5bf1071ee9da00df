//! Filters for HTML, JSON and URLs.

use std::fmt::Write;

use brine_text::{html, json};
use brine_value::{Args, Error, Result, Value};

use super::aggregate::pairs_of;
use super::{flag, given};
use crate::Context;
use crate::ast::Arithmetic;
use crate::limits::Bounded;
use crate::objects::{collect, is_iterable, is_undefined};
use crate::operators::unpack;
use crate::text::{escaped_if, markup_if, text_of};

pub fn safe(_: &mut dyn Context, value: Value, args: Args) -> Result<Value> {
    args.bind("do_mark_safe", [], [])?;
    Ok(Value::Markup(text_of(&value)?.into()))
}

pub fn escape(_: &mut dyn Context, value: Value, args: Args) -> Result<Value> {
    args.bind("escape", [], [])?;
    Ok(Value::Markup(escaped_if(true, &value)?.into()))
}

pub fn forceescape(_: &mut dyn Context, value: Value, args: Args) -> Result<Value> {
    args.bind("do_forceescape", [], [])?;
    Ok(Value::Markup(html::escape_text(&text_of(&value)?).into()))
}

pub fn striptags(_: &mut dyn Context, value: Value, args: Args) -> Result<Value> {
    args.bind("do_striptags", [], [])?;
    Ok(html::strip_tags(&text_of(&value)?).into())
}

pub fn tojson(_: &mut dyn Context, value: Value, args: Args) -> Result<Value> {
    let ([], [indent]) = args.bind("do_tojson", [], ["indent"])?;
    let indent = match given(indent) {
        Some(width) if width.as_str().is_none() => Some(Arithmetic::Multiply.apply(&" ".into(), &width)?),
        other => other,
    };
    let style = json::Style {
        indent: indent.map(|indent| indent.to_string()),
        sort_keys: true,
        ..json::Style::default()
    };
    let mut out = String::new();
    for c in json::dump(&value, &style)?.chars() {
        match c {
            '<' | '>' | '&' | '\'' => drop(write!(out, "\\u{:04x}", u32::from(c))),
            _ => out.push(c),
        }
    }
    Ok(Value::Markup(out.into()))
}

pub fn xmlattr(context: &mut dyn Context, value: Value, args: Args) -> Result<Value> {
    let ([], [autospace]) = args.bind("do_xmlattr", [], ["autospace"])?;
    let (autospace, mut out) = (flag(autospace, true)?, Bounded::default());
    for pair in pairs_of(&value)? {
        let [name, value] = &unpack(&pair, 2)?[..] else { continue };
        if value.is_none() || is_undefined(value) {
            continue;
        }
        if text_of(name)?.contains([' ', '\t', '\n', '\r', '\x0b', '\x0c', '/', '>', '=']) {
            return Err(Error::value_error(format!("Invalid character in attribute name: {name:?}")));
        }
        let space = if autospace || !out.0.is_empty() { " " } else { "" };
        out.push(&format!("{space}{}=\"{}\"", escaped_if(true, name)?, escaped_if(true, value)?))?;
    }
    Ok(markup_if(context.autoescape(), out.0))
}

pub fn urlencode(_: &mut dyn Context, value: Value, args: Args) -> Result<Value> {
    args.bind("do_urlencode", [], [])?;
    if value.as_str().is_some() || !is_iterable(&value) {
        return quote(&value, false).map(Value::from);
    }
    let mut out = Bounded::default();
    for pair in if value.as_dict().is_some() { pairs_of(&value)? } else { collect(&value)? } {
        let [name, value] = &unpack(&pair, 2)?[..] else { continue };
        let separator = if out.0.is_empty() { "" } else { "&" };
        out.push(&format!("{separator}{}={}", quote(name, true)?, quote(value, true)?))?;
    }
    Ok(out.0.into())
}

fn quote(value: &Value, in_query: bool) -> Result<String> {
    let (text, mut out) = (text_of(value)?, String::new());
    for &byte in value.as_bytes().unwrap_or(text.as_bytes()) {
        match byte {
            b' ' if in_query => out.push('+'),
            b'/' if !in_query => out.push('/'),
            _ if byte.is_ascii_alphanumeric() || b"_.-~".contains(&byte) => out.push(byte.into()),
            _ => drop(write!(out, "%{byte:02X}")),
        }
    }
    Ok(out)
}
