//! `cmd`: running commands and scripts.

mod chroot;
mod environment;
mod functions;
mod launch;
mod outcome;
mod script;
mod shells;
mod stateful;
mod states;
