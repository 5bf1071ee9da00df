//! One Python process, and the socket to it.

use std::io::{self, BufRead, BufReader, ErrorKind, Read, Write};
use std::net::Shutdown;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::process::{self, Command};
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use brine_config::Options;
use brine_os::stop::{GRACE, Stop};
use brine_value::{Dict, Error, Result};
use nix::sys::wait::{Id, WaitPidFlag, WaitStatus, waitid};
use nix::unistd::Pid;
use parking_lot::Mutex;

use crate::mirror::Mirror;
use crate::{codec, embedded};

const MAX_MESSAGE: usize = brine_msgpack::MAX_SIZE;
/// How often a silent child is looked at. A process that it forked may hold the socket open after it.
const GLANCE: Duration = Duration::from_millis(250);
/// How long a child has to end once its socket is closed.
const FAREWELL: Duration = Duration::from_secs(2);

pub(crate) struct Child {
    interpreter: PathBuf,
    pid: u32,
    /// Reaped only when this is dropped, so until then the id is no other process's.
    process: Option<process::Child>,
    socket: Mutex<BufReader<UnixStream>>,
    is_broken: AtomicBool,
    pub(crate) mirror: Mutex<Mirror>,
}

impl Child {
    pub(crate) fn start(options: &Options) -> Result<Self> {
        let interpreter = brine_config::python::find(options)?;
        let fail = |error| Error::io(&error, &interpreter).context("Python could not be started");
        let (ours, theirs) = UnixStream::pair().map_err(fail)?;
        ours.set_read_timeout(Some(GLANCE)).map_err(fail)?;
        // `-B`, as a cached file would hide a change made within the same second. What an extension
        // prints must not mix with a command's output.
        let process = Command::new(&interpreter)
            .args(["-B", "-c", embedded::BOOTSTRAP])
            .stdin(OwnedFd::from(theirs))
            .stdout(io::stderr())
            .spawn()
            .map_err(fail)?;
        tracing::debug!("Started {} as process {}", interpreter.display(), process.id());
        let child = Self {
            interpreter,
            pid: process.id(),
            process: Some(process),
            socket: Mutex::new(BufReader::new(ours)),
            is_broken: AtomicBool::new(false),
            mirror: Mutex::default(),
        };
        child.send(&codec::encode(&embedded::sources())?).map(|()| child)
    }

    pub(crate) fn pid(&self) -> u32 {
        self.pid
    }

    pub(crate) fn is_usable(&self) -> bool {
        !self.is_broken.load(Ordering::Relaxed) && self.ending().is_none()
    }

    /// For a child whose conversation was cut short, so that its next message could be anything.
    pub(crate) fn abandon(&self) {
        self.is_broken.store(true, Ordering::Relaxed);
        let _ = self.socket.lock().get_ref().shutdown(Shutdown::Both);
    }

    pub(crate) fn send(&self, line: &str) -> Result<()> {
        let mut socket = self.socket.lock();
        let written =
            socket.get_mut().write_all(line.as_bytes()).and_then(|()| socket.get_mut().write_all(b"\n"));
        written.map_err(|_| self.lost())
    }

    pub(crate) fn receive(&self, stop: &Stop) -> Result<Dict> {
        let (mut socket, mut line, mut stopped_at) = (self.socket.lock(), Vec::new(), None);
        loop {
            let room = (MAX_MESSAGE - line.len()) as u64;
            match socket.by_ref().take(room).read_until(b'\n', &mut line) {
                Ok(_) if line.ends_with(b"\n") => {
                    return codec::decode(&line)
                        .map_err(|error| error.context("Python's answer cannot be read"));
                }
                Ok(_) if line.len() == MAX_MESSAGE => {
                    return Err(Error::limit(format!(
                        "Python's answer is larger than {} MiB",
                        MAX_MESSAGE >> 20
                    )));
                }
                Err(error) if error.kind() == ErrorKind::WouldBlock && self.ending().is_none() => {}
                _ => return Err(self.lost()),
            }
            // Even SIGKILL does not end a process that waits for a dead disk.
            if stop.cause().is_some()
                && stopped_at.get_or_insert_with(Instant::now).elapsed() > GRACE + FAREWELL
            {
                stop.check()?;
            }
        }
    }

    /// How it ended, if it has.
    fn ending(&self) -> Option<String> {
        let flags = WaitPidFlag::WEXITED | WaitPidFlag::WNOHANG | WaitPidFlag::WNOWAIT;
        match waitid(Id::Pid(Pid::from_raw(self.pid.cast_signed())), flags) {
            Ok(WaitStatus::StillAlive) => None,
            Ok(WaitStatus::Exited(_, code)) => Some(format!("exited with status {code}")),
            Ok(WaitStatus::Signaled(_, signal, _)) => Some(format!("was ended by {signal}")),
            _ => Some("ended".into()),
        }
    }

    fn lost(&self) -> Error {
        wait_briefly(|| self.ending().is_some());
        let (python, how) =
            (self.interpreter.display(), self.ending().unwrap_or_else(|| "closed its socket".into()));
        Error::execution(format!("The Python process ({python}) {how} before it answered"))
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        self.abandon();
        let Some(mut process) = self.process.take() else { return };
        let reaper = thread::Builder::new().name("reaper".into()).stack_size(64 * 1024).spawn(move || {
            wait_briefly(|| !matches!(process.try_wait(), Ok(None)));
            let _ = process.kill();
            let _ = process.wait();
        });
        if let Err(error) = reaper {
            tracing::warn!("Python process {} will not be reaped: {error}", self.pid);
        }
    }
}

fn wait_briefly(mut is_done: impl FnMut() -> bool) {
    let start = Instant::now();
    while !is_done() && start.elapsed() < FAREWELL {
        thread::sleep(Duration::from_millis(10));
    }
}
