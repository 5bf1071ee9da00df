//! The `wordwrap` filter, which breaks lines where Python's `textwrap` does.

use std::collections::VecDeque;

use brine_text::methods;
use brine_value::{Args, Error, ErrorKind, Result, Value};

use super::{flag, given, integer};
use crate::Context;
use crate::limits::Bounded;
use crate::objects::require;
use crate::text::{is_word, text_of};

struct Wrapper {
    width: usize,
    break_long_words: bool,
    break_on_hyphens: bool,
}

pub fn wordwrap(context: &mut dyn Context, value: Value, args: Args) -> Result<Value> {
    let ([], [width, long, separator, hyphens]) =
        args.bind("do_wordwrap", [], ["width", "break_long_words", "wrapstring", "break_on_hyphens"])?;
    let no_text = || format!("'{}' object has no attribute 'splitlines'", value.type_name());
    let text = require(&value)?.as_str().ok_or_else(|| Error::new(ErrorKind::Attribute, no_text()))?;
    let width = match integer(width, 79)? {
        width @ ..=0 => return Err(Error::value_error(format!("invalid width {width} (must be > 0)"))),
        width => width as usize,
    };
    let wrapper =
        Wrapper { width, break_long_words: flag(long, true)?, break_on_hyphens: flag(hyphens, true)? };
    let separator = given(separator).unwrap_or_else(|| context.newline().into());
    let (separator, mut out) = (text_of(&separator)?, Bounded::default());
    let lines = methods::splitlines(text, false)
        .into_iter()
        .flat_map(|line| wrapper.wrap(&Vec::from_iter(line.chars())));
    for (index, line) in lines.enumerate() {
        out.push(if index == 0 { "" } else { &separator })?;
        out.push(&line)?;
    }
    Ok(out.0.into())
}

fn is_blank(c: char) -> bool {
    matches!(c, ' ' | '\t'..='\r')
}

fn is_letter(c: char) -> bool {
    is_word(c) && !c.is_numeric()
}

/// Whether a word may be broken between `before` and `after`: after a hyphen, or around a dash.
fn is_hyphen_break(before: &[char], after: &[char]) -> bool {
    let ends_word = |c: Option<&char>| c.is_some_and(|c| is_word(*c) || "!\"'&.,?".contains(*c));
    match (before, after) {
        ([.., last], ['-', '-', ..]) if ends_word(Some(last)) => {
            after.iter().find(|c| **c != '-').is_some_and(|c| is_word(*c))
        }
        ([.., '-', '-'], [next, ..]) => is_word(*next) && ends_word(before.iter().rfind(|c| **c != '-')),
        ([.., a, '-', b, '-'] | [.., a, b, '-'], [c, '-', d, ..] | [c, d, ..]) => {
            [a, b, c, d].iter().all(|c| is_letter(**c))
        }
        _ => false,
    }
}

impl Wrapper {
    /// Words, their breakable parts, and runs of blanks.
    fn chunks<'a>(&self, text: &'a [char]) -> VecDeque<&'a [char]> {
        let (mut chunks, mut start) = (VecDeque::new(), 0);
        for at in 1..=text.len() {
            let (before, after) = text.split_at(at);
            let same_kind = after.first().is_some_and(|next| is_blank(*next) == is_blank(text[at - 1]));
            if !same_kind || (self.break_on_hyphens && is_hyphen_break(before, after)) {
                chunks.push_back(&text[start..at]);
                start = at;
            }
        }
        chunks
    }

    /// At least one line, which is empty if there are no words.
    fn wrap(&self, text: &[char]) -> Vec<String> {
        let all_blank = |chunk: &[char]| chunk.iter().all(|c| c.is_whitespace());
        let (mut chunks, mut lines) = (self.chunks(text), Vec::new());
        while !chunks.is_empty() {
            if !lines.is_empty() {
                chunks.pop_front_if(|chunk| all_blank(chunk));
            }
            let mut line = self.fill(&mut chunks);
            line.pop_if(|chunk| all_blank(chunk));
            lines.extend((!line.is_empty()).then(|| String::from_iter(line.concat())));
        }
        lines.resize(lines.len().max(1), String::new());
        lines
    }

    /// Takes the chunks of one line.
    fn fill<'a>(&self, chunks: &mut VecDeque<&'a [char]>) -> Vec<&'a [char]> {
        let (mut line, mut room) = (Vec::new(), self.width);
        while let Some(chunk) = chunks.pop_front_if(|chunk| chunk.len() <= room) {
            room -= chunk.len();
            line.push(chunk);
        }
        match chunks.front_mut().filter(|chunk| chunk.len() > self.width) {
            Some(long) if self.break_long_words => {
                let hyphen = long[..room].iter().rposition(|c| *c == '-');
                let hyphen =
                    hyphen.filter(|at| self.break_on_hyphens && long[..*at].iter().any(|c| *c != '-'));
                let (head, tail) = long.split_at(hyphen.map_or(room, |at| at + 1));
                line.push(head);
                *long = tail;
            }
            Some(_) if line.is_empty() => line.extend(chunks.pop_front()),
            _ => {}
        }
        line
    }
}
