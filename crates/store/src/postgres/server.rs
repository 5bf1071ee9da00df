//! A server, and this process's connections to it.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use brine_config::{Jid, Options};
use brine_value::Result;
use parking_lot::{Condvar, Mutex};

use super::address::Address;
use super::connection::{Connection, away};
use super::log::{self, Draft};
use super::{lock, schema};
use crate::database::failed;

/// Beside these, a master has one for its session.
const MOST_CONNECTIONS: usize = 8;
const WAIT_FOR_ONE: Duration = Duration::from_secs(30);
/// A connection that has lain idle for longer may have been dropped on the way without a word.
const LONGEST_IDLE: Duration = Duration::from_secs(60);

pub(crate) struct Server {
    pub(super) address: Arc<Address>,
    pool: Mutex<Pool>,
    freed: Condvar,
    has_schema: AtomicBool,
}

#[derive(Default)]
struct Pool {
    idle: Vec<(Instant, Connection)>,
    lent: usize,
}

/// Gives its place in the pool back even if the borrower panics.
struct Loan<'a>(&'a Server, Option<Connection>);

impl Drop for Loan<'_> {
    fn drop(&mut self) {
        let mut pool = self.0.pool.lock();
        pool.lent -= 1;
        pool.idle.extend(self.1.take().filter(Connection::is_sound).map(|sound| (Instant::now(), sound)));
        self.0.freed.notify_one();
    }
}

impl Server {
    /// The one that `store_url` names, if it is set. It connects only when it is used.
    pub(crate) fn of(options: &Options) -> Result<Option<Arc<Self>>> {
        // A process has one configuration, and its commands open the store many times.
        static LAST: Mutex<Option<(String, Arc<Server>)>> = Mutex::new(None);
        let Some(url) = options.store_url() else { return Ok(None) };
        let mut last = LAST.lock();
        if let Some((_, server)) = last.as_ref().filter(|(known, _)| known == url) {
            return Ok(Some(server.clone()));
        }
        let address = Address::parse(url).map_err(|error| error.context("option 'store_url'"))?;
        let server = Arc::new(Self {
            address: Arc::new(address),
            pool: Mutex::default(),
            freed: Condvar::new(),
            has_schema: AtomicBool::new(false),
        });
        *last = Some((url.to_owned(), server.clone()));
        Ok(Some(server))
    }

    pub(super) fn with<T>(&self, work: impl FnOnce(&mut Connection) -> Result<T>) -> Result<T> {
        let mut loan = self.borrow()?;
        let mut connection = loan.1.take().map_or_else(|| Connection::open(&self.address, None), Ok)?;
        if !self.has_schema.load(Ordering::Relaxed) {
            schema::upgrade(&mut connection, schema::STEPS)?;
            self.has_schema.store(true, Ordering::Relaxed);
        }
        // After a failure it may be in mid-transaction, which closing it undoes.
        let done = work(&mut connection).inspect_err(|_| connection.is_spent = true);
        if !connection.is_sound() {
            // Whatever ended it may have ended the others unnoticed.
            self.drop_idle();
        }
        loan.1 = Some(connection);
        done
    }

    fn borrow(&self) -> Result<Loan<'_>> {
        let mut pool = self.pool.lock();
        if self
            .freed
            .wait_while_for(&mut pool, |pool| pool.lent >= MOST_CONNECTIONS, WAIT_FOR_ONE)
            .timed_out()
        {
            return Err(away(&self.address, "every connection is waiting for it"));
        }
        pool.lent += 1;
        pool.idle.retain(|(since, connection)| since.elapsed() < LONGEST_IDLE && connection.is_sound());
        Ok(Loan(self, pool.idle.pop().map(|(_, connection)| connection)))
    }

    pub(super) fn drop_idle(&self) {
        self.pool.lock().idle.drain(..).for_each(|(_, mut connection)| connection.is_spent = true);
    }

    /// One transaction, in its turn among all writers. The notes that `work` leaves are logged in it.
    pub(super) fn write<T>(
        &self,
        origin: i32,
        work: impl FnOnce(&mut Connection, &mut Vec<Draft>) -> Result<T>,
    ) -> Result<T> {
        self.with(|connection| {
            connection.script(&format!("BEGIN; SELECT pg_advisory_xact_lock({}, 0)", lock::WRITING))?;
            let mut notes = Vec::new();
            let done = work(connection, &mut notes)?;
            log::append_and_commit(connection, origin, &notes).map(|()| done)
        })
    }

    /// The server's time as a job id, but never one that it has given before.
    pub(crate) fn new_jid(&self) -> Result<Jid> {
        // It need not wait for the disk: after a crash, the clock has moved on.
        let sql = "
            UPDATE marks SET value = greatest(value + 1, (extract(epoch FROM clock_timestamp()) * 1000000)::bigint)
            WHERE name = 'jid' RETURNING value, set_config('synchronous_commit', 'off', true)";
        let time = self.with(|connection| connection.one(sql, &[]))?;
        jiff::Timestamp::from_microsecond(time).map(Jid::at).map_err(failed)
    }
}
