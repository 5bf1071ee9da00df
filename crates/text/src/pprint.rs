//! Python's `pprint.pformat`: `repr()` with sorted keys, broken into lines of 80 columns.

use std::fmt::{self, Write};

use brine_value::{Dict, Error, MAX_DEPTH, Result, Value, grow, repr};

use crate::flavor::Flavor;
use crate::format::Bounded;
use crate::unicode::is_space;
use crate::{check_size, methods};

const WIDTH: usize = 80;

pub fn pformat(value: &Value) -> Result<String> {
    let mut out = String::new();
    write(&mut out, value, Slot { indent: 0, reserved: 0, depth: 0 })?;
    Ok(out)
}

/// Where a value is written.
#[derive(Clone, Copy)]
struct Slot {
    indent: usize,
    /// The columns taken by what follows on its last line.
    reserved: usize,
    depth: usize,
}

impl Slot {
    fn inside(self, open: &str, close: &str) -> Self {
        Self { indent: self.indent + open.chars().count(), reserved: self.reserved + close.len(), ..self }
    }

    fn room(self, last_line: bool) -> usize {
        WIDTH.saturating_sub(self.indent + if last_line { self.reserved } else { 0 })
    }

    fn new_line(self, out: &mut String) {
        out.push('\n');
        out.extend(std::iter::repeat_n(' ', self.indent));
    }
}

fn write(out: &mut String, value: &Value, slot: Slot) -> Result<()> {
    check_size(out.len())?;
    if slot.depth >= MAX_DEPTH {
        return Err(Error::too_deep());
    }
    let mut line = Bounded::new(WIDTH * 4);
    if write_flat(&mut line, value).is_ok() && line.text.chars().count() <= slot.room(true) {
        *out += &line.text;
        return Ok(());
    }
    match value {
        _ if value.length() == Some(0) => *out += &value.repr(),
        Value::Str(text) => write_lines(out, slot, |slot| wrap_text(text, slot)),
        Value::Bytes(bytes) => write_lines(out, slot, |slot| wrap_bytes(bytes, slot)),
        Value::List(list) => write_items(out, ["[", "]"], &list.items(), slot, write)?,
        Value::Tuple(items) => write_items(out, ["(", tuple_end(items)], items, slot, write)?,
        Value::Set(_) => write_items(out, ["{", "}"], &sorted(value.iterate()?, Value::clone), slot, write)?,
        Value::Dict(dict) if dict.is_ordered() => {
            let entries = dict.entries();
            let pairs: Vec<_> =
                entries.iter().map(|(key, value)| Value::tuple([key.clone(), value.clone()])).collect();
            write_items(out, ["OrderedDict(", ")"], &[pairs.into()], slot, write)?;
        }
        Value::Dict(dict) => {
            write_items(out, ["{", "}"], &sorted_entries(dict), slot, |out, (key, value), slot| {
                let label = key.repr() + ": ";
                *out += &label;
                write(out, value, slot.inside(&label, ""))
            })?
        }
        _ => *out += &value.repr(),
    }
    Ok(())
}

fn write_items<T>(
    out: &mut String,
    [open, close]: [&str; 2],
    items: &[T],
    slot: Slot,
    write_item: impl Fn(&mut String, &T, Slot) -> Result<()>,
) -> Result<()> {
    let inner = Slot { depth: slot.depth + 1, ..slot.inside(open, close) };
    *out += open;
    for (index, item) in items.iter().enumerate() {
        if index > 0 {
            out.push(',');
            inner.new_line(out);
        }
        let slot = if index + 1 == items.len() { inner } else { Slot { reserved: 1, ..inner } };
        grow(|| write_item(out, item, slot))?;
    }
    *out += close;
    Ok(())
}

fn tuple_end(items: &[Value]) -> &'static str {
    if items.len() == 1 { ",)" } else { ")" }
}

/// Writes one line, and stops as soon as that is too long, which also bounds the depth.
fn write_flat(out: &mut Bounded, value: &Value) -> fmt::Result {
    let unkeyed = |items: &[Value]| items.iter().take(WIDTH).map(|item| (None, item.clone())).collect();
    let (open, close, items): (_, _, Vec<(Option<Value>, Value)>) = match value {
        Value::List(list) => ("[", "]", unkeyed(&list.items())),
        Value::Tuple(items) => ("(", tuple_end(items), unkeyed(items)),
        Value::Dict(dict) if !dict.is_ordered() && dict.len() < WIDTH => {
            ("{", "}", sorted_entries(dict).into_iter().map(|(key, value)| (Some(key), value)).collect())
        }
        _ => return repr::write(out, value),
    };
    out.write_str(open)?;
    for (index, (key, item)) in items.iter().enumerate() {
        out.write_str(if index == 0 { "" } else { ", " })?;
        if let Some(key) = key {
            repr::write(out, key)?;
            out.write_str(": ")?;
        }
        grow(|| write_flat(out, item))?;
    }
    out.write_str(close)
}

fn sorted_entries(dict: &Dict) -> Vec<(Value, Value)> {
    sorted(dict.entries().iter().map(|(key, value)| (key.clone(), value.clone())).collect(), |(key, _)| {
        key.clone()
    })
}

/// Keys of different types go by the name of the type.
fn sorted<T: Clone>(items: Vec<T>, key: impl Fn(&T) -> Value) -> Vec<T> {
    let rank = |key: Value| match key {
        Value::Markup(_) => Value::tuple(["str".into(), key]),
        _ if key.as_f64().is_some() => Value::tuple(["int".into(), key]),
        _ => Value::tuple([key.type_name().into(), key]),
    };
    Value::sorted_by_key(items.iter().map(|item| (rank(key(item)), item.clone())).collect(), false)
        .unwrap_or(items)
}

/// Writes adjacent literals, one to a line. At the top they need parentheses.
fn write_lines(out: &mut String, slot: Slot, wrap: impl FnOnce(Slot) -> Vec<String>) {
    let inner = if slot.depth == 0 { slot.inside("(", ")") } else { slot };
    let lines = wrap(inner);
    let enclosed = slot.depth == 0 && lines.len() > 1;
    out.extend(enclosed.then_some('('));
    for (index, line) in lines.iter().enumerate() {
        if index > 0 {
            inner.new_line(out);
        }
        *out += line;
    }
    out.extend(enclosed.then_some(')'));
}

fn wrap_text(text: &str, slot: Slot) -> Vec<String> {
    let lines = methods::splitlines(text, true);
    let wrap_line = |(index, line): (usize, &&str)| {
        let chars: Vec<char> = line.chars().collect();
        let words = chars.chunk_by(|a, b| !is_space(*a) || is_space(*b)).map(String::from_iter).collect();
        fill(words, Flavor::Str, slot, index + 1 == lines.len())
    };
    lines.iter().enumerate().flat_map(wrap_line).collect()
}

fn wrap_bytes(bytes: &[u8], slot: Slot) -> Vec<String> {
    let pieces = bytes.chunks(4).map(|piece| piece.iter().copied().map(char::from).collect()).collect();
    fill(pieces, Flavor::Bytes, slot, !bytes.len().is_multiple_of(4))
}

/// Joins as many pieces into each literal as fit.
fn fill(pieces: Vec<String>, flavor: Flavor, slot: Slot, ends_value: bool) -> Vec<String> {
    let (mut lines, mut line) = (Vec::new(), String::new());
    for (index, piece) in pieces.iter().enumerate() {
        let room = slot.room(ends_value && index + 1 == pieces.len());
        if !line.is_empty() && flavor.value([line.as_str(), piece].concat()).repr().chars().count() > room {
            lines.push(flavor.value(std::mem::take(&mut line)).repr());
        }
        line += piece;
    }
    lines.push(flavor.value(line).repr());
    lines
}
