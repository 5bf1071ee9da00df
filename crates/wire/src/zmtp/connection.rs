//! A session on a tokio socket.

use std::future::poll_fn;
use std::io;
use std::mem::MaybeUninit;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use tokio::io::{AsyncRead, AsyncWriteExt, ReadBuf};
use tokio::net::TcpStream;

use super::budget::Share;
use super::{Budget, Encoded, Incoming, Message, Requester, SHORT_MESSAGE, Session, SocketType, Turn, Valve};
use crate::READ_SIZE;

/// One task owns it. Every method may be cancelled, as `select!` and `timeout` do, without losing
/// or splitting a message; none has a deadline of its own. A closed peer is `UnexpectedEof`.
pub struct Connection {
    stream: TcpStream,
    session: Session,
    share: Option<Share>,
    valve: Option<Valve>,
    turn: Option<Turn>,
}

impl Connection {
    /// Shakes hands on a socket that was accepted or connected.
    pub async fn open(stream: TcpStream, kind: SocketType) -> io::Result<Self> {
        stream.set_nodelay(true)?;
        let mut connection = Self::new(stream, Session::new(kind));
        connection.flush().await?;
        while !connection.session.handshake()? {
            connection.fill().await?;
        }
        Ok(connection)
    }

    /// Takes over a blocking connection.
    pub fn adopt(requester: Requester) -> io::Result<Self> {
        let stream = Arc::into_inner(requester.stream).ok_or(io::ErrorKind::ConnectionAborted)?;
        stream.set_nonblocking(true)?;
        Ok(Self::new(TcpStream::from_std(stream)?, requester.session))
    }

    fn new(stream: TcpStream, session: Session) -> Self {
        Self { stream, session, share: None, valve: None, turn: None }
    }

    /// For limits, topics and pings. What it queues is written by the next call here.
    pub fn session(&mut self) -> &mut Session {
        &mut self.session
    }

    /// How many bytes of an unfinished message have come.
    pub fn held(&self) -> usize {
        self.session.held()
    }

    /// Makes what this connection holds count against a budget, or no longer. Past it, reading fails.
    pub fn draw_on(&mut self, budget: Option<Budget>) {
        self.share = budget.map(Share::of);
    }

    /// Has long messages wait for a turn before they are read.
    pub fn read_through(&mut self, valve: Valve) {
        self.valve = Some(valve);
    }

    /// The turn of the message that has just come, if it needed one.
    pub fn take_turn(&mut self) -> Option<Turn> {
        self.turn.take()
    }

    /// The next thing that the peer does. Pings are answered only while this is awaited.
    pub async fn next(&mut self) -> io::Result<Incoming> {
        loop {
            // Writing first keeps a peer that never reads from piling up pongs.
            self.flush().await?;
            match self.session.poll()? {
                Some(incoming) => return Ok(incoming),
                None => self.fill().await?,
            }
        }
    }

    /// [`Connection::next`], for messages only.
    pub async fn receive(&mut self) -> io::Result<Message> {
        loop {
            if let Incoming::Message(message) = self.next().await? {
                return Ok(message);
            }
        }
    }

    pub async fn send(&mut self, message: Encoded) -> io::Result<()> {
        self.session.send(message);
        self.flush().await
    }

    pub async fn flush(&mut self) -> io::Result<()> {
        while let Some(bytes) = self.session.output() {
            self.turn = None;
            let count = self.stream.write(bytes).await?;
            self.session.wrote(count);
        }
        Ok(())
    }

    async fn fill(&mut self) -> io::Result<()> {
        if let Some(share) = &mut self.share {
            share.cover(self.session.held())?;
        }
        let announced = self.session.announced();
        if announced <= SHORT_MESSAGE {
            self.turn = None;
            return poll_fn(|context| self.poll_read(context)).await;
        }
        // A peer that never stops sending must not starve the other tasks.
        tokio::task::consume_budget().await;
        if self.turn.is_none() {
            self.stream.readable().await?;
            if let Some(valve) = &self.valve {
                self.turn = valve.turn(announced).await;
            }
        }
        let mut chunk = Vec::with_capacity(READ_SIZE);
        match self.stream.try_read_buf(&mut chunk) {
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => {
                self.turn = None;
                Ok(())
            }
            read => read.and_then(|_| self.feed(&chunk)),
        }
    }

    /// Unlike `try_read`, this takes a short read to mean that no more has come, which saves a call.
    fn poll_read(&mut self, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        let mut room = [MaybeUninit::uninit(); SHORT_MESSAGE];
        let mut chunk = ReadBuf::uninit(&mut room);
        ready!(Pin::new(&mut self.stream).poll_read(context, &mut chunk))?;
        Poll::Ready(self.feed(chunk.filled()))
    }

    fn feed(&mut self, chunk: &[u8]) -> io::Result<()> {
        if chunk.is_empty() {
            return Err(io::Error::new(io::ErrorKind::UnexpectedEof, "the peer closed the connection"));
        }
        self.session.feed(chunk);
        Ok(())
    }
}
