//! A session on a tokio socket.

use std::io;
use std::sync::Arc;

use tokio::io::AsyncWriteExt;
use tokio::net::TcpStream;

use super::budget::Share;
use super::{Budget, Encoded, Incoming, Message, Requester, Session, SocketType};
use crate::READ_SIZE;

/// One task owns it. Every method may be cancelled, as `select!` and `timeout` do, without losing
/// or splitting a message; none has a deadline of its own. A closed peer is `UnexpectedEof`.
pub struct Connection {
    stream: TcpStream,
    session: Session,
    share: Option<Share>,
}

impl Connection {
    /// Shakes hands on a socket that was accepted or connected.
    pub async fn open(stream: TcpStream, kind: SocketType) -> io::Result<Self> {
        stream.set_nodelay(true)?;
        let mut connection = Self { stream, session: Session::new(kind), share: None };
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
        Ok(Self { stream: TcpStream::from_std(stream)?, session: requester.session, share: None })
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
            let count = self.stream.write(bytes).await?;
            self.session.wrote(count);
        }
        Ok(())
    }

    async fn fill(&mut self) -> io::Result<()> {
        if let Some(share) = &mut self.share {
            share.cover(self.session.held())?;
        }
        // A peer that never stops sending must not starve the other tasks.
        tokio::task::consume_budget().await;
        self.stream.readable().await?;
        let mut chunk = Vec::with_capacity(READ_SIZE);
        match self.stream.try_read_buf(&mut chunk) {
            Ok(0) => {
                return Err(io::Error::new(io::ErrorKind::UnexpectedEof, "the peer closed the connection"));
            }
            Ok(_) => self.session.feed(&chunk),
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => {}
            Err(error) => return Err(error),
        }
        Ok(())
    }
}
