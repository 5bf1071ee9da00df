//! The tables, and the version that names their layout.

use brine_value::{Error, Result};
use rusqlite::{Connection, TransactionBehavior};

use crate::database::failed;

/// Each step takes the schema from one version to the next. A released step never changes.
const STEPS: &[&str] = &["
    CREATE TABLE jobs (jid TEXT PRIMARY KEY, created INTEGER NOT NULL, load BLOB NOT NULL, minions BLOB NOT NULL);
    CREATE INDEX jobs_by_age ON jobs (created);
    CREATE TABLE returns (
        jid TEXT NOT NULL REFERENCES jobs ON DELETE CASCADE, minion TEXT NOT NULL, result BLOB NOT NULL,
        PRIMARY KEY (jid, minion));
    CREATE TABLE minion_data (kind TEXT NOT NULL, minion TEXT NOT NULL, data BLOB NOT NULL, PRIMARY KEY (minion, kind));
    CREATE TABLE mine (minion TEXT NOT NULL, function TEXT NOT NULL, data BLOB NOT NULL, PRIMARY KEY (minion, function));
    CREATE INDEX mine_by_function ON mine (function, minion);
"];

/// Brings the database up to date. One that is already current is not written to.
pub(crate) fn upgrade(connection: &mut Connection) -> Result<()> {
    if missing_steps(connection)?.is_empty() {
        return Ok(());
    }
    connection.pragma_update(None, "journal_mode", "WAL").map_err(failed)?;
    let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate).map_err(failed)?;
    for step in missing_steps(&transaction)? {
        transaction.execute_batch(step).map_err(failed)?;
    }
    transaction.pragma_update(None, "user_version", STEPS.len() as i64).map_err(failed)?;
    transaction.commit().map_err(failed)
}

fn missing_steps(connection: &Connection) -> Result<&'static [&'static str]> {
    let version: u32 =
        connection.pragma_query_value(None, "user_version", |row| row.get(0)).map_err(failed)?;
    STEPS.get(version as usize..).ok_or_else(|| {
        Error::execution(format!(
            "its schema is version {version}, and this Brine knows only up to {}; upgrade Brine, or move the file away",
            STEPS.len()
        ))
    })
}
