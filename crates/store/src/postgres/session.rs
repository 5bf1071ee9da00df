//! The one connection by which a master is known to be alive. Its locks end with it.

use std::time::Duration;

use brine_value::Result;

use super::connection::{Connection, away};
use super::{Member, Note, lock, log, schema};

/// The server ends a session that says nothing for this long, and we one that answers nothing.
const SILENCE: Duration = Duration::from_secs(10);

/// Work that only one master does at a time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Duty {
    Upkeep = 0,
    Reactor = 1,
    Schedule = 2,
}

pub struct Session {
    connection: Connection,
    /// The number of the last note when it began.
    pub head: i64,
    /// Whether the other masters knew of none with this number: it is new, or was taken for dead.
    pub is_new: bool,
}

impl Session {
    /// The member's bell rings whenever there may be notes to read.
    pub fn open(member: &Member) -> Result<Self> {
        let address = &member.server.address;
        let mut connection = Connection::open(address, Some(member.bell.clone()))?;
        // They are from before whatever ended the last session.
        member.server.drop_idle();
        schema::upgrade(&mut connection, schema::STEPS)?;
        connection.patience = SILENCE;
        connection.script(&format!("SET idle_session_timeout = {}; LISTEN brine", SILENCE.as_millis()))?;
        if !connection.one::<bool>("SELECT pg_try_advisory_lock($1, $2)", &[&lock::MASTER, &member.number])? {
            return Err(away(address, "it has not yet ended this master's last session"));
        }
        let head = log::head(&mut connection)?;
        let sql = "INSERT INTO masters (number, id) VALUES ($1, $2) ON CONFLICT DO NOTHING RETURNING 1";
        let is_new = !connection.query(sql, &[&member.number, &member.id])?.is_empty();
        Ok(Self { connection, head, is_new })
    }

    /// The first notes after a number, and whether they are all that there are.
    pub fn read(&mut self, after: i64) -> Result<(Vec<Note>, bool)> {
        log::read(&mut self.connection, after)
    }

    /// Whether this connection now holds the duty. It must not hold it already.
    pub fn take_up(&mut self, duty: Duty) -> Result<bool> {
        self.connection.one("SELECT pg_try_advisory_lock($1, $2)", &[&lock::DUTY, &(duty as i32)])
    }

    pub fn lay_down(&mut self, duty: Duty) -> Result<()> {
        self.connection.run("SELECT pg_advisory_unlock($1, $2)", &[&lock::DUTY, &(duty as i32)])
    }
}
