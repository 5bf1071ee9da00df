//! One connection's protocol state: bytes in, messages and bytes out.

use std::collections::VecDeque;
use std::io;

use bytes::{Buf, Bytes, BytesMut};

use super::frame::{Frame, header};
use super::{Encoded, Incoming, MAX_COMMAND, MAX_FRAMES, MAX_MESSAGE, MAX_TOPICS, Message, SocketType};
use crate::invalid;

const GREETING_SIZE: usize = 64;
const MECHANISM: &[u8; 20] = b"NULL\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0";
const SOCKET_TYPE: &[u8] = b"Socket-Type";

#[derive(Clone, Copy, PartialEq)]
enum Stage {
    Greeting,
    Ready,
    Open,
}

/// After an error the connection must be closed.
pub struct Session {
    kind: SocketType,
    stage: Stage,
    /// Whether the peer speaks 3.1, which added commands for heartbeats and subscriptions.
    has_commands: bool,
    max_message: usize,
    input: BytesMut,
    output: VecDeque<Bytes>,
    /// The frames so far of the message that is arriving.
    route: Vec<Bytes>,
    topics: Vec<Box<[u8]>>,
}

impl Session {
    /// A session whose greeting waits in its output.
    pub fn new(kind: SocketType) -> Self {
        let mut hello = [b"\xff\0\0\0\0\0\0\0\x01\x7f\x03\x01".as_slice(), MECHANISM].concat();
        hello.resize(GREETING_SIZE, 0);
        let name = kind.name().as_bytes();
        let property = [&[SOCKET_TYPE.len() as u8], SOCKET_TYPE, &(name.len() as u32).to_be_bytes(), name];
        hello.extend_from_slice(&Encoded::command("READY", &property.concat()).0);
        Self {
            kind,
            stage: Stage::Greeting,
            has_commands: false,
            max_message: if kind == SocketType::Pub { MAX_COMMAND } else { MAX_MESSAGE },
            input: BytesMut::new(),
            output: VecDeque::from([hello.into()]),
            route: Vec::new(),
            topics: Vec::new(),
        }
    }

    /// Sets the most bytes that the peer may send in one message.
    pub fn set_max_message(&mut self, bytes: usize) {
        self.max_message = bytes;
    }

    /// Takes bytes from the peer.
    pub fn feed(&mut self, bytes: &[u8]) {
        self.input.extend_from_slice(bytes);
    }

    /// How many bytes have been fed and not yet handed on.
    pub(super) fn held(&self) -> usize {
        self.input.len() + self.route.iter().map(Bytes::len).sum::<usize>()
    }

    /// The length of the frame that has begun to arrive, or 0.
    pub(super) fn announced(&self) -> usize {
        header(&self.input).map_or(0, |(.., length)| length as usize)
    }

    /// Works on the handshake, and says whether it is over.
    pub fn handshake(&mut self) -> io::Result<bool> {
        if self.stage == Stage::Greeting {
            self.greeting()?;
        }
        if self.stage == Stage::Ready
            && let Some(frame) = Frame::take(&mut self.input, 0)?
        {
            self.ready(&frame)?;
        }
        Ok(self.stage == Stage::Open)
    }

    /// The next thing that the peer did, or `None` until more is fed.
    pub fn poll(&mut self) -> io::Result<Option<Incoming>> {
        if !self.handshake()? {
            return Ok(None);
        }
        loop {
            let room = self.max_message.saturating_sub(self.route.iter().map(Bytes::len).sum());
            let Some(frame) = Frame::take(&mut self.input, room)? else {
                if self.input.is_empty() {
                    // An idle connection holds no buffer.
                    self.input = BytesMut::new();
                }
                return Ok(None);
            };
            let incoming = if frame.is_command { self.command(&frame.body)? } else { self.part(frame)? };
            if incoming.is_some() {
                if self.input.is_empty() {
                    self.input = BytesMut::new();
                }
                return Ok(incoming);
            }
        }
    }

    pub fn send(&mut self, message: Encoded) {
        self.output.push_back(message.0);
    }

    /// Asks a publisher for the messages that start with `topic`. Call it after the handshake.
    pub fn subscribe(&mut self, topic: &[u8]) {
        self.send(match self.has_commands {
            true => Encoded::command("SUBSCRIBE", topic),
            false => Encoded::publication(None, &[&[1], topic].concat()),
        });
    }

    /// Sends a ping. `false` if the peer is too old to answer one.
    pub fn ping(&mut self) -> bool {
        if self.has_commands {
            self.send(Encoded::command("PING", &[0, 0]));
        }
        self.has_commands
    }

    /// Whether this subscriber asked for a message whose first frame is `first`.
    pub fn wants(&self, first: &[u8]) -> bool {
        self.topics.iter().any(|topic| first.starts_with(topic))
    }

    /// The next bytes to write to the peer.
    pub fn output(&self) -> Option<&[u8]> {
        self.output.front().map(|bytes| &**bytes)
    }

    /// Notes that `count` bytes of [`Session::output`] were written.
    pub fn wrote(&mut self, count: usize) {
        match self.output.front_mut() {
            Some(front) if count < front.len() => front.advance(count),
            _ => drop(self.output.pop_front()),
        }
    }

    fn greeting(&mut self) -> io::Result<()> {
        let differs = |at: usize, fits: fn(u8) -> bool| self.input.get(at).is_some_and(|byte| !fits(*byte));
        if differs(0, |byte| byte == 0xff) || differs(9, |byte| byte & 1 == 1) {
            return Err(invalid("the peer does not speak ZeroMQ"));
        }
        if differs(10, |major| major >= 3) {
            return Err(invalid("the peer speaks a ZeroMQ protocol older than 3.0"));
        }
        let Some(greeting) = self.input.first_chunk::<GREETING_SIZE>() else { return Ok(()) };
        if !greeting[12..].starts_with(MECHANISM) {
            return Err(invalid("the peer wants a ZeroMQ security mechanism other than NULL"));
        }
        self.has_commands = (greeting[10], greeting[11]) >= (3, 1);
        self.input.advance(GREETING_SIZE);
        self.stage = Stage::Ready;
        Ok(())
    }

    fn ready(&mut self, frame: &Frame) -> io::Result<()> {
        let peer = match short_field(&frame.body) {
            Some((b"READY", properties)) if frame.is_command => property(properties, SOCKET_TYPE),
            _ => None,
        };
        match peer {
            Some(peer) if self.kind.talks_to(peer) => self.stage = Stage::Open,
            Some(peer) => {
                let (ours, theirs) = (self.kind.name(), peer.escape_ascii());
                return Err(invalid(format!("a {ours} socket cannot talk to a {theirs} socket")));
            }
            None => return Err(invalid("the peer did not name its socket type")),
        }
        Ok(())
    }

    fn command(&mut self, body: &[u8]) -> io::Result<Option<Incoming>> {
        const LONGEST_CONTEXT: usize = 16;
        match short_field(body).ok_or_else(|| invalid("a command has no name"))? {
            (b"PING", [_, _, context @ ..]) => {
                self.send(Encoded::command("PONG", context.get(..LONGEST_CONTEXT).unwrap_or(context)));
                Ok(Some(Incoming::Heartbeat))
            }
            (b"PONG", _) => Ok(Some(Incoming::Heartbeat)),
            (b"SUBSCRIBE", topic) if self.kind == SocketType::Pub => self.set_topic(topic, true),
            (b"CANCEL", topic) if self.kind == SocketType::Pub => self.set_topic(topic, false),
            (b"ERROR", reason) => Err(invalid(format!("the peer gave up: {}", reason.escape_ascii()))),
            _ => Ok(None),
        }
    }

    fn part(&mut self, frame: Frame) -> io::Result<Option<Incoming>> {
        if frame.has_more {
            self.route.push(frame.body);
            return match self.route.len() {
                ..MAX_FRAMES => Ok(None),
                _ => Err(invalid(format!("a message has more than {MAX_FRAMES} frames"))),
            };
        }
        let message = Message { route: std::mem::take(&mut self.route), body: frame.body };
        match (self.kind, &*message.body) {
            (SocketType::Pub, [wanted @ (0 | 1), topic @ ..]) => self.set_topic(topic, *wanted == 1),
            _ => Ok(Some(Incoming::Message(message))),
        }
    }

    fn set_topic(&mut self, topic: &[u8], wanted: bool) -> io::Result<Option<Incoming>> {
        self.topics.retain(|known| **known != *topic);
        if wanted {
            self.topics.push(topic.into());
        }
        if self.topics.len() > MAX_TOPICS {
            return Err(invalid(format!("a subscriber wants more than {MAX_TOPICS} topics")));
        }
        Ok(Some(Incoming::Subscription))
    }
}

/// A field with a one-byte length, and what follows it.
fn short_field(bytes: &[u8]) -> Option<(&[u8], &[u8])> {
    let (length, rest) = bytes.split_first()?;
    rest.split_at_checked(usize::from(*length))
}

fn property<'a>(mut properties: &'a [u8], wanted: &[u8]) -> Option<&'a [u8]> {
    loop {
        let (name, rest) = short_field(properties)?;
        let (length, rest) = rest.split_first_chunk()?;
        let (value, rest) = rest.split_at_checked(u32::from_be_bytes(*length) as usize)?;
        if name.eq_ignore_ascii_case(wanted) {
            return Some(value);
        }
        properties = rest;
    }
}
