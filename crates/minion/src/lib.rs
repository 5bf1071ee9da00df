//! The minion daemon, and the caller that runs one function.
//!
//! Jobs, and everything that they ask of a master, are blocking code on their own threads. Only the
//! daemon's subscription, its event bus and its timers are async.

mod backoff;
mod call;
mod daemon;
mod device;
mod files;
mod link;
mod minion;
mod running;
mod uplink;

pub use call::call;
pub use daemon::apart::{COMMAND as APART_COMMAND, run_apart};
pub use daemon::{serve, serve_all};
