//! Moments in which a job only looks at its host.
//!
//! What it saw at the start of one it need not look at again. It has changed nothing since, and a
//! change by someone else counts as if it had come a millisecond later.

use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use brine_os::process;

use crate::Job;

const LONGEST: Duration = Duration::from_millis(1);

/// Counts the times that a job may have changed something.
#[derive(Default)]
pub(crate) struct Stirs(AtomicU64);

/// Begin it before the look that it is to vouch for.
#[derive(Clone, Copy)]
pub struct Lull {
    began: Instant,
    /// Stirs, and child processes that have ended.
    counts: [u64; 2],
}

impl Lull {
    pub fn begin(job: &Job) -> Self {
        Self { began: Instant::now(), counts: counts(job) }
    }

    pub fn lasts(&self, job: &Job) -> bool {
        self.counts == counts(job) && self.began.elapsed() < LONGEST
    }
}

fn counts(job: &Job) -> [u64; 2] {
    [job.stirs().0.load(Ordering::Acquire), process::ended()]
}

impl Job {
    /// Does what may change the host, or waits for someone else to. No lull outlasts its start or its end.
    pub fn stirring<T>(&self, work: impl FnOnce() -> T) -> T {
        let stir = || {
            self.stirs().0.fetch_add(1, Ordering::AcqRel);
            self.files().doubt();
        };
        stir();
        let done = work();
        stir();
        done
    }
}

/// The built-in functions that templates call most, none of which changes the host.
pub(crate) fn only_looks(function: &str) -> bool {
    let (module, name) = function.split_once('.').unwrap_or_default();
    matches!(module, "config" | "defaults" | "log" | "match" | "slsutil")
        || matches!(module, "grains" | "pillar") && matches!(name, "get" | "item" | "filter_by")
}
