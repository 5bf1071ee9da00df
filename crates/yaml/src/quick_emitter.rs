//! An emitter for the data that templates usually dump, several times faster than libyaml's.
//!
//! It knows collections, anchors, and ASCII scalars that need no tag and no double quotes. At anything
//! else it gives up, and libyaml writes the whole document. A test holds the two to the same text.

use crate::Style;
use crate::libyaml::{ScalarStyle, Step};

const INDENT: usize = 2;
const WIDTH: usize = 80;
/// A longer key is written after a `?`.
const LONGEST_KEY: usize = 100;

const SIGN: u8 = 1;
const BREAK: u8 = 2;
const ODD: u8 = 4;
/// By byte. Those of words, numbers and paths have none of the three.
static KINDS: [u8; 256] = {
    let (mut kinds, mut byte) = ([ODD; 256], b' ');
    while byte <= b'~' {
        kinds[byte as usize] =
            if byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'/' | b'.' | b'-') { 0 } else { SIGN };
        byte += 1;
    }
    kinds[b'\n' as usize] = BREAK;
    kinds
};

#[derive(Default)]
pub(crate) struct QuickEmitter {
    pub(crate) text: String,
    /// Where the current line starts.
    line: usize,
    /// Whether the line holds more than its margin and the dashes of sequences.
    has_content: bool,
    needs_space: bool,
    open: Vec<Collection>,
}

#[derive(Clone, Copy)]
struct Collection {
    is_mapping: bool,
    is_flow: bool,
    margin: usize,
    /// Keys and values count apart.
    members: usize,
}

impl Collection {
    fn is_at_key(self) -> bool {
        self.is_mapping && self.members.is_multiple_of(2)
    }
}

impl QuickEmitter {
    pub(crate) fn new(style: &Style) -> Option<Self> {
        let is_usual = style.indent == INDENT as i32
            && style.width == WIDTH as i32
            && style.scalars == ScalarStyle::Plain;
        (is_usual && !(style.canonical || style.explicit_start || style.explicit_end)).then(Self::default)
    }

    /// An empty collection must be announced as a flow one.
    pub(crate) fn emit(&mut self, step: Step<'_>) -> Option<()> {
        let outer = self.open.last().copied();
        match step {
            Step::StreamStart | Step::DocumentStart { .. } | Step::StreamEnd => {}
            Step::DocumentEnd { .. } => self.text.push('\n'),
            Step::Scalar { text, style: ScalarStyle::Plain, plain, quoted, .. } => {
                self.begin_member();
                self.scalar(text, plain, quoted, outer?)?;
            }
            Step::Scalar { .. } | Step::Mapping { is_set: true, .. } => return None,
            Step::SequenceEnd => self.close("]"),
            Step::MappingEnd => self.close("}"),
            _ if outer.is_some_and(Collection::is_at_key) => return None,
            Step::Alias(name) => {
                self.begin_member();
                self.word("*");
                self.text.push_str(name.to_str().ok()?);
            }
            Step::Sequence { anchor, flow } | Step::Mapping { anchor, flow, .. } => {
                self.begin_member();
                if let Some(name) = anchor {
                    self.word("&");
                    self.text.push_str(name.to_str().ok()?);
                }
                self.open(matches!(step, Step::Mapping { .. }), flow, outer);
            }
        }
        Some(())
    }

    fn open(&mut self, is_mapping: bool, flow: bool, outer: Option<Collection>) {
        let is_flow = flow || outer.is_some_and(|outer| outer.is_flow);
        if is_flow {
            self.word(if is_mapping { "{" } else { "[" });
            self.needs_space = false;
        }
        let margin = match outer {
            None if is_flow => INDENT,
            None => 0,
            // The dashes stand right under their key.
            Some(outer) if outer.is_mapping && !is_mapping && !is_flow => outer.margin,
            Some(outer) => outer.margin + INDENT,
        };
        self.open.push(Collection { is_mapping, is_flow, margin, members: 0 });
    }

    fn close(&mut self, bracket: &str) {
        if self.open.pop().is_some_and(|closed| closed.is_flow) {
            self.text.push_str(bracket);
            (self.needs_space, self.has_content) = (true, true);
        }
    }

    /// Writes what comes before the next member of the innermost collection.
    fn begin_member(&mut self) {
        let Some(within) = self.open.last_mut() else { return };
        let Collection { is_mapping, is_flow, margin, members } = *within;
        within.members += 1;
        if is_mapping && members % 2 == 1 {
            self.text.push(':');
        } else if is_flow {
            if members > 0 {
                self.text.push(',');
            }
            if self.column() > WIDTH {
                self.indent(margin);
            }
        } else {
            self.indent(margin);
            if !is_mapping {
                self.text.push('-');
                self.needs_space = true;
            }
        }
    }

    fn column(&self) -> usize {
        self.text.len() - self.line
    }

    /// Moves to the margin, on a new line unless this one has room for that.
    fn indent(&mut self, margin: usize) {
        if self.has_content || self.column() > margin {
            self.new_line();
        }
        self.text.extend(std::iter::repeat_n(' ', margin - self.column()));
        self.needs_space = false;
    }

    fn new_line(&mut self) {
        self.text.push('\n');
        (self.line, self.has_content) = (self.text.len(), false);
    }

    fn word(&mut self, word: &str) {
        if self.needs_space {
            self.text.push(' ');
        }
        self.text.push_str(word);
        (self.needs_space, self.has_content) = (true, true);
    }

    /// The flags say whether the text keeps its type when it is plain, and when it is quoted.
    fn scalar(&mut self, text: &str, plain: bool, quoted: bool, within: Collection) -> Option<()> {
        let is_key = within.is_at_key();
        if is_key && text.len() > LONGEST_KEY {
            return None;
        }
        let kinds = text.bytes().fold(0, |kinds, byte| kinds | KINDS[usize::from(byte)]);
        if plain && kinds == 0 && !text.is_empty() && !text.starts_with(['_', '.', '-']) {
            self.word(text);
            return Some(());
        }
        let has_breaks = kinds & BREAK != 0;
        if kinds & ODD != 0 || has_breaks && (is_key || text.contains(" \n") || text.contains("\n ")) {
            return None;
        }
        let margin = (!is_key).then_some(within.margin + INDENT);
        if plain && !has_breaks && may_be_plain(text.as_bytes(), within.is_flow) {
            self.word("");
            self.wrap(text, margin, false);
            return Some(());
        }
        self.word("'");
        self.wrap(text, margin, true);
        self.text.push('\'');
        (self.needs_space, self.has_content) = (true, true);
        quoted.then_some(())
    }

    /// With a margin, a lone space past the width becomes a line break.
    fn wrap(&mut self, text: &str, margin: Option<usize>, is_quoted: bool) {
        let bytes = text.as_bytes();
        let is_solid = |at: usize| bytes.get(at).is_some_and(|byte| *byte != b' ');
        let mut at = 0;
        while let Some(&byte) = bytes.get(at) {
            let run = memchr::memchr3(b' ', b'\n', b'\'', &bytes[at..]).unwrap_or(bytes.len() - at);
            match (byte, margin) {
                _ if run > 0 => {
                    self.text.push_str(&text[at..at + run]);
                    (self.needs_space, self.has_content) = (true, true);
                }
                (b' ', Some(margin))
                    if self.column() > WIDTH && is_solid(at.wrapping_sub(1)) && is_solid(at + 1) =>
                {
                    self.indent(margin);
                }
                // A reader drops the first break of each run.
                (b'\n', Some(margin)) => {
                    if bytes.get(at.wrapping_sub(1)) != Some(&b'\n') {
                        self.new_line();
                    }
                    self.new_line();
                    if bytes.get(at + 1) != Some(&b'\n') {
                        self.indent(margin);
                    }
                }
                _ => {
                    if byte == b'\'' && is_quoted {
                        self.text.push('\'');
                    }
                    self.text.push(byte.into());
                    (self.needs_space, self.has_content) = (true, true);
                }
            }
            at += run.max(1);
        }
    }
}

/// For printable text on one line.
fn may_be_plain(text: &[u8], in_flow: bool) -> bool {
    let starts_badly = match text {
        [] | [b'-' | b'?'] | [b'-' | b'?', b' ', ..] | [b'-', b'-', b'-', ..] | [b'.', b'.', b'.', ..] => {
            true
        }
        [first, ..] => b" #,[]{}&*!|>'\"%@`".contains(first),
    };
    let has_sign = memchr::memchr_iter(b' ', text)
        .any(|at| text[..at].ends_with(b":") || text[at + 1..].starts_with(b"#"))
        || in_flow && text.iter().any(|byte| matches!(byte, b',' | b'?' | b'[' | b']' | b'{' | b'}' | b':'));
    !(starts_badly || has_sign || matches!(text.last(), Some(b' ' | b':')))
}
