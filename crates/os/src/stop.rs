//! Stopping work that runs on threads, as a signal would stop a process.
//!
//! A thread does its work inside [`Stop::scope`]. Child processes, downloads and [`sleep`] find the
//! token there, so no caller can forget to pass it on. A thread that starts another must carry
//! [`Stop::current`] over to it.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicI32, Ordering};
use std::time::Duration;

use brine_value::{Error, Result};
pub use nix::sys::signal::Signal;
use parking_lot::{Condvar, Mutex};

use crate::process::family;

/// How long children have to end on a signal that they can catch, before they are killed.
pub const GRACE: Duration = Duration::from_secs(5);

thread_local! {
    static CURRENT: RefCell<Option<Stop>> = const { RefCell::new(None) };
}

/// A clone is the same token.
#[derive(Clone, Default)]
pub struct Stop(Arc<Shared>);

#[derive(Default)]
struct Shared {
    /// The first signal that ended the work, or zero.
    cause: AtomicI32,
    state: Mutex<State>,
    stopped: Condvar,
}

#[derive(Default)]
struct State {
    hooks: BTreeMap<u64, Box<dyn Fn(Signal) + Send>>,
    last_hook: u64,
    /// What a hook that comes late is told.
    harshest: Option<Signal>,
}

/// Once this is dropped, its function is not running and is never called again.
#[must_use]
pub struct Hook(Stop, u64);

impl Drop for Hook {
    fn drop(&mut self) {
        self.0.0.state.lock().hooks.remove(&self.1);
    }
}

/// Whether a process that does not catch this signal ends.
pub fn is_fatal(signal: Signal) -> bool {
    use Signal::*;
    !matches!(signal, SIGCHLD | SIGCONT | SIGSTOP | SIGTSTP | SIGTTIN | SIGTTOU | SIGURG | SIGWINCH)
}

impl Stop {
    /// This thread's token. Outside every scope, one that nobody else holds.
    pub fn current() -> Self {
        CURRENT.with_borrow(Clone::clone).unwrap_or_default()
    }

    /// Does `work` under this token. Cleaning up that must not be stopped takes a new one.
    pub fn scope<T>(&self, work: impl FnOnce() -> T) -> T {
        struct Restore(Option<Stop>);
        impl Drop for Restore {
            fn drop(&mut self) {
                CURRENT.set(self.0.take());
            }
        }
        let _outer = Restore(CURRENT.replace(Some(self.clone())));
        work()
    }

    /// Passes a signal to every hook. A fatal one also ends the work, and `SIGKILL` follows it
    /// after [`GRACE`].
    pub fn signal(&self, signal: Signal) {
        let mut state = self.0.state.lock();
        if is_fatal(signal) && state.harshest.is_none() {
            self.0.cause.store(signal as i32, Ordering::Release);
            state.harshest = Some(signal);
            self.0.stopped.notify_all();
            if signal != Signal::SIGKILL {
                self.kill_later();
            }
        }
        if signal == Signal::SIGKILL {
            state.harshest = Some(signal);
        }
        state.hooks.values().for_each(|hook| hook(signal));
    }

    fn kill_later(&self) {
        let stop = self.clone();
        let started = std::thread::Builder::new().name("grace".into()).spawn(move || {
            std::thread::sleep(GRACE);
            stop.signal(Signal::SIGKILL);
        });
        if let Err(error) = started {
            tracing::warn!("A child that ignores the signal will not be killed: {error}");
        }
    }

    /// The signal that ended the work, if one has.
    pub fn cause(&self) -> Option<Signal> {
        Signal::try_from(self.0.cause.load(Ordering::Acquire)).ok()
    }

    pub(crate) fn is_killed(&self) -> bool {
        self.cause().is_some() && self.0.state.lock().harshest == Some(Signal::SIGKILL)
    }

    /// Fails once the work is to end.
    pub fn check(&self) -> Result<()> {
        let stopped = |signal| Error::execution(format!("The job was stopped by signal {}", signal as i32));
        self.cause().map_or(Ok(()), |signal| Err(stopped(signal)))
    }

    /// Fails as soon as the work is to end.
    pub fn sleep(&self, length: Duration) -> Result<()> {
        let mut state = self.0.state.lock();
        self.0.stopped.wait_while_for(&mut state, |state| state.harshest.is_none(), length);
        self.check()
    }

    /// Has `hook` called with each signal, and at once if the work is already to end. It runs on
    /// the signalling thread, and must neither block nor use this token.
    pub fn on_signal(&self, hook: impl Fn(Signal) + Send + 'static) -> Hook {
        let mut state = self.0.state.lock();
        state.harshest.into_iter().for_each(&hook);
        let number = state.last_hook + 1;
        state.last_hook = number;
        state.hooks.insert(number, Box::new(hook));
        Hook(self.clone(), number)
    }

    /// Passes signals on to a child and its descendants. Drop the hook before the child is reaped,
    /// after which its id may be another's.
    pub fn pass_to(&self, child: u32) -> Hook {
        self.on_signal(family::signaller(child, Vec::new()))
    }
}

/// [`Stop::check`] on this thread's token.
pub fn check() -> Result<()> {
    CURRENT.with_borrow(|stop| stop.as_ref().map_or(Ok(()), Stop::check))
}

/// [`Stop::sleep`] on this thread's token.
pub fn sleep(length: Duration) -> Result<()> {
    Stop::current().sleep(length)
}
