//! Blocking work, a bounded amount at a time.

use std::sync::Arc;

use brine_value::{Error, Result};
use tokio::sync::Semaphore;

/// A share of the blocking threads, so that one kind of work cannot starve another. Callers wait
/// their turn in order. Each connection has one request at a time, which bounds how many wait.
pub(crate) struct Pool(Arc<Semaphore>);

impl Pool {
    pub(crate) fn new(threads: usize) -> Self {
        Self(Arc::new(Semaphore::new(threads)))
    }

    /// How much work is running or waiting. Each holds the semaphore once.
    pub(crate) fn depth(&self) -> usize {
        Arc::strong_count(&self.0) - 1
    }

    /// Dropping the future gives up the place in the queue; work that has begun runs to its end.
    pub(crate) async fn run<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let turn =
            self.0.clone().acquire_owned().await.map_err(|error| Error::execution(error.to_string()))?;
        let running = tokio::task::spawn_blocking(move || {
            let _turn = turn;
            work()
        });
        running.await.map_err(|error| Error::execution(error.to_string()))?
    }
}
