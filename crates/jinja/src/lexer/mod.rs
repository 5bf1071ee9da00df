//! Splits a template into text and tags, and applies the whitespace rules between them.

mod inside;
pub mod literal;
mod token;

use std::borrow::Cow;

pub use token::{Parsed, Problem, Token};

use crate::Syntax;
use crate::text::{count_newlines, is_space};

/// How many tokens are read at a time, at least.
const BATCH: usize = 64;

/// Makes every line end in `\n`, and drops the last line ending unless asked to keep it.
pub fn normalize<'s>(source: &'s str, syntax: &Syntax) -> Cow<'s, str> {
    let mut source = source;
    if !syntax.keep_trailing_newline {
        source = source.strip_suffix('\n').unwrap_or(source);
        source = source.strip_suffix('\r').unwrap_or(source);
    }
    if source.contains('\r') {
        source.replace("\r\n", "\n").replace('\r', "\n").into()
    } else {
        source.into()
    }
}

/// Of two openers of one length, the later one here wins.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Opener {
    Tag,
    Comment,
    LineComment,
    LineStatement,
    Print,
}

/// Longest first.
fn openers(syntax: &Syntax) -> Vec<(Opener, &str)> {
    let mut openers = vec![
        (Opener::Tag, &*syntax.block_start_string),
        (Opener::Comment, &*syntax.comment_start_string),
        (Opener::Print, &*syntax.variable_start_string),
    ];
    openers.extend(syntax.line_statement_prefix.as_deref().map(|prefix| (Opener::LineStatement, prefix)));
    openers.extend(syntax.line_comment_prefix.as_deref().map(|prefix| (Opener::LineComment, prefix)));
    openers.sort_by_key(|(opener, text)| std::cmp::Reverse((text.len(), *opener)));
    openers
}

/// A `-` or `+` just inside a delimiter.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Sign {
    Strip,
    Keep,
    Absent,
}

fn split_sign(text: &str) -> (Sign, &str) {
    match text.split_at_checked(1) {
        Some(("-", rest)) => (Sign::Strip, rest),
        Some(("+", rest)) => (Sign::Keep, rest),
        _ => (Sign::Absent, text),
    }
}

#[inline]
fn skip_space(text: &str) -> &str {
    let rest = &text[text.bytes().take_while(|byte| matches!(byte, b' ' | b'\n')).count()..];
    if rest.as_bytes().first().is_some_and(u8::is_ascii_graphic) { rest } else { skip_rare_space(rest) }
}

#[inline(never)]
fn skip_rare_space(text: &str) -> &str {
    text.trim_start_matches(is_space)
}

/// `strip_prefix`, with no call for the usual delimiters.
#[inline]
fn without<'s>(text: &'s str, delimiter: &str) -> Option<&'s str> {
    match <[u8; 2]>::try_from(delimiter.as_bytes()) {
        Ok(pair) => text.get(2..).filter(|_| text.as_bytes().starts_with(&pair)),
        Err(_) => text.strip_prefix(delimiter),
    }
}

/// Stays at least one piece, which is a tag and the text before it, ahead of the parser.
pub struct Lexer<'s> {
    source: &'s str,
    syntax: &'s Syntax,
    openers: Vec<(Opener, &'s str)>,
    at: usize,
    line: u32,
    /// Each token with its line.
    pub tokens: Vec<(Token<'s>, u32)>,
    /// Where in `tokens` the last piece starts, while there is more to read.
    last_piece: Option<usize>,
    /// It ends the tokens, but the parser may find an earlier one.
    pub problem: Option<Box<Problem>>,
}

impl<'s> Lexer<'s> {
    /// `source` has been through [`normalize`], and no delimiter of `syntax` is empty.
    pub fn new(source: &'s str, syntax: &'s Syntax) -> Self {
        let (openers, tokens) = (openers(syntax), Vec::with_capacity(2 * BATCH));
        Self { source, syntax, openers, at: 0, line: 1, tokens, last_piece: Some(0), problem: None }
    }

    /// Sees to it that another piece follows that of the token at `index`, if the template has one.
    /// Earlier tokens may be dropped, so it returns where that token is now.
    #[inline]
    pub fn read_past(&mut self, index: usize) -> usize {
        if self.last_piece.is_none_or(|start| index < start) {
            return index;
        }
        self.tokens.drain(..index);
        while self.last_piece.is_some() {
            let start = self.tokens.len();
            let has_more = self.piece().map_err(|problem| self.problem = Some(problem));
            self.last_piece = (has_more == Ok(true)).then_some(start);
            // A comment gives no token.
            if start >= BATCH && self.tokens.len() > start {
                break;
            }
        }
        0
    }

    fn rest(&self) -> &'s str {
        &self.source[self.at..]
    }

    /// Moves on to where only `rest` is left.
    fn skip_to(&mut self, rest: &str) {
        let end = self.source.len() - rest.len();
        self.line += count_newlines(&self.source[self.at..end]);
        self.at = end;
    }

    fn push(&mut self, token: Token<'s>) {
        self.tokens.push((token, self.line));
    }

    /// Tells whether it ended with a tag, and not with the template.
    fn piece(&mut self) -> Parsed<bool> {
        let Some((start, opener, after)) = self.next_opener() else {
            self.text_until(self.source.len(), Sign::Keep);
            return Ok(false);
        };
        if let Some((sign, body)) = self.raw_start(start) {
            self.text_until(start, sign);
            self.skip_to(body);
            return self.raw().map(|()| true);
        }
        let (sign, inside) = split_sign(after);
        self.text_until(
            start,
            if opener == Opener::Print && sign == Sign::Absent { Sign::Keep } else { sign },
        );
        self.skip_to(inside);
        match opener {
            Opener::Comment => self.comment()?,
            Opener::LineComment => self.skip_to(&inside[inside.find('\n').unwrap_or(inside.len())..]),
            Opener::Print | Opener::Tag | Opener::LineStatement => self.inside(opener)?,
        }
        Ok(true)
    }

    /// Where the next opener starts, which it is, and the text after it.
    fn next_opener(&self) -> Option<(usize, Opener, &'s str)> {
        let found = |offset: usize| {
            let start = self.at + offset;
            let here = |&(opener, text)| Some((start, opener, self.opens(start, opener, text)?));
            self.openers.iter().find_map(here)
        };
        match self.openers[..] {
            [(_, a), (_, b), (_, c)] => {
                let [a, b, c] = [a, b, c].map(|text| text.bytes().next().unwrap_or_default());
                memchr::memchr3_iter(a, b, c, self.rest().as_bytes()).find_map(found)
            }
            _ => self.rest().char_indices().find_map(|(offset, _)| found(offset)),
        }
    }

    fn opens(&self, start: usize, opener: Opener, text: &str) -> Option<&'s str> {
        let (before, here) = self.source.split_at(start);
        let previous = || before.chars().next_back().unwrap_or('\n');
        let here = match opener {
            Opener::LineStatement if previous() == '\n' => here.trim_start_matches([' ', '\t', '\x0b']),
            Opener::LineComment if previous() == '\n' || !is_space(previous()) => {
                here.trim_start_matches(|c| c != '\n' && is_space(c))
            }
            Opener::LineStatement | Opener::LineComment => return None,
            _ => here,
        };
        without(here, text)
    }

    /// Emits the text before a tag that starts at `end`, less the whitespace that the tag takes.
    fn text_until(&mut self, end: usize, sign: Sign) {
        let mut text = &self.source[self.at..end];
        if sign == Sign::Strip {
            text = text.trim_end_matches(is_space);
        } else if sign == Sign::Absent && self.syntax.lstrip_blocks {
            let kept = text.trim_end_matches(|c| c != '\n' && is_space(c));
            let before = &self.source[..self.at + kept.len()];
            if before.is_empty() || before.ends_with('\n') {
                text = kept;
            }
        }
        if !text.is_empty() {
            self.push(Token::Text(text));
        }
        self.skip_to(&self.source[end..]);
    }

    /// What follows `delimiter` and the whitespace that it takes, if it closes a tag at the start of `text`.
    fn closes(&self, text: &'s str, delimiter: &str) -> Option<&'s str> {
        let (sign, signed) = split_sign(text);
        match (sign, without(signed, delimiter)) {
            (Sign::Strip, Some(rest)) => Some(skip_space(rest)),
            (Sign::Keep, Some(rest)) => Some(rest),
            _ => {
                let rest = without(text, delimiter)?;
                Some(rest.strip_prefix('\n').filter(|_| self.syntax.trim_blocks).unwrap_or(rest))
            }
        }
    }

    fn comment(&mut self) -> Parsed<()> {
        let (rest, delimiter) = (self.rest(), &*self.syntax.comment_end_string);
        let after = memchr::memmem::find(rest.as_bytes(), delimiter.as_bytes()).and_then(|end| {
            let signed = rest[..end].ends_with(['-', '+']);
            self.closes(&rest[end - usize::from(signed)..], delimiter)
        });
        match after {
            Some(after) => self.skip_to(after),
            None if rest.is_empty() => {}
            None => return Err(Problem::new("Missing end of comment tag", self.line)),
        }
        Ok(())
    }

    /// If the tag at `start` begins with `word`, its opening sign and what follows the word.
    fn tag_word(&self, start: usize, word: &str) -> Option<(Sign, &'s str)> {
        let (sign, inside) = split_sign(without(&self.source[start..], &self.syntax.block_start_string)?);
        Some((sign, skip_space(skip_space(inside).strip_prefix(word)?)))
    }

    /// `{% raw %}` takes no `+` before its end, and `trim_blocks` does not apply to it.
    fn raw_start(&self, start: usize) -> Option<(Sign, &'s str)> {
        let ((sign, rest), delimiter) = (self.tag_word(start, "raw")?, &*self.syntax.block_end_string);
        let stripped = rest.strip_prefix('-').and_then(|rest| rest.strip_prefix(delimiter)).map(skip_space);
        Some((sign, stripped.or_else(|| rest.strip_prefix(delimiter))?))
    }

    fn raw(&mut self) -> Parsed<()> {
        let first = self.syntax.block_start_string.bytes().next().unwrap_or_default();
        let end = memchr::memchr_iter(first, self.rest().as_bytes()).find_map(|offset| {
            let (sign, rest) = self.tag_word(self.at + offset, "endraw")?;
            Some((self.at + offset, sign, self.closes(rest, &self.syntax.block_end_string)?))
        });
        match end {
            Some((start, sign, after)) => {
                self.text_until(start, sign);
                self.skip_to(after);
            }
            None if self.rest().is_empty() => {}
            None => return Err(Problem::new("Missing end of raw directive", self.line)),
        }
        Ok(())
    }
}
