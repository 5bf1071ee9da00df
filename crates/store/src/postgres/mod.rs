//! The store on a PostgreSQL server, which any number of masters share.
//!
//! Writers take turns under one advisory lock. So the notes of the [`log`] are numbered in the order
//! of their commits and without gaps, and no two batches can deadlock.

mod address;
mod connection;
mod import;
mod keys;
mod log;
mod member;
mod schema;
mod server;
mod session;
mod tokens;
mod write;

use brine_value::Error;
pub use import::{Imported, import};
pub(crate) use keys::SharedKeys;
pub use log::{Bell, Note, Topic};
pub use member::{Fellow, Member, Seat, forget_master_key};
pub(crate) use server::Server;
pub use session::{Duty, Session};
pub use tokens::{SharedTokens, StoredToken};
pub(crate) use write::Postgres;

/// How every message starts that tells of a failure which may pass by itself.
pub const AWAY: &str = "The database is away";

pub fn is_away(error: &Error) -> bool {
    error.message.contains(AWAY)
}

/// The first halves of our advisory locks' keys.
mod lock {
    /// "brin".
    pub(super) const WRITING: i32 = 0x6272_696e;
    pub(super) const SCHEMA: i32 = WRITING + 1;
    /// Each running master holds one, with its number.
    pub(super) const MASTER: i32 = WRITING + 2;
    pub(super) const DUTY: i32 = WRITING + 3;
    pub(super) const HEARING: i32 = WRITING + 4;
}
