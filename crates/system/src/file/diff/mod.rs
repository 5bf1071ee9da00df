//! Unified diffs, line for line those of Python's `difflib`.

mod matcher;

use std::borrow::Cow;
use std::ops::Range;

use brine_config::opt;
use brine_job::{Job, Parameters};
use brine_value::Result;

use self::matcher::Run;
use super::content::Content;

/// A larger file is replaced without a diff, which would need all of it in memory.
pub const MAX_DIFFED: usize = 16 * 1024 * 1024;
pub const HIDDEN: &str = "<show_changes=False>";
const CONTEXT: usize = 3;

/// Old lines that give way to new ones. Either side may be empty.
struct Edit {
    old: Range<usize>,
    new: Range<usize>,
}

/// The diff's lines. Headers end in a newline, and the others as they were given.
pub fn unified<T: AsRef<str>>(old: &[T], new: &[T], [old_name, new_name]: [&str; 2]) -> Vec<String> {
    let edits = edits(old, new);
    let mut lines = Vec::new();
    if !edits.is_empty() {
        lines.extend([format!("--- {old_name}\n"), format!("+++ {new_name}\n")]);
    }
    for hunk in edits.chunk_by(|edit, next| next.old.start - edit.old.end <= 2 * CONTEXT) {
        let (Some(first), Some(last)) = (hunk.first(), hunk.last()) else { continue };
        let (before, after) = (first.old.start.min(CONTEXT), (old.len() - last.old.end).min(CONTEXT));
        let (olds, news) =
            (first.old.start - before..last.old.end + after, first.new.start - before..last.new.end + after);
        lines.push(format!("@@ -{} +{} @@\n", span(&olds), span(&news)));
        let mut show = |mark: char, these: &[T]| {
            lines.extend(these.iter().map(|line| format!("{mark}{}", line.as_ref())))
        };
        let mut shown = olds.start;
        for edit in hunk {
            show(' ', &old[shown..edit.old.start]);
            show('-', &old[edit.old.clone()]);
            show('+', &new[edit.new.clone()]);
            shown = edit.old.end;
        }
        show(' ', &old[shown..olds.end]);
    }
    lines
}

fn edits<T: AsRef<str>>(old: &[T], new: &[T]) -> Vec<Edit> {
    let end = Run { old: old.len(), new: new.len(), length: 0 };
    let (mut edits, mut done) = (Vec::new(), (0, 0));
    for run in matcher::shared_runs(old, new).into_iter().chain([end]) {
        if done != (run.old, run.new) {
            edits.push(Edit { old: done.0..run.old, new: done.1..run.new });
        }
        done = (run.old + run.length, run.new + run.length);
    }
    edits
}

fn span(lines: &Range<usize>) -> String {
    match lines.len() {
        0 => format!("{},0", lines.start),
        1 => lines.end.to_string(),
        count => format!("{},{count}", lines.start + 1),
    }
}

/// Judged by the first 512 bytes: a NUL, or more than 30% that text would not hold.
pub fn is_binary(bytes: &[u8]) -> bool {
    brine_os::file::is_binary(bytes.get(..512).unwrap_or(bytes))
}

/// Each line with its end, read as UTF-8 or failing that as Latin-1.
fn lines(bytes: &[u8]) -> Vec<Cow<'_, str>> {
    let latin1 = |line: &[u8]| line.iter().copied().map(char::from).collect::<String>().into();
    let lines = bytes.split_inclusive(|byte| *byte == b'\n');
    lines.map(|line| str::from_utf8(line).map_or_else(|_| latin1(line), Cow::from)).collect()
}

pub enum Difference {
    Lines(Vec<String>),
    /// Of files that have no lines to show.
    Summary(&'static str),
}

impl Difference {
    pub fn between(old: &Content, new: &Content, names: [&str; 2]) -> Result<Self> {
        let summary = match (is_binary(&old.head(512)?), is_binary(&new.head(512)?)) {
            (true, true) => "Replace binary file",
            (true, false) => "Replace binary file with text file",
            (false, true) => "Replace text file with binary file",
            (false, false) => match (old.head(MAX_DIFFED + 1)?, new.head(MAX_DIFFED + 1)?) {
                (old, new) if old.len().max(new.len()) > MAX_DIFFED => "Replace large file",
                (old, new) => return Ok(Self::Lines(unified(&lines(&old), &lines(&new), names))),
            },
        };
        Ok(Self::Summary(summary))
    }

    pub fn into_text(self) -> String {
        match self {
            Self::Lines(lines) => lines.concat(),
            Self::Summary(summary) => summary.to_owned(),
        }
    }
}

/// Kinds of change that are made, but set off no requisite.
#[derive(Parameters)]
pub struct Ignored {
    #[default(false)]
    ignore_ordering: bool,
    #[default(false)]
    ignore_whitespace: bool,
    ignore_comment_characters: Option<Vec<String>>,
}

impl Ignored {
    pub fn is_in_use(&self) -> bool {
        self.ignore_ordering
            || self.ignore_whitespace
            || self.ignore_comment_characters.iter().flatten().any(|mark| !mark.is_empty())
    }

    /// The diff as it may be shown, and whether it is all of a kind that is ignored.
    pub fn describe(&self, job: &Job, old: &Content, new: &Content, show: bool) -> Result<(String, bool)> {
        let obfuscated = job.options().get(opt::OBFUSCATE_TEMPLATES).then_some("<Obfuscated Template>");
        let hidden = obfuscated.or((!show).then_some(HIDDEN));
        if let Some(hidden) = hidden.filter(|_| !self.is_in_use()) {
            return Ok((hidden.to_owned(), false));
        }
        let difference = Difference::between(old, new, ["", ""])?;
        let is_negligible = self.covers(&difference);
        Ok((hidden.map_or_else(|| difference.into_text(), str::to_owned), is_negligible))
    }

    pub fn covers(&self, difference: &Difference) -> bool {
        let Difference::Lines(lines) = difference else { return false };
        // Each kind implies `ignore_ordering`.
        let side = |mark: char| {
            let lines = lines.iter().skip(2).filter_map(|line| line.strip_prefix(mark));
            let mut lines: Vec<_> =
                lines.map(|line| self.significant(line)).filter(|line| !line.is_empty()).collect();
            lines.sort_unstable();
            lines
        };
        self.is_in_use() && side('-') == side('+')
    }

    fn significant<'a>(&self, line: &'a str) -> &'a str {
        let marks = self.ignore_comment_characters.iter().flatten().filter(|mark| !mark.is_empty());
        let code = marks.fold(line, |line, mark| line.split(mark.as_str()).next().unwrap_or_default());
        match self.ignore_whitespace {
            true => code.trim(),
            // A blank line still counts, unlike one that was all comment.
            false if code == "\n" => code,
            false => code.trim_end_matches('\n'),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each line of the file is `old|new|diff`, one letter to a line, as `difflib` gave it.
    #[test]
    fn diffs_are_those_recorded_from_python() {
        let letters = |text: &str| text.chars().map(String::from).collect::<Vec<_>>();
        for case in include_str!("recorded.txt").lines() {
            let [old, new, expected] = case.split('|').collect::<Vec<_>>()[..] else { panic!("{case}") };
            assert_eq!(
                unified(&letters(old), &letters(new), ["", ""]).concat().replace('\n', ""),
                expected,
                "{case}"
            );
        }
    }
}
