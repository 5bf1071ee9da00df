//! A thread for each job, within bounds.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use brine_config::{Options, opt};
use parking_lot::{Condvar, Mutex};

use super::task::Task;
use crate::running::Entry;

/// How many jobs run at once when `process_count_max` is not set.
const MAX_RUNNING: usize = 256;
/// How many may wait their turn. One more is refused, with a return that says so.
const MAX_WAITING: usize = 512;
/// Threads beyond the limit for refusals and `saltutil.find_job`. With these busy too, a job is
/// dropped and logged.
const SPARE_THREADS: usize = 32;
const STACK_SIZE: usize = 8 << 20;

pub struct Workers {
    limit: usize,
    load: Mutex<Load>,
    ended: Condvar,
}

#[derive(Default)]
struct Load {
    running: usize,
    spare: usize,
    waiting: VecDeque<(Task, Entry)>,
}

impl Workers {
    pub fn new(options: &Options) -> Arc<Self> {
        let limit = usize::try_from(options.get(opt::PROCESS_COUNT_MAX)).ok().filter(|limit| *limit > 0);
        Arc::new(Self { limit: limit.unwrap_or(MAX_RUNNING), load: Mutex::default(), ended: Condvar::new() })
    }

    /// Never waits. From now on the job is listed as running, so `salt` keeps waiting for it.
    pub fn start(self: &Arc<Self>, task: Task) {
        let (jid, entry, workers) = (task.job.jid.clone(), task.enter(), self.clone());
        let thread = std::thread::Builder::new().name(format!("job {jid}")).stack_size(STACK_SIZE);
        let mut load = self.load.lock();
        let started = if load.running < self.limit {
            thread.spawn(move || workers.work(task, entry)).map(|_| load.running += 1)
        } else if !task.is_status_query() && load.waiting.len() < MAX_WAITING {
            task.postpone();
            return load.waiting.push_back((task, entry));
        } else if load.spare < SPARE_THREADS {
            thread.spawn(move || workers.work_spare(&task, entry)).map(|_| load.spare += 1)
        } else {
            Err(std::io::Error::other("the minion has too many jobs"))
        };
        if let Err(error) = started {
            tracing::error!("Job {jid} was dropped: {error}");
        }
    }

    fn work(&self, task: Task, entry: Entry) {
        let mut next = Some((task, entry));
        while let Some((task, entry)) = next {
            task.run(entry);
            let mut load = self.load.lock();
            next = load.waiting.pop_front();
            load.running -= usize::from(next.is_none());
        }
        self.ended.notify_all();
    }

    fn work_spare(&self, task: &Task, entry: Entry) {
        if task.is_status_query() {
            task.run(entry);
        } else {
            drop(entry);
            task.refuse(&format!("{} jobs are running and {MAX_WAITING} are waiting", self.limit));
        }
        self.load.lock().spare -= 1;
        self.ended.notify_all();
    }

    /// Returns whether no job was left running by then.
    pub fn wait_until_idle(&self, patience: Duration) -> bool {
        let is_busy = |load: &mut Load| load.running + load.spare > 0;
        !self.ended.wait_while_for(&mut self.load.lock(), is_busy, patience).timed_out()
    }

    /// Starts no more jobs, and waits for those that run. Returns how many did not end.
    pub fn finish(&self, grace: Duration) -> usize {
        let mut load = self.load.lock();
        let never_started = std::mem::take(&mut load.waiting).len();
        self.ended.wait_while_for(&mut load, |load| load.running + load.spare > 0, grace);
        never_started + load.running + load.spare
    }
}
