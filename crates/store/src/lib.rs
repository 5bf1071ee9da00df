//! What a master keeps: keys in Salt's `pki` folders, and jobs, returns, minion data and the mine
//! in SQLite, or all of it in PostgreSQL. Commands read it from other processes, whether or not the master is up.

mod change;
mod database;
mod keys;
pub mod postgres;
mod schema;
mod sqlite;
mod store;
#[cfg(test)]
mod tests;

pub use change::Change;
pub use keys::{KeyState, Keys, Stamp};
pub use store::{DataKind, JobRecord, Store, new_jid, retention};
