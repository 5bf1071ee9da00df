//! The store as one SQLite file.

use std::fs::OpenOptions;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use brine_value::{Error, Result};
use parking_lot::Mutex;
use rusqlite::{Connection, OpenFlags, ToSql, TransactionBehavior, params_from_iter};

use crate::database::{Database, Param, Row, failed};
use crate::{Change, schema};

/// How long a write waits for another process's write.
const BUSY_TIMEOUT: Duration = Duration::from_secs(10);

/// One connection, on which calls take turns.
pub(crate) struct Sqlite {
    path: PathBuf,
    connection: Mutex<Connection>,
}

impl Sqlite {
    pub(crate) fn create(path: PathBuf) -> Result<Self> {
        // SQLite gives its side files the mode of this one. Closing a file drops the locks that
        // this process holds on it, so one that exists is left alone.
        match OpenOptions::new().write(true).create_new(true).mode(0o600).open(&path) {
            Err(error) if error.kind() != std::io::ErrorKind::AlreadyExists => Err(Error::io(&error, &path)),
            _ => Self::prepare(open(&path), path),
        }
    }

    /// A file that is missing reads as empty, and is not made.
    pub(crate) fn existing(path: PathBuf) -> Result<Self> {
        let exists = path.try_exists().map_err(|error| Error::io(&error, &path))?;
        Self::prepare(if exists { open(&path) } else { Connection::open_in_memory() }, path)
    }

    fn prepare(connection: rusqlite::Result<Connection>, path: PathBuf) -> Result<Self> {
        let prepared = connection.map_err(failed).and_then(|mut connection| {
            connection.busy_timeout(BUSY_TIMEOUT).map_err(failed)?;
            let settings =
                "PRAGMA synchronous = NORMAL; PRAGMA foreign_keys = ON; PRAGMA journal_size_limit = 67108864";
            connection.execute_batch(settings).map_err(failed)?;
            schema::upgrade(&mut connection).map(|()| connection)
        });
        let connection = prepared.map_err(|error| located(error, &path))?;
        Ok(Self { path, connection: Mutex::new(connection) })
    }
}

impl Database for Sqlite {
    fn write(&self, changes: &[&Change]) -> Result<()> {
        let now = jiff::Timestamp::now().as_second();
        let mut connection = self.connection.lock();
        let written =
            connection.transaction_with_behavior(TransactionBehavior::Immediate).and_then(|transaction| {
                changes.iter().try_for_each(|change| change.apply(&transaction, now))?;
                transaction.commit()
            });
        written.map_err(|error| located(failed(error), &self.path))
    }

    fn select(
        &self,
        sql: &str,
        values: &[Param],
        each: &mut dyn FnMut(&dyn Row) -> Result<()>,
    ) -> Result<()> {
        let connection = self.connection.lock();
        let all = connection.prepare_cached(sql).map_err(failed).and_then(|mut statement| {
            let values = values.iter().map(|value| match value {
                Param::Text(text) => text as &dyn ToSql,
                Param::Number(number) => number,
            });
            let mut rows = statement.query(params_from_iter(values)).map_err(failed)?;
            while let Some(row) = rows.next().map_err(failed)? {
                each(row)?;
            }
            Ok(())
        });
        all.map_err(|error| located(error, &self.path))
    }
}

impl Row for rusqlite::Row<'_> {
    fn text(&self, column: usize) -> Result<&str> {
        self.get_ref(column).map_err(failed)?.as_str().map_err(failed)
    }

    fn bytes(&self, column: usize) -> Result<&[u8]> {
        self.get_ref(column).map_err(failed)?.as_blob().map_err(failed)
    }

    fn number(&self, column: usize) -> Result<i64> {
        self.get(column).map_err(failed)
    }
}

fn open(path: &Path) -> rusqlite::Result<Connection> {
    Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX)
}

fn located(error: Error, path: &Path) -> Error {
    error.context(format!("cannot use the store {}", path.display()))
}
