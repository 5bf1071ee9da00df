//! The log: all that masters tell one another, in one order.
//!
//! Notes are numbered without gaps, in the order of their commits. So a reader needs only the number
//! of the last one that it has seen, and can tell when it has missed some. `NOTIFY` only says to look.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use brine_value::Result;
use parking_lot::{Condvar, Mutex};

use super::connection::{Connection, cell};
use crate::DataKind;

/// A note is pruned once it is past any of these.
const KEPT_SECONDS: f64 = 600.0;
const KEPT_NOTES: i64 = 200_000;
const KEPT_BYTES: i64 = 1 << 30;
/// What is read at once, and about what is written in one statement.
const PAGE_NOTES: i64 = 1000;
pub(super) const PAGE_BYTES: usize = 8 << 20;
/// How much may wait to be logged, while the database is away or slow.
const MOST_WAITING: usize = 64 << 20;
/// What a waiting note costs beyond its own bytes.
const OVERHEAD: usize = 64;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Topic {
    /// An event that its own master has fired already.
    Event,
    /// An event that no master fires until it is logged.
    Announcement,
    Job,
    RollCall,
    RollAnswer,
    ReactorRule,
    /// A key was deleted or rejected, so each master needs a new publish key.
    Rotation,
    /// This and the next have a minion's id as their body, and say that what is stored has changed.
    Key,
    Data(DataKind),
    /// From a later release, and passed over.
    Unknown,
}

const NAMES: [(Topic, &str); 11] = [
    (Topic::Event, "event"),
    (Topic::Announcement, "announcement"),
    (Topic::Job, "job"),
    (Topic::RollCall, "roll call"),
    (Topic::RollAnswer, "roll answer"),
    (Topic::ReactorRule, "reactor rule"),
    (Topic::Rotation, "rotation"),
    (Topic::Key, "key"),
    (Topic::Data(DataKind::Grains), "grains"),
    (Topic::Data(DataKind::Pillar), "pillar"),
    (Topic::Data(DataKind::Daemon), "daemon"),
];

impl Topic {
    fn name(self) -> &'static str {
        NAMES.iter().find(|(topic, _)| *topic == self).map_or("", |(_, name)| name)
    }

    pub(super) fn named(name: &str) -> Self {
        NAMES.iter().find(|(_, known)| *known == name).map_or(Self::Unknown, |(topic, _)| *topic)
    }
}

pub struct Note {
    pub number: i64,
    /// The number of the master that wrote it, or 0 for a command.
    pub origin: i32,
    /// By the server's clock, when it was read.
    pub age: Duration,
    pub topic: Topic,
    pub body: Arc<[u8]>,
}

/// A note that has no number yet.
#[derive(Clone)]
pub(super) struct Draft {
    topic: Topic,
    body: Arc<[u8]>,
    /// Its place in the [`Outbox`], if it came from there.
    serial: Option<i64>,
}

impl Draft {
    pub(super) fn new(topic: Topic, body: impl Into<Arc<[u8]>>) -> Self {
        Self { topic, body: body.into(), serial: None }
    }
}

/// Ends a transaction that holds the writers' lock.
pub(super) fn append_and_commit(connection: &mut Connection, origin: i32, notes: &[Draft]) -> Result<()> {
    let sql = "
        INSERT INTO log
        SELECT head.number + place, head.total + sum(length(body)) OVER (ORDER BY place), clock_timestamp(), $1,
            serial, topic, body
        FROM (SELECT number, total FROM log ORDER BY number DESC LIMIT 1) AS head,
            unnest($2::bigint[], $3::text[], $4::bytea[]) WITH ORDINALITY AS new (serial, topic, body, place)";
    let mut size = 0;
    let fits = |_: &Draft, next: &Draft| {
        size += next.body.len();
        size < PAGE_BYTES || std::mem::take(&mut size) == 0
    };
    for page in notes.chunk_by(fits) {
        let serials = Vec::from_iter(page.iter().map(|note| note.serial));
        let topics = Vec::from_iter(page.iter().map(|note| note.topic.name()));
        let bodies = Vec::from_iter(page.iter().map(|note| &*note.body));
        connection.run(sql, &[&origin, &serials, &topics, &bodies])?;
    }
    connection.script(if notes.is_empty() { "COMMIT" } else { "NOTIFY brine; COMMIT" })
}

pub(super) fn head(connection: &mut Connection) -> Result<i64> {
    connection.one("SELECT max(number) FROM log", &[])
}

/// The first notes after a number, and whether they are all that there are.
pub(super) fn read(connection: &mut Connection, after: i64) -> Result<(Vec<Note>, bool)> {
    let sql = "
        SELECT number, origin, extract(epoch FROM clock_timestamp() - written)::float8, topic, body,
            number = (SELECT max(number) FROM log)
        FROM (SELECT * FROM log WHERE number > $1 ORDER BY number LIMIT $2) AS page
        WHERE total <= (SELECT total FROM log WHERE number > $1 ORDER BY number LIMIT 1) + $3 ORDER BY number";
    let rows = connection.query(sql, &[&after, &PAGE_NOTES, &(PAGE_BYTES as i64)])?;
    let note = |row| {
        Ok(Note {
            number: cell(row, 0)?,
            origin: cell(row, 1)?,
            age: Duration::try_from_secs_f64(cell(row, 2)?).unwrap_or_default(),
            topic: Topic::named(cell(row, 3)?),
            body: cell::<&[u8]>(row, 4)?.into(),
        })
    };
    Ok((rows.iter().map(note).collect::<Result<_>>()?, rows.last().map_or(Ok(true), |row| cell(row, 5))?))
}

/// The last note always stays, since the next is numbered after it.
pub(super) fn prune(connection: &mut Connection) -> Result<()> {
    let sql = "
        WITH head AS (SELECT number, total FROM log ORDER BY number DESC LIMIT 1)
        DELETE FROM log WHERE number < (
            SELECT log.number FROM log, head
            WHERE log.number = head.number OR written > now() - make_interval(secs => $1)
                AND log.number > head.number - $2 AND log.total > head.total - $3
            ORDER BY log.number LIMIT 1)";
    connection.run(sql, &[&KEPT_SECONDS, &KEPT_NOTES, &KEPT_BYTES])
}

/// A master's notes that nobody waits for. They go ahead of its next write, so their order is kept.
#[derive(Default)]
pub(super) struct Outbox(Mutex<Waiting>);

#[derive(Default)]
struct Waiting {
    notes: VecDeque<Draft>,
    bytes: usize,
    last_serial: i64,
    /// Whether a write has begun that is not known to have been committed.
    is_in_doubt: bool,
}

impl Outbox {
    /// `false` if it is full.
    pub(super) fn post(&self, topic: Topic, body: Arc<[u8]>) -> bool {
        let mut waiting = self.0.lock();
        if waiting.bytes >= MOST_WAITING {
            return false;
        }
        waiting.bytes += body.len() + OVERHEAD;
        waiting.last_serial += 1;
        let serial = Some(waiting.last_serial);
        waiting.notes.push_back(Draft { topic, body, serial });
        true
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.lock().notes.is_empty()
    }

    /// Copies what is not logged yet, and gives the serial for [`Outbox::logged`].
    pub(super) fn copy(
        &self,
        connection: &mut Connection,
        origin: i32,
        notes: &mut Vec<Draft>,
    ) -> Result<Option<i64>> {
        // A commit may have gone through although its answer was lost.
        let was_in_doubt = self.0.lock().is_in_doubt;
        if was_in_doubt {
            self.logged(connection.one("SELECT max(serial) FROM log WHERE origin = $1", &[&origin])?);
        }
        let mut waiting = self.0.lock();
        waiting.is_in_doubt = !waiting.notes.is_empty();
        notes.extend(waiting.notes.iter().cloned());
        Ok(Some(waiting.last_serial))
    }

    pub(super) fn logged(&self, through: Option<i64>) {
        let mut waiting = self.0.lock();
        waiting.is_in_doubt = false;
        while let Some(note) = waiting.notes.pop_front_if(|note| note.serial <= through) {
            waiting.bytes -= note.body.len() + OVERHEAD;
        }
        waiting.notes.shrink_to(PAGE_NOTES as usize);
    }
}

/// Wakes one thread. A ring is kept until that thread next waits.
#[derive(Default)]
pub struct Bell {
    has_rung: Mutex<bool>,
    rung: Condvar,
}

impl Bell {
    pub fn ring(&self) {
        *self.has_rung.lock() = true;
        self.rung.notify_one();
    }

    pub fn wait(&self, longest: Duration) {
        let mut has_rung = self.has_rung.lock();
        self.rung.wait_while_for(&mut has_rung, |has_rung| !*has_rung, longest);
        *has_rung = false;
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::postgres::Server;
    use crate::tests::Site;

    #[test]
    #[ignore = "needs PostgreSQL"]
    fn a_reader_misses_nothing_of_racing_writers_and_old_notes_are_pruned() {
        let site = Site::on_postgres(brine_value::dict! {});
        let server = &Server::of(&site.options).unwrap().unwrap();
        let mut seen = Vec::new();
        std::thread::scope(|threads| {
            for origin in 1..=4 {
                let write = move |count: u8| {
                    server
                        .write(origin, |_, notes| {
                            notes.push(Draft::new(Topic::Job, [count]));
                            Ok(())
                        })
                        .unwrap();
                };
                threads.spawn(move || (0..50).for_each(write));
            }
            brine_testkit::wait_until("every note", || {
                let after = seen.last().map_or(0, |note: &Note| note.number);
                seen.extend(server.with(|connection| read(connection, after)).unwrap().0);
                seen.last().is_some_and(|note| note.number == 200)
            });
        });
        for origin in 1..=4 {
            assert!(seen.iter().filter(|note| note.origin == origin).map(|note| note.body[0]).eq(0..50));
        }

        let left_after = |sql: &str| {
            let count = "SELECT count(*) FROM log";
            server
                .with(|it| it.script(sql).and_then(|()| prune(it)).and_then(|()| it.one::<i64>(count, &[])))
                .unwrap()
        };
        assert_eq!(left_after(""), 201);
        assert_eq!(left_after("UPDATE log SET number = number + 1000000 WHERE number > 50"), 150);
        assert_eq!(left_after("UPDATE log SET total = total + 2000000000 WHERE number > 1000100"), 100);
        assert_eq!(left_after("UPDATE log SET written = written - interval '11 minutes'"), 1);
    }

    #[test]
    #[ignore = "needs PostgreSQL"]
    fn a_commit_whose_answer_was_lost_is_not_repeated() {
        let site = Site::on_postgres(brine_value::dict! {});
        let (server, outbox) = (Server::of(&site.options).unwrap().unwrap(), Outbox::default());
        for body in [1, 2] {
            assert!(outbox.post(Topic::Event, [body].into()));
            server.write(7, |connection, notes| outbox.copy(connection, 7, notes)).unwrap();
        }
        let (notes, is_all) = server.with(|connection| read(connection, 0)).unwrap();
        assert!(is_all && notes.iter().map(|note| note.body[0]).eq([1, 2]));
    }
}
