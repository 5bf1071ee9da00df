//! Fetching one file from an FTP server, in passive mode.

use std::io::{self, BufRead, BufReader, ErrorKind, Read, Write};
use std::net::{SocketAddr, TcpStream, ToSocketAddrs};
use std::time::{Duration, Instant};

use brine_os::http::{self, Request};
use brine_os::stop;
use brine_value::{Error, Result};

const LONGEST_REPLY: u64 = 64 * 1024;

pub fn serves(url: &str) -> bool {
    url.split_once("://").is_some_and(|(scheme, _)| scheme.eq_ignore_ascii_case("ftp"))
}

/// A file on its way. It ends in an error unless the server says that all of it was sent.
pub struct Transfer {
    control: Control,
    data: Option<TcpStream>,
    started: Instant,
    timeout: Duration,
}

impl Transfer {
    /// The request's `connect_timeout` bounds each wait for the server.
    pub fn open(request: &Request) -> Result<Self> {
        Self::request(&request.url, request.connect_timeout, request.timeout)
            .map_err(|error| Error::execution(error.to_string()))
    }

    fn request(url: &str, patience: Duration, timeout: Duration) -> io::Result<Self> {
        let (url, login) = http::split_login(url);
        let (user, password) = login.unwrap_or_else(|| ("anonymous".into(), "anonymous@".into()));
        let rest = url.split_once("://").unwrap_or_default().1;
        let (host, path) = rest.split_once('/').unwrap_or((rest, ""));
        if [&user, &password, path].iter().any(|text| text.contains(['\r', '\n'])) {
            return Err(io::Error::other("an FTP address cannot hold a line break"));
        }
        let has_port = host.rsplit_once(':').is_some_and(|(_, port)| !port.contains(']'));
        let addresses = if has_port { host.to_owned() } else { format!("{host}:21") }.to_socket_addrs()?;
        let mut control = Control(BufReader::new(connect(addresses, patience)?));
        control.expect('2')?;
        control.send(&format!("USER {user}"))?;
        match control.reply()? {
            reply if reply.starts_with('2') => {}
            reply if reply.starts_with('3') => drop(control.ask(&format!("PASS {password}"), '2')?),
            reply => return Err(io::Error::other(reply)),
        }
        control.ask("TYPE I", '2')?;
        // The host that the server names is not used: it could be anybody's.
        let mut address = control.0.get_ref().peer_addr()?;
        let offer = control.ask(if address.is_ipv4() { "PASV" } else { "EPSV" }, '2')?;
        address
            .set_port(offered_port(&offer).ok_or_else(|| io::Error::other(format!("no port in '{offer}'")))?);
        let data = connect([address], patience)?;
        control.ask(&format!("RETR {}", path.trim_start_matches('/')), '1')?;
        Ok(Self { control, data: Some(data), started: Instant::now(), timeout })
    }
}

impl Read for Transfer {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let Some(data) = self.data.as_mut().filter(|_| !buffer.is_empty()) else { return Ok(0) };
        stop::check().map_err(io::Error::other)?;
        if self.started.elapsed() > self.timeout {
            return Err(ErrorKind::TimedOut.into());
        }
        let count = data.read(buffer).map_err(name_timeout)?;
        if count == 0 {
            self.data = None;
            self.control.expect('2')?;
        }
        Ok(count)
    }
}

fn connect(addresses: impl IntoIterator<Item = SocketAddr>, patience: Duration) -> io::Result<TcpStream> {
    let mut outcome = Err(io::Error::other("the host has no address"));
    for address in addresses {
        outcome = outcome.or_else(|_| TcpStream::connect_timeout(&address, patience));
    }
    let stream = outcome?;
    stream.set_read_timeout(Some(patience))?;
    stream.set_write_timeout(Some(patience))?;
    Ok(stream)
}

fn name_timeout(error: io::Error) -> io::Error {
    if error.kind() == ErrorKind::WouldBlock { ErrorKind::TimedOut.into() } else { error }
}

/// From `227 ... (h,h,h,h,p,p)` or `229 ... (|||port|)`.
fn offered_port(reply: &str) -> Option<u16> {
    let numbers: Vec<_> = reply.split(|c: char| !c.is_ascii_digit()).filter(|run| !run.is_empty()).collect();
    match numbers[..] {
        ["227", .., high, low] => Some(u16::from_be_bytes([high.parse().ok()?, low.parse().ok()?])),
        ["229", .., port] => port.parse().ok(),
        _ => None,
    }
}

struct Control(BufReader<TcpStream>);

impl Control {
    fn send(&mut self, command: &str) -> io::Result<()> {
        self.0.get_mut().write_all(format!("{command}\r\n").as_bytes())
    }

    /// The last line of the next reply.
    fn reply(&mut self) -> io::Result<String> {
        let mut ending = None;
        for line in (&mut self.0).take(LONGEST_REPLY).split(b'\n') {
            let line = String::from_utf8_lossy(&line.map_err(name_timeout)?).into_owned();
            if ending.is_none() && line.get(3..4) == Some("-") {
                ending = line.get(..3).map(|code| format!("{code} "));
            } else if ending.as_ref().is_none_or(|ending| line.starts_with(ending)) {
                return Ok(line.trim_end().to_owned());
            }
        }
        Err(io::Error::other("the FTP server's reply is cut short or too long"))
    }

    /// `class` is the first digit of a good reply.
    fn expect(&mut self, class: char) -> io::Result<String> {
        let reply = self.reply()?;
        if reply.starts_with(class) { Ok(reply) } else { Err(io::Error::other(reply)) }
    }

    fn ask(&mut self, command: &str, class: char) -> io::Result<String> {
        self.send(command)?;
        self.expect(class)
    }
}
