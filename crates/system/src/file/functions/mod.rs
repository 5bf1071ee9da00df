//! The `file` functions.

mod attributes;
mod backups;
mod contents;
mod entries;
mod find;
mod inspect;
mod manage;
mod names;
mod ownership;
mod usage;

pub use self::contents::PatternFlags;
