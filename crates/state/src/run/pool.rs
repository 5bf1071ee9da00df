//! The threads that `parallel: True` states run on.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, Sender, channel};

use parking_lot::Mutex;

/// The most states that run at once, whatever `state_max_parallel` says.
const MOST_THREADS: usize = 512;

type Task<T> = Box<dyn FnOnce() -> T + Send>;

/// Tasks start in the order given. The queue holds at most one entry for each state of the run.
pub(super) struct Pool<T> {
    limit: usize,
    shared: Arc<Mutex<Shared<T>>>,
    results: (Sender<T>, Receiver<T>),
    outstanding: usize,
}

struct Shared<T> {
    queue: VecDeque<Task<T>>,
    workers: usize,
}

impl<T: Send + 'static> Pool<T> {
    /// A `limit` of zero means none.
    pub(super) fn new(limit: usize) -> Self {
        Self {
            limit: if limit == 0 { MOST_THREADS } else { limit.min(MOST_THREADS) },
            shared: Arc::new(Mutex::new(Shared { queue: VecDeque::new(), workers: 0 })),
            results: channel(),
            outstanding: 0,
        }
    }

    /// `task` must not panic.
    pub(super) fn start(&mut self, task: impl FnOnce() -> T + Send + 'static) {
        self.outstanding += 1;
        let mut shared = self.shared.lock();
        shared.queue.push_back(Box::new(task));
        if shared.workers >= self.limit {
            return;
        }
        shared.workers += 1;
        drop(shared);
        let (shared, results) = (self.shared.clone(), self.results.0.clone());
        let spawned = std::thread::Builder::new().name("state".into()).spawn(move || work(&shared, &results));
        if let Err(error) = spawned {
            tracing::warn!("Could not start a thread, so a parallel state runs in its turn: {error}");
            work(&self.shared, &self.results.0);
        }
    }

    pub(super) fn is_idle(&self) -> bool {
        self.outstanding == 0
    }

    /// A result that is already there.
    pub(super) fn poll(&mut self) -> Option<T> {
        if self.outstanding == 0 {
            None
        } else {
            self.results.1.try_recv().ok().inspect(|_| self.outstanding -= 1)
        }
    }

    /// The next result, or `None` if no task is left.
    pub(super) fn wait(&mut self) -> Option<T> {
        self.outstanding = self.outstanding.checked_sub(1)?;
        self.results.1.recv().ok()
    }
}

fn work<T>(shared: &Mutex<Shared<T>>, results: &Sender<T>) {
    let next = || {
        let mut shared = shared.lock();
        let task = shared.queue.pop_front();
        shared.workers -= usize::from(task.is_none());
        task
    };
    while let Some(task) = next() {
        // The receiver outlives every task.
        let _ = results.send(task());
    }
}
