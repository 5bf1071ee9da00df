//! The bounds on what a template may cost. `docs/jinja.md` lists them for users.

use std::fmt;

use brine_value::{Error, Result};

/// Bytes in one template.
pub const MAX_SOURCE: usize = 32 << 20;
/// Tags within tags, and brackets within brackets.
pub const MAX_NESTING: usize = 200;
/// Operators, filters and calls applied one to the result of another, in one expression.
pub const MAX_OPERATORS: usize = 2000;
/// Macro calls, includes, imports and blocks within one another.
pub const MAX_RECURSION: usize = 1000;
/// Items in a `range`. Jinja's sandbox has the same limit.
pub const MAX_RANGE: usize = 100_000;
/// Bytes in the output, or in any string that a template builds.
pub const MAX_OUTPUT: usize = 64 << 20;
/// Items in a list or tuple that a template builds.
pub const MAX_ITEMS: usize = 4_000_000;
/// Bits in an integer.
pub const MAX_INTEGER_BITS: u64 = 1 << 16;
/// Steps in one render. A statement or a pass of a loop is one step; a call or a large value is more.
pub const MAX_STEPS: u64 = 50_000_000;
/// Bytes by which the process may grow during one render.
pub const MAX_MEMORY: u64 = 1 << 30;
/// Bytes of source whose parsed templates the process keeps. A full cache starts again empty.
pub const MAX_CACHED_SOURCE: usize = 8 << 20;

#[cold]
pub(crate) fn too_much_text() -> Error {
    Error::limit(format!("the template makes more than {} MiB of text", MAX_OUTPUT >> 20))
}

#[inline]
pub(crate) fn check_text(bytes: usize) -> Result<usize> {
    if bytes > MAX_OUTPUT { Err(too_much_text()) } else { Ok(bytes) }
}

pub(crate) fn check_items(count: usize) -> Result<usize> {
    if count > MAX_ITEMS {
        return Err(Error::limit(format!("the template makes a list of more than {MAX_ITEMS} items")));
    }
    Ok(count)
}

pub(crate) fn check_bits(bits: u64) -> Result<()> {
    if bits > MAX_INTEGER_BITS {
        return Err(Error::limit(format!(
            "the template makes an integer of more than {MAX_INTEGER_BITS} bits"
        )));
    }
    Ok(())
}

/// Text that refuses to grow past [`MAX_OUTPUT`].
#[derive(Default)]
pub(crate) struct Bounded(pub String);

impl Bounded {
    #[inline]
    pub fn push(&mut self, text: &str) -> Result<()> {
        check_text(self.0.len() + text.len())?;
        if self.0.capacity() - self.0.len() < text.len() {
            self.grow();
        }
        match *text.as_bytes() {
            [only @ ..0x80] => self.0.push(only.into()),
            _ => self.0.push_str(text),
        }
        Ok(())
    }

    /// Each move of a large text faults in fresh pages, while room that stays unused costs none.
    #[cold]
    fn grow(&mut self) {
        if (16 << 10..1 << 20).contains(&self.0.len()) {
            self.0.reserve(7 * self.0.len());
        }
    }
}

impl fmt::Write for Bounded {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.push(text).map_err(|_| fmt::Error)
    }
}
