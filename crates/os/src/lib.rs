//! The operating system's primitives. Nothing here knows Salt, and nothing changes this process's
//! own umask, working directory, environment or user.

pub mod accounts;
pub mod atomic;
pub mod digest;
pub mod file;
pub mod http;
pub mod pam;
pub mod process;
pub mod stop;
mod zone;

pub use zone::{local_time, time_zone};
