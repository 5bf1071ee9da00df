//! The line: what a Brine minion and a Brine master make of a connection to `publish_port`.
//!
//! The minion sends a [`Hello`] instead of subscribing. The master answers with two new keys, one
//! for each direction, sealed under the session key and bound to the hello's nonce. Every [`Note`]
//! after that is sealed and counted, so none can be read, forged, replayed or left out unnoticed.

use brine_config::{Jid, MinionId};
use brine_value::{Dict, Error, Result, Str, Value, dict};

use super::{field, pack, refuse, unpack_small};
use crate::crypto::{Nonce, SecretKey};
use crate::zmtp::Encoded;

/// Starts each message, since a publisher takes one that starts with 0 or 1 for a subscription.
const MARK: &[u8] = b"B";
/// The most jobs that a [`Note::Here`] names.
pub const MAX_JOBS_NAMED: usize = 4096;
/// The longest result, packed, that is sent as a [`Note::Return`].
pub const MAX_RETURN: usize = 3072;

pub struct Hello {
    pub id: MinionId,
    nonce: Nonce,
}

impl Hello {
    pub fn new(id: MinionId) -> Result<Self> {
        Ok(Self { id, nonce: Nonce::generate()? })
    }

    pub fn to_message(&self) -> Result<Encoded> {
        Ok(marked(&pack(dict! { "id" => &self.id, "nonce" => &self.nonce })?))
    }

    pub fn parse(message: &[u8]) -> Result<Self> {
        let hello = unpack_small(unmarked(message)?)?;
        Ok(Self { id: field(&hello, "id")?, nonce: field(&hello, "nonce")? })
    }

    /// The master's end, and its answer. Anyone can say hello: only a note proves who it was.
    pub fn welcome(&self, session: &SecretKey) -> Result<(Line, Encoded)> {
        let (down, up) = (SecretKey::generate()?, SecretKey::generate()?);
        let keys = dict! { "down" => down.text(), "up" => up.text() };
        Ok((Line::new(down, up), marked(&session.seal(&keys.into(), Some(&self.nonce))?)))
    }

    /// The minion's end, from that answer.
    pub fn accept(&self, welcome: &[u8], session: &SecretKey) -> Result<Line> {
        let keys = open(welcome, session, Some(&self.nonce))?;
        let key = |name| SecretKey::parse(field::<Str>(&keys, name)?.as_bytes());
        Ok(Line::new(key("up")?, key("down")?))
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Note {
    /// The minion's first note.
    Ready,
    /// The master's first: from now on the minion is present, and gets its jobs.
    Open {
        wants_grains: bool,
        takes_returns: bool,
    },
    Job(Dict),
    Took(Jid),
    /// By the minion's own grains and pillar, it is not a target.
    Declined(Jid),
    /// A short `_return`, which so needs no connection of its own. One may be unanswered at a time.
    Return(Dict),
    /// Whether the master has taken that job's result. If not, it goes to `ret_port`.
    Stored(Jid, bool),
    /// Asks for a [`Note::Here`] with this number.
    Call(u64),
    /// With the jobs that wait, run or are being returned.
    Here(u64, Vec<Jid>),
    /// The minion is stopping. It takes no more jobs, but may still end those that it has.
    Leaving,
    /// One of a later release, which is passed over.
    Other,
}

impl Note {
    fn to_load(&self) -> Dict {
        match self {
            Self::Ready => dict! { "is" => "ready" },
            Self::Open { wants_grains, takes_returns } => {
                dict! { "is" => "open", "wants_grains" => *wants_grains, "takes_returns" => *takes_returns }
            }
            Self::Job(job) => dict! { "is" => "job", "job" => job },
            Self::Took(jid) => dict! { "is" => "took", "jid" => jid },
            Self::Declined(jid) => dict! { "is" => "declined", "jid" => jid },
            Self::Return(load) => dict! { "is" => "return", "load" => load },
            Self::Stored(jid, stored) => dict! { "is" => "stored", "jid" => jid, "stored" => *stored },
            Self::Call(call) => dict! { "is" => "call", "call" => *call },
            Self::Here(call, jobs) => dict! { "is" => "here", "call" => *call, "jobs" => jobs.clone() },
            Self::Leaving => dict! { "is" => "leaving" },
            Self::Other => dict! { "is" => "other" },
        }
    }

    fn from_load(load: &Dict) -> Result<Self> {
        Ok(match &*field::<Str>(load, "is")? {
            "ready" => Self::Ready,
            "open" => Self::Open {
                wants_grains: load.flag("wants_grains"),
                takes_returns: load.flag("takes_returns"),
            },
            "job" => Self::Job(field(load, "job")?),
            "took" => Self::Took(field(load, "jid")?),
            "declined" => Self::Declined(field(load, "jid")?),
            "return" => Self::Return(field(load, "load")?),
            "stored" => Self::Stored(field(load, "jid")?, load.flag("stored")),
            "call" => Self::Call(field(load, "call")?),
            "here" => Self::Here(field(load, "call")?, field(load, "jobs")?),
            "leaving" => Self::Leaving,
            _ => Self::Other,
        })
    }
}

/// One end of a line. After an error the connection must be closed.
pub struct Line {
    sending: SecretKey,
    hearing: SecretKey,
    sent: u64,
    heard: u64,
}

impl Line {
    fn new(sending: SecretKey, hearing: SecretKey) -> Self {
        Self { sending, hearing, sent: 0, heard: 0 }
    }

    pub fn seal(&mut self, note: &Note) -> Result<Encoded> {
        let load = note.to_load();
        load.insert("count", self.sent + 1);
        let sealed = self.sending.seal(&load.into(), None)?;
        self.sent += 1;
        Ok(marked(&sealed))
    }

    pub fn open(&mut self, message: &[u8]) -> Result<Note> {
        let load = open(message, &self.hearing, None)?;
        self.heard += 1;
        if field::<u64>(&load, "count")? != self.heard {
            return refuse("a note came out of turn");
        }
        Note::from_load(&load)
    }
}

fn marked(body: &[u8]) -> Encoded {
    Encoded::publication(None, &[MARK, body].concat())
}

fn unmarked(message: &[u8]) -> Result<&[u8]> {
    message.strip_prefix(MARK).ok_or_else(|| Error::value_error("a message is not one of Brine's"))
}

fn open(message: &[u8], key: &SecretKey, nonce: Option<&Nonce>) -> Result<Dict> {
    let opened: Option<Value> = key.open(unmarked(message)?, nonce)?;
    opened.ok_or_else(|| Error::value_error("a note is sealed with another key"))?.to()
}
