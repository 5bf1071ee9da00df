//! A REQ session on a blocking socket.

use std::io::{self, Read, Write};
use std::net::{Shutdown, TcpStream, ToSocketAddrs};
use std::sync::{Arc, Weak};
use std::time::Instant;

use bytes::Bytes;

use super::{Encoded, Incoming, Session, SocketType};
use crate::{READ_SIZE, is_cut_short, time_left};

/// A connection to a master's `ret_port`. A missed deadline is `TimedOut`.
pub struct Requester {
    pub(super) stream: Arc<TcpStream>,
    pub(super) session: Session,
}

/// Lets another thread end a request's wait. It does not keep the connection open.
pub struct Interrupter(Weak<TcpStream>);

impl Interrupter {
    pub fn interrupt(&self) {
        if let Some(stream) = self.0.upgrade() {
            _ = stream.shutdown(Shutdown::Both);
        }
    }

    pub fn is_spent(&self) -> bool {
        self.0.strong_count() == 0
    }
}

impl Requester {
    /// Tries each of the addresses in turn.
    pub fn connect(address: impl ToSocketAddrs, deadline: Instant) -> io::Result<Self> {
        let addresses: Vec<_> = address.to_socket_addrs()?.collect();
        let mut stream = Err(io::Error::new(io::ErrorKind::NotFound, "the name has no address"));
        for (tried, address) in addresses.iter().enumerate() {
            let share = time_left(deadline)? / (addresses.len() - tried) as u32;
            stream = TcpStream::connect_timeout(address, share);
            if stream.is_ok() {
                break;
            }
        }
        let mut requester = Self { stream: Arc::new(stream?), session: Session::new(SocketType::Req) };
        requester.stream.set_nodelay(true)?;
        while !requester.session.handshake()? {
            requester.exchange(deadline)?;
        }
        Ok(requester)
    }

    pub fn interrupter(&self) -> Interrupter {
        Interrupter(Arc::downgrade(&self.stream))
    }

    /// Sends one request and waits for its reply. Only success hands the connection back, so a late
    /// reply can never be taken for the answer to another request.
    pub fn request(mut self, body: &[u8], deadline: Instant) -> io::Result<(Bytes, Self)> {
        self.session.send(Encoded::request(body));
        loop {
            self.exchange(deadline)?;
            while let Some(incoming) = self.session.poll()? {
                if let Incoming::Message(message) = incoming {
                    return Ok((message.body, self));
                }
            }
        }
    }

    /// This connection, unless the master has closed it while it lay idle.
    pub fn if_open(mut self) -> Option<Self> {
        self.stream.set_nonblocking(true).ok()?;
        let mut pings = [0; 1024];
        if let count @ 1.. = self.read_now(&mut pings)? {
            self.session.feed(&pings[..count]);
            // Only pings may come unasked, and the end of the stream may be behind them.
            while let Some(incoming) = self.session.poll().ok()? {
                (incoming == Incoming::Heartbeat).then_some(())?;
            }
            (self.read_now(&mut pings)? == 0).then_some(())?;
        }
        self.stream.set_nonblocking(false).ok().map(|()| self)
    }

    /// How many bytes were waiting, or `None` if the stream has ended.
    fn read_now(&mut self, into: &mut [u8]) -> Option<usize> {
        match (&*self.stream).read(into) {
            Ok(count) => Some(count).filter(|count| *count > 0),
            Err(error) => is_cut_short(&error).then_some(0),
        }
    }

    /// Writes all that waits, then reads once.
    fn exchange(&mut self, deadline: Instant) -> io::Result<()> {
        while let Some(bytes) = self.session.output() {
            self.stream.set_write_timeout(Some(time_left(deadline)?))?;
            match (&*self.stream).write(bytes) {
                Ok(count) => self.session.wrote(count),
                Err(error) if is_cut_short(&error) => {}
                Err(error) => return Err(error),
            }
        }
        self.stream.set_read_timeout(Some(time_left(deadline)?))?;
        let mut chunk = [0; READ_SIZE];
        match (&*self.stream).read(&mut chunk) {
            Ok(0) => {
                return Err(io::Error::new(io::ErrorKind::UnexpectedEof, "the peer closed the connection"));
            }
            Ok(count) => self.session.feed(&chunk[..count]),
            Err(error) if is_cut_short(&error) => {}
            Err(error) => return Err(error),
        }
        Ok(())
    }
}
