//! Child processes. User, groups, umask, folder and environment are set in the child only.

pub(crate) mod family;
mod pipes;

use std::ffi::OsStr;
use std::io::{self, ErrorKind};
use std::os::fd::OwnedFd;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::{Path, PathBuf};
use std::process::{Child, ExitStatus, Stdio};
use std::sync::atomic::{AtomicU64, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use nix::errno::Errno;
use nix::sys::signal::{Signal, killpg};
use nix::sys::stat::{Mode, umask};
use nix::sys::wait::{Id, WaitPidFlag, WaitStatus, waitid};
use nix::unistd::{self, AccessFlags, Gid, Pid, Uid};

use crate::accounts::{self, User};
use crate::stop::{self, Hook, Stop};

/// The most that is kept of each output stream. The rest is read and dropped.
pub const MAX_OUTPUT: usize = 256 * 1024 * 1024;

/// Where programs are looked for after `PATH`, which a daemon may have been started without.
const USUAL_FOLDERS: &str = "/sbin:/bin:/usr/sbin:/usr/bin:/usr/local/sbin:/usr/local/bin";

static ENDED: AtomicU64 = AtomicU64::new(0);

/// How many children have ended. What was read from the host may be stale once this has moved.
pub fn ended() -> u64 {
    ENDED.load(Ordering::Acquire)
}

/// Moves [`ended`] on, for a child that stays but may have changed the host.
pub fn note_foreign_work() {
    ENDED.fetch_add(1, Ordering::Release);
}

/// The path of a program, by `PATH` and then the usual folders. A name with a slash is tried as it is.
pub fn which(program: &str) -> Option<PathBuf> {
    if program.contains('/') {
        return is_executable(Path::new(program)).then(|| program.into());
    }
    let path = std::env::var_os("PATH").unwrap_or_default();
    let folders = std::env::split_paths(&path).chain(std::env::split_paths(USUAL_FOLDERS));
    folders
        .filter(|folder| folder.is_absolute())
        .map(|folder| folder.join(program))
        .find(|path| is_executable(path))
}

pub fn is_executable(path: &Path) -> bool {
    unistd::access(path, AccessFlags::X_OK).is_ok() && path.is_file()
}

/// Who a child runs as.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Credentials {
    pub uid: u32,
    pub gid: u32,
    pub groups: Vec<u32>,
}

impl From<&User> for Credentials {
    fn from(user: &User) -> Self {
        Self { uid: user.uid, gid: user.gid, groups: user.group_ids() }
    }
}

#[derive(Clone, Debug, Default)]
pub enum Input {
    #[default]
    Empty,
    /// This process's own standard input.
    Inherit,
    Bytes(Vec<u8>),
}

#[derive(Clone, Debug)]
pub struct Output {
    pub pid: u32,
    /// The exit status, or the negated number of the signal that ended it.
    pub code: i32,
    pub stdout: Vec<u8>,
    pub stderr: Vec<u8>,
    /// Its process group was killed when the time ran out.
    pub timed_out: bool,
    /// A stream went past [`MAX_OUTPUT`].
    pub truncated: bool,
}

impl Output {
    pub fn success(&self) -> bool {
        self.code == 0 && !self.timed_out
    }
}

/// A program to run. No shell is involved unless it is the program.
pub struct Command {
    inner: std::process::Command,
    input: Input,
    merge_stderr: bool,
    timeout: Option<Duration>,
    credentials: Option<Credentials>,
    umask: Option<u32>,
}

impl Command {
    pub fn new(program: impl AsRef<OsStr>) -> Self {
        let inner = std::process::Command::new(program);
        Self {
            inner,
            input: Input::Empty,
            merge_stderr: false,
            timeout: None,
            credentials: None,
            umask: None,
        }
    }

    pub fn arg(self, argument: impl AsRef<OsStr>) -> Self {
        self.args([argument])
    }

    pub fn args(mut self, arguments: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        self.inner.args(arguments);
        self
    }

    pub fn env(self, name: impl AsRef<OsStr>, value: impl AsRef<OsStr>) -> Self {
        self.envs([(name, value)])
    }

    pub fn envs(mut self, pairs: impl IntoIterator<Item = (impl AsRef<OsStr>, impl AsRef<OsStr>)>) -> Self {
        self.inner.envs(pairs);
        self
    }

    /// Inherits no variable, and forgets those set so far.
    pub fn env_clear(mut self) -> Self {
        self.inner.env_clear();
        self
    }

    pub fn cwd(mut self, folder: impl AsRef<Path>) -> Self {
        self.inner.current_dir(folder);
        self
    }

    pub fn input(self, input: Input) -> Self {
        Self { input, ..self }
    }

    /// Sends standard error down the same pipe as standard output.
    pub fn merge_stderr(self, merge_stderr: bool) -> Self {
        Self { merge_stderr, ..self }
    }

    /// Gives the child a process group of its own, all of which is killed when the time runs out.
    pub fn timeout(self, timeout: impl Into<Option<Duration>>) -> Self {
        Self { timeout: timeout.into(), ..self }
    }

    pub fn credentials(self, credentials: Option<Credentials>) -> Self {
        Self { credentials, ..self }
    }

    pub fn umask(self, umask: Option<u32>) -> Self {
        Self { umask, ..self }
    }

    /// Runs until the child has ended and its output is closed, or until the timeout. It gets the
    /// signals of the thread's [`Stop`], and one that ends the work makes this fail.
    pub fn run(mut self) -> io::Result<Output> {
        let deadline = self.timeout.and_then(|timeout| Instant::now().checked_add(timeout));
        let (stdout, stdout_end) = io::pipe()?;
        if self.merge_stderr {
            self.inner.stderr(stdout_end.try_clone()?);
        } else {
            self.inner.stderr(Stdio::piped());
        }
        let (stdin, input) = match std::mem::take(&mut self.input) {
            Input::Empty => (Stdio::null(), Vec::new()),
            Input::Inherit => (Stdio::inherit(), Vec::new()),
            Input::Bytes(bytes) => (Stdio::piped(), bytes),
        };
        self.inner.stdin(stdin).stdout(stdout_end);
        if deadline.is_some() {
            self.inner.process_group(0);
        }
        let mut child = self.spawn()?;

        let outputs = [Some(stdout.into()), child.stderr.take().map(OwnedFd::from)];
        let (stop, names) = (Stop::current(), outputs.iter().flatten().filter_map(family::pipe_name));
        let hook = stop.on_signal(family::signaller(child.id(), names.collect()));
        let stdin = child.stdin.take().map(OwnedFd::from);
        let captured = pipes::exchange(stdin, &input, outputs, deadline, &stop);
        if captured.is_err() {
            let _ = child.kill();
        }
        let cut_short = captured.as_ref().is_ok_and(|captured| captured.timed_out);
        let (status, timed_out) = finish(&mut child, deadline, cut_short, Some(hook))?;
        stop.check().map_err(io::Error::other)?;
        let pipes::Captured { streams: [stdout, stderr], truncated, .. } = captured?;
        let code = status.code().unwrap_or_else(|| -status.signal().unwrap_or(1));
        Ok(Output { pid: child.id(), code, stdout, stderr, timed_out, truncated })
    }

    /// Starts the child, cut off from this process's input and output, and returns its id.
    pub fn background(mut self) -> io::Result<u32> {
        let deadline = self.timeout.and_then(|timeout| Instant::now().checked_add(timeout));
        self.inner.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).process_group(0);
        let mut child = self.spawn()?;
        let pid = child.id();
        // A daemon would otherwise collect zombies.
        let reaper = thread::Builder::new().name("reaper".into()).stack_size(64 * 1024);
        reaper.spawn(move || finish(&mut child, deadline, false, None))?;
        Ok(pid)
    }

    /// Takes `self` so that our copies of the child's pipe ends are closed on return.
    fn spawn(mut self) -> io::Result<Child> {
        stop::check().map_err(io::Error::other)?;
        let is_us =
            |who: &Credentials| (who.uid, who.gid) == (accounts::current_uid(), accounts::current_gid());
        // Only root may set groups, even to those that it has.
        let credentials = self.credentials.filter(|who| accounts::current_uid() == 0 || !is_us(who));
        if credentials.is_some() || self.umask.is_some() {
            prepare_child(&mut self.inner, credentials, self.umask);
        }
        // A script just written is busy while another thread's child, not yet past exec, holds it open.
        for _ in 0..50 {
            match self.inner.spawn() {
                Err(error) if error.kind() == ErrorKind::ExecutableFileBusy => {
                    thread::sleep(Duration::from_millis(10));
                }
                other => return other,
            }
        }
        self.inner.spawn()
    }
}

#[allow(unsafe_code)]
fn prepare_child(command: &mut std::process::Command, credentials: Option<Credentials>, mask: Option<u32>) {
    let ids = credentials.map(|who| {
        let groups: Vec<_> = who.groups.into_iter().map(Gid::from_raw).collect();
        (Uid::from_raw(who.uid), Gid::from_raw(who.gid), groups)
    });
    let prepare = move || {
        if let Some((uid, gid, groups)) = &ids {
            unistd::setgroups(groups)?;
            unistd::setgid(*gid)?;
            unistd::setuid(*uid)?;
        }
        if let Some(mask) = mask {
            umask(Mode::from_bits_truncate(mask));
        }
        Ok(())
    };
    // SAFETY: between fork and exec the closure only makes system calls; it neither allocates nor locks.
    unsafe { command.pre_exec(prepare) };
}

/// Reaps the child, and says whether it ran out of time.
fn finish(
    child: &mut Child,
    deadline: Option<Instant>,
    cut_short: bool,
    hook: Option<Hook>,
) -> io::Result<(ExitStatus, bool)> {
    let timed_out = match deadline {
        Some(deadline) => cut_short || !ends_by(child, deadline),
        None => false,
    };
    if timed_out {
        // The child is not reaped yet, so the id is still its group's. It may have left the group.
        let _ = killpg(Pid::from_raw(child.id().cast_signed()), Signal::SIGKILL);
        child.kill()?;
    }
    has_ended(child, WaitPidFlag::empty());
    drop(hook);
    let status = child.wait();
    ENDED.fetch_add(1, Ordering::Release);
    Ok((status?, timed_out))
}

/// Does not reap the child, so its id stays its own.
fn has_ended(child: &Child, flags: WaitPidFlag) -> bool {
    let pid = Pid::from_raw(child.id().cast_signed());
    loop {
        match waitid(Id::Pid(pid), flags | WaitPidFlag::WEXITED | WaitPidFlag::WNOWAIT) {
            Err(Errno::EINTR) => {}
            status => return status != Ok(WaitStatus::StillAlive),
        }
    }
}

fn ends_by(child: &Child, deadline: Instant) -> bool {
    let mut pause = Duration::from_micros(50);
    while !has_ended(child, WaitPidFlag::WNOHANG) {
        let Some(left) = deadline.checked_duration_since(Instant::now()) else {
            return false;
        };
        thread::sleep(pause.min(left));
        pause = (pause * 2).min(Duration::from_millis(50));
    }
    true
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shell(script: &str) -> Command {
        Command::new("sh").args(["-c", script])
    }

    #[test]
    fn input_larger_than_a_pipe_comes_back_on_both_streams() {
        let input = vec![b'x'; 1 << 20];
        let output = shell("tee /dev/stderr").input(Input::Bytes(input.clone())).run().unwrap();
        assert!(output.success() && output.stdout == input && output.stderr == input);
        assert_eq!(shell("exit 3").input(Input::Bytes(input)).run().unwrap().code, 3);
    }

    #[test]
    fn settings_reach_the_child() {
        let command = shell("umask; pwd >&2; echo $A; kill -TERM $$").env("A", "b c").cwd("/");
        let output = command.umask(Some(0o027)).merge_stderr(true).run().unwrap();
        assert_eq!((output.stdout.as_slice(), output.code), (&b"0027\n/\nb c\n"[..], -15));
    }

    #[test]
    fn a_timeout_ends_a_child_or_a_grandchild_whatever_it_does_with_the_pipes() {
        for script in ["sleep 1000", "sleep 1000 &", "exec sleep 1000 >&- 2>&-"] {
            assert!(shell(script).timeout(Duration::from_millis(100)).run().unwrap().timed_out, "{script}");
        }
        assert!(shell("true").timeout(Duration::from_secs(1000)).run().unwrap().success());
    }
}
