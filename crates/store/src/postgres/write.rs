//! [`Store`](crate::Store)'s reads and writes. Jobs, returns and minion data go in one statement for
//! each kind, however many a batch has.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use brine_value::Result;
use tokio_postgres::types::ToSql;

use super::connection::{Connection, cell};
use super::log::{Draft, Outbox, PAGE_BYTES};
use super::{Server, Topic};
use crate::Change;
use crate::change::Kind;
use crate::database::{Database, Param, Row};

pub(crate) struct Postgres {
    pub(super) server: Arc<Server>,
    /// A master's number and its waiting notes, for its one writer.
    pub(super) master: Option<(i32, Arc<Outbox>)>,
}

impl Postgres {
    pub(crate) fn new(server: Arc<Server>) -> Self {
        Self { server, master: None }
    }
}

impl Database for Postgres {
    fn write(&self, changes: &[&Change]) -> Result<()> {
        let origin = self.master.as_ref().map_or(0, |(number, _)| *number);
        let outbox = self.master.as_ref().map(|(_, outbox)| outbox);
        let through = self.server.write(origin, |connection, notes| {
            let through = outbox.map_or(Ok(None), |outbox| outbox.copy(connection, origin, notes))?;
            apply(connection, changes, notes).map(|()| through)
        })?;
        outbox.inspect(|outbox| outbox.logged(through));
        Ok(())
    }

    fn select(
        &self,
        sql: &str,
        values: &[Param],
        each: &mut dyn FnMut(&dyn Row) -> Result<()>,
    ) -> Result<()> {
        let values = Vec::from_iter(values.iter().map(|value| match value {
            Param::Text(text) => text as &(dyn ToSql + Sync),
            Param::Number(number) => number,
        }));
        let rows = self.server.with(|connection| connection.query(&sql.replace('?', "$"), &values))?;
        rows.into_iter().try_for_each(|row| each(&row))
    }
}

impl Row for tokio_postgres::Row {
    fn text(&self, column: usize) -> Result<&str> {
        cell(self, column)
    }

    fn bytes(&self, column: usize) -> Result<&[u8]> {
        cell(self, column)
    }

    fn number(&self, column: usize) -> Result<i64> {
        cell(self, column)
    }
}

fn apply(connection: &mut Connection, changes: &[&Change], notes: &mut Vec<Draft>) -> Result<()> {
    let mut batch = Batch::default();
    for Change(kind) in changes {
        let is_taken = batch.take(kind);
        if !is_taken || batch.bytes >= PAGE_BYTES {
            std::mem::take(&mut batch).write(connection, notes)?;
        }
        if !is_taken {
            apply_alone(connection, kind, notes)?;
        }
    }
    batch.write(connection, notes)?;
    for Change(kind) in changes {
        if let Kind::Note { topic, body, only_if } = kind
            && only_if.as_ref().is_none_or(|flag| flag.load(Ordering::Relaxed))
        {
            notes.push(Draft::new(*topic, body.clone()));
        }
    }
    Ok(())
}

/// Changes whose order among one another matters only where they have the same key.
#[derive(Default)]
struct Batch<'a> {
    jobs: HashMap<&'a str, (&'a [u8], &'a [u8])>,
    returns: HashMap<(&'a str, &'a str), (&'a [u8], &'a AtomicBool)>,
    data: HashMap<(&'a str, &'a str), &'a [u8]>,
    bytes: usize,
}

impl<'a> Batch<'a> {
    /// `false` for a change that must be applied alone.
    fn take(&mut self, kind: &'a Kind) -> bool {
        self.bytes += match kind {
            Kind::Job { jid, load, minions } => {
                self.jobs.entry(jid.as_str()).or_insert((load, minions));
                load.len() + minions.len()
            }
            Kind::Return { jid, minion, result, was_first } => {
                was_first.store(false, Ordering::Relaxed);
                self.returns.entry((jid.as_str(), minion.as_str())).or_insert((result, was_first));
                result.len()
            }
            Kind::Data { kind, minion, data } => {
                self.data.insert((kind.name(), minion.as_str()), data);
                data.len()
            }
            Kind::Note { .. } => 0,
            _ => return false,
        };
        true
    }

    fn write(self, connection: &mut Connection, notes: &mut Vec<Draft>) -> Result<()> {
        if !self.jobs.is_empty() {
            let sql = "
                INSERT INTO jobs SELECT jid, $1, load, minions
                FROM unnest($2::text[], $3::bytea[], $4::bytea[]) AS new (jid, load, minions) ON CONFLICT DO NOTHING";
            let (jids, (loads, minions)): (Vec<_>, (Vec<_>, Vec<_>)) = self.jobs.into_iter().unzip();
            connection.run(sql, &[&jiff::Timestamp::now().as_second(), &jids, &loads, &minions])?;
        }
        if !self.returns.is_empty() {
            let each = self.returns.iter().map(|(key, (result, _))| (*key, *result));
            let ((jids, minions), results): ((Vec<_>, Vec<_>), Vec<_>) = each.unzip();
            let rows = connection.query(ADD_RETURNS, &[&jids, &minions, &results])?;
            let added = rows.iter().map(|row| Ok((cell(row, 0)?, cell(row, 1)?)));
            let added: HashSet<(&str, &str)> = added.collect::<Result<_>>()?;
            for (key, (_, was_first)) in &self.returns {
                was_first.store(added.contains(key), Ordering::Relaxed);
            }
        }
        if !self.data.is_empty() {
            let sql = "
                INSERT INTO minion_data SELECT * FROM unnest($1::text[], $2::text[], $3::bytea[])
                ON CONFLICT (minion, kind) DO UPDATE SET data = excluded.data WHERE minion_data.data != excluded.data
                RETURNING kind, minion";
            let ((kinds, minions), data): ((Vec<_>, Vec<_>), Vec<_>) = self.data.into_iter().unzip();
            note_data(&connection.query(sql, &[&kinds, &minions, &data])?, notes)?;
        }
        Ok(())
    }
}

pub(super) const ADD_RETURNS: &str = "
    INSERT INTO returns SELECT * FROM unnest($1::text[], $2::text[], $3::bytea[]) AS new (jid, minion, result)
    WHERE (SELECT true FROM jobs WHERE jobs.jid = new.jid) ON CONFLICT DO NOTHING RETURNING jid, minion";

fn apply_alone(connection: &mut Connection, kind: &Kind, notes: &mut Vec<Draft>) -> Result<()> {
    const CLEAR_MINE: &str = "DELETE FROM mine WHERE minion = $1";
    match kind {
        Kind::JobMinions { jid, minions } => {
            connection.run("UPDATE jobs SET minions = $1 WHERE jid = $2", &[minions, &jid.as_str()])
        }
        Kind::Mine { minion, entries, clear } => {
            if *clear {
                connection.run(CLEAR_MINE, &[&minion.as_str()])?;
            }
            let sql = "
                INSERT INTO mine SELECT $1, * FROM unnest($2::text[], $3::bytea[])
                ON CONFLICT (minion, function) DO UPDATE SET data = excluded.data WHERE mine.data != excluded.data";
            // Two keys of a dict, such as 1 and '1', may have one text.
            let last = HashMap::<_, _>::from_iter(entries.iter().map(|(function, data)| (function, data)));
            let (functions, data): (Vec<_>, Vec<_>) = last.into_iter().unzip();
            connection.run(sql, &[&minion.as_str(), &functions, &data])
        }
        // No such name can be stored, and PostgreSQL would fail the whole batch for it.
        Kind::MineDelete { function, .. } if function.contains('\0') => Ok(()),
        Kind::MineDelete { minion, function } => {
            connection.run("DELETE FROM mine WHERE minion = $1 AND function = $2", &[&minion.as_str(), function])
        }
        Kind::DataDelete { kind, minion } => {
            let sql = "DELETE FROM minion_data WHERE kind = $1 AND minion = $2 RETURNING kind, minion";
            note_data(&connection.query(sql, &[&kind.name(), &minion.as_str()])?, notes)
        }
        Kind::Forget(minion) => {
            connection.run(CLEAR_MINE, &[&minion.as_str()])?;
            let sql = "DELETE FROM minion_data WHERE minion = $1 RETURNING kind, minion";
            note_data(&connection.query(sql, &[&minion.as_str()])?, notes)
        }
        Kind::Expire { before, most } => connection.run(
            "DELETE FROM jobs WHERE jid IN (SELECT jid FROM jobs WHERE created < $1 ORDER BY created LIMIT $2)",
            &[before, &i64::from(*most)],
        ),
        Kind::Job { .. } | Kind::Return { .. } | Kind::Data { .. } | Kind::Note { .. } => Ok(()),
    }
}

/// Tells the masters of each `kind, minion` that has changed.
pub(super) fn note_data(rows: &[tokio_postgres::Row], notes: &mut Vec<Draft>) -> Result<()> {
    for row in rows {
        notes.push(Draft::new(Topic::named(cell(row, 0)?), cell::<&str>(row, 1)?.as_bytes()));
    }
    Ok(())
}
