//! `file`: files, folders and links. Functions and states share the modules that do the work.

mod content;
mod diff;
pub mod edit;
mod functions;
mod labels;
pub mod path;
pub mod patterns;
mod permissions;
mod states;
mod tree;
pub mod write;
