//! Which child serves a call.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Weak};
use std::thread::{self, ThreadId};
use std::time::{Duration, Instant};

use brine_job::Job;
use brine_job::extension::Kind;
use brine_value::{Dict, Error, Result, dict};
use parking_lot::{Mutex, ReentrantMutex};

use crate::child::Child;

/// How many children an identity keeps for its next jobs, and for how long. Any more are ended.
const MAX_IDLE: usize = 2;
const IDLE_TIME: Duration = Duration::from_secs(60);
/// How often a job that waits for the resident looks whether it has been stopped.
const GLANCE: Duration = Duration::from_millis(100);

/// An identity's children, between jobs.
#[derive(Default)]
pub(crate) struct Pool {
    idle: Mutex<Idle>,
    last_serial: AtomicU64,
    /// A proxy module keeps its connection in a global, so once one is used, a single child serves
    /// every call of the identity, in turn.
    has_device: AtomicBool,
    resident: Mutex<Option<Arc<Child>>>,
    turn: ReentrantMutex<()>,
    reloads: AtomicU64,
}

#[derive(Default)]
struct Idle {
    children: Vec<(Instant, Arc<Child>)>,
    is_swept: bool,
}

impl Pool {
    pub(crate) fn resident_pid(&self) -> Option<u32> {
        self.resident.lock().as_ref().filter(|child| child.is_usable()).map(|child| child.pid())
    }

    fn take(&self, job: &Job) -> Result<Arc<Child>> {
        let idle =
            std::iter::from_fn(|| self.idle.lock().children.pop()).find(|(_, child)| child.is_usable());
        idle.map_or_else(|| Child::start(job.options()).map(Arc::new), |(_, child)| Ok(child))
    }

    fn keep(self: &Arc<Self>, child: Arc<Child>) {
        let mut idle = self.idle.lock();
        if !idle.is_swept {
            let pool = Arc::downgrade(self);
            let sweeper = thread::Builder::new().name("python-idle".into()).stack_size(128 * 1024);
            idle.is_swept = sweeper.spawn(move || sweep(&pool)).is_ok();
        }
        if idle.is_swept && idle.children.len() < MAX_IDLE {
            idle.children.push((Instant::now(), child));
        }
    }

    fn with_resident<T>(&self, job: &Job, work: impl FnOnce(&Child) -> Result<T>) -> Result<T> {
        if job.children().is_parallel
            && job.caller::<Waiting>().is_some()
            && !self.turn.is_owned_by_current_thread()
        {
            return Err(Error::execution(
                "A parallel state cannot use Python here: the device's one Python process is waiting for this state run",
            ));
        }
        let _turn = loop {
            job.stop().check()?;
            if let Some(turn) = self.turn.try_lock_for(GLANCE) {
                break turn;
            }
        };
        let present = self.resident.lock().clone().filter(|child| child.is_usable());
        let child = present.map_or_else(|| self.take(job), Ok)?;
        *self.resident.lock() = Some(child.clone());
        work(&child)
    }
}

fn sweep(pool: &Weak<Pool>) {
    loop {
        thread::sleep(Duration::from_secs(1));
        let Some(pool) = pool.upgrade() else { return };
        let mut idle = pool.idle.lock();
        idle.children.retain(|(since, child)| since.elapsed() < IDLE_TIME && child.is_usable());
        idle.is_swept = !idle.children.is_empty();
        if !idle.is_swept {
            return;
        }
    }
}

/// Marks the job of a function that an extension has called.
pub(crate) struct Waiting;

/// A job's children. The main one holds its `__context__`; the rest serve parallel states.
pub(crate) struct Crew {
    pool: Arc<Pool>,
    pub(crate) serial: u64,
    seats: Mutex<Vec<Seat>>,
    reloads: AtomicU64,
}

struct Seat {
    child: Arc<Child>,
    user: Option<ThreadId>,
    is_main: bool,
}

/// Frees a thread's seat when its outermost call ends, in whatever way.
struct Leave<'a>(&'a Crew);

impl Drop for Leave<'_> {
    fn drop(&mut self) {
        let (mut seats, me) = (self.0.seats.lock(), Some(thread::current().id()));
        seats.retain(|seat| seat.user != me || seat.child.is_usable());
        seats.iter_mut().filter(|seat| seat.user == me).for_each(|seat| seat.user = None);
    }
}

impl Crew {
    pub(crate) fn new(pool: Arc<Pool>) -> Self {
        let serial = pool.last_serial.fetch_add(1, Ordering::Relaxed) + 1;
        Self { pool, serial, seats: Mutex::default(), reloads: AtomicU64::new(0) }
    }

    pub(crate) fn draws_on(&self, pool: &Arc<Pool>) -> bool {
        Arc::ptr_eq(&self.pool, pool)
    }

    pub(crate) fn reload(&self) {
        self.pool.reloads.fetch_add(1, Ordering::Relaxed);
        if !self.seats.lock().is_empty() {
            self.reloads.fetch_add(1, Ordering::Relaxed);
        }
    }

    /// Tells a child when to forget what it has loaded.
    pub(crate) fn heading(&self) -> Dict {
        let is_resident = self.pool.has_device.load(Ordering::Relaxed);
        let reloads = if is_resident { &self.pool.reloads } else { &self.reloads };
        dict! { "job" => self.serial, "is_resident" => is_resident, "generation" => reloads.load(Ordering::Relaxed) }
    }

    /// A nested call gets the child that is waiting for it. No call waits for another's, but for a device.
    pub(crate) fn with_child<T>(
        &self,
        job: &Job,
        kind: Kind,
        work: impl FnOnce(&Child) -> Result<T>,
    ) -> Result<T> {
        if self.pool.has_device.fetch_or(kind == Kind::Proxy, Ordering::Relaxed) || kind == Kind::Proxy {
            return self.pool.with_resident(job, work);
        }
        let (mut seats, user) = (self.seats.lock(), Some(thread::current().id()));
        if let Some(child) = seats.iter().find(|seat| seat.user == user).map(|seat| seat.child.clone()) {
            drop(seats);
            return work(&child);
        }
        seats.retain(|seat| seat.user.is_some() || seat.child.is_usable());
        let is_main =
            !job.children().is_parallel && seats.iter().all(|seat| !seat.is_main || seat.user.is_none());
        let free = seats.iter_mut().find(|seat| seat.user.is_none() && seat.is_main == is_main).map(|seat| {
            seat.user = user;
            seat.child.clone()
        });
        drop(seats);
        let _leave = Leave(self);
        let child = match free {
            Some(child) => child,
            None => {
                let child = self.pool.take(job)?;
                self.seats.lock().push(Seat { child: child.clone(), user, is_main });
                child
            }
        };
        work(&child)
    }
}

impl Drop for Crew {
    fn drop(&mut self) {
        // A child that was told to reload may hold libraries that the job has since replaced.
        if *self.reloads.get_mut() == 0 {
            let seats = self.seats.get_mut().drain(..).filter(|seat| seat.child.is_usable());
            seats.for_each(|seat| self.pool.keep(seat.child));
        }
    }
}
