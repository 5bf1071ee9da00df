//! Where log lines go.

use std::fs::File;
use std::io::{self, Write};
use std::net::{TcpStream, ToSocketAddrs, UdpSocket};
use std::os::unix::fs::OpenOptionsExt;
use std::os::unix::net::UnixDatagram;
use std::path::{Path, PathBuf};
use std::time::Duration;

use brine_value::{Error, Result};
use tracing::Level;

/// Each is opened for one line and closed, so a rotated file or a restarted syslog needs no signal.
pub enum Sink {
    Console,
    File(PathBuf),
    Syslog { transport: Transport, address: String, facility: usize },
}

#[derive(Clone, Copy)]
pub enum Transport {
    Unix,
    Udp,
    Tcp,
}

/// By their numbers in RFC 5424.
const FACILITIES: [&str; 24] = [
    "KERN", "USER", "MAIL", "DAEMON", "AUTH", "SYSLOG", "LPR", "NEWS", "UUCP", "CRON", "AUTHPRIV", "FTP",
    "NTP", "SECURITY", "CONSOLE", "SOLCRON", "LOCAL0", "LOCAL1", "LOCAL2", "LOCAL3", "LOCAL4", "LOCAL5",
    "LOCAL6", "LOCAL7",
];

impl Sink {
    /// A path, or `<file|udp|tcp>://<socket or host:port>[/LOG_<facility>]`.
    pub fn parse(text: &str) -> Result<Self> {
        let wrong = |problem: &str| Error::value_error(format!("log_file '{text}': {problem}"));
        let (transport, rest) = match text.split_once("://") {
            None => return Ok(Self::File(text.into())),
            Some(("file", rest)) => (Transport::Unix, rest),
            Some(("udp", rest)) => (Transport::Udp, rest),
            Some(("tcp", rest)) => (Transport::Tcp, rest),
            Some(_) => return Err(wrong("the scheme is not file, udp or tcp")),
        };
        let (address, facility) = rest.rsplit_once("/LOG_").unwrap_or((rest, "USER"));
        let facility =
            FACILITIES.iter().position(|name| *name == facility).ok_or_else(|| wrong("no such facility"))?;
        let needs_port = !matches!(transport, Transport::Unix) && !address.contains(':');
        let address = format!("{}{}", address.trim_end_matches('/'), if needs_port { ":514" } else { "" });
        Ok(Self::Syslog { transport, address, facility })
    }

    /// A log that cannot be written, as for a user who is not root, must not stop the work.
    pub fn write(&self, level: Level, line: &str) {
        let _ = match self {
            Self::Console => io::stderr().write_all(format!("{line}\n").as_bytes()),
            Self::File(path) => append(path, line),
            Self::Syslog { transport, address, facility } => {
                let severities = [(Level::ERROR, 3), (Level::WARN, 4), (Level::INFO, 6)];
                let severity =
                    severities.iter().find(|(known, _)| *known == level).map_or(7, |(_, number)| *number);
                send(*transport, address, format!("<{}>{line}\0", facility * 8 + severity).as_bytes())
            }
        };
    }
}

fn append(path: &Path, line: &str) -> io::Result<()> {
    let open = || File::options().create(true).append(true).mode(0o640).open(path);
    let mut file =
        open().or_else(|error| std::fs::create_dir_all(path.parent().ok_or(error)?).and_then(|()| open()))?;
    file.write_all(format!("{line}\n").as_bytes())
}

fn send(transport: Transport, address: &str, message: &[u8]) -> io::Result<()> {
    const PATIENCE: Duration = Duration::from_secs(1);
    let resolve = || address.to_socket_addrs()?.next().ok_or(io::Error::from(io::ErrorKind::NotFound));
    match transport {
        Transport::Unix => {
            let socket = UnixDatagram::unbound()?;
            socket.set_write_timeout(Some(PATIENCE))?;
            socket.send_to(message, address).map(drop)
        }
        Transport::Udp => {
            let peer = resolve()?;
            UdpSocket::bind(if peer.is_ipv4() { "0.0.0.0:0" } else { "[::]:0" })?
                .send_to(message, peer)
                .map(drop)
        }
        Transport::Tcp => {
            let mut stream = TcpStream::connect_timeout(&resolve()?, PATIENCE)?;
            stream.set_write_timeout(Some(PATIENCE))?;
            stream.write_all(message)
        }
    }
}
