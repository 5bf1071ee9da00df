//! One write, packed ahead of time so that bad data fails its sender and not a whole batch.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use brine_config::{Jid, MinionId};
use brine_msgpack::pack;
use brine_value::{Dict, Error, List, Result, Value};
use rusqlite::{Connection, Params, params};

use crate::DataKind;
use crate::postgres::Topic;

/// PostgreSQL could not index a much longer one.
const LONGEST_MINE_NAME: usize = 2048;

pub struct Change(pub(crate) Kind);

pub(crate) enum Kind {
    Job { jid: Jid, load: Vec<u8>, minions: Vec<u8> },
    JobMinions { jid: Jid, minions: Vec<u8> },
    Return { jid: Jid, minion: MinionId, result: Vec<u8>, was_first: Arc<AtomicBool> },
    Data { kind: DataKind, minion: MinionId, data: Vec<u8> },
    Mine { minion: MinionId, entries: Vec<(String, Vec<u8>)>, clear: bool },
    MineDelete { minion: MinionId, function: String },
    DataDelete { kind: DataKind, minion: MinionId },
    Forget(MinionId),
    Expire { before: i64, most: u32 },
    Note { topic: Topic, body: Arc<[u8]>, only_if: Option<Arc<AtomicBool>> },
}

impl Change {
    /// A job and the minions that it is meant for. The first record of a jid stands.
    pub fn job(jid: &Jid, load: &Dict, minions: &[MinionId]) -> Result<Self> {
        let minions = pack(&minions.iter().collect::<List>().into())?;
        Ok(Self(Kind::Job { jid: jid.clone(), load: pack(&load.into())?, minions }))
    }

    /// Replaces the minions that a recorded job is meant for.
    pub fn job_minions(jid: &Jid, minions: &[MinionId]) -> Result<Self> {
        let minions = pack(&minions.iter().collect::<List>().into())?;
        Ok(Self(Kind::JobMinions { jid: jid.clone(), minions }))
    }

    /// A minion's `return`, `retcode`, `success` and `out` for a job that is recorded by then. The
    /// first return stands.
    pub fn job_return(jid: &Jid, minion: &MinionId, result: &Dict) -> Result<Self> {
        Ok(Self(Kind::Return {
            jid: jid.clone(),
            minion: minion.clone(),
            result: pack(&result.into())?,
            was_first: Arc::default(),
        }))
    }

    /// Tells, once this return has been written, whether it was the first from its minion for its job.
    pub fn was_first(&self) -> impl Fn() -> bool + use<> {
        let flag = if let Kind::Return { was_first, .. } = &self.0 { Some(was_first.clone()) } else { None };
        move || flag.as_ref().is_some_and(|flag| flag.load(Ordering::Relaxed))
    }

    /// Word for the masters that share the store, which they get only if the rest is committed.
    pub fn note(topic: Topic, body: Arc<[u8]>) -> Self {
        Self(Kind::Note { topic, body, only_if: None })
    }

    /// The same, if this return is written with it and is the first.
    pub fn note_if_first(&self, topic: Topic, body: Arc<[u8]>) -> Self {
        let only_if =
            if let Kind::Return { was_first, .. } = &self.0 { Some(was_first.clone()) } else { None };
        Self(Kind::Note { topic, body, only_if })
    }

    pub fn data(kind: DataKind, minion: &MinionId, data: &Dict) -> Result<Self> {
        Ok(Self(Kind::Data { kind, minion: minion.clone(), data: pack(&data.into())? }))
    }

    pub fn data_delete(kind: DataKind, minion: &MinionId) -> Self {
        Self(Kind::DataDelete { kind, minion: minion.clone() })
    }

    /// Stores `{function: value}`, after dropping the minion's other entries if `clear`.
    pub fn mine(minion: &MinionId, entries: &Dict, clear: bool) -> Result<Self> {
        let entry = |(function, value): (&Value, &Value)| match function.to_string() {
            name if name.len() > LONGEST_MINE_NAME || name.contains('\0') => {
                Err(Error::value_error(format!(
                    "a mine function's name may have at most {LONGEST_MINE_NAME} bytes, and no null character"
                )))
            }
            name => Ok((name, pack(value)?)),
        };
        let entries = entries.entries().iter().map(entry).collect::<Result<_>>()?;
        Ok(Self(Kind::Mine { minion: minion.clone(), entries, clear }))
    }

    pub fn mine_delete(minion: &MinionId, function: &str) -> Self {
        Self(Kind::MineDelete { minion: minion.clone(), function: function.to_owned() })
    }

    /// Drops a minion's grains, pillar and mine.
    pub fn forget(minion: MinionId) -> Self {
        Self(Kind::Forget(minion))
    }

    /// Drops the oldest jobs recorded before a Unix time, `most` at most, with their returns.
    pub fn expire(before: i64, most: u32) -> Self {
        Self(Kind::Expire { before, most })
    }

    pub(crate) fn apply(&self, db: &Connection, now: i64) -> rusqlite::Result<()> {
        match &self.0 {
            Kind::Job { jid, load, minions } => run(
                db,
                "INSERT INTO jobs VALUES (?, ?, ?, ?) ON CONFLICT DO NOTHING",
                params![jid.as_str(), now, load, minions],
            ),
            Kind::JobMinions { jid, minions } => {
                run(db, "UPDATE jobs SET minions = ? WHERE jid = ?", params![minions, jid.as_str()])
            }
            Kind::Return { jid, minion, result, was_first } => {
                let sql =
                    "INSERT INTO returns SELECT jid, ?2, ?3 FROM jobs WHERE jid = ?1 ON CONFLICT DO NOTHING";
                let added =
                    db.prepare_cached(sql)?.execute(params![jid.as_str(), minion.as_str(), result])?;
                was_first.store(added > 0, Ordering::Relaxed);
                Ok(())
            }
            Kind::Data { kind, minion, data } => run(
                db,
                "INSERT INTO minion_data VALUES (?, ?, ?)
                 ON CONFLICT DO UPDATE SET data = excluded.data WHERE data != excluded.data",
                params![kind.name(), minion.as_str(), data],
            ),
            Kind::Mine { minion, entries, clear } => {
                if *clear {
                    run(db, CLEAR_MINE, [minion.as_str()])?;
                }
                entries.iter().try_for_each(|(function, data)| {
                    let sql =
                        "INSERT INTO mine VALUES (?, ?, ?) ON CONFLICT DO UPDATE SET data = excluded.data";
                    run(db, sql, params![minion.as_str(), function, data])
                })
            }
            Kind::MineDelete { minion, function } => {
                run(db, "DELETE FROM mine WHERE minion = ? AND function = ?", [minion.as_str(), function])
            }
            Kind::DataDelete { kind, minion } => run(
                db,
                "DELETE FROM minion_data WHERE kind = ? AND minion = ?",
                [kind.name(), minion.as_str()],
            ),
            Kind::Forget(minion) => {
                run(db, CLEAR_MINE, [minion.as_str()])?;
                run(db, "DELETE FROM minion_data WHERE minion = ?", [minion.as_str()])
            }
            Kind::Expire { before, most } => run(
                db,
                "DELETE FROM jobs WHERE jid IN (SELECT jid FROM jobs WHERE created < ? ORDER BY created LIMIT ?)",
                params![before, most],
            ),
            Kind::Note { .. } => Ok(()),
        }
    }
}

const CLEAR_MINE: &str = "DELETE FROM mine WHERE minion = ?";

fn run(db: &Connection, sql: &str, values: impl Params) -> rusqlite::Result<()> {
    db.prepare_cached(sql)?.execute(values).map(drop)
}
