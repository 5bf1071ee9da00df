//! Making senders wait: a long message stays in its socket until there is room for it.

use std::sync::Arc;

use tokio::sync::{OwnedSemaphorePermit, Semaphore};

/// A message up to this size is read without a [`Turn`].
pub const SHORT_MESSAGE: usize = 4096;

/// Bytes of long messages that connections may be reading or working on. Clones share it.
///
/// Turns are given in order. One is given up whenever its peer makes it wait, so a slow or silent
/// peer holds up nobody.
#[derive(Clone)]
pub struct Valve {
    room: Arc<Semaphore>,
    /// A longer message counts as this long, so that it does not shut out all others.
    most: u32,
}

/// A message's room, until this is dropped.
pub struct Turn(#[expect(dead_code, reason = "it acts by being dropped")] OwnedSemaphorePermit);

impl Valve {
    pub fn new(bytes: u32) -> Self {
        Self { room: Arc::new(Semaphore::new(bytes as usize)), most: bytes.div_ceil(4) }
    }

    pub(super) async fn turn(&self, length: usize) -> Option<Turn> {
        let needed = u32::try_from(length).map_or(self.most, |length| length.min(self.most));
        self.room.clone().acquire_many_owned(needed).await.ok().map(Turn)
    }
}
