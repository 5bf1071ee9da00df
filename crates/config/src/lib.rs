//! Typed options, validated names and a minion's identity.

mod defaults;
mod derive;
mod files;
pub mod host;
mod id;
mod identity;
mod load;
mod names;
pub mod opt;
mod options;
mod proxy;
pub mod python;
mod support;
pub mod versions;

pub use files::read_mapping;
pub use identity::Identity;
pub use load::{Reading, inspect, load};
pub use names::{Jid, MinionId, SaltEnv};
pub use options::{Options, Role};
pub use support::Unimplemented;

/// The release of Salt whose behaviour Brine has.
pub const SALT_VERSION: &str = "3008.4";
pub const SALT_CODENAME: &str = "Argon";
