//! Moments in which a job only looks at its host.
//!
//! What it saw at the start of one it need not look at again. It has changed nothing since, and a
//! change by someone else counts as if it had come a few milliseconds later.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use brine_os::process;
use parking_lot::Mutex;

use crate::Job;

const LONGEST: Duration = Duration::from_millis(10);
/// A look that takes longer is stuck, perhaps on what the job is about to mend.
const LONGEST_LOOK: Duration = Duration::from_secs(1);

#[derive(Default)]
pub(crate) struct Stirs {
    /// The times that the job may have changed something.
    count: AtomicU64,
    /// Each is held by one of the job's [`Lookout`](crate::Lookout)s during its looks.
    pub(crate) looking: Mutex<Vec<Arc<Mutex<()>>>>,
}

impl Stirs {
    /// With the child processes that have ended.
    pub(crate) fn counts(&self) -> [u64; 2] {
        [self.count.load(Ordering::SeqCst), process::ended()]
    }
}

/// Begin it before the look that it is to vouch for.
#[derive(Clone, Copy)]
pub struct Lull {
    began: Instant,
    counts: [u64; 2],
}

impl Lull {
    pub fn begin(job: &Job) -> Self {
        Self { began: Instant::now(), counts: job.stirs().counts() }
    }

    pub fn lasts(&self, job: &Job) -> bool {
        self.counts == job.stirs().counts() && self.began.elapsed() < LONGEST
    }
}

impl Job {
    /// Does what may change the host, or waits for someone else to. No lull outlasts its start or its end.
    pub fn stirring<T>(&self, work: impl FnOnce() -> T) -> T {
        self.identity().complete_grains();
        self.stirring_cache(work)
    }

    /// The same for what changes only the minion's cache, of which no grain tells.
    pub(crate) fn stirring_cache<T>(&self, work: impl FnOnce() -> T) -> T {
        let stir = || {
            self.stirs().count.fetch_add(1, Ordering::SeqCst);
            self.files().doubt();
        };
        stir();
        // A file that a lookout has open would keep its file system from being unmounted.
        let looking = std::mem::take(&mut *self.stirs().looking.lock());
        let deadline = Instant::now() + LONGEST_LOOK;
        looking.iter().for_each(|looking| drop(looking.try_lock_until(deadline)));
        let done = work();
        stir();
        done
    }
}

/// The most that a built-in function may do. Only those that runs call most are told apart.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Effect {
    /// It looks at the job's own data, or logs.
    None,
    /// It reads the host, or lists the file server.
    Reads,
    /// It changes the minion's cache.
    Cache,
    Any,
}

impl Effect {
    pub(crate) fn of(function: &str) -> Self {
        match function.split_once('.').unwrap_or_default() {
            // It may download its template.
            ("slsutil", "renderer") => Self::Any,
            ("config" | "defaults" | "log" | "match" | "slsutil", _)
            | ("grains" | "pillar", "get" | "item" | "filter_by") => Self::None,
            ("cmd", "has_exec" | "which")
            | ("cp", "list_master" | "list_master_dirs")
            | ("file", "basename" | "directory_exists" | "dirname" | "file_exists" | "join")
            | ("group" | "user", "info") => Self::Reads,
            ("saltutil", "sync_all") => Self::Cache,
            _ => Self::Any,
        }
    }
}
