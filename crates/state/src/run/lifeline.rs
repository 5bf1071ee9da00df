//! Noticing that a run might restart the daemon that it runs in.

use std::sync::atomic::{AtomicBool, Ordering};

use brine_job::Job;
use brine_os::stop::Signal;
use brine_value::Value;
use parking_lot::Mutex;

use crate::low::Chunk;

/// Where a state says what it acts on.
const SUBJECTS: [&str; 5] = ["name", "pkgs", "sources", "source", "args"];

/// Kept in a job's context by a daemon that can start the job afresh in a process of its own.
#[derive(Default)]
pub struct Lifeline {
    /// Emptied by the job's first run, after which the job cannot start afresh.
    services: Mutex<Vec<String>>,
    is_at_risk: AtomicBool,
}

impl Lifeline {
    /// Has the job stopped before its first state, if any state might restart one of `services`.
    pub fn guard(&self, services: &[String]) {
        *self.services.lock() = services.to_vec();
    }

    /// Whether the job was stopped for that reason.
    pub fn is_at_risk(&self) -> bool {
        self.is_at_risk.load(Ordering::Relaxed)
    }

    /// Whether a function or a state of this module can restart a service.
    pub fn concerns(module: &str) -> bool {
        matches!(module, "service" | "cmd" | "pkg" | "module" | "supervisord" | "process" | "ps")
    }

    /// Installing or removing Brine's own package restarts the services too.
    pub fn is_named(services: &[String], module: &str, value: &Value) -> bool {
        let text = value.to_string();
        let mut words = text.split(|c: char| !c.is_alphanumeric());
        services.iter().any(|service| text.contains(service))
            || module == "pkg" && words.any(|word| word == "brine")
    }

    pub(super) fn inspect(job: &Job, chunks: &[Chunk]) {
        let lifeline = job.context::<Self>();
        let services = std::mem::take(&mut *lifeline.services.lock());
        let threatens = |chunk: &Chunk| match (&*chunk.module, &*chunk.function) {
            ("pkg", "uptodate") => true,
            ("module", _) => Self::is_named(&services, "module", &(&*chunk.low).into()),
            (module, _) => {
                let mut subjects = SUBJECTS.iter().filter_map(|key| chunk.low.get(*key));
                Self::concerns(module) && subjects.any(|subject| Self::is_named(&services, module, &subject))
            }
        };
        if !services.is_empty() && job.stop().cause().is_none() && chunks.iter().any(threatens) {
            lifeline.is_at_risk.store(true, Ordering::Relaxed);
            job.stop().signal(Signal::SIGKILL);
        }
    }
}
