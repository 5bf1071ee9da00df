//! `file`: files, folders and links. Functions and states share the modules that do the work.

pub mod content;
pub mod diff;
pub mod edit;
mod functions;
pub mod labels;
pub mod path;
pub mod patterns;
mod permissions;
mod states;
mod tree;
pub mod write;
