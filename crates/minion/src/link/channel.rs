//! Requests to one master's `ret_port`.
//!
//! A request takes a connection out of the pool and is its only owner until the reply has come.
//! One that failed or timed out is closed, never put back. So whatever runs in parallel, a reply
//! can reach none but the request that it answers, and a slow request holds up no other.

use std::fmt;
use std::io;
use std::net::{SocketAddr, ToSocketAddrs};
use std::time::{Duration, Instant};

use brine_value::{Error, Result};
use brine_wire::zmtp::{Interrupter, Requester};
use parking_lot::{Condvar, Mutex};

use super::shortcut::Shortcut;

/// The most connections to one master. Further requests wait for one, within their deadline.
const MAX_CONNECTIONS: usize = 16;
const MAX_IDLE: usize = 4;
/// An idle connection answers no pings, so a master may close it after 30 s.
const IDLE_LIFE: Duration = Duration::from_secs(20);
/// How long one attempt to connect may take, so that a hung master holds no request for long.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

/// Where a master is.
#[derive(Clone, Debug, PartialEq)]
pub struct Address {
    pub host: String,
    pub port: u16,
}

impl Address {
    /// `host`, `host:port`, an IPv6 address, or one in brackets with or without a port.
    pub fn parse(text: &str, default_port: u16) -> Result<Self> {
        let (host, port) = match text.trim().rsplit_once(':') {
            Some((host, port)) if host.ends_with(']') || !host.contains(':') => (host, port.parse().ok()),
            _ => (text.trim(), Some(default_port)),
        };
        match (host.trim_start_matches('[').trim_end_matches(']'), port) {
            (host, Some(port)) if !host.is_empty() => Ok(Self { host: host.to_owned(), port }),
            _ => Err(Error::value_error(format!("option 'master': {text:?} is not a host or host:port"))),
        }
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { host, port } = self;
        if host.contains(':') { write!(f, "[{host}]:{port}") } else { write!(f, "{host}:{port}") }
    }
}

/// Why a request got no reply.
pub enum Unanswered {
    /// The master's name has no address.
    Nameless(io::Error),
    /// It never left.
    Unsent(io::Error),
    /// The master may have acted on it.
    Lost(io::Error),
}

impl Unanswered {
    pub fn cause(&self) -> &io::Error {
        let (Self::Nameless(cause) | Self::Unsent(cause) | Self::Lost(cause)) = self;
        cause
    }
}

pub struct Channel {
    pub address: Address,
    /// As the option `master` has it.
    pub name: String,
    /// It is here because a line outlasts a session that is renewed.
    pub shortcut: Shortcut,
    pool: Mutex<Pool>,
    freed: Condvar,
}

#[derive(Default)]
struct Pool {
    /// Each with the time of its last reply.
    idle: Vec<(Requester, Instant)>,
    busy: usize,
    /// One for each connection that is open.
    interrupters: Vec<Interrupter>,
    /// Which of the name's addresses has answered. A session holds with that one alone.
    found: Option<SocketAddr>,
}

/// The right to use one connection.
struct Turn<'a>(&'a Channel);

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        self.0.pool.lock().busy -= 1;
        self.0.freed.notify_one();
    }
}

impl Channel {
    pub fn new(name: &str, default_port: u16) -> Result<Self> {
        let address = Address::parse(name, default_port)?;
        Ok(Self {
            address,
            name: name.to_owned(),
            shortcut: Shortcut::default(),
            pool: Mutex::default(),
            freed: Condvar::new(),
        })
    }

    /// Sends one request once, and reads its reply with `read`.
    pub fn exchange<T>(
        &self,
        request: &[u8],
        deadline: Instant,
        read: impl FnOnce(&[u8]) -> T,
    ) -> Result<T, Unanswered> {
        let (turn, idle) = self.wait_for_turn(deadline).map_err(Unanswered::Unsent)?;
        let connection = match idle.and_then(Requester::if_open) {
            Some(connection) => connection,
            None => self.connect(deadline)?,
        };
        let (reply, connection) = connection.request(request, deadline).map_err(Unanswered::Lost)?;
        self.keep(connection);
        drop(turn);
        Ok(read(&reply))
    }

    fn connect(&self, deadline: Instant) -> Result<Requester, Unanswered> {
        let (found, Address { host, port }) = (self.found(), &self.address);
        let mut left: Vec<_> = match found {
            Some(found) => vec![found],
            None => (host.as_str(), *port).to_socket_addrs().map_err(Unanswered::Nameless)?.collect(),
        };
        left.reverse();
        let mut failure = Unanswered::Nameless(io::Error::other("the name has no address"));
        while let Some(address) = left.pop() {
            let share = deadline.saturating_duration_since(Instant::now()) / (left.len() as u32 + 1);
            match Requester::connect(address, Instant::now() + share.min(CONNECT_TIMEOUT)) {
                Ok(connection) => {
                    let mut pool = self.pool.lock();
                    pool.found = Some(address);
                    pool.interrupters.retain(|interrupter| !interrupter.is_spent());
                    pool.interrupters.push(connection.interrupter());
                    return Ok(connection);
                }
                Err(error) => failure = Unanswered::Unsent(error),
            }
        }
        Err(failure)
    }

    pub fn found(&self) -> Option<SocketAddr> {
        self.pool.lock().found
    }

    /// Has the next request look the name up again.
    pub fn forget_address(&self) {
        let mut pool = self.pool.lock();
        pool.idle.clear();
        pool.found = None;
    }

    /// Ends the waits of the requests under way, so that they can be sent elsewhere.
    pub fn abandon(&self) {
        let mut pool = self.pool.lock();
        pool.idle.clear();
        pool.interrupters.drain(..).for_each(|interrupter| interrupter.interrupt());
    }

    fn wait_for_turn(&self, deadline: Instant) -> io::Result<(Turn<'_>, Option<Requester>)> {
        let mut pool = self.pool.lock();
        while pool.busy >= MAX_CONNECTIONS {
            if self.freed.wait_until(&mut pool, deadline).timed_out() {
                return Err(io::ErrorKind::TimedOut.into());
            }
        }
        pool.busy += 1;
        pool.close_stale();
        Ok((Turn(self), pool.idle.pop().map(|(connection, _)| connection)))
    }

    fn keep(&self, connection: Requester) {
        let mut pool = self.pool.lock();
        if pool.idle.len() < MAX_IDLE {
            pool.idle.push((connection, Instant::now()));
        }
    }

    /// Gives away the connection that was used last.
    pub fn take_idle(&self) -> Option<Requester> {
        self.pool.lock().idle.pop().map(|(connection, _)| connection)
    }

    /// Frees the master of connections that will not be used again.
    pub fn close_stale(&self) {
        self.pool.lock().close_stale();
    }
}

impl Pool {
    fn close_stale(&mut self) {
        self.idle.retain(|(_, since)| since.elapsed() < IDLE_LIFE);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_may_name_its_port() {
        let parsed = |text| Address::parse(text, 4506).map(|address| address.to_string()).ok();
        assert_eq!(parsed("a.example").as_deref(), Some("a.example:4506"));
        assert_eq!(parsed("a.example:1").as_deref(), Some("a.example:1"));
        assert_eq!(parsed("::1").as_deref(), Some("[::1]:4506"));
        assert_eq!(parsed("[::1]").as_deref(), Some("[::1]:4506"));
        assert_eq!(parsed("[::1]:1").as_deref(), Some("[::1]:1"));
        assert_eq!([parsed(""), parsed("a:b"), parsed(":1"), parsed("a:70000")], [None, None, None, None]);
    }
}
