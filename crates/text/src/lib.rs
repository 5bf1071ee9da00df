//! Python's text machinery: methods, formatting, regular expressions, codecs and JSON.

pub mod codec;
mod flavor;
pub mod fnmatch;
pub mod format;
pub mod html;
pub mod json;
pub mod methods;
pub mod number;
pub mod pprint;
pub mod regex;
pub mod shell;
mod unicode;
pub mod wrap;

use brine_value::{Error, Result};
pub use unicode::named_character;

/// The most bytes that padding, repeating, joining or replacing may produce in one step.
pub const MAX_TEXT: usize = 256 << 20;

/// Refuses to build text of `size` bytes if that is past [`MAX_TEXT`].
pub fn check_size(size: usize) -> Result<usize> {
    match size {
        ..=MAX_TEXT => Ok(size),
        _ => Err(Error::limit(format!("the result would be longer than {} MiB", MAX_TEXT >> 20))),
    }
}
