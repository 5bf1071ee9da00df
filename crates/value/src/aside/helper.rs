//! Threads that start on another core.
//!
//! The kernel may queue a new thread behind its busy parent for milliseconds while another core sleeps,
//! above all in a virtual machine. That is as long as the work that these threads are for.
#![allow(unsafe_code)]

use std::cell::Cell;
use std::os::unix::thread::JoinHandleExt;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::Arc;
use std::sync::atomic::{Ordering, fence};
use std::thread::{Builder, JoinHandle, Thread};
use std::time::{Duration, Instant};

use libc::cpu_set_t;
use parking_lot::{Mutex, MutexGuard};

/// The core that a thread starts on.
#[derive(Clone, Copy)]
pub enum Start {
    Elsewhere,
    /// For a parent that is about to wait.
    Here,
}

/// The cores that this thread may run on, and those that a new one is to start on.
#[derive(Clone, Copy)]
struct Cores {
    all: cpu_set_t,
    first: cpu_set_t,
}

impl Cores {
    /// `None` if there is only one.
    fn find(start: Start) -> Option<Self> {
        // SAFETY: a set of zeros is empty, the kernel is told its size, and the core's number is within it.
        unsafe {
            let mut all: cpu_set_t = std::mem::zeroed();
            libc::sched_getaffinity(0, size_of::<cpu_set_t>(), &mut all);
            let here = usize::try_from(libc::sched_getcpu())
                .ok()
                .filter(|core| *core < 8 * size_of::<cpu_set_t>())?;
            let mut others = all;
            libc::CPU_CLR(here, &mut others);
            let mut own: cpu_set_t = std::mem::zeroed();
            libc::CPU_SET(here, &mut own);
            let first = if let Start::Here = start { own } else { others };
            (libc::CPU_COUNT(&others) > 0).then_some(Self { all, first })
        }
    }

    /// `gate` must keep the thread from ending: the handle of one that has ended stands for the caller.
    fn place<T>(&self, thread: &JoinHandle<T>, _gate: MutexGuard<'_, ()>) {
        // SAFETY: the thread is neither joined nor detached. If this fails, it only stays where it is.
        unsafe { libc::pthread_setaffinity_np(thread.as_pthread_t(), size_of::<cpu_set_t>(), &self.first) };
    }

    /// Lets the calling thread run on any again.
    fn release(&self) {
        // SAFETY: the kernel is told the set's size.
        unsafe { libc::sched_setaffinity(0, size_of::<cpu_set_t>(), &self.all) };
    }
}

/// Gives nothing if there is no other core, or no thread to be had.
///
/// # Safety
/// The thread must have finished `work` before anything that `work` borrows is gone.
unsafe fn start<T: Send>(at: Start, name: &str, work: impl FnOnce() -> T + Send) -> Option<JoinHandle<T>> {
    let (cores, gate) = (Cores::find(at)?, Arc::new(Mutex::new(())));
    let (closed, its_gate) = (gate.lock(), gate.clone());
    let work = move || {
        // If it has taken its parent's core, it gives that back here.
        drop(its_gate.lock());
        cores.release();
        work()
    };
    let thread = unsafe { Builder::new().name(name.into()).spawn_unchecked(work) }.ok()?;
    cores.place(&thread, closed);
    Some(thread)
}

/// Starts work that nobody waits for, if there is another core to do it.
pub fn spawn(name: &str, work: impl FnOnce() + Send + 'static) -> Option<Thread> {
    spawn_at(Start::Elsewhere, name, work)
}

pub fn spawn_at(at: Start, name: &str, work: impl FnOnce() + Send + 'static) -> Option<Thread> {
    // SAFETY: it borrows nothing.
    unsafe { start(at, name, work) }.map(|thread| thread.thread().clone())
}

/// Works two things out at once. Without another core, `second` waits its turn.
pub fn both<A, B: Send>(first: impl FnOnce() -> A, second: impl FnOnce() -> B + Send) -> (A, B) {
    let (second, result) = (Mutex::new(Some(second)), Mutex::new(None));
    let work_out =
        || *result.lock() = second.lock().take().map(|second| catch_unwind(AssertUnwindSafe(second)));
    // SAFETY: its work is waited for below, whether or not `first` panics.
    let helper = unsafe { start(Start::Elsewhere, "aside", work_out) };
    let first = catch_unwind(AssertUnwindSafe(first));
    helper.map_or_else(work_out, wait_for_work);
    match (first, result.into_inner()) {
        (Ok(first), Some(Ok(second))) => (first, second),
        (Err(panic), _) | (_, Some(Err(panic))) => resume_unwind(panic),
        (_, None) => unreachable!("one thread takes the second piece of work"),
    }
}

/// The two sides mostly end together. Going to sleep, and waiting for the thread to tidy up, would take longer.
fn wait_for_work(helper: JoinHandle<()>) {
    let began = Instant::now();
    while !helper.is_finished() {
        if began.elapsed() > Duration::from_millis(1) {
            return drop(helper.join());
        }
        std::thread::yield_now();
    }
    fence(Ordering::Acquire);
    LAST_HELPER.set(Ending(Some(helper)));
}

/// A thread that is joined when this is dropped. Detaching one as it ends can crash glibc.
struct Ending(Option<JoinHandle<()>>);

impl Drop for Ending {
    fn drop(&mut self) {
        _ = self.0.take().map(JoinHandle::join);
    }
}

thread_local! {
    static LAST_HELPER: Cell<Ending> = const { Cell::new(Ending(None)) };
}

#[test]
fn a_panic_on_either_side_waits_for_the_other_and_reaches_the_caller() {
    use std::sync::atomic::AtomicBool;
    for first_fails in [true, false] {
        let has_ended = AtomicBool::new(false);
        let side = |fails: bool| {
            assert!(!fails, "as asked");
            std::thread::sleep(std::time::Duration::from_millis(20));
            has_ended.store(true, Ordering::SeqCst);
        };
        assert!(catch_unwind(|| both(|| side(first_fails), || side(!first_fails))).is_err());
        assert!(has_ended.load(Ordering::SeqCst));
    }
}
