//! Python's `json.dumps`.

use std::fmt::Write;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use brine_value::{Dict, Error, MAX_DEPTH, Result, Value, aside, grow, repr};

/// About the bytes of one state's result.
const ROOM: usize = 512;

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
    write(value, style, false).map(|writer| writer.out)
}

/// The same text for a command's output, in which a dict of many results is written on two cores.
pub fn dump_in_pieces(value: &Value, style: &Style) -> Result<Vec<String>> {
    let Writer { mut pieces, out, .. } = write(value, style, true)?;
    pieces.push(out);
    Ok(pieces)
}

fn write<'a>(value: &Value, style: &'a Style, may_share: bool) -> Result<Writer<'a>> {
    let (after_item, after_key) = match &style.separators {
        Some((item, key)) => (item.as_str(), key.as_str()),
        None => (if style.indent.is_some() { "," } else { ", " }, ": "),
    };
    let mut writer = Writer {
        out: String::with_capacity(256),
        margin: "\n".into(),
        pieces: Vec::new(),
        before: 0,
        may_share,
        style,
        after_item,
        after_key,
    };
    writer.value(value, 0)?;
    Ok(writer)
}

struct Writer<'a> {
    /// The text before `out`, and its length.
    pieces: Vec<String>,
    before: usize,
    out: String,
    /// A line break, and the indentation of the deepest level so far.
    margin: String,
    may_share: bool,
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
            Value::Int(number) => self.out.push_str(itoa::Buffer::new().format(*number)),
            Value::BigInt(_) => _ = repr::write(&mut self.out, value),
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
            let mut sorted = Vec::from_iter(entries.iter());
            if !Value::sort_if_text(&mut sorted, |(key, _)| key) {
                sorted = Value::sorted_by_key(
                    sorted.into_iter().map(|entry| (entry.0.clone(), entry)).collect(),
                    false,
                )?;
            }
            return self.container(['{', '}'], sorted, depth, member);
        }
        if !self.may_share || entries.len() < aside::MANY {
            return self.container(['{', '}'], entries.iter(), depth, member);
        }
        self.share(entries.iter().collect(), depth, member)?;
        self.new_line(depth).map(|()| self.out.push('}'))
    }

    /// Writes a dict's opening brace and its members, each block of them as a piece.
    fn share<T: Send>(
        &mut self,
        members: Vec<T>,
        depth: usize,
        write: impl Fn(&mut Self, T) -> Result<()> + Sync,
    ) -> Result<()> {
        let total = AtomicUsize::new(self.before + self.out.len());
        let piece = |block: Vec<T>| {
            let before = crate::check_size(total.load(Relaxed))?;
            let out = String::with_capacity(ROOM * block.len());
            let mut writer =
                Self { pieces: Vec::new(), before, out, margin: "\n".into(), may_share: false, ..*self };
            writer.members(block, depth, &write)?;
            writer.out.push_str(self.after_item);
            total.fetch_add(writer.out.len(), Relaxed);
            Ok(writer.out)
        };
        let mut pieces =
            aside::share(members, |block| vec![piece(block)]).into_iter().collect::<Result<Vec<_>>>()?;
        pieces.last_mut().into_iter().for_each(|last| last.truncate(last.len() - self.after_item.len()));
        self.pieces.push(std::mem::take(&mut self.out) + "{");
        self.pieces.append(&mut pieces);
        self.before = total.into_inner();
        Ok(())
    }

    fn container<T>(
        &mut self,
        [open, close]: [char; 2],
        members: impl IntoIterator<Item = T>,
        depth: usize,
        write: impl Fn(&mut Self, T) -> Result<()>,
    ) -> Result<()> {
        self.out.push(open);
        if self.members(members, depth, write)? {
            self.new_line(depth)?;
        }
        self.out.push(close);
        Ok(())
    }

    /// Tells whether there were any.
    fn members<T>(
        &mut self,
        members: impl IntoIterator<Item = T>,
        depth: usize,
        write: impl Fn(&mut Self, T) -> Result<()>,
    ) -> Result<bool> {
        if depth >= MAX_DEPTH {
            return Err(Error::too_deep());
        }
        grow(|| {
            members.into_iter().try_fold(false, |has_any, member| {
                if has_any {
                    push_short(&mut self.out, self.after_item);
                }
                self.new_line(depth + 1)?;
                write(self, member).map(|()| true)
            })
        })
    }

    /// Every member comes through here, so this is where the size is bounded.
    #[inline]
    fn new_line(&mut self, depth: usize) -> Result<()> {
        let width = self.style.indent.as_ref().map_or(0, String::len);
        crate::check_size((self.before + self.out.len()).saturating_add(width.saturating_mul(depth)))?;
        if let Some(indent) = &self.style.indent {
            while self.margin.len() <= width * depth {
                self.margin.push_str(indent);
            }
            self.out.push_str(&self.margin[..=width * depth]);
        }
        Ok(())
    }

    #[inline]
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
        push_short(&mut self.out, self.after_key);
        Ok(())
    }

    #[inline]
    fn text(&mut self, text: &str) {
        self.out.reserve(text.len() + 2);
        self.out.push('"');
        if is_plain_ascii(text.as_bytes()) {
            self.out.push_str(text)
        } else {
            self.escape(text)
        }
        self.out.push('"');
    }

    #[inline(never)]
    fn escape(&mut self, mut text: &str) {
        let highest = if self.style.ensure_ascii { b'~' } else { u8::MAX };
        let needs_escape = |byte: u8| (byte < b' ') | (byte > highest) | (byte == b'"') | (byte == b'\\');
        while let Some((plain, rest)) = text.bytes().position(needs_escape).map(|at| text.split_at(at)) {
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
    }
}

/// The usual separators are known here, and so need no call to copy them.
#[inline(always)]
fn push_short(out: &mut String, separator: &str) {
    match separator {
        "," => out.push(','),
        ", " => out.push_str(", "),
        ": " => out.push_str(": "),
        _ => out.push_str(separator),
    }
}

/// Whether no style escapes any of it, which holds for most text. It tests eight bytes at a time.
#[inline]
fn is_plain_ascii(text: &[u8]) -> bool {
    let each = |byte: u8| u64::from_ne_bytes([byte; 8]);
    // A byte's top bit is set, in one of these at least, if it or an earlier byte is odd.
    let odd = |eight: &[u8; 8]| {
        let word = u64::from_le_bytes(*eight);
        let equal = |byte| (word ^ each(byte)).wrapping_sub(each(1));
        word | word.wrapping_add(each(1)) | word.wrapping_sub(each(b' ')) | equal(b'"') | equal(b'\\')
    };
    let found = match (text.last_chunk::<8>(), text.first_chunk::<4>().zip(text.last_chunk::<4>())) {
        (Some(last), _) => text.as_chunks().0.iter().fold(odd(last), |found, eight| found | odd(eight)),
        (_, Some((&[a, b, c, d], &[e, f, g, h]))) => odd(&[a, b, c, d, e, f, g, h]),
        _ => return text.iter().all(|byte| matches!(byte, b' '..=b'~') && !matches!(byte, b'"' | b'\\')),
    };
    found & each(0x80) == 0
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn shared_work_gives_the_same_text() {
        let many = |member: Value| Value::Dict((0..aside::MANY + 1).map(|key| (key, &member)).collect());
        let data = Value::from(vec![many(vec![1, 2].into()), Dict::new().into()]);
        for alone in [Style::default(), Style::indented(4)] {
            assert!(dump_in_pieces(&data, &alone).unwrap().concat() == dump(&data, &alone).unwrap());
        }
    }

    #[test]
    fn every_odd_byte_is_noticed_wherever_it_is() {
        for (length, byte) in (1..20).flat_map(|length| (0..=u8::MAX).map(move |byte| (length, byte))) {
            let is_plain = matches!(byte, b' '..=b'~') && !b"\"\\".contains(&byte);
            for place in 0..length {
                let mut text = vec![b'a'; length];
                text[place] = byte;
                assert_eq!(is_plain_ascii(&text), is_plain, "{text:?}");
            }
        }
    }
}
