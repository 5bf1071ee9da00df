//! What talks to a master from its own host: publishing, gathering returns, and runners.
//!
//! It is all blocking code, so a command starts no runtime and no thread.

pub mod batch;
mod bus;
mod gather;
pub mod keys;
mod publish;
pub mod runners;
mod targets;

pub use gather::{Answer, Gatherer, Return, Silence};
pub use publish::{Published, Publisher, Request};
pub use targets::preview;
