//! Python's `json.dumps`.

use std::fmt::Write;

use brine_value::{Dict, Error, MAX_DEPTH, Result, Value, grow, repr};

/// The arguments of `json.dumps`, with its defaults.
#[derive(Clone, Debug)]
pub struct Style {
    /// What each level is indented by. `None` writes one line.
    pub indent: Option<String>,
    /// What follows an item, and what follows a key.
    pub separators: Option<(String, String)>,
    pub sort_keys: bool,
    pub ensure_ascii: bool,
    /// `default=repr`: a value that JSON has no form for is written as text instead of refused.
    pub repr_unknown: bool,
}

impl Default for Style {
    fn default() -> Self {
        Self { indent: None, separators: None, sort_keys: false, ensure_ascii: true, repr_unknown: false }
    }
}

impl Style {
    pub fn indented(spaces: u8) -> Self {
        Self { indent: Some(" ".repeat(spaces.into())), ..Self::default() }
    }
}

pub fn dump(value: &Value, style: &Style) -> Result<String> {
    let (after_item, after_key) = match &style.separators {
        Some((item, key)) => (item.as_str(), key.as_str()),
        None => (if style.indent.is_some() { "," } else { ", " }, ": "),
    };
    let mut writer =
        Writer { out: String::with_capacity(256), margin: "\n".into(), style, after_item, after_key };
    writer.value(value, 0)?;
    Ok(writer.out)
}

struct Writer<'a> {
    out: String,
    /// A line break, and the indentation of the deepest level so far.
    margin: String,
    style: &'a Style,
    after_item: &'a str,
    after_key: &'a str,
}

impl Writer<'_> {
    fn value(&mut self, value: &Value, depth: usize) -> Result<()> {
        match value.check_defined()? {
            Value::Str(text) | Value::Markup(text) => self.text(text),
            Value::List(list) => self.array(&list.items(), depth)?,
            Value::Tuple(items) => self.array(items, depth)?,
            Value::Dict(dict) => self.object(dict, depth)?,
            _ if self.literal(value) => {}
            _ if self.style.repr_unknown => self.text(&value.repr()),
            _ => {
                let name = value.type_name();
                return Err(Error::type_error(format!("Object of type {name} is not JSON serializable")));
            }
        }
        Ok(())
    }

    /// Writes a null, a bool or a number, and tells whether the value was one.
    fn literal(&mut self, value: &Value) -> bool {
        match value {
            Value::None => self.out.push_str("null"),
            Value::Bool(flag) => self.out.push_str(if *flag { "true" } else { "false" }),
            Value::Int(_) | Value::BigInt(_) => _ = repr::write(&mut self.out, value),
            Value::Float(number) if number.is_finite() => self.out.push_str(&repr::float(*number)),
            Value::Float(number) if number.is_nan() => self.out.push_str("NaN"),
            Value::Float(number) => self.out.push_str(if *number < 0.0 { "-Infinity" } else { "Infinity" }),
            _ => return false,
        }
        true
    }

    fn array(&mut self, items: &[Value], depth: usize) -> Result<()> {
        self.container(['[', ']'], items, depth, |writer, item| writer.value(item, depth + 1))
    }

    fn object(&mut self, dict: &Dict, depth: usize) -> Result<()> {
        let entries = dict.entries();
        let member = |writer: &mut Self, (key, value): (&Value, &Value)| {
            writer.key(key)?;
            writer.value(value, depth + 1)
        };
        if self.style.sort_keys {
            let keyed = entries.iter().map(|entry| (entry.0.clone(), entry)).collect();
            return self.container(['{', '}'], Value::sorted_by_key(keyed, false)?, depth, member);
        }
        self.container(['{', '}'], entries.iter(), depth, member)
    }

    fn container<T>(
        &mut self,
        [open, close]: [char; 2],
        members: impl IntoIterator<Item = T>,
        depth: usize,
        write: impl Fn(&mut Self, T) -> Result<()>,
    ) -> Result<()> {
        if depth >= MAX_DEPTH {
            return Err(Error::too_deep());
        }
        self.out.push(open);
        let mut empty = true;
        for member in members {
            if !std::mem::take(&mut empty) {
                self.out.push_str(self.after_item);
            }
            self.new_line(depth + 1)?;
            grow(|| write(self, member))?;
        }
        if !empty {
            self.new_line(depth)?;
        }
        self.out.push(close);
        Ok(())
    }

    /// Every member comes through here, so this is where the size is bounded.
    fn new_line(&mut self, depth: usize) -> Result<()> {
        let width = self.style.indent.as_ref().map_or(0, String::len);
        crate::check_size(self.out.len().saturating_add(width.saturating_mul(depth)))?;
        if let Some(indent) = &self.style.indent {
            while self.margin.len() <= width * depth {
                self.margin.push_str(indent);
            }
            self.out.push_str(&self.margin[..=width * depth]);
        }
        Ok(())
    }

    fn key(&mut self, key: &Value) -> Result<()> {
        if let Some(text) = key.as_str() {
            self.text(text);
        } else {
            self.out.push('"');
            if !self.literal(key) {
                let name = key.type_name();
                return Err(Error::type_error(format!(
                    "keys must be str, int, float, bool or None, not {name}"
                )));
            }
            self.out.push('"');
        }
        self.out.push_str(self.after_key);
        Ok(())
    }

    fn text(&mut self, mut text: &str) {
        let highest = if self.style.ensure_ascii { b'~' } else { u8::MAX };
        let needs_escape = |byte: u8| (byte < b' ') | (byte > highest) | (byte == b'"') | (byte == b'\\');
        self.out.reserve(text.len() + 2);
        self.out.push('"');
        // Without an early exit this runs on whole vectors of bytes, and most text needs no escape.
        let is_plain = !text.bytes().fold(false, |found, byte| found | needs_escape(byte));
        while !is_plain
            && let Some((plain, rest)) = text.bytes().position(needs_escape).map(|at| text.split_at(at))
        {
            self.out.push_str(plain);
            let mut chars = rest.chars();
            match chars.next().unwrap_or_default() {
                c @ ('"' | '\\' | '\n' | '\r' | '\t') => self.out.extend(c.escape_default()),
                '\x08' => self.out.push_str("\\b"),
                '\x0c' => self.out.push_str("\\f"),
                c => {
                    c.encode_utf16(&mut [0; 2]).iter().for_each(|unit| _ = write!(self.out, "\\u{unit:04x}"))
                }
            }
            text = chars.as_str();
        }
        self.out.push_str(text);
        self.out.push('"');
    }
}
