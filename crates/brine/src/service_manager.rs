//! What a daemon owes to systemd and to logrotate.

use std::os::linux::net::SocketAddrExt;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::{SocketAddr, UnixDatagram};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

/// Salt's units are `Type=notify`, so `systemctl start` waits for this.
pub fn notify_ready() {
    let Some(socket) = std::env::var_os("NOTIFY_SOCKET") else { return };
    let address = match socket.as_bytes() {
        [b'@', name @ ..] => SocketAddr::from_abstract_name(name),
        _ => SocketAddr::from_pathname(&socket),
    };
    if let Err(error) =
        address.and_then(|address| UnixDatagram::unbound()?.send_to_addr(b"READY=1", &address))
    {
        tracing::warn!("The service manager was not told that the daemon is ready: {error}");
    }
}

/// The log is opened for each line, so SIGHUP has nothing to do but not kill. A handler, unlike
/// ignoring the signal, is not inherited by commands.
pub fn outlive_hangups() {
    if let Err(error) =
        signal_hook::flag::register(signal_hook::consts::SIGHUP, Arc::new(AtomicBool::new(false)))
    {
        tracing::warn!("SIGHUP will stop the daemon: {error}");
    }
}
