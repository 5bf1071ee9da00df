//! Breaks a paragraph into lines where Python's `textwrap` does. Tabs and newlines stay as they are.

use std::collections::VecDeque;

use brine_value::{Error, Result};

use crate::unicode::is_word;

pub struct Wrapper {
    /// Never zero.
    width: usize,
    pub break_long_words: bool,
    pub break_on_hyphens: bool,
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
    pub fn new(width: i64) -> Result<Self> {
        match usize::try_from(width) {
            Ok(width @ 1..) => Ok(Self { width, break_long_words: true, break_on_hyphens: true }),
            _ => Err(Error::value_error(format!("invalid width {width} (must be > 0)"))),
        }
    }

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
    pub fn wrap(&self, text: &str) -> Vec<String> {
        let text = Vec::from_iter(text.chars());
        let all_blank = |chunk: &[char]| chunk.iter().all(|c| c.is_whitespace());
        let (mut chunks, mut lines) = (self.chunks(&text), Vec::new());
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
