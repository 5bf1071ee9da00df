//! Typed options, validated names and a minion's identity.

mod identity;
mod names;
pub mod opt;
mod options;

pub use identity::Identity;
pub use names::{Jid, MinionId, SaltEnv};
pub use options::{Options, Role};

/// The release of Salt whose behaviour Brine has.
pub const SALT_VERSION: &str = "3008.4";
pub const SALT_CODENAME: &str = "Argon";
