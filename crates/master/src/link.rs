//! Listening, and connections that notice a silent peer.

use std::io::{self, ErrorKind};
use std::net::{IpAddr, SocketAddr, ToSocketAddrs};
use std::pin::Pin;
use std::sync::Arc;
use std::time::Duration;

use brine_config::{Options, opt};
use brine_value::{Error, Result};
use brine_wire::zmtp::{Connection, Encoded, Incoming, Message, Session, SocketType};
use nix::errno::Errno;
use tokio::net::{TcpListener, TcpSocket};
use tokio::time::{Instant, Sleep, sleep, timeout};

use crate::log::throttled;
use crate::seats::Seats;

const PING_AFTER: Duration = Duration::from_secs(20);
/// How long a peer may take to shake hands, to take in a message, or to show any sign of life.
const PATIENCE: Duration = Duration::from_secs(60);
const SALTS_BACKLOG: u32 = 1000;
/// The kernel holds it to `net.core.somaxconn`.
const LONGEST_BACKLOG: u32 = 65_535;
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);

/// A port that is ours, but on which nobody can connect yet.
pub(crate) struct Port(TcpSocket, SocketAddr);

impl Port {
    pub(crate) fn bind(options: &Options, port: u16) -> Result<Self> {
        let interface = match options.get(opt::INTERFACE) {
            any if any == "0.0.0.0" && options.get(opt::IPV6) => "::".to_owned(),
            named => named,
        };
        let bind = || -> io::Result<Self> {
            let mut addresses = (interface.trim_matches(['[', ']']), port).to_socket_addrs()?;
            let address = addresses.next().ok_or(ErrorKind::AddrNotAvailable)?;
            let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
            socket.set_reuseaddr(true)?;
            socket.set_keepalive(true)?;
            socket.bind(address)?;
            Ok(Self(socket, address))
        };
        bind().map_err(|error| Error::execution(format!("Unable to bind socket {interface}:{port}: {error}")))
    }

    pub(crate) fn listen(self, options: &Options) -> Result<TcpListener> {
        let Self(socket, address) = self;
        // A fleet that comes back at once overflows Salt's default, and `salt` then waits for seconds.
        let backlog = Some(options.get(opt::ZMQ_BACKLOG)).filter(|backlog| *backlog != SALTS_BACKLOG);
        let listener = socket.listen(backlog.unwrap_or(LONGEST_BACKLOG));
        listener.map_err(|error| Error::execution(format!("Unable to listen on {address}: {error}")))
    }
}

/// Gives each connection a task. Those that have no seat wait in the kernel's backlog.
pub(crate) async fn accept_all<F>(
    listener: TcpListener,
    seats: Arc<Seats>,
    kind: SocketType,
    serve: impl Fn(Link, IpAddr) -> F + Clone + Send + 'static,
) where
    F: Future<Output = io::Result<()>> + Send,
{
    loop {
        let (stream, address) = match listener.accept().await {
            Ok(accepted) => accepted,
            Err(error) => {
                match error.raw_os_error().map(Errno::from_raw) {
                    Some(Errno::EMFILE) => seats.report(),
                    Some(Errno::ENFILE) => {
                        throttled!(error, "The host is out of descriptors. Raise fs.file-max")
                    }
                    _ => throttled!(warn, "Could not accept a connection: {error}"),
                }
                sleep(ACCEPT_PAUSE).await;
                continue;
            }
        };
        let (serve, seat) = (serve.clone(), seats.take(kind).await);
        tokio::spawn(async move {
            let _seat = seat;
            let conversation = async move {
                let connection = timeout(PATIENCE, Connection::open(stream, kind)).await??;
                let (heard, ping) = (Instant::now(), Box::pin(sleep(PING_AFTER)));
                serve(Link { connection, heard, ping }, address.ip()).await
            };
            match conversation.await {
                Err(error) if error.kind() == ErrorKind::InvalidData => {
                    throttled!(warn, "Closed the connection from {address}: {error}");
                }
                Err(error) => tracing::debug!("The connection from {address} ended: {error}"),
                Ok(()) => {}
            }
        });
    }
}

pub(crate) struct Link {
    connection: Connection,
    heard: Instant,
    /// It is set again only when it goes off, which is cheaper than at each message.
    ping: Pin<Box<Sleep>>,
}

impl Link {
    pub(crate) fn session(&mut self) -> &mut Session {
        self.connection.session()
    }

    /// For its bounds.
    pub(crate) fn connection(&mut self) -> &mut Connection {
        &mut self.connection
    }

    /// The next thing that the peer does. It may be cancelled.
    pub(crate) async fn next(&mut self) -> io::Result<Incoming> {
        loop {
            tokio::select! {
                biased;
                incoming = self.connection.next() => {
                    self.heard = Instant::now();
                    return incoming;
                }
                () = &mut self.ping => {}
            }
            let (due, quiet_until) = (self.ping.deadline(), self.heard + PING_AFTER);
            if due < quiet_until {
                self.ping.as_mut().reset(quiet_until);
                continue;
            }
            // Time in which we were not listening does not count against the peer.
            self.heard += due.elapsed();
            if self.session().ping() && self.heard.elapsed() >= PATIENCE {
                return Err(ErrorKind::TimedOut.into());
            }
            self.ping.as_mut().reset(Instant::now() + PING_AFTER);
        }
    }

    /// The next message, from a peer that owes one.
    pub(crate) async fn answer(&mut self) -> io::Result<Message> {
        timeout(PATIENCE, self.connection.receive()).await?
    }

    pub(crate) async fn send(&mut self, message: Encoded) -> io::Result<()> {
        timeout(PATIENCE, self.connection.send(message)).await?
    }
}
