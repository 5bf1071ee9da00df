//! The `file` functions.

mod contents;
mod entries;
mod find;
mod inspect;
mod names;
mod ownership;

pub use self::contents::PatternFlags;
