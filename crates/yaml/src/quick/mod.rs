//! A reader for the YAML that nearly every tree is written in, several times faster than libyaml.
//!
//! It knows block and flow collections, `|` and `>` blocks, and other scalars unless they are plain
//! and span lines outside brackets. At anything else, and at every mistake, it gives up and leaves the
//! whole document to libyaml, so it never decides what an error says. A test holds the two to the same results.

use brine_value::{Dict, Map, Value, aside, grow};

use crate::scalar::Type;

/// Deeper data is left to the reader that can grow its stack.
const DEEPEST: usize = 48;
/// libyaml looks no further than 1,024 characters for a key's colon.
const LONGEST_KEY: usize = 1000;
/// A document of this many bytes is read on two cores.
const LONG: usize = 200 << 10;
const PIECE: usize = 32 << 10;

/// `None` says nothing about whether `text` is valid.
pub(crate) fn read(text: &str, ordered: bool) -> Option<Value> {
    if !has_plain_characters(text) {
        return None;
    }
    let in_pieces = (text.len() >= LONG).then(|| read_in_pieces(text, ordered, PIECE)).flatten();
    in_pieces.or_else(|| Reader::new(text, ordered).document())
}

/// Cuts after every `length` bytes, before what looks like a key of the top mapping. If it is none, a
/// piece fails to be a mapping.
fn read_in_pieces(mut text: &str, ordered: bool, length: usize) -> Option<Value> {
    let starts_key = |pair: &[u8]| pair[0] == b'\n' && (pair[1].is_ascii_alphanumeric() || pair[1] == b'/');
    let mut pieces = Vec::new();
    while let Some(more) = text.as_bytes().get(length..).and_then(|rest| rest.windows(2).position(starts_key))
    {
        let piece;
        (piece, text) = text.split_at(length + more + 1);
        pieces.push(piece);
    }
    pieces.push(text);
    let read = |piece| Reader::new(piece, ordered).top_mapping().map(|part| part.edit(std::mem::take));
    let parts: Vec<Map> = aside::each(pieces, read).into_iter().collect::<Option<_>>()?;
    let count = parts.iter().map(Map::len).sum();
    let mut whole = Map::with_capacity(count);
    whole.extend(parts.into_iter().flatten());
    (whole.len() == count).then(|| Dict::from_map(whole, ordered).into())
}

/// Whether the only line break is `\n`, and libyaml would refuse no character.
fn has_plain_characters(text: &str) -> bool {
    // Without an early exit, this runs on whole vectors of bytes.
    let is_control = |byte: u8| (byte < b' ') & (byte != b'\n') & (byte != b'\t') | (byte == 0x7f);
    let is_odd =
        |c| matches!(c, '\u{80}'..='\u{9f}' | '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}');
    !text.bytes().fold(false, |found, byte| found | is_control(byte))
        && (text.is_ascii() || !text.contains(is_odd))
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Within {
    Block,
    Flow,
}

struct Reader<'a> {
    text: &'a str,
    at: usize,
    /// Where the current line starts.
    line: usize,
    depth: usize,
    ordered: bool,
    /// The entries of every open mapping, so that each is built once, at its final size.
    entries: Vec<(Value, Value)>,
    /// Likewise for sequences.
    items: Vec<Value>,
}

/// A scalar before it is known to be a key or a value.
enum Scalar<'a> {
    Plain(&'a str),
    Quoted(&'a str),
    Escaped(String),
}

impl Scalar<'_> {
    #[inline]
    fn value(self) -> Option<Value> {
        match self {
            Self::Plain(text) => plain_value(text),
            Self::Quoted(text) => Some(text.into()),
            Self::Escaped(text) => Some(text.into()),
        }
    }
}

fn plain_value(text: &str) -> Option<Value> {
    let digits = text.as_bytes();
    if matches!(digits, [b'0'] | [b'1'..=b'9', ..])
        && digits.len() < 19
        && digits.iter().all(u8::is_ascii_digit)
    {
        return Some(Value::Int(
            digits.iter().fold(0, |number, digit| 10 * number + i64::from(digit - b'0')),
        ));
    }
    match Type::of_plain(text) {
        Type::Str => Some(text.into()),
        Type::Merge | Type::Equals => None,
        kind => kind.read(text, false).ok(),
    }
}

/// The bytes at which a scalar may end, or that need a second look.
static IS_SIGN: [bool; 256] = {
    let (mut table, mut signs): (_, &[u8]) = ([false; 256], b"\n\t:#,[]{}?'\"\\");
    while let [sign, rest @ ..] = signs {
        table[*sign as usize] = true;
        signs = rest;
    }
    table
};

impl<'a> Reader<'a> {
    fn new(text: &'a str, ordered: bool) -> Self {
        Self { text, at: 0, line: 0, depth: 0, ordered, entries: Vec::new(), items: Vec::new() }
    }

    /// Zero, which no document here holds, stands for the end.
    fn byte(&self, at: usize) -> u8 {
        self.text.as_bytes().get(at).copied().unwrap_or(0)
    }

    fn next(&self) -> u8 {
        self.byte(self.at)
    }

    fn is_gap(&self, at: usize) -> bool {
        matches!(self.byte(at), b' ' | b'\n' | 0)
    }

    /// Whether the next byte is `sign`, standing alone.
    fn is_at(&self, sign: u8) -> bool {
        self.next() == sign && self.is_gap(self.at + 1)
    }

    /// `None` at the end, which is less than any column.
    fn column(&self) -> Option<usize> {
        (self.at < self.text.len()).then(|| self.at - self.line)
    }

    #[inline]
    fn skip_while(&mut self, is_skipped: impl Fn(u8) -> bool) {
        let (bytes, mut at) = (self.text.as_bytes(), self.at);
        while bytes.get(at).is_some_and(|byte| is_skipped(*byte)) {
            at += 1;
        }
        self.at = at;
    }

    fn skip_spaces(&mut self) {
        self.skip_while(|byte| byte == b' ');
    }

    fn skip_to_sign(&mut self) {
        self.skip_while(|byte| !IS_SIGN[usize::from(byte)]);
    }

    fn end_of_line(&self) -> usize {
        self.text[self.at..].find('\n').map_or(self.text.len(), |length| self.at + length)
    }

    /// Passes spaces and a comment, and tells whether the line ends there.
    #[inline]
    fn finishes_line(&mut self) -> bool {
        self.skip_spaces();
        if self.next() == b'#' && (self.at == 0 || self.is_gap(self.at - 1)) {
            self.at = self.end_of_line();
        }
        matches!(self.next(), b'\n' | 0)
    }

    /// Moves to whatever is next, over any number of lines.
    fn skip_blanks(&mut self) {
        while self.finishes_line() && self.next() == b'\n' {
            self.at += 1;
            self.line = self.at;
        }
    }

    fn next_line(&mut self) -> Option<()> {
        self.finishes_line().then(|| self.skip_blanks())
    }

    fn skip_heading(&mut self) -> Option<()> {
        self.skip_blanks();
        if self.column() == Some(0) && self.text[self.at..].starts_with("---") && self.is_gap(self.at + 3) {
            self.at += 3;
            self.next_line()?;
        }
        Some(())
    }

    fn top_node(&mut self) -> Option<Value> {
        let value = if self.column().is_none() { Value::None } else { grow(|| self.block_node(None))? };
        self.column().is_none().then_some(value)
    }

    fn document(mut self) -> Option<Value> {
        self.skip_heading().and_then(|()| self.top_node())
    }

    /// A document that is a block mapping in the first column.
    fn top_mapping(mut self) -> Option<Dict> {
        self.skip_heading().filter(|()| self.column() == Some(0) && self.next() != b'{')?;
        self.top_node()?.as_dict().cloned()
    }

    fn nested(&mut self, read: impl FnOnce(&mut Self) -> Option<Value>) -> Option<Value> {
        self.depth += 1;
        let value = if self.depth > DEEPEST { None } else { read(self) };
        self.depth -= 1;
        value
    }

    /// A node where a block collection may start. Like each block reader, it stops at the first
    /// content after the node. `outer` is the column of the collection that holds it.
    fn block_node(&mut self, outer: Option<usize>) -> Option<Value> {
        let (start, column) = (self.at, self.column()?);
        match self.next() {
            b'-' if self.is_at(b'-') => self.nested(|reader| reader.block_sequence(column)),
            b'[' | b'{' | b'|' | b'>' => self.line_value(outer),
            _ => {
                let scalar = self.scalar(Within::Block)?;
                if self.is_at(b':') {
                    let key = self.key(scalar, start)?;
                    return self.nested(|reader| reader.block_mapping(column, key));
                }
                self.next_line().and(scalar.value())
            }
        }
    }

    /// A node that takes the rest of its line.
    fn line_value(&mut self, outer: Option<usize>) -> Option<Value> {
        let value = match self.next() {
            b'|' | b'>' => return self.block_scalar(outer?),
            _ => self.inline(Within::Block)?,
        };
        self.next_line().and(Some(value))
    }

    fn block_sequence(&mut self, column: usize) -> Option<Value> {
        let first = self.items.len();
        while self.column() == Some(column) && self.is_at(b'-') {
            self.at += 1;
            self.skip_blanks();
            let item =
                if self.column() > Some(column) { self.block_node(Some(column))? } else { Value::None };
            self.items.push(item);
        }
        (self.column() <= Some(column)).then(|| self.close_sequence(first))
    }

    fn close_sequence(&mut self, first: usize) -> Value {
        Value::List(Vec::from_iter(self.items.drain(first..)).into())
    }

    fn block_mapping(&mut self, column: usize, mut key: Value) -> Option<Value> {
        let first = self.entries.len();
        loop {
            let value = if self.next_line().is_none() {
                self.line_value(Some(column))?
            } else if self.column() > Some(column) || self.column() == Some(column) && self.is_at(b'-') {
                self.block_node(Some(column))?
            } else {
                Value::None
            };
            let is_last = self.column() < Some(column);
            // Each argument of a state is such a mapping.
            if is_last && self.entries.len() == first {
                return Some(Dict::from_map(Map::single(key, value), self.ordered).into());
            }
            self.entries.push((key, value));
            if is_last {
                return self.close_mapping(first);
            }
            let start = Some(self.at).filter(|_| self.column() == Some(column))?;
            let scalar = self.scalar(Within::Block).filter(|_| self.is_at(b':'))?;
            key = self.key(scalar, start)?;
        }
    }

    fn close_mapping(&mut self, first: usize) -> Option<Value> {
        let count = self.entries.len() - first;
        let map: Map = self.entries.drain(first..).collect();
        (map.len() == count).then(|| Dict::from_map(map, self.ordered).into())
    }

    /// Takes the colon after a scalar that began at `start`.
    #[inline]
    fn key(&mut self, scalar: Scalar<'a>, start: usize) -> Option<Value> {
        if start < self.line || self.at - start > LONGEST_KEY {
            return None;
        }
        self.at += 1;
        scalar.value()
    }

    fn inline(&mut self, within: Within) -> Option<Value> {
        match self.next() {
            b'[' => self.nested(Self::flow_sequence),
            b'{' => self.nested(Self::flow_mapping),
            _ => match self.scalar(within)? {
                Scalar::Plain(first) if within == Within::Flow && self.next() == b'\n' => {
                    self.continued(first)
                }
                scalar => scalar.value(),
            },
        }
    }

    /// Reads the members between the bracket that is next and `close`.
    fn members(&mut self, close: u8, mut member: impl FnMut(&mut Self) -> Option<()>) -> Option<()> {
        loop {
            // The opening bracket, or a comma.
            self.at += 1;
            self.skip_blanks();
            if self.next() != close {
                member(self)?;
                self.skip_blanks();
            }
            if self.next() != b',' {
                return (self.next() == close).then(|| self.at += 1);
            }
        }
    }

    fn flow_sequence(&mut self) -> Option<Value> {
        let first = self.items.len();
        self.members(b']', |reader| reader.inline(Within::Flow).map(|item| reader.items.push(item)))?;
        Some(self.close_sequence(first))
    }

    fn flow_mapping(&mut self) -> Option<Value> {
        let first = self.entries.len();
        self.members(b'}', |reader| {
            let start = reader.at;
            let scalar = reader.scalar(Within::Flow).filter(|_| reader.next() == b':')?;
            let key = reader.key(scalar, start)?;
            reader.skip_blanks();
            let value = reader.inline(Within::Flow)?;
            reader.entries.push((key, value));
            Some(())
        })?;
        self.close_mapping(first)
    }

    /// A scalar, and the spaces after it. Of a plain one, it is the first line.
    #[inline]
    fn scalar(&mut self, within: Within) -> Option<Scalar<'a>> {
        let rest = &self.text.as_bytes()[self.at..];
        let scalar = match rest {
            [quote @ (b'"' | b'\''), ..] => self.quoted(*quote)?,
            [b'-', b'-', b'-', ..] | [b'.', b'.', b'.', ..] if self.at == self.line => return None,
            [b'-', after, ..] if after.is_ascii_alphanumeric() || matches!(after, b'-' | b'.') => {
                Scalar::Plain(self.plain(within)?)
            }
            [b'-' | b'?' | b':' | b',' | b'[' | b']' | b'{' | b'}' | b'#' | b'&' | b'*' | b'!', ..]
            | [b'|' | b'>' | b'%' | b'@' | b'`', ..]
            | [] => return None,
            _ => Scalar::Plain(self.plain(within)?),
        };
        self.skip_spaces();
        Some(scalar)
    }

    #[inline]
    fn plain(&mut self, within: Within) -> Option<&'a str> {
        let (start, in_flow) = (self.at, within == Within::Flow);
        loop {
            self.skip_to_sign();
            match self.next() {
                b'\n' | 0 => break,
                b':' if self.is_gap(self.at + 1) => break,
                b'#' if self.is_gap(self.at - 1) => break,
                b',' | b'[' | b']' | b'{' | b'}' if in_flow => break,
                b':' if in_flow && !matches!(self.byte(self.at + 1), b'/' | b'0'..=b'9' | b'a'..=b'z') => {
                    return None;
                }
                b'?' if in_flow => return None,
                b'\t' => return None,
                _ => self.at += 1,
            }
        }
        Some(self.text[start..self.at].trim_ascii_end())
    }

    fn quoted(&mut self, quote: u8) -> Option<Scalar<'a>> {
        let mut unescaped = String::new();
        self.at += 1;
        let mut start = self.at;
        loop {
            self.skip_to_sign();
            let (c, length) = match (self.next(), quote) {
                (0, _) => return None,
                (b'\n', _) => {
                    unescaped.push_str(self.text[start..self.at].trim_end_matches([' ', '\t']));
                    self.fold(&mut unescaped)?;
                    start = self.at;
                    continue;
                }
                (b'\'', b'\'') if self.byte(self.at + 1) == b'\'' => ('\'', 2),
                (b'\\', b'"') => self.escape()?,
                (byte, _) if byte == quote => break,
                _ => {
                    self.at += 1;
                    continue;
                }
            };
            unescaped.push_str(&self.text[start..self.at]);
            unescaped.push(c);
            self.at += length;
            start = self.at;
        }
        let last = &self.text[start..self.at];
        self.at += 1;
        Some(if unescaped.is_empty() { Scalar::Quoted(last) } else { Scalar::Escaped(unescaped + last) })
    }

    /// Passes the line break that is next within a scalar, and the blanks after it.
    fn fold(&mut self, text: &mut String) -> Option<()> {
        let mut breaks = 0;
        while self.next() == b'\n' {
            (self.at, self.line, breaks) = (self.at + 1, self.at + 1, breaks + 1);
            self.skip_spaces();
        }
        text.extend(std::iter::repeat_n(if breaks == 1 { ' ' } else { '\n' }, (breaks - 1).max(1)));
        // In the first column, a sign may end the document.
        (self.next() != b'\t' && (self.at > self.line || !matches!(self.next(), b'-' | b'.'))).then_some(())
    }

    /// Within brackets, a plain value goes on if a later line starts with no sign that ends it.
    fn continued(&mut self, first: &str) -> Option<Value> {
        let mut text = first.to_owned();
        let goes_on = |c| !matches!(c, ',' | '[' | ']' | '{' | '}' | '#' | ':');
        while self.next() == b'\n'
            && self.text[self.at..].trim_start_matches([' ', '\n']).starts_with(goes_on)
        {
            self.fold(&mut text)?;
            text.push_str(self.plain(Within::Flow)?);
        }
        plain_value(&text)
    }

    /// The character of the escape that is next, and the escape's length.
    fn escape(&self) -> Option<(char, usize)> {
        Some(match self.byte(self.at + 1) {
            byte @ (b'"' | b'\\' | b'/') => (byte.into(), 2),
            b'n' => ('\n', 2),
            b'r' => ('\r', 2),
            b't' => ('\t', 2),
            b'u' => {
                let digits =
                    self.text.get(self.at + 2..self.at + 6).filter(|digits| !digits.starts_with('+'))?;
                (char::from_u32(u32::from_str_radix(digits, 16).ok()?)?, 6)
            }
            _ => return None,
        })
    }

    /// `|` or `>`, with the indentation of its first line.
    fn block_scalar(&mut self, outer: usize) -> Option<Value> {
        let folds = self.next() == b'>';
        let chomping = Some(self.byte(self.at + 1)).filter(|sign| matches!(sign, b'+' | b'-'));
        self.at += 1 + usize::from(chomping.is_some());
        if !self.finishes_line() || self.next() == 0 {
            return None;
        }
        self.at += 1;
        let margin = |line: &str| line.bytes().take_while(|byte| *byte == b' ').count();
        let (mut lines, mut indent) = (self.text[self.at..].split_inclusive('\n'), outer + 1);
        for line in lines.clone() {
            indent = indent.max(margin(line));
            match line.as_bytes().get(margin(line)) {
                Some(b'\n') => {}
                Some(b'\t') => return None,
                _ => break,
            }
        }

        // `breaks` are those since the last text; `may_fold` is whether that text began at the margin.
        let (mut text, mut breaks, mut may_fold) = (String::new(), 0, false);
        while let Some(line) = lines
            .next()
            .filter(|line| margin(line) >= indent || line.ends_with('\n') && margin(line) + 1 == line.len())
        {
            let content = line.get(indent..).unwrap_or_default().trim_end_matches('\n');
            if !content.is_empty() {
                let is_flush = !content.starts_with([' ', '\t']);
                match breaks {
                    1 if folds && may_fold && is_flush => text.push(' '),
                    _ => text.extend(std::iter::repeat_n(
                        '\n',
                        breaks - usize::from(folds && may_fold && is_flush),
                    )),
                }
                text.push_str(content);
                (breaks, may_fold) = (0, is_flush);
            }
            breaks += usize::from(line.ends_with('\n'));
            self.at += line.len();
        }
        let kept = match chomping {
            Some(b'+') => breaks,
            None if !text.is_empty() => breaks.min(1),
            _ => 0,
        };
        text.extend(std::iter::repeat_n('\n', kept));
        self.line = self.at;
        self.skip_blanks();
        Some(text.into())
    }
}

#[cfg(test)]
mod tests;
