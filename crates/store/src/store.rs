//! The store: opening it, writing in batches, and reading.

use std::path::PathBuf;
use std::time::Duration;

use brine_config::{Jid, MinionId, Options, opt};
use brine_msgpack::unpack_exact;
use brine_value::{Dict, FromValue, Result, Value};

use crate::Change;
use crate::database::Param::{self, Number, Text};
use crate::database::{Database, Row};
use crate::postgres::{Postgres, Server};
use crate::sqlite::Sqlite;

/// Calls block and may take turns; open another to read while this one writes.
pub struct Store(pub(crate) Box<dyn Database>);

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

/// An id for a job that starts now. On PostgreSQL, no other master or command is given the same.
pub fn new_jid(options: &Options) -> Result<Jid> {
    Server::of(options)?.map_or_else(|| Ok(Jid::now()), |server| server.new_jid())
}

impl Store {
    /// Where the SQLite file is.
    pub fn path(options: &Options) -> PathBuf {
        options.get(opt::CACHEDIR).join("brine.sqlite")
    }

    /// Opens the store, making it if need be. For the master.
    pub fn create(options: &Options) -> Result<Self> {
        Self::open(options, Sqlite::create)
    }

    /// Opens the store that a master has made. If none has, it reads as empty. For commands.
    pub fn existing(options: &Options) -> Result<Self> {
        Self::open(options, Sqlite::existing)
    }

    fn open(options: &Options, file: fn(PathBuf) -> Result<Sqlite>) -> Result<Self> {
        Ok(Self(match Server::of(options)? {
            Some(server) => Box::new(Postgres::new(server)),
            None => Box::new(file(Self::path(options))?),
        }))
    }

    /// Applies all of `changes`, in order, or none.
    pub fn write<'a>(&self, changes: impl IntoIterator<Item = &'a Change>) -> Result<()> {
        self.0.write(&Vec::from_iter(changes))
    }

    /// Every job with its load, in the order of their ids.
    pub fn jobs(&self) -> Result<Vec<(Jid, Dict)>> {
        self.pairs("SELECT jid, load FROM jobs ORDER BY jid", &[])
    }

    pub fn job(&self, jid: &Jid) -> Result<Option<JobRecord>> {
        let read = |row: &dyn Row| Ok(JobRecord { load: unpacked(row, 0)?, minions: unpacked(row, 1)? });
        Ok(self.rows("SELECT load, minions FROM jobs WHERE jid = ?1", &[Text(jid)], read)?.pop())
    }

    /// Whether any job was recorded before a Unix time.
    pub fn has_job_before(&self, time: i64) -> Result<bool> {
        Ok(!self
            .rows("SELECT 1 FROM jobs WHERE created < ?1 LIMIT 1", &[Number(time)], |_| Ok(()))?
            .is_empty())
    }

    /// Each minion's `return`, with `retcode`, `success` and `out` if it sent them.
    pub fn returns(&self, jid: &Jid) -> Result<Vec<(MinionId, Dict)>> {
        self.pairs("SELECT minion, result FROM returns WHERE jid = ?1 ORDER BY minion", &[Text(jid)])
    }

    pub fn job_return(&self, jid: &Jid, minion: &MinionId) -> Result<Option<Dict>> {
        let sql = "SELECT result FROM returns WHERE jid = ?1 AND minion = ?2";
        Ok(self.rows(sql, &[Text(jid), Text(minion)], |row| unpacked(row, 0))?.pop())
    }

    /// The grains that a minion last sent, or the pillar that it was last given.
    pub fn data(&self, kind: DataKind, minion: &MinionId) -> Result<Option<Dict>> {
        let sql = "SELECT data FROM minion_data WHERE kind = ?1 AND minion = ?2";
        Ok(self.rows(sql, &[Text(kind.name()), Text(minion)], |row| unpacked(row, 0))?.pop())
    }

    pub fn all_data(&self, kind: DataKind) -> Result<Vec<(MinionId, Dict)>> {
        self.pairs(
            "SELECT minion, data FROM minion_data WHERE kind = ?1 ORDER BY minion",
            &[Text(kind.name())],
        )
    }

    /// [`data`](Self::data) for those of `minions` that have any, in few queries.
    pub fn data_of(&self, kind: DataKind, minions: &[MinionId]) -> Result<Vec<(MinionId, Dict)>> {
        let mut found = Vec::new();
        for some in minions.chunks(256) {
            // The last is repeated, so that there are few texts of SQL.
            let count = some.len().next_power_of_two();
            let ids = (0..count).map(|index| Text(&some[index.min(some.len() - 1)]));
            let places = Vec::from_iter((2..count + 2).map(|place| format!("?{place}"))).join(", ");
            let sql =
                format!("SELECT minion, data FROM minion_data WHERE kind = ?1 AND minion IN ({places})");
            found.extend(self.pairs(&sql, &Vec::from_iter([Text(kind.name())].into_iter().chain(ids)))?);
        }
        Ok(found)
    }

    /// What each minion has sent for one mine function, as it was sent: with any `allow_tgt`.
    pub fn mine(&self, function: &str) -> Result<Vec<(MinionId, Value)>> {
        // No such name is stored, and PostgreSQL would refuse the question.
        if function.contains('\0') {
            return Ok(Vec::new());
        }
        self.pairs("SELECT minion, data FROM mine WHERE function = ?1 ORDER BY minion", &[Text(function)])
    }

    /// All that one minion has sent, by function.
    pub fn mine_of(&self, minion: &MinionId) -> Result<Vec<(String, Value)>> {
        self.pairs("SELECT function, data FROM mine WHERE minion = ?1 ORDER BY function", &[Text(minion)])
    }

    /// The minions that have grains, pillar or mine here.
    pub fn known_minions(&self) -> Result<Vec<MinionId>> {
        self.rows("SELECT minion FROM minion_data UNION SELECT minion FROM mine", &[], |row| name(row, 0))
    }

    fn pairs<K: FromValue, V: FromValue>(&self, sql: &str, values: &[Param]) -> Result<Vec<(K, V)>> {
        self.rows(sql, values, |row| Ok((name(row, 0)?, unpacked(row, 1)?)))
    }

    pub(crate) fn rows<T>(
        &self,
        sql: &str,
        values: &[Param],
        read: impl Fn(&dyn Row) -> Result<T>,
    ) -> Result<Vec<T>> {
        let mut rows = Vec::new();
        self.0.select(sql, values, &mut |row| read(row).map(|row| rows.push(row)))?;
        Ok(rows)
    }
}

pub(crate) fn name<T: FromValue>(row: &dyn Row, column: usize) -> Result<T> {
    T::from_value(row.text(column)?.into())
}

fn unpacked<T: FromValue>(row: &dyn Row, column: usize) -> Result<T> {
    T::from_value(unpack_exact(row.bytes(column)?)?)
}
