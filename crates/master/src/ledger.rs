//! The one writer of the store. Whatever waits while it commits goes into its next transaction.

use std::thread::JoinHandle;

use brine_store::{Change, Store};
use brine_value::{Error, Result};
use tokio::sync::{mpsc, oneshot};

/// How many writes may wait. Past this, senders wait too, and so do the minions behind them.
const MAX_QUEUE: usize = 1024;

enum Order {
    Write(Vec<Change>, oneshot::Sender<Result<()>>),
    Stop,
}

pub(crate) struct Ledger(mpsc::Sender<Order>);

impl Ledger {
    pub(crate) fn start(store: Store) -> Result<(Self, JoinHandle<()>)> {
        let (sender, orders) = mpsc::channel(MAX_QUEUE);
        let thread =
            std::thread::Builder::new().name("store".into()).spawn(move || write_all(&store, orders));
        Ok((
            Self(sender),
            thread.map_err(|error| Error::execution(format!("cannot start a thread: {error}")))?,
        ))
    }

    /// Ends once the changes are committed. They are applied in the order of the calls.
    pub(crate) async fn write(&self, changes: Vec<Change>) -> Result<()> {
        let (done, outcome) = oneshot::channel();
        self.0.send(Order::Write(changes, done)).await.map_err(stopped)?;
        outcome.await.map_err(stopped)?
    }

    /// [`write`](Self::write) for blocking code, in two steps: this queues the changes, and what it
    /// returns waits for the commit.
    pub(crate) fn queue(&self, changes: Vec<Change>) -> Result<impl FnOnce() -> Result<()> + use<>> {
        let (done, outcome) = oneshot::channel();
        self.0.blocking_send(Order::Write(changes, done)).map_err(stopped)?;
        Ok(move || outcome.blocking_recv().map_err(stopped)?)
    }

    pub(crate) fn has_stopped(&self) -> bool {
        self.0.is_closed()
    }

    /// Has the thread end after what is already queued.
    pub(crate) async fn stop(&self) {
        // If this fails, it has ended already.
        let _ = self.0.send(Order::Stop).await;
    }
}

fn stopped<T>(_: T) -> Error {
    Error::execution("the master is stopping")
}

fn write_all(store: &Store, mut queue: mpsc::Receiver<Order>) {
    let mut orders = Vec::new();
    while queue.blocking_recv_many(&mut orders, MAX_QUEUE) > 0 {
        let outcome = store.write(orders.iter().flat_map(|order| match order {
            Order::Write(changes, _) => changes.as_slice(),
            Order::Stop => &[],
        }));
        for order in orders.drain(..) {
            match order {
                Order::Write(_, done) => drop(done.send(outcome.clone())),
                Order::Stop => queue.close(),
            }
        }
    }
}
