//! Python's `str()` (`Display`) and `repr()` (`Debug`).

use std::fmt::{self, Debug, Display, Formatter, Write};

use crate::{Dict, List, MAX_DEPTH, Value};

/// The bytes after which `Display` and `Debug`, which cannot fail, end with `...`. Data that holds
/// a container many times over has a text without practical end. No template may make this much.
const MAX_SHOWN: usize = 128 << 20;

impl Value {
    pub fn repr(&self) -> String {
        format!("{self:?}")
    }
}

impl Display for Value {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::Str(text) | Self::Markup(text) => f.write_str(text),
            Self::Int(number) => f.write_str(itoa::Buffer::new().format(*number)),
            Self::Object(object) => f.write_str(&object.text()),
            _ => write_cut(f, self, MAX_SHOWN),
        }
    }
}

impl Debug for Value {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write_cut(f, self, MAX_SHOWN)
    }
}

impl Debug for Dict {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write_cut(f, &Value::Dict(self.clone()), MAX_SHOWN)
    }
}

impl Debug for List {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write_cut(f, &Value::List(self.clone()), MAX_SHOWN)
    }
}

fn write_cut(out: &mut impl Write, value: &Value, room: usize) -> fmt::Result {
    struct Cut<'a, W> {
        out: &'a mut W,
        room: Option<usize>,
    }
    impl<W: Write> Write for Cut<'_, W> {
        fn write_str(&mut self, text: &str) -> fmt::Result {
            self.room = self.room.and_then(|room| room.checked_sub(text.len()));
            self.room.map_or(Err(fmt::Error), |_| self.out.write_str(text))
        }
    }
    let mut cut = Cut { out, room: Some(room) };
    let written = write_repr(&mut cut, value, 0);
    if cut.room.is_none() { out.write_str("...") } else { written }
}

/// Writes `repr(value)`, and stops as soon as `out` refuses more.
pub fn write(out: &mut impl Write, value: &Value) -> fmt::Result {
    write_repr(out, value, 0)
}

fn write_repr(out: &mut impl Write, value: &Value, depth: usize) -> fmt::Result {
    match value {
        Value::None => out.write_str("None"),
        Value::Bool(flag) => out.write_str(if *flag { "True" } else { "False" }),
        Value::Int(number) => out.write_str(itoa::Buffer::new().format(*number)),
        Value::BigInt(number) => write!(out, "{number}"),
        Value::Float(number) => out.write_str(&float(*number)),
        Value::Str(text) => write_text(out, text),
        Value::Markup(text) => {
            out.write_str("Markup(")?;
            write_text(out, text)?;
            out.write_char(')')
        }
        Value::Bytes(bytes) => write_bytes(out, bytes),
        Value::Object(object) => out.write_str(&object.repr()),
        _ if depth >= MAX_DEPTH => out.write_str("..."),
        Value::List(list) => write_items(out, ["[", "]"], list.items().iter(), depth),
        Value::Tuple(items) if items.len() == 1 => write_items(out, ["(", ",)"], items.iter(), depth),
        Value::Tuple(items) => write_items(out, ["(", ")"], items.iter(), depth),
        Value::Set(set) if set.is_empty() => out.write_str("set()"),
        Value::Set(set) => write_items(out, ["{", "}"], set.members().iter(), depth),
        Value::Dict(dict) => write_dict(out, dict, depth),
    }
}

fn write_items<'a>(
    out: &mut impl Write,
    [open, close]: [&str; 2],
    items: impl Iterator<Item = &'a Value>,
    depth: usize,
) -> fmt::Result {
    out.write_str(open)?;
    for (index, item) in items.enumerate() {
        out.write_str(if index == 0 { "" } else { ", " })?;
        crate::grow(|| write_repr(out, item, depth + 1))?;
    }
    out.write_str(close)
}

fn write_dict(out: &mut impl Write, dict: &Dict, depth: usize) -> fmt::Result {
    let [open, before, between, after, close] = match dict.is_ordered() {
        true if dict.is_empty() => return out.write_str("OrderedDict()"),
        true => ["OrderedDict([", "(", ", ", ")", "])"],
        false => ["{", "", ": ", "", "}"],
    };
    out.write_str(open)?;
    for (index, (key, value)) in dict.entries().iter().enumerate() {
        out.write_str(if index == 0 { "" } else { ", " })?;
        out.write_str(before)?;
        write_repr(out, key, depth + 1)?;
        out.write_str(between)?;
        crate::grow(|| write_repr(out, value, depth + 1))?;
        out.write_str(after)?;
    }
    out.write_str(close)
}

/// Python's `repr()` of a string.
pub fn text(text: &str) -> String {
    Value::from(text).repr()
}

fn quote_for(bytes: &[u8]) -> char {
    if bytes.contains(&b'\'') && !bytes.contains(&b'"') { '"' } else { '\'' }
}

fn write_escaped(out: &mut impl Write, c: char, quote: char, printable: bool) -> fmt::Result {
    match (c, u32::from(c)) {
        ('\\', _) => out.write_str("\\\\"),
        ('\n', _) => out.write_str("\\n"),
        ('\r', _) => out.write_str("\\r"),
        ('\t', _) => out.write_str("\\t"),
        _ if c == quote => write!(out, "\\{c}"),
        _ if printable => out.write_char(c),
        (_, code @ ..=0xff) => write!(out, "\\x{code:02x}"),
        (_, code @ ..=0xffff) => write!(out, "\\u{code:04x}"),
        (_, code) => write!(out, "\\U{code:08x}"),
    }
}

fn write_text(out: &mut impl Write, text: &str) -> fmt::Result {
    let quote = quote_for(text.as_bytes());
    out.write_char(quote)?;
    text.chars().try_for_each(|c| write_escaped(out, c, quote, is_printable(c)))?;
    out.write_char(quote)
}

fn write_bytes(out: &mut impl Write, bytes: &[u8]) -> fmt::Result {
    let quote = quote_for(bytes);
    write!(out, "b{quote}")?;
    bytes
        .iter()
        .try_for_each(|byte| write_escaped(out, char::from(*byte), quote, matches!(byte, b' '..=b'~')))?;
    out.write_char(quote)
}

/// Python's `str.isprintable` for one character.
pub fn is_printable(c: char) -> bool {
    if c.is_ascii() {
        return matches!(c, ' '..='~');
    }
    // Rust escapes the same categories, and combining marks too unless they follow another character.
    String::from_iter(['a', c]).escape_debug().nth(1) == Some(c)
}

/// Python's `repr()` of a float: the shortest digits that read back the same.
pub fn float(number: f64) -> String {
    if !number.is_finite() {
        return number.to_string().to_lowercase();
    }
    if number == 0.0 || (1e-4..1e16).contains(&number.abs()) {
        return zmij::Buffer::new().format_finite(number).to_owned();
    }
    let scientific = format!("{number:e}");
    let (digits, exponent) = scientific.split_once('e').unwrap_or((&scientific, "0"));
    format!("{digits}e{:+03}", exponent.parse::<i32>().unwrap_or_default())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_float_has_an_exponent_where_python_gives_it_one() {
        let shown = [-0.0, 1e-4, 9.9e-5, 0.1 + 0.2, 1e15, 9_999_999_999_999_998.0, 1e16].map(float);
        assert_eq!(
            shown,
            [
                "-0.0",
                "0.0001",
                "9.9e-05",
                "0.30000000000000004",
                "1000000000000000.0",
                "9999999999999998.0",
                "1e+16"
            ]
        );
    }

    #[test]
    fn text_without_practical_end_is_cut() {
        let doubled = (0..99).fold(Value::None, |inner, _| vec![inner.clone(), inner].into());
        let mut shown = String::new();
        write_cut(&mut shown, &doubled, 105).unwrap();
        assert_eq!(shown, "[".repeat(99) + "None, ...");
    }
}
