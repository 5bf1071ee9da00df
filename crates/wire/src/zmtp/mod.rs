//! ZMTP 3.x with the NULL mechanism: the part of ZeroMQ that Salt uses.
//!
//! [`Session`] is the protocol, with no socket and no clock. [`Connection`] drives it on tokio and
//! [`Requester`] on a blocking socket.

mod blocking;
mod budget;
mod connection;
mod frame;
mod session;
mod valve;

pub use blocking::{Interrupter, Requester};
pub use budget::Budget;
use bytes::Bytes;
pub use connection::Connection;
pub use frame::Encoded;
pub use session::Session;
pub use valve::{SHORT_MESSAGE, Turn, Valve};

/// The most frames in one message.
pub const MAX_FRAMES: usize = 8;
/// The largest command, and the largest message from a subscriber.
pub const MAX_COMMAND: usize = 4096;
/// The most topics that one subscriber may have.
pub const MAX_TOPICS: usize = 16;
/// The largest message, unless [`Session::set_max_message`] says otherwise.
pub const MAX_MESSAGE: usize = crate::msgpack::MAX_SIZE;

/// Our end's socket type.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SocketType {
    /// The master's `ret_port`.
    Router,
    Req,
    /// The master's `publish_port`.
    Pub,
    Sub,
}

impl SocketType {
    fn name(self) -> &'static str {
        match self {
            Self::Router => "ROUTER",
            Self::Req => "REQ",
            Self::Pub => "PUB",
            Self::Sub => "SUB",
        }
    }

    fn talks_to(self, peer: &[u8]) -> bool {
        match self {
            Self::Router => matches!(peer, b"REQ" | b"DEALER"),
            Self::Req => matches!(peer, b"ROUTER" | b"REP"),
            Self::Pub => matches!(peer, b"SUB" | b"XSUB"),
            Self::Sub => matches!(peer, b"PUB" | b"XPUB"),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Message {
    /// The frames before the last: a request's delimiter, or a topic.
    pub route: Vec<Bytes>,
    pub body: Bytes,
}

impl Message {
    /// The answer to this request.
    pub fn reply(&self, body: &[u8]) -> Encoded {
        Encoded::message(&self.route, body)
    }
}

/// What a peer did.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Incoming {
    Message(Message),
    /// A subscriber added or dropped a topic.
    Subscription,
    /// A ping, which has been answered, or a pong.
    Heartbeat,
}
