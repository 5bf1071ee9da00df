//! How many connections there may be, so that descriptors are always left for keys, pillar and the store.

use std::sync::Arc;
use std::time::Duration;

use brine_wire::zmtp::SocketType;
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use tokio::sync::{Notify, OwnedSemaphorePermit, Semaphore};
use tokio::time::timeout;

use crate::log::throttled;

/// The descriptors that no connection may have, or half of all if that is less.
const KEPT_FOR_FILES: u64 = 256;
/// One seat in this many is for `ret_port` alone, or a fleet that took all could return nothing.
const KEPT_FOR_REQUESTS: usize = 16;
const ASK_AGAIN: Duration = Duration::from_millis(5);

pub(crate) struct Seats {
    limit: u64,
    all: Arc<Semaphore>,
    for_jobs: Arc<Semaphore>,
    wanted: Notify,
}

/// The right to one connection.
pub(crate) struct Seat(
    #[expect(dead_code, reason = "they act by being dropped")] [Option<OwnedSemaphorePermit>; 2],
);

impl Seats {
    /// Raises the limit on open files towards `max_open_files`, and shares out what it then is.
    pub(crate) fn new(max_open_files: u64) -> Self {
        let raised = getrlimit(Resource::RLIMIT_NOFILE).and_then(|(soft, hard)| {
            setrlimit(Resource::RLIMIT_NOFILE, max_open_files.min(hard).max(soft), hard)
        });
        if let Err(error) = raised {
            tracing::warn!("Could not raise the limit on open files to max_open_files: {error}");
        }
        let limit = getrlimit(Resource::RLIMIT_NOFILE).map_or(max_open_files, |(soft, _)| soft).min(1 << 24);
        let seats = (limit - KEPT_FOR_FILES.min(limit / 2)) as usize;
        let for_jobs = seats - seats.div_ceil(KEPT_FOR_REQUESTS);
        let [all, for_jobs] = [seats, for_jobs].map(|count| Arc::new(Semaphore::new(count)));
        Self { limit, all, for_jobs, wanted: Notify::new() }
    }

    /// Waits for a seat, and asks idle connections to give up theirs.
    pub(crate) async fn take(&self, kind: SocketType) -> Seat {
        let mut for_jobs = None;
        if kind == SocketType::Pub {
            if self.for_jobs.available_permits() == 0 {
                self.report();
            }
            for_jobs = self.for_jobs.clone().acquire_owned().await.ok();
        }
        if let Ok(seat) = self.all.clone().try_acquire_owned() {
            return Seat([Some(seat), for_jobs]);
        }
        self.report();
        let mut seat = std::pin::pin!(self.all.clone().acquire_owned());
        loop {
            self.wanted.notify_one();
            if let Ok(seat) = timeout(ASK_AGAIN, &mut seat).await {
                return Seat([seat.ok(), for_jobs]);
            }
        }
    }

    /// Ends when an idle connection should make room. Whoever has waited longest hears first.
    pub(crate) async fn wanted(&self) {
        self.wanted.notified().await;
    }

    pub(crate) fn report(&self) {
        throttled!(
            error,
            "Out of descriptors at {}, so new connections wait: each minion needs one to three. Raise \
             max_open_files, and the hard limit (LimitNOFILE under systemd, or ulimit -Hn)",
            self.limit
        );
    }
}
