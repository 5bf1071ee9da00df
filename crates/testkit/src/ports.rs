//! Ports that no other test has, or has just had.

use std::ops::Range;
use std::os::fd::AsRawFd;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixListener};
use std::sync::atomic::{AtomicUsize, Ordering};

use nix::sys::socket::{self, AddressFamily, SockFlag, SockType, SockaddrIn, sockopt};

/// Below the range that the kernel gives to outgoing connections.
const PORTS: Range<usize> = 20_000..32_000;

/// Other tests keep off the port for as long as the socket lives. Ports are taken in turn, so that
/// whatever still dials an earlier test's master does not reach this one's.
pub(crate) fn claim() -> (u16, UnixListener) {
    static TAKEN: AtomicUsize = AtomicUsize::new(0);
    let start = std::process::id() as usize * 389;
    let next = |_| {
        let port = (PORTS.start + (start + TAKEN.fetch_add(1, Ordering::Relaxed)) % PORTS.len()) as u16;
        let name = SocketAddr::from_abstract_name(format!("brine-test-port-{port}")).ok()?;
        let claim = UnixListener::bind_addr(&name).ok()?;
        try_bind(port).ok().map(|()| (port, claim))
    };
    PORTS.into_iter().find_map(next).expect("a free port")
}

/// It does not listen: a child that another thread is starting would hold the port for a moment.
fn try_bind(port: u16) -> nix::Result<()> {
    let probe = socket::socket(AddressFamily::Inet, SockType::Stream, SockFlag::SOCK_CLOEXEC, None)?;
    socket::setsockopt(&probe, sockopt::ReuseAddr, &true)?;
    socket::bind(probe.as_raw_fd(), &SockaddrIn::new(127, 0, 0, 1, port))
}
