//! Salt's protocol: ZMTP, cryptography, messages and event sockets.
//!
//! Nothing here knows what a job means. What touches a socket fails with [`std::io::Error`], a
//! peer's bad bytes being `InvalidData`; the rest fails with [`brine_value::Error`].

pub mod crypto;
pub mod event;
pub mod message;
pub mod zmtp;

use std::io;
use std::time::{Duration, Instant};

pub use brine_msgpack as msgpack;

/// The error for a peer's bad bytes.
pub fn invalid(problem: impl ToString) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, problem.to_string())
}

/// The time until `deadline`, as a socket's timeout.
fn time_left(deadline: Instant) -> io::Result<Duration> {
    let left = deadline.saturating_duration_since(Instant::now());
    if left.is_zero() { Err(io::ErrorKind::TimedOut.into()) } else { Ok(left) }
}

/// Whether a blocking call was cut short by its timeout or by a signal, so that the deadline decides.
fn is_cut_short(error: &io::Error) -> bool {
    matches!(error.kind(), io::ErrorKind::WouldBlock | io::ErrorKind::Interrupted)
}

/// How much is read from a socket at once.
const READ_SIZE: usize = 64 * 1024;
