//! What talks to a master from its own host: publishing, gathering returns, runners,
//! orchestration and the reactor.
//!
//! It is all blocking code, so a command starts no runtime.

pub mod batch;
mod bus;
pub mod drift;
mod gather;
pub mod keys;
mod login;
mod orchestration;
mod publish;
pub mod reactor;
pub mod runners;
mod targets;

pub use gather::{Answer, Gatherer, Return, Silence};
pub use login::{BUSY, Credentials, Refusal};
pub use publish::{Published, Publisher, Request};
pub use targets::preview;
