//! Blocking work, a bounded amount at a time.

use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::{Duration, Instant};

use brine_value::{Error, Result};
use parking_lot::Mutex;
use tokio::sync::oneshot;

/// A share of the blocking threads, so that one kind of work cannot starve another. Callers wait
/// their turn in order. Each connection has one request at a time, which bounds how many wait.
///
/// A thread goes on to the next piece of work by itself, so a busy pool wakes none.
pub(crate) struct Pool(Arc<Shared>);

struct Shared {
    threads: usize,
    patience: Duration,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    waiting: VecDeque<(Instant, Box<dyn Errand>)>,
    /// At this length, the work of callers that have left is cleared out.
    tidy_at: usize,
    running: usize,
    /// Whether a thread has been asked for and has yet to begin.
    is_starting: bool,
}

trait Errand: Send {
    fn is_wanted(&self) -> bool;
    fn run(self: Box<Self>);
}

impl<T: Send, F: FnOnce() -> Result<T> + Send> Errand for (F, oneshot::Sender<Result<T>>) {
    fn is_wanted(&self) -> bool {
        !self.1.is_closed()
    }

    fn run(self: Box<Self>) {
        let (work, done) = *self;
        if let Ok(outcome) = catch_unwind(AssertUnwindSafe(work)) {
            _ = done.send(outcome);
        }
    }
}

impl Pool {
    pub(crate) fn new(threads: usize) -> Self {
        Self::for_the_impatient(threads, Duration::MAX)
    }

    /// For callers that soon give up. Once the first has waited for `patience`, the newest is served
    /// first: in order, each would be served just as it leaves.
    pub(crate) fn for_the_impatient(threads: usize, patience: Duration) -> Self {
        Self(Arc::new(Shared { threads, patience, state: Mutex::default() }))
    }

    /// How much work is running or waiting.
    pub(crate) fn depth(&self) -> usize {
        let state = self.0.state.lock();
        state.running + state.waiting.iter().filter(|(_, errand)| errand.is_wanted()).count()
    }

    /// Dropping the future gives up the place in the queue; work that has begun runs to its end.
    pub(crate) async fn run<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let (done, outcome) = oneshot::channel();
        self.0.add(Box::new((work, done)));
        outcome.await.map_err(|_| Error::execution("the work panicked"))?
    }
}

impl Shared {
    fn add(self: &Arc<Self>, errand: Box<dyn Errand>) {
        let mut state = self.state.lock();
        if state.waiting.len() >= state.tidy_at {
            state.waiting.retain(|(_, errand)| errand.is_wanted());
            state.tidy_at = 2 * state.waiting.len() + 16;
        }
        state.waiting.push_back((Instant::now(), errand));
        self.hire(state);
    }

    fn hire(self: &Arc<Self>, mut state: parking_lot::MutexGuard<State>) {
        if !state.is_starting && state.running < self.threads && !state.waiting.is_empty() {
            state.is_starting = true;
            drop(state);
            let pool = self.clone();
            tokio::task::spawn_blocking(move || pool.work());
        }
    }

    fn work(self: Arc<Self>) {
        let mut state = self.state.lock();
        state.is_starting = false;
        while let Some((since, _)) = state.waiting.front() {
            let is_behind = since.elapsed() > self.patience;
            let next = if is_behind { state.waiting.pop_back() } else { state.waiting.pop_front() };
            let Some((_, errand)) = next.filter(|(_, errand)| errand.is_wanted()) else { continue };
            state.running += 1;
            self.hire(state);
            errand.run();
            state = self.state.lock();
            state.running -= 1;
        }
        // What a burst has grown is not kept.
        state.waiting.shrink_to(16);
    }
}

#[cfg(test)]
mod tests {
    use std::sync::mpsc;

    use super::*;

    /// The order in which three callers are served that wait behind a fourth. The second leaves.
    async fn order(pool: Pool) -> Vec<usize> {
        let (served, (release, released)) = (Arc::new(Mutex::new(Vec::new())), mpsc::channel::<()>());
        let (begin, begun) = oneshot::channel();
        let note = |number| {
            let served = served.clone();
            pool.run(move || {
                served.lock().push(number);
                Ok(())
            })
        };
        let first = pool.run(move || Ok((begin.send(()), released.recv())));
        let others = async {
            begun.await.unwrap();
            let left = async {
                tokio::select! { biased; _ = note(2) => {} () = async {} => {} }
            };
            let go = async {
                assert_eq!(pool.depth(), 3);
                drop(release);
            };
            tokio::join!(biased; note(1), left, note(3), go)
        };
        _ = tokio::join!(first, others);
        served.lock().clone()
    }

    #[tokio::test]
    async fn callers_are_served_in_order_unless_they_would_give_up_first() {
        assert_eq!(order(Pool::new(1)).await, [1, 3]);
        assert_eq!(order(Pool::for_the_impatient(1, Duration::ZERO)).await, [3, 1]);
    }

    #[tokio::test]
    async fn a_panic_costs_no_thread() {
        let pool = Pool::new(1);
        assert!(pool.run::<()>(|| std::panic::resume_unwind(Box::new(()))).await.is_err());
        assert_eq!(pool.run(|| Ok(7)).await, Ok(7));
    }
}
