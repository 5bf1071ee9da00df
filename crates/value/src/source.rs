//! Pointing at the user's own text in an error.

use std::fmt::{self, Write};

use crate::Str;

/// A line of a named file.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Place {
    pub file: Str,
    /// Counted from 1.
    pub line: u32,
}

impl Place {
    /// The lines around this place, in the form that Salt prints them.
    pub fn excerpt(&self, source: &str) -> String {
        const AROUND: usize = 5;
        const WIDEST: usize = 240;
        let at = (self.line as usize).saturating_sub(1);
        let first = at.saturating_sub(AROUND);
        let mut out = String::from(if first > 0 { "---\n[...]\n" } else { "---\n" });
        for (index, line) in source.lines().enumerate().skip(first) {
            if index > at + AROUND {
                out.push_str("[...]\n");
                break;
            }
            let shown = &line[..line.floor_char_boundary(WIDEST)];
            let cut = if shown.len() < line.len() { "..." } else { "" };
            let marker = if index == at { "    <======================" } else { "" };
            let _ = writeln!(out, "{shown}{cut}{marker}");
        }
        out + "---"
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}, line {}", self.file, self.line)
    }
}

/// The candidate that `name` most likely misspells, if any is close.
pub fn nearest<S: AsRef<str>>(name: &str, candidates: impl IntoIterator<Item = S>) -> Option<S> {
    const LONGEST: usize = 256;
    let allowed = (name.len() / 3).clamp(1, 3);
    candidates
        .into_iter()
        .filter(|candidate| name.len() <= LONGEST && candidate.as_ref().len().abs_diff(name.len()) <= allowed)
        .map(|candidate| (strsim::osa_distance(name, candidate.as_ref()), candidate))
        .filter(|(distance, _)| (1..=allowed).contains(distance) && *distance < name.len())
        .min_by(|(a, first), (b, second)| (a, first.as_ref()).cmp(&(b, second.as_ref())))
        .map(|(_, candidate)| candidate)
}
