//! Rendered text, and where each of its lines came from.

use brine_value::{Place, Str};

#[derive(Debug, Clone)]
pub struct Rendered {
    pub text: String,
    pub lines: LineMap,
}

/// Leads from a line of output to the template line that wrote it.
#[derive(Debug, Clone, Default)]
pub struct LineMap {}

impl LineMap {
    /// The origin of an output line, counted from 1.
    pub fn place(&self, _line: u32) -> Option<Place> {
        None
    }

    /// The text of a file that [`LineMap::place`] names.
    pub fn source(&self, _file: &str) -> Option<&Str> {
        None
    }
}
