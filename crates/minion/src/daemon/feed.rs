//! The connection that jobs come on: a line to a Brine master, or a subscription to any other.

use std::collections::VecDeque;
use std::io;
use std::sync::Arc;
use std::time::Duration;

use brine_config::{Identity, Options, opt};
use brine_wire::crypto::topic_of;
use brine_wire::invalid;
use brine_wire::message::line::{Hello, Line, Note};
use brine_wire::zmtp::{Connection, Incoming, Message, SocketType};
use tokio::net::TcpStream;
use tokio::time::timeout;

use crate::link::{Outlet, Session};

/// How many messages may wait for the minion's first pillar. Beyond it the socket is not read.
const MAX_UNOPENED: usize = 256;
/// Used when `master_alive_interval` is not set.
const DEFAULT_ALIVE_INTERVAL: Duration = Duration::from_secs(30);

pub fn alive_interval(options: &Options) -> Duration {
    Some(options.get(opt::MASTER_ALIVE_INTERVAL))
        .filter(|interval| !interval.is_zero())
        .unwrap_or(DEFAULT_ALIVE_INTERVAL)
}

pub struct Feed {
    connection: Connection,
    session: Arc<Session>,
    line: Option<Line>,
    unopened: VecDeque<Message>,
    alive_interval: Duration,
    /// Whether the master has asked for the minion's grains.
    pub wants_grains: bool,
    takes_returns: bool,
}

pub enum Arrival {
    /// A job for whichever minions it matches, still sealed.
    Broadcast(Message),
    Note(Note),
}

impl Feed {
    pub async fn open(identity: &Identity, session: &Arc<Session>) -> io::Result<Self> {
        let mut address = session.host.ok_or(io::ErrorKind::NotConnected)?;
        address.set_port(session.publish_port);
        let mut feed = Self {
            connection: Connection::open(TcpStream::connect(address).await?, SocketType::Sub).await?,
            session: session.clone(),
            line: None,
            unopened: VecDeque::new(),
            alive_interval: alive_interval(identity.options()),
            wants_grains: false,
            takes_returns: false,
        };
        if session.is_with_brine { feed.open_line(identity).await } else { feed.subscribe(identity).await }?;
        Ok(feed)
    }

    async fn subscribe(&mut self, identity: &Identity) -> io::Result<()> {
        let session = self.connection.session();
        if identity.options().get(opt::ZMQ_FILTERING) {
            session.subscribe(b"broadcast");
            session.subscribe(topic_of(identity.id()).as_bytes());
        } else {
            session.subscribe(b"");
        }
        self.connection.flush().await
    }

    async fn open_line(&mut self, identity: &Identity) -> io::Result<()> {
        let hello = Hello::new(identity.id().clone()).map_err(invalid)?;
        self.connection.send(hello.to_message().map_err(invalid)?).await?;
        let welcome = self.connection.receive().await?;
        self.line = Some(hello.accept(&welcome.body, &self.session.request_key).map_err(invalid)?);
        self.say(&Note::Ready)?;
        let Arrival::Note(Note::Open { wants_grains, takes_returns }) = self.next().await? else {
            return Err(invalid("the master did not open the line"));
        };
        self.wants_grains = wants_grains;
        self.takes_returns = takes_returns && !identity.options().get(opt::MINION_SIGN_MESSAGES);
        Ok(())
    }

    /// Where short results come out, if they may go on this feed.
    pub fn outlet(&self) -> Option<Outlet> {
        self.takes_returns.then(|| self.session.channel.shortcut.open())
    }

    /// Queues a note for a Brine master, which goes out while the feed is next waited on.
    pub fn say(&mut self, note: &Note) -> io::Result<()> {
        if let Some(line) = &mut self.line {
            self.connection.session().send(line.seal(note).map_err(invalid)?);
        }
        Ok(())
    }

    /// Keeps what comes for later, until the master is lost. It may be cancelled.
    pub async fn hold(&mut self) -> io::Error {
        while self.unopened.len() < MAX_UNOPENED {
            match self.receive().await {
                Ok(message) => self.unopened.push_back(message),
                Err(error) => return error,
            }
        }
        std::future::pending().await
    }

    /// It may be cancelled.
    pub async fn next(&mut self) -> io::Result<Arrival> {
        let message = match self.unopened.pop_front() {
            Some(message) => message,
            None => self.receive().await?,
        };
        match &mut self.line {
            Some(line) => line.open(&message.body).map(Arrival::Note).map_err(invalid),
            None => Ok(Arrival::Broadcast(message)),
        }
    }

    /// Answers pings, and fails once the master closes or falls silent.
    async fn receive(&mut self) -> io::Result<Message> {
        let mut awaits_pong = false;
        loop {
            self.session.channel.close_stale();
            let held = self.connection.held();
            awaits_pong = match timeout(self.alive_interval, self.connection.next()).await {
                Ok(Ok(Incoming::Message(message))) => return Ok(message),
                Ok(Ok(_)) => false,
                Ok(Err(error)) => return Err(error),
                // A large job on a slow link is ahead of the pong.
                Err(_) if self.connection.held() > held => false,
                Err(_) if awaits_pong => {
                    return Err(io::Error::new(io::ErrorKind::TimedOut, "it does not answer pings"));
                }
                Err(_) => self.connection.session().ping(),
            };
        }
    }
}
