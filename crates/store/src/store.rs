//! The SQLite database: opening it, writing in batches, and reading.

use std::fs::OpenOptions;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use brine_config::{Jid, MinionId, Options, opt};
use brine_msgpack::unpack_exact;
use brine_value::{Dict, Error, FromValue, Result, Value};
use parking_lot::Mutex;
use rusqlite::{Connection, OpenFlags, Params, Row, TransactionBehavior};

use crate::{Change, schema};

/// How long a write waits for another process's write.
const BUSY_TIMEOUT: Duration = Duration::from_secs(10);

/// One connection. Calls block and take turns; open another to read while this one writes.
pub struct Store {
    path: PathBuf,
    connection: Mutex<Connection>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DataKind {
    Grains,
    Pillar,
    /// How its daemon takes jobs.
    Daemon,
}

impl DataKind {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Grains => "grains",
            Self::Pillar => "pillar",
            Self::Daemon => "daemon",
        }
    }
}

pub struct JobRecord {
    /// `fun`, `arg`, `tgt`, `tgt_type`, `user` and whatever else was published.
    pub load: Dict,
    /// Those that the job was meant for, sorted.
    pub minions: Vec<MinionId>,
}

/// How long jobs are kept. `None` is for ever.
pub fn retention(options: &Options) -> Option<Duration> {
    const A_DAY: Duration = Duration::from_secs(86_400);
    let kept = match options.get(opt::KEEP_JOBS_SECONDS) {
        A_DAY => options.get(opt::KEEP_JOBS).map_or(A_DAY, |hours| hours.saturating_mul(3600)),
        seconds => seconds,
    };
    (!kept.is_zero()).then_some(kept)
}

impl Store {
    pub fn path(options: &Options) -> PathBuf {
        options.get(opt::CACHEDIR).join("brine.sqlite")
    }

    /// Opens the store, making it if need be. For the master.
    pub fn create(options: &Options) -> Result<Self> {
        let path = Self::path(options);
        // SQLite gives its side files the mode of this one. Closing a file drops the locks that
        // this process holds on it, so one that exists is left alone.
        match OpenOptions::new().write(true).create_new(true).mode(0o600).open(&path) {
            Err(error) if error.kind() != std::io::ErrorKind::AlreadyExists => Err(Error::io(&error, &path)),
            _ => Self::prepare(open(&path), path),
        }
    }

    /// Opens the store that a master has made. If none has, it reads as empty. For commands.
    pub fn existing(options: &Options) -> Result<Self> {
        let path = Self::path(options);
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

    /// Applies all of `changes`, in order, or none.
    pub fn write<'a>(&self, changes: impl IntoIterator<Item = &'a Change>) -> Result<()> {
        let now = jiff::Timestamp::now().as_second();
        let mut connection = self.connection.lock();
        let written =
            connection.transaction_with_behavior(TransactionBehavior::Immediate).and_then(|transaction| {
                changes.into_iter().try_for_each(|change| change.apply(&transaction, now))?;
                transaction.commit()
            });
        written.map_err(|error| located(failed(error), &self.path))
    }

    /// Every job with its load, in the order of their ids.
    pub fn jobs(&self) -> Result<Vec<(Jid, Dict)>> {
        self.pairs("SELECT jid, load FROM jobs ORDER BY jid", [])
    }

    pub fn job(&self, jid: &Jid) -> Result<Option<JobRecord>> {
        let read = |row: &Row| Ok(JobRecord { load: unpacked(row, 0)?, minions: unpacked(row, 1)? });
        Ok(self.rows("SELECT load, minions FROM jobs WHERE jid = ?", [jid.as_str()], read)?.pop())
    }

    /// Whether any job was recorded before a Unix time.
    pub fn has_job_before(&self, time: i64) -> Result<bool> {
        Ok(!self.rows("SELECT 1 FROM jobs WHERE created < ? LIMIT 1", [time], |_| Ok(()))?.is_empty())
    }

    /// Each minion's `return`, with `retcode`, `success` and `out` if it sent them.
    pub fn returns(&self, jid: &Jid) -> Result<Vec<(MinionId, Dict)>> {
        self.pairs("SELECT minion, result FROM returns WHERE jid = ? ORDER BY minion", [jid.as_str()])
    }

    pub fn job_return(&self, jid: &Jid, minion: &MinionId) -> Result<Option<Dict>> {
        let sql = "SELECT result FROM returns WHERE jid = ? AND minion = ?";
        Ok(self.rows(sql, [jid.as_str(), minion.as_str()], |row| unpacked(row, 0))?.pop())
    }

    /// The grains that a minion last sent, or the pillar that it was last given.
    pub fn data(&self, kind: DataKind, minion: &MinionId) -> Result<Option<Dict>> {
        let sql = "SELECT data FROM minion_data WHERE kind = ? AND minion = ?";
        Ok(self.rows(sql, [kind.name(), minion.as_str()], |row| unpacked(row, 0))?.pop())
    }

    pub fn all_data(&self, kind: DataKind) -> Result<Vec<(MinionId, Dict)>> {
        self.pairs("SELECT minion, data FROM minion_data WHERE kind = ? ORDER BY minion", [kind.name()])
    }

    /// What each minion has sent for one mine function, as it was sent: with any `allow_tgt`.
    pub fn mine(&self, function: &str) -> Result<Vec<(MinionId, Value)>> {
        self.pairs("SELECT minion, data FROM mine WHERE function = ? ORDER BY minion", [function])
    }

    /// All that one minion has sent, by function.
    pub fn mine_of(&self, minion: &MinionId) -> Result<Vec<(String, Value)>> {
        self.pairs("SELECT function, data FROM mine WHERE minion = ? ORDER BY function", [minion.as_str()])
    }

    /// The minions that have grains, pillar or mine here.
    pub fn known_minions(&self) -> Result<Vec<MinionId>> {
        self.rows("SELECT minion FROM minion_data UNION SELECT minion FROM mine", [], |row| name(row, 0))
    }

    fn pairs<K: FromValue, V: FromValue>(&self, sql: &str, values: impl Params) -> Result<Vec<(K, V)>> {
        self.rows(sql, values, |row| Ok((name(row, 0)?, unpacked(row, 1)?)))
    }

    fn rows<T>(&self, sql: &str, values: impl Params, read: impl Fn(&Row) -> Result<T>) -> Result<Vec<T>> {
        let connection = self.connection.lock();
        let all = connection.prepare_cached(sql).map_err(failed).and_then(|mut statement| {
            let rows = statement.query_map(values, |row| Ok(read(row))).map_err(failed)?;
            rows.map(|row| row.map_err(failed)?).collect()
        });
        all.map_err(|error| located(error, &self.path))
    }
}

fn open(path: &Path) -> rusqlite::Result<Connection> {
    Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX)
}

fn name<T: FromValue>(row: &Row, column: usize) -> Result<T> {
    T::from_value(row.get::<_, String>(column).map_err(failed)?.into())
}

fn unpacked<T: FromValue>(row: &Row, column: usize) -> Result<T> {
    T::from_value(unpack_exact(row.get_ref(column).map_err(failed)?.as_blob().map_err(failed)?)?)
}

pub(crate) fn failed(error: impl std::error::Error) -> Error {
    Error::execution(error.to_string())
}

fn located(error: Error, path: &Path) -> Error {
    error.context(format!("cannot use the store {}", path.display()))
}
