//! The `state.*` execution functions.

mod apply;
mod disable;
mod graph_file;
mod package;
mod pause;
mod request;
mod reuse;
mod session;
mod settings;
mod show;
mod store;
mod turnstile;

pub(crate) use self::pause::Pauses;
