//! Listening and firing from blocking code.

use std::io::{self, Read, Write};
use std::os::fd::AsRawFd;
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::time::Instant;

use nix::errno::Errno;
use nix::sys::socket::{self, AddressFamily, SockFlag, SockType, UnixAddr};

use super::{Event, Reader, Sockets};
use crate::{READ_SIZE, is_cut_short, time_left};

/// Gets every event that is fired after [`Listener::connect`] returns.
pub struct Listener {
    stream: UnixStream,
    reader: Reader,
}

impl Listener {
    pub fn connect(sockets: &Sockets, deadline: Instant) -> io::Result<Self> {
        Ok(Self { stream: connect(&sockets.publish, deadline)?, reader: Reader::default() })
    }

    /// The next event, or `None` at the deadline. A daemon that has gone is `UnexpectedEof`.
    pub fn next(&mut self, deadline: Option<Instant>) -> io::Result<Option<Event>> {
        loop {
            if let Some(event) = self.reader.poll()? {
                return Ok(Some(event));
            }
            let Ok(timeout) = deadline.map(time_left).transpose() else { return Ok(None) };
            self.stream.set_read_timeout(timeout)?;
            let mut chunk = [0; READ_SIZE];
            match self.stream.read(&mut chunk) {
                Ok(0) => {
                    return Err(io::Error::new(io::ErrorKind::UnexpectedEof, "the event bus was closed"));
                }
                Ok(count) => self.reader.feed(&chunk[..count]),
                Err(error) if is_cut_short(&error) => {}
                Err(error) => return Err(error),
            }
        }
    }
}

/// Hands an event to a daemon. `false` if none listens, or it stopped just now.
pub fn fire(sockets: &Sockets, event: &Event, deadline: Instant) -> io::Result<bool> {
    use io::ErrorKind::{BrokenPipe, ConnectionRefused, ConnectionReset, NotFound};
    match connect(&sockets.pull, deadline).and_then(|mut stream| stream.write_all(&event.frame_with_length()))
    {
        Ok(()) => Ok(true),
        Err(error) if matches!(error.kind(), NotFound | ConnectionRefused | ConnectionReset | BrokenPipe) => {
            Ok(false)
        }
        Err(error) => Err(error),
    }
}

pub(super) fn new_socket() -> io::Result<std::os::fd::OwnedFd> {
    Ok(socket::socket(AddressFamily::Unix, SockType::Stream, SockFlag::SOCK_CLOEXEC, None)?)
}

/// The standard library's `connect` would wait for ever on a daemon that has stopped accepting.
pub(super) fn connect(path: &Path, deadline: Instant) -> io::Result<UnixStream> {
    // Nobody can be listening on a path that is too long for a socket.
    let address = UnixAddr::new(path).map_err(|error| io::Error::new(io::ErrorKind::NotFound, error))?;
    let stream = UnixStream::from(new_socket()?);
    loop {
        stream.set_write_timeout(Some(time_left(deadline)?))?;
        match socket::connect(stream.as_raw_fd(), &address) {
            Err(Errno::EINTR | Errno::EAGAIN) => {}
            result => return Ok(result.map(|()| stream)?),
        }
    }
}
