//! One running master's dealings with the others.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use brine_config::{MinionId, Options, opt};
use brine_value::Result;

use super::connection::cell;
use super::log::{self, Outbox};
use super::{Bell, Note, Postgres, Server, SharedKeys, Topic, lock};
use crate::{Keys, Store};

pub struct Member {
    /// No other master has it, and this one gets another at each start.
    pub number: i32,
    pub bell: Arc<Bell>,
    pub(super) id: String,
    pub(super) server: Arc<Server>,
    outbox: Arc<Outbox>,
    keys: Arc<SharedKeys>,
}

/// A master that has joined, and has not been struck off.
pub struct Fellow {
    pub number: i32,
    pub id: String,
    /// Whether it has a session now.
    pub is_alive: bool,
    /// Whether any Salt minion could hear its broadcasts.
    pub has_subscribers: bool,
}

/// A minion's connection to one master.
#[derive(Clone, PartialEq)]
pub struct Seat {
    pub minion: MinionId,
    pub master: i32,
    pub address: String,
    pub has_line: bool,
}

impl Member {
    /// `None` without `store_url`.
    pub fn new(options: &Options) -> Result<Option<Self>> {
        let Some(server) = Server::of(options)? else { return Ok(None) };
        Ok(Some(Self {
            number: server
                .with(|connection| connection.one("SELECT nextval('master_numbers')::integer", &[]))?,
            bell: Arc::default(),
            id: options.get(opt::ID),
            outbox: Arc::default(),
            keys: Arc::new(SharedKeys::with_copy(server.clone())),
            server,
        }))
    }

    /// For the master's one writer. Each write also logs what has been posted.
    pub fn writer(&self) -> Store {
        Store(Box::new(Postgres {
            server: self.server.clone(),
            master: Some((self.number, self.outbox.clone())),
        }))
    }

    /// `false` if too much is waiting already.
    pub fn post(&self, topic: Topic, body: Arc<[u8]>) -> bool {
        self.outbox.post(topic, body)
    }

    pub fn has_post(&self) -> bool {
        !self.outbox.is_empty()
    }

    /// Keys whose accepted ones are read from memory, as [`Member::renew_keys`] last left them.
    pub fn keys(&self, options: &Options) -> Keys {
        Keys::kept_in(options, self.keys.clone())
    }

    /// For some ids, or for all. Gives whether an accepted key was deleted or replaced.
    pub fn renew_keys(&self, ids: Option<&[MinionId]>) -> Result<bool> {
        self.keys.renew(ids)
    }

    /// Has the next [`Keys::take_rotation_request`] say yes.
    pub fn pass_on_rotation(&self) {
        self.keys.must_rotate.store(true, Ordering::Relaxed);
    }

    /// Whether minions that trust the first master would trust this one: it has the same public key,
    /// or the same signer. The first is whichever asks first.
    pub fn has_common_key(&self, pair: &str, signer: Option<&str>) -> Result<bool> {
        self.server.write(self.number, |connection, _| {
            let first = "INSERT INTO master_key SELECT $1, $2 WHERE NOT EXISTS (SELECT FROM master_key)";
            connection.run(first, &[&pair, &signer])?;
            let signed_since = "UPDATE master_key SET signer = $2 WHERE pair = $1 AND $2::text IS NOT NULL";
            connection.run(signed_since, &[&pair, &signer])?;
            connection.one(
                "SELECT EXISTS (SELECT FROM master_key WHERE pair = $1 OR signer = $2)",
                &[&pair, &signer],
            )
        })
    }

    /// Itself too.
    pub fn fellows(&self) -> Result<Vec<Fellow>> {
        // The lock can be shared only if no session holds it.
        let sql = "SELECT number, id, NOT pg_try_advisory_xact_lock_shared($1, number), has_subscribers FROM masters";
        let rows = self.server.with(|connection| connection.query(sql, &[&lock::MASTER]))?;
        let fellow = |row| {
            Ok(Fellow {
                number: cell(row, 0)?,
                id: cell(row, 1)?,
                is_alive: cell(row, 2)?,
                has_subscribers: cell(row, 3)?,
            })
        };
        rows.iter().map(fellow).collect()
    }

    /// Where some minions, or all, are connected to other masters.
    pub fn seats_elsewhere(&self, ids: Option<&[MinionId]>) -> Result<Vec<Seat>> {
        const ALL: &str = "SELECT minion, master, address, has_line FROM presence WHERE master != $1";
        let rows = self.server.with(|connection| match ids {
            None => connection.query(ALL, &[&self.number]),
            Some(ids) => connection.query(
                &format!("{ALL} AND minion IN (SELECT unnest($2::text[]))"),
                &[&self.number, &Vec::from_iter(ids.iter().map(MinionId::as_str))],
            ),
        })?;
        rows.iter().map(seat).collect()
    }

    /// Tells the others of this master's new and changed seats, and of those that are `gone`. With
    /// `None`, all of its others are.
    pub fn show(&self, seats: &[Seat], gone: Option<&[&str]>, has_subscribers: bool) -> Result<()> {
        let each = seats.iter().map(|seat| (seat.minion.as_str(), (seat.address.as_str(), seat.has_line)));
        let (ids, (addresses, lines)): (Vec<_>, (Vec<_>, Vec<_>)) = each.unzip();
        self.server.with(|connection| {
            connection.script("BEGIN")?;
            let sql = "UPDATE masters SET has_subscribers = $2 WHERE number = $1";
            connection.run(sql, &[&self.number, &has_subscribers])?;
            match gone {
                None => connection.run("DELETE FROM presence WHERE master = $1", &[&self.number])?,
                Some(ids) => connection
                    .run("DELETE FROM presence WHERE master = $1 AND minion = ANY ($2)", &[&self.number, &ids])?,
            }
            let sql = "
                INSERT INTO presence SELECT minion, number, address, has_line
                FROM masters, unnest($2::text[], $3::text[], $4::boolean[]) AS new (minion, address, has_line)
                WHERE number = $1
                ON CONFLICT (minion, master) DO UPDATE SET address = excluded.address, has_line = excluded.has_line";
            connection.run(sql, &[&self.number, &ids, &addresses, &lines])?;
            connection.script("COMMIT")
        })
    }

    /// Strikes a master off, unless it has a session again. Gives the seats that it had.
    pub fn strike_off(&self, number: i32) -> Result<Option<Vec<Seat>>> {
        self.server.with(|connection| {
            connection.script("BEGIN")?;
            let sql = "SELECT pg_try_advisory_xact_lock($1, $2)";
            let mut seats = None;
            if connection.one(sql, &[&lock::MASTER, &number])? {
                let sql =
                    "DELETE FROM presence WHERE master = $1 RETURNING minion, master, address, has_line";
                seats = Some(connection.query(sql, &[&number])?.iter().map(seat).collect::<Result<_>>()?);
                connection.run("DELETE FROM masters WHERE number = $1", &[&number])?;
            }
            connection.script("COMMIT").map(|()| seats)
        })
    }

    /// Whether another master has lately had a message with this digest, and this one has not had its
    /// copy of that. So a message that is repeated counts as often as it comes to any one master.
    pub fn is_copy(&self, digest: &str) -> Result<bool> {
        let sql = "
            WITH copy AS (
                UPDATE heard SET masters = masters || $2::integer WHERE ctid = (
                    SELECT ctid FROM heard
                    WHERE digest = $1 AND first > now() - interval '15 seconds' AND $2 != ALL (masters)
                    ORDER BY first LIMIT 1)
                RETURNING 1)
            INSERT INTO heard SELECT $1, now(), ARRAY[$2] WHERE NOT EXISTS (SELECT FROM copy) RETURNING 1";
        self.server.with(|connection| {
            connection.script("BEGIN")?;
            connection.run("SELECT pg_advisory_xact_lock($1, hashtext($2))", &[&lock::HEARING, &digest])?;
            let is_copy = connection.query(sql, &[&digest, &self.number])?.is_empty();
            connection.script("COMMIT").map(|()| is_copy)
        })
    }

    /// Drops old notes and digests, and the marks of scheduled jobs that are long past.
    pub fn prune(&self) -> Result<()> {
        let sql = "
            WITH digests AS (DELETE FROM heard WHERE first < now() - interval '1 minute')
            DELETE FROM marks
            WHERE name LIKE 'schedule %' AND value < extract(epoch FROM now() - interval '1 day') * 1000000";
        self.server.with(|connection| log::prune(connection).and_then(|()| connection.run(sql, &[])))
    }

    /// The first notes after a number, and whether they are all that there are.
    pub fn read(&self, after: i64) -> Result<(Vec<Note>, bool)> {
        self.server.with(|connection| log::read(connection, after))
    }

    /// The number of the last note that a reactor has dealt with, unless the log no longer goes back
    /// that far or there has been none.
    pub fn reacted(&self) -> Result<Option<i64>> {
        let sql = "
            SELECT value FROM marks
            WHERE name = 'reactor' AND master <> 0 AND value + 1 >= (SELECT min(number) FROM log)
                AND value <= (SELECT max(number) FROM log)";
        self.server.with(|connection| connection.first(sql, &[]))
    }

    /// Whether a note is this master's to react to. No other can then claim it, or any before it. After
    /// a failure it is safe to ask again.
    pub fn claim_note(&self, number: i64) -> Result<bool> {
        let sql = "
            UPDATE marks SET value = $1, master = $2
            WHERE name = 'reactor' AND (value < $1 OR value = $1 AND master = $2) RETURNING 1";
        self.server.with(|connection| Ok(!connection.query(sql, &[&number, &self.number])?.is_empty()))
    }

    /// Whether the run of a scheduled job that is `due` is this master's. No run that is due before
    /// `next` can then be claimed. After a failure it is safe to ask again.
    pub fn claim_run(&self, job: &str, due: i64, next: i64) -> Result<bool> {
        let sql = "
            INSERT INTO marks VALUES ('schedule ' || $1, $3, $4)
            ON CONFLICT (name) DO UPDATE SET value = $3, master = $4
            WHERE marks.value <= $2 OR marks.value = $3 AND marks.master = $4 RETURNING 1";
        self.server
            .with(|connection| Ok(!connection.query(sql, &[&job, &due, &next, &self.number])?.is_empty()))
    }
}

fn seat(row: &tokio_postgres::Row) -> Result<Seat> {
    Ok(Seat {
        minion: MinionId::new(cell(row, 0)?)?,
        master: cell(row, 1)?,
        address: cell(row, 2)?,
        has_line: cell(row, 3)?,
    })
}

/// Lets the next master that starts set the key that the others must have. Without `store_url` there
/// is none to forget.
pub fn forget_master_key(options: &Options) -> Result<()> {
    Server::of(options)?
        .map_or(Ok(()), |server| server.with(|connection| connection.script("DELETE FROM master_key")))
}
