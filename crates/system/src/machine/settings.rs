//! A file of one setting to a line. Lines that are not edited keep their bytes.

use std::borrow::Cow;
use std::fs;
use std::io::ErrorKind;
use std::path::PathBuf;

use brine_value::Result;

use crate::file::path::At;
use crate::file::write::overwrite;

pub enum Edit {
    Keep,
    Replace(String),
    Remove,
}

#[derive(Clone)]
pub struct Settings {
    path: PathBuf,
    original: Vec<u8>,
    bytes: Vec<u8>,
}

fn split(bytes: &[u8]) -> impl Iterator<Item = &[u8]> {
    bytes.split_inclusive(|byte| *byte == b'\n')
}

impl Settings {
    /// A file that is missing is empty.
    pub fn read(path: impl Into<PathBuf>) -> Result<Self> {
        let path = path.into();
        let bytes = match fs::read(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => Vec::new(),
            other => other.at(&path)?,
        };
        Ok(Self { path, original: bytes.clone(), bytes })
    }

    /// The lines, without the white space around them.
    pub fn lines(&self) -> impl Iterator<Item = Cow<'_, str>> {
        split(&self.bytes).map(|line| String::from_utf8_lossy(line.trim_ascii()))
    }

    /// The `key = value` lines, without comments.
    pub fn pairs(&self) -> Vec<(String, String)> {
        let owned = |(key, value): (&str, &str)| (key.to_owned(), value.to_owned());
        self.lines().filter_map(|line| Self::pair(&line).map(owned)).collect()
    }

    pub fn pair(line: &str) -> Option<(&str, &str)> {
        let (key, value) = line.split_once('=').filter(|_| !line.starts_with(['#', ';']))?;
        Some((key.trim(), value.trim()))
    }

    /// The last value of a shell variable, without its quotes.
    pub fn variable(&self, name: &str) -> Option<String> {
        let (_, value) = self.pairs().into_iter().rfind(|(key, _)| key == name)?;
        Some(value.trim_matches(['"', '\'']).to_owned())
    }

    fn line_end(&self) -> &'static [u8] {
        if split(&self.original).next().is_some_and(|line| line.ends_with(b"\r\n")) { b"\r\n" } else { b"\n" }
    }

    /// Returns whether any line was replaced or removed.
    pub fn edit(&mut self, mut decide: impl FnMut(&str) -> Edit) -> bool {
        let (mut edited, mut any) = (Vec::with_capacity(self.bytes.len()), false);
        for line in split(&self.bytes) {
            let edit = decide(&String::from_utf8_lossy(line.trim_ascii()));
            any |= !matches!(edit, Edit::Keep);
            match edit {
                Edit::Keep => edited.extend(line),
                Edit::Replace(text) => edited.extend([text.as_bytes(), self.line_end()].concat()),
                Edit::Remove => {}
            }
        }
        self.bytes = edited;
        any
    }

    pub fn push(&mut self, line: &str) {
        let end = self.line_end();
        if self.bytes.last().is_some_and(|last| *last != b'\n') {
            self.bytes.extend(end);
        }
        self.bytes.extend([line.as_bytes(), end].concat());
    }

    /// Puts `line` in place of those that match, or else at the end.
    pub fn put(&mut self, line: &str, matches: impl Fn(&str) -> bool) {
        if !self.edit(|old| if matches(old) { Edit::Replace(line.into()) } else { Edit::Keep }) {
            self.push(line);
        }
    }

    pub fn set_variable(&mut self, name: &str, value: &str) {
        let is_it = |line: &str| Self::pair(line).is_some_and(|(key, _)| key == name);
        self.put(&format!("{name}=\"{value}\""), is_it);
    }

    /// Replaces the file if it has changed, and makes its folder if need be.
    pub fn save(&self) -> Result<()> {
        if self.bytes == self.original {
            return Ok(());
        }
        self.path.parent().map_or(Ok(()), fs::create_dir_all).at(&self.path)?;
        overwrite(&self.path, &self.bytes)
    }
}
