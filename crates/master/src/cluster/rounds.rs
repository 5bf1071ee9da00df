//! Work that one thread does over and over, and that any number of tasks can wait for.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use brine_store::postgres::Bell;
use tokio::sync::watch;

/// One round serves all who asked before it began.
pub(super) struct Rounds {
    bell: Arc<Bell>,
    asked: AtomicU64,
    /// The last ticket that was served, and whether that round went well.
    served: watch::Sender<(u64, bool)>,
}

impl Rounds {
    pub(super) fn new(bell: Arc<Bell>) -> Self {
        Self { bell, asked: AtomicU64::new(0), served: watch::Sender::new((0, true)) }
    }

    /// Whether a round that began after this call went well.
    pub(super) async fn next(&self) -> bool {
        let ticket = self.ask();
        self.served.subscribe().wait_for(|(served, _)| *served >= ticket).await.is_ok_and(|round| round.1)
    }

    /// Waits through any that go badly.
    pub(super) async fn next_good(&self) {
        let ticket = self.ask();
        _ = self.served.subscribe().wait_for(|(served, went_well)| *served >= ticket && *went_well).await;
    }

    pub(super) fn went_well(&self) -> bool {
        self.served.borrow().1
    }

    fn ask(&self) -> u64 {
        let ticket = self.asked.fetch_add(1, Ordering::SeqCst) + 1;
        self.bell.ring();
        ticket
    }

    /// Does a round when one is asked for, or else after `longest`. Gives whether it went well.
    pub(super) fn serve(&self, longest: Duration, round: impl FnOnce() -> bool) -> bool {
        self.bell.wait(longest);
        let ticket = self.asked.load(Ordering::SeqCst);
        let went_well = round();
        self.served.send_replace((ticket, went_well));
        went_well
    }
}
