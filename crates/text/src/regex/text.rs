//! The two kinds of text that a pattern searches.

use std::ops::{Index, Range};

use brine_value::Value;
use fancy_regex::RegexInput;

/// Where each group matched, in bytes.
pub(super) type Spans = Vec<Option<Range<usize>>>;

/// `str` or `[u8]`.
pub trait Text: ToOwned + Index<Range<usize>, Output = Self> {
    const IS_BYTES: bool;

    fn bytes(&self) -> &[u8];

    fn to_value(&self) -> Value;

    /// `bytes` is made of whole pieces of text of this kind.
    fn assemble(bytes: Vec<u8>) -> Self::Owned;

    /// The position one character after `at`.
    fn after(&self, at: usize) -> Option<usize>;

    fn run(
        &self,
        engine: &fancy_regex::Regex,
        at: usize,
        anchored: bool,
    ) -> fancy_regex::Result<Option<Spans>>;
}

impl Text for str {
    const IS_BYTES: bool = false;

    fn bytes(&self) -> &[u8] {
        self.as_bytes()
    }

    fn to_value(&self) -> Value {
        self.into()
    }

    fn assemble(bytes: Vec<u8>) -> String {
        String::from_utf8(bytes)
            .unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into_owned())
    }

    fn after(&self, at: usize) -> Option<usize> {
        Some(at + self.get(at..)?.chars().next()?.len_utf8())
    }

    fn run(
        &self,
        engine: &fancy_regex::Regex,
        at: usize,
        anchored: bool,
    ) -> fancy_regex::Result<Option<Spans>> {
        let found = engine.captures_input(RegexInput::new(self).from_pos(at).anchored(anchored))?;
        Ok(found.map(|groups| groups.iter().map(|group| Some(group?.range())).collect()))
    }
}

impl Text for [u8] {
    const IS_BYTES: bool = true;

    fn bytes(&self) -> &[u8] {
        self
    }

    fn to_value(&self) -> Value {
        Value::bytes(self)
    }

    fn assemble(bytes: Vec<u8>) -> Vec<u8> {
        bytes
    }

    fn after(&self, at: usize) -> Option<usize> {
        (at < self.len()).then(|| at + 1)
    }

    fn run(
        &self,
        engine: &fancy_regex::Regex,
        at: usize,
        anchored: bool,
    ) -> fancy_regex::Result<Option<Spans>> {
        let found = engine.captures_input(RegexInput::new(self).from_pos(at).anchored(anchored))?;
        Ok(found.map(|groups| groups.iter().map(|group| Some(group?.range())).collect()))
    }
}
