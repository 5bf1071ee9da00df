//! Python 3.11's `re`. Patterns are parsed here and run by `fancy-regex`.
//!
//! [`Regex::new`] searches `str` and [`Regex::bytes`] searches `[u8]`. Positions count bytes. A
//! search that meets a limit is an error, never a failure to match.

mod emit;
mod flags;
mod parse;
mod program;
mod scanner;
mod template;
mod text;
mod tree;

use std::fmt;
use std::marker::PhantomData;
use std::ops::Range;
use std::sync::Arc;

use brine_value::{Result, Value};

use self::emit::Subject;
pub use self::flags::Flags;
use self::program::{Goal, Program, search_error};
use self::template::Template;
use self::text::Spans;
pub use self::text::Text;

/// The longest pattern, in bytes.
pub const MAX_PATTERN: usize = 1 << 20;
/// How deep groups may nest.
pub const MAX_NESTING: usize = 50;
/// How often one search may backtrack. Only patterns with look-around or back-references do.
pub const MAX_BACKTRACKS: usize = 100_000_000;
/// The cache of compiled patterns is emptied when it holds this many.
const CACHED_PATTERNS: usize = 512;

/// A compiled pattern. Compiling the same pattern again is a look-up, and a clone is cheap.
pub struct Regex<T: Text + ?Sized = str> {
    program: Arc<Program>,
    text: PhantomData<fn(&T)>,
}

impl Regex<str> {
    pub fn new(pattern: &str, flags: Flags) -> Result<Self> {
        Self::compile(pattern, flags)
    }
}

impl Regex<[u8]> {
    /// A pattern over bytes, in which `\w`, `\s` and case know ASCII only.
    pub fn bytes(pattern: &[u8], flags: Flags) -> Result<Self> {
        Self::compile(pattern, flags)
    }
}

impl<T: Text + ?Sized> Regex<T> {
    pub fn compile(pattern: &T, flags: Flags) -> Result<Self> {
        Ok(Self { program: Program::get(pattern.bytes(), T::IS_BYTES, flags)?, text: PhantomData })
    }

    pub fn pattern(&self) -> T::Owned {
        T::assemble(self.program.pattern.clone())
    }

    /// The flags that were given, and those that the pattern starts with.
    pub fn flags(&self) -> Flags {
        self.program.tree.flags
    }

    /// How many groups capture, the whole match aside.
    pub fn group_count(&self) -> usize {
        self.program.tree.groups
    }

    /// The named groups and their numbers, in order.
    pub fn group_names(&self) -> &[(String, usize)] {
        &self.program.tree.names
    }

    /// The first match anywhere in `text`.
    pub fn search<'t>(&self, text: &'t T) -> Result<Option<Match<'t, T>>> {
        self.find_iter(text).find_at(Goal::Any, 0, false)
    }

    /// Python's `match`: a match that starts where `text` does.
    pub fn match_start<'t>(&self, text: &'t T) -> Result<Option<Match<'t, T>>> {
        self.find_iter(text).find_at(Goal::Any, 0, true)
    }

    /// Python's `fullmatch`.
    pub fn full_match<'t>(&self, text: &'t T) -> Result<Option<Match<'t, T>>> {
        self.find_iter(text).find_at(Goal::ToTheEnd, 0, true)
    }

    /// Python's `finditer`.
    pub fn find_iter<'r, 't>(&'r self, text: &'t T) -> Matches<'r, 't, T> {
        let subject = self.program.subject(text.bytes());
        Matches { regex: self, text, subject, at: Some(0), after_empty: false }
    }

    /// Python's `findall`: whole matches, or the only group, or tuples of the groups.
    pub fn find_all(&self, text: &T) -> Result<Vec<Value>> {
        let item = |found: Match<T>| {
            let group = |index| found.group(index).unwrap_or(&text[0..0]).to_value();
            match self.group_count() {
                count @ (0 | 1) => group(count),
                count => Value::tuple((1..=count).map(group)),
            }
        };
        self.find_iter(text).map(|found| found.map(item)).collect()
    }

    /// Python's `sub`. A `count` of 0 replaces every match.
    pub fn sub(&self, template: &T, text: &T, count: usize) -> Result<T::Owned> {
        Ok(self.subn(template, text, count)?.0)
    }

    /// Python's `subn`: the new text, and how many matches were replaced.
    pub fn subn(&self, template: &T, text: &T, count: usize) -> Result<(T::Owned, usize)> {
        let template = Template::parse(template, &self.program.tree)?;
        self.replace(text, count, |found, out| template.expand(found, out))
    }

    /// Python's `subn` with a function, whose result is taken as it is.
    pub fn subn_with(
        &self,
        mut replacement: impl FnMut(&Match<T>) -> Result<T::Owned>,
        text: &T,
        count: usize,
    ) -> Result<(T::Owned, usize)> {
        self.replace(text, count, |found, out| {
            out.extend(std::borrow::Borrow::<T>::borrow(&replacement(found)?).bytes());
            Ok(())
        })
    }

    fn replace(
        &self,
        text: &T,
        count: usize,
        mut write: impl FnMut(&Match<T>, &mut Vec<u8>) -> Result<()>,
    ) -> Result<(T::Owned, usize)> {
        let (mut out, mut copied, mut replaced) = (Vec::with_capacity(text.bytes().len()), 0, 0);
        for found in self.find_iter(text).take(or_all(count)) {
            let found = found?;
            out.extend(&text.bytes()[copied..found.start()]);
            write(&found, &mut out)?;
            crate::check_size(out.len().saturating_sub(found.end()))?;
            (copied, replaced) = (found.end(), replaced + 1);
        }
        out.extend(&text.bytes()[copied..]);
        Ok((T::assemble(out), replaced))
    }

    /// Python's `split`: groups come between the parts, and are `None` if they took no part.
    /// A `max_splits` of 0 splits at every match.
    pub fn split<'t>(&self, text: &'t T, max_splits: usize) -> Result<Vec<Option<&'t T>>> {
        let (mut parts, mut start) = (Vec::new(), 0);
        for found in self.find_iter(text).take(or_all(max_splits)) {
            let found = found?;
            parts.push(Some(&text[start..found.start()]));
            parts.extend(found.groups());
            start = found.end();
        }
        parts.push(Some(&text[start..text.bytes().len()]));
        Ok(parts)
    }
}

fn or_all(count: usize) -> usize {
    if count == 0 { usize::MAX } else { count }
}

impl<T: Text + ?Sized> Clone for Regex<T> {
    fn clone(&self) -> Self {
        Self { program: self.program.clone(), text: PhantomData }
    }
}

impl<T: Text + ?Sized> fmt::Debug for Regex<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "re.compile({:?})", Value::text_or_bytes(&self.program.pattern))
    }
}

/// Python's `re.escape`.
pub fn escape<T: Text + ?Sized>(text: &T) -> T::Owned {
    let mut out = Vec::with_capacity(text.bytes().len());
    for byte in text.bytes() {
        if b"()[]{}?*+-|^$\\.&~# \t\n\r\x0b\x0c".contains(byte) {
            out.push(b'\\');
        }
        out.push(*byte);
    }
    T::assemble(out)
}

/// Successive matches. It ends after an error.
pub struct Matches<'r, 't, T: Text + ?Sized = str> {
    regex: &'r Regex<T>,
    text: &'t T,
    subject: Subject,
    at: Option<usize>,
    after_empty: bool,
}

impl<'t, T: Text + ?Sized> Matches<'_, 't, T> {
    fn find_at(&self, goal: Goal, at: usize, anchored: bool) -> Result<Option<Match<'t, T>>> {
        let Some(engine) = self.regex.program.engine(goal, self.subject)? else { return Ok(None) };
        let spans = self.text.run(engine, at, anchored).map_err(search_error)?;
        Ok(spans.map(|spans| Match { regex: self.regex.clone(), text: self.text, spans }))
    }

    /// An empty match may follow any other, but only a longer one may start where an empty one did.
    fn find_next(&self, at: usize) -> Result<Option<Match<'t, T>>> {
        if !self.after_empty {
            return self.find_at(Goal::Any, at, false);
        }
        let Some(next) = self.text.after(at) else { return Ok(None) };
        match self.find_at(Goal::NotEmpty, at, true)? {
            None => self.find_at(Goal::Any, next, false),
            found => Ok(found),
        }
    }
}

impl<'t, T: Text + ?Sized> Iterator for Matches<'_, 't, T> {
    type Item = Result<Match<'t, T>>;

    fn next(&mut self) -> Option<Self::Item> {
        let at = self.at.take()?;
        let found = self.find_next(at).transpose()?;
        if let Ok(found) = &found {
            (self.at, self.after_empty) = (Some(found.end()), found.range().is_empty());
        }
        Some(found)
    }
}

pub struct Match<'t, T: Text + ?Sized = str> {
    regex: Regex<T>,
    text: &'t T,
    spans: Spans,
}

impl<'t, T: Text + ?Sized> Match<'t, T> {
    /// All that matched.
    pub fn text(&self) -> &'t T {
        &self.text[self.range()]
    }

    pub fn range(&self) -> Range<usize> {
        self.span(0).unwrap_or_default()
    }

    pub fn start(&self) -> usize {
        self.range().start
    }

    pub fn end(&self) -> usize {
        self.range().end
    }

    /// Where a group matched, if it took part.
    pub fn span(&self, group: usize) -> Option<Range<usize>> {
        self.spans.get(group)?.clone().filter(|span| span.start <= span.end)
    }

    pub fn group(&self, group: usize) -> Option<&'t T> {
        Some(&self.text[self.span(group)?])
    }

    pub fn named(&self, name: &str) -> Option<&'t T> {
        self.group(self.regex.group_names().iter().find(|(known, _)| known == name)?.1)
    }

    /// Every group from the first on.
    pub fn groups(&self) -> impl Iterator<Item = Option<&'t T>> + '_ {
        (1..=self.regex.group_count()).map(|group| self.group(group))
    }

    /// Python's `Match.expand`.
    pub fn expand(&self, template: &T) -> Result<T::Owned> {
        let mut out = Vec::new();
        Template::parse(template, &self.regex.program.tree)?.expand(self, &mut out)?;
        Ok(T::assemble(out))
    }
}
