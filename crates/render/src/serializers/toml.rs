//! TOML. It is written in the layout of Python's `toml` package, so that files stay as they are.

use std::collections::VecDeque;
use std::fmt::Write;

use brine_value::{Dict, Error, Result, Value, grow};

/// The deepest nesting that is written.
const DEEPEST: usize = 100;
const MOST_VALUES: usize = 1_000_000;

/// An error comes with its line.
pub(crate) fn parse(text: &str) -> Result<Value, (String, u32)> {
    text.parse().map(|table| convert(toml::Value::Table(table))).map_err(|error: toml::de::Error| {
        let before = text.as_bytes().iter().take(error.span().map_or(0, |span| span.start));
        let line = u32::try_from(before.filter(|byte| **byte == b'\n').count() + 1).unwrap_or(u32::MAX);
        (format!("{}; line {line}", error.message().trim()), line)
    })
}

fn convert(value: toml::Value) -> Value {
    grow(|| match value {
        toml::Value::String(text) => text.into(),
        toml::Value::Integer(number) => number.into(),
        toml::Value::Float(number) => number.into(),
        toml::Value::Boolean(flag) => flag.into(),
        toml::Value::Datetime(moment) => moment.to_string().into(),
        toml::Value::Array(items) => Value::List(items.into_iter().map(convert).collect()),
        toml::Value::Table(table) => {
            Value::Dict(table.into_iter().map(|(key, item)| (key, convert(item))).collect())
        }
    })
}

pub(super) fn dump(data: &Dict) -> Result<String> {
    check_count(data)?;
    let mut out = String::new();
    write_table(&mut out, "", data, 0)?;
    Ok(out)
}

/// TOML has no aliases, so a container is written out as often as it is held.
fn check_count(data: &Dict) -> Result<()> {
    let mut pending = vec![Value::from(data)];
    for _ in 0..MOST_VALUES {
        match pending.pop() {
            None => return Ok(()),
            Some(Value::Dict(dict)) => pending.extend(dict.entries().values().cloned()),
            Some(other) => pending.extend(other.as_sequence().iter().flat_map(|items| items.iter().cloned())),
        }
    }
    Err(Error::limit(format!("TOML is written with at most {MOST_VALUES} values")))
}

/// A table's own values, then the tables below it, level by level.
fn write_table(out: &mut String, prefix: &str, table: &Dict, depth: usize) -> Result<()> {
    let mut pending = VecDeque::from(write_values(out, prefix, table, depth)?);
    while let Some((name, table, depth)) = pending.pop_front() {
        let mut body = String::new();
        let below = write_values(&mut body, &format!("{name}."), &table, depth)?;
        if !body.is_empty() || below.is_empty() {
            end_paragraph(out);
            let _ = write!(out, "[{name}]\n{body}");
        }
        pending.extend(below);
    }
    Ok(())
}

fn end_paragraph(out: &mut String) {
    if !out.is_empty() && !out.ends_with("\n\n") {
        out.push('\n');
    }
}

/// Writes plain values, then arrays of tables. Gives the tables that remain, with names and depths.
fn write_values(
    out: &mut String,
    prefix: &str,
    table: &Dict,
    depth: usize,
) -> Result<Vec<(String, Dict, usize)>> {
    check(depth)?;
    let (mut tables, mut arrays) = (Vec::new(), String::new());
    for (key, value) in table.entries().iter().filter(|(_, value)| !value.is_none()) {
        let key = spell_key(key);
        let members = value.as_sequence().unwrap_or_default();
        if let Value::Dict(inner) = value {
            tables.push((format!("{prefix}{key}"), inner.clone(), depth + 1));
        } else if !members.is_empty() && members.iter().all(|member| member.as_dict().is_some()) {
            for member in members.iter().filter_map(Value::as_dict) {
                let _ = writeln!(arrays, "[[{prefix}{key}]]");
                write_table(&mut arrays, &format!("{prefix}{key}."), member, depth + 1)?;
                end_paragraph(&mut arrays);
            }
        } else {
            let _ = writeln!(out, "{key} = {}", spell(value, depth)?);
        }
    }
    out.push_str(&arrays);
    Ok(tables)
}

fn check(depth: usize) -> Result<()> {
    if depth > DEEPEST {
        return Err(Error::limit(format!("TOML is written at most {DEEPEST} levels deep")));
    }
    Ok(())
}

fn spell_key(key: &Value) -> String {
    let key = key.to_string();
    let is_bare = !key.is_empty() && key.chars().all(|c| c.is_ascii_alphanumeric() || matches!(c, '_' | '-'));
    if is_bare { key } else { quote(&key) }
}

fn spell(value: &Value, depth: usize) -> Result<String> {
    check(depth)?;
    Ok(match value.check_defined()? {
        Value::Bool(flag) => flag.to_string(),
        Value::Int(_) | Value::BigInt(_) | Value::Float(_) => value.to_string(),
        Value::Dict(dict) => {
            let pair = |(key, item)| Ok(format!("{} = {}", spell_key(key), spell(item, depth + 1)?));
            format!("{{ {} }}", dict.entries().iter().map(pair).collect::<Result<Vec<_>>>()?.join(", "))
        }
        Value::List(_) | Value::Tuple(_) | Value::Set(_) => {
            let item = |item: Value| Ok(format!(" {},", spell(&item, depth + 1)?));
            format!("[{}]", value.iterate()?.into_iter().map(item).collect::<Result<String>>()?)
        }
        _ => quote(&value.to_string()),
    })
}

fn quote(text: &str) -> String {
    let mut out = String::from('"');
    for c in text.chars() {
        match c {
            '"' | '\\' | '\n' | '\r' | '\t' => out.extend(c.escape_default()),
            _ if c.is_control() => out.push_str(&format!("\\u{:04x}", u32::from(c))),
            _ => out.push(c),
        }
    }
    out + "\""
}
