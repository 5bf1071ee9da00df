//! `cmd`: running commands and scripts.

mod chroot;
pub mod environment;
mod functions;
mod launch;
mod outcome;
mod script;
mod shells;
mod stateful;
mod states;
