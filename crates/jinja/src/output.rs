//! Rendered text, and where each of its lines came from.

use brine_value::{Place, Result, Str};

use crate::Source;
use crate::limits::Bounded;
use crate::text::count_newlines;

#[derive(Debug, Clone)]
pub struct Rendered {
    pub text: String,
    pub lines: LineMap,
}

/// Leads from a line of output to the template line that wrote its first visible character.
#[derive(Debug, Clone, Default)]
pub struct LineMap {
    pub(crate) files: Vec<Source>,
    pub(crate) lines: Lines,
}

impl LineMap {
    /// The origin of an output line, counted from 1. A line past the end counts as the last.
    pub fn place(&self, line: u32) -> Option<Place> {
        let origin = self.lines.origin(line)?;
        Some(Place { file: self.files.get(origin.file as usize)?.name.clone(), line: origin.line })
    }

    /// The text of a file that [`LineMap::place`] names.
    pub fn source(&self, file: &str) -> Option<&Str> {
        self.files.iter().find(|source| &*source.name == file).map(|source| &source.text)
    }
}

/// A line of one of the files that a render has loaded.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Origin {
    pub file: u32,
    pub line: u32,
}

/// Output lines from `first` up to the next run.
#[derive(Debug, Clone, Copy)]
struct Run {
    first: u32,
    origin: Origin,
    /// Literal text moves down its template line by line. A printed value stays on one line.
    literal: bool,
}

impl Run {
    fn origin_of(&self, line: u32) -> Origin {
        Origin { line: self.origin.line + if self.literal { line - self.first } else { 0 }, ..self.origin }
    }

    fn starting_at(&self, line: u32) -> Self {
        Self { first: line, origin: self.origin_of(line), literal: self.literal }
    }
}

/// The origins of some text's lines, which are counted from 0.
#[derive(Debug, Clone, Default)]
pub(crate) struct Lines {
    runs: Vec<Run>,
    last: u32,
    /// Whether the last line has a visible character, and so its origin.
    settled: bool,
}

impl Lines {
    /// The origin of a line, counted from 1. A line past the end counts as the last.
    pub fn origin(&self, line: u32) -> Option<Origin> {
        let line = line.saturating_sub(1).min(self.last);
        Some(self.runs[..self.runs.partition_point(|run| run.first <= line)].last()?.origin_of(line))
    }

    /// Accounts for text whose own lines `runs` describes.
    #[inline]
    fn add(&mut self, shape: Shape, runs: &[Run]) {
        if shape.newlines > 0 || (!self.settled && shape.ends_visibly) {
            let (offset, from) = (self.last, u32::from(self.settled));
            for run in runs {
                let first = run.first.max(from);
                self.runs.push(Run { first: first + offset, ..run.starting_at(first) });
            }
            self.last += shape.newlines;
            self.settled = shape.ends_visibly;
        }
    }
}

/// What a piece of text does to the count of lines.
#[derive(Clone, Copy)]
pub struct Shape {
    newlines: u32,
    /// Whether its last line has a visible character.
    ends_visibly: bool,
}

impl Shape {
    #[inline]
    pub(crate) fn of(text: &str) -> Self {
        let last = text.bytes().rfind(|byte| !matches!(byte, b' ' | b'\t'));
        Self { newlines: count_newlines(text), ends_visibly: last.is_some_and(|byte| byte != b'\n') }
    }
}

#[derive(Default)]
pub(crate) struct Output {
    pub text: Bounded,
    pub lines: Lines,
    /// Whether `lines` is left empty.
    is_unmapped: bool,
}

impl Output {
    /// Spares a whole template's output its first few rounds of growth.
    pub fn roomy(maps_lines: bool) -> Self {
        let lines = Lines { runs: Vec::with_capacity(if maps_lines { 64 } else { 0 }), ..Lines::default() };
        Self { text: Bounded(String::with_capacity(1024)), lines, is_unmapped: !maps_lines }
    }

    #[inline]
    pub fn literal(&mut self, text: &str, shape: Shape, origin: Origin) -> Result<()> {
        if !self.is_unmapped {
            self.lines.add(shape, &[Run { first: 0, origin, literal: true }]);
        }
        self.text.push(text)
    }

    /// `captured` describes output that the value may have been made from, such as a macro's. If it has as
    /// many lines, as it still does after `indent`, they keep their own origins.
    #[inline]
    pub fn value(&mut self, text: &str, origin: Origin, captured: Option<&Lines>) -> Result<()> {
        if !self.is_unmapped {
            let shape = Shape::of(text);
            match captured.filter(|lines| lines.last == shape.newlines && !lines.runs.is_empty()) {
                Some(lines) => self.lines.add(shape, &lines.runs),
                None => self.lines.add(shape, &[Run { first: 0, origin, literal: false }]),
            }
        }
        self.text.push(text)
    }
}
