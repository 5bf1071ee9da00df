//! A bound on what many connections hold between them.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use crate::invalid;

/// What one connection may hold without drawing on the budget, so that ordinary requests still get
/// through when it is spent.
const FREE: usize = 64 << 10;

/// Bytes that connections may have received and not yet handed on. Clones share it.
#[derive(Clone)]
pub struct Budget(Arc<AtomicUsize>);

impl Budget {
    pub fn new(bytes: usize) -> Self {
        Self(Arc::new(AtomicUsize::new(bytes)))
    }
}

/// One connection's part of a budget, given back when dropped.
pub(super) struct Share {
    budget: Budget,
    drawn: usize,
}

impl Share {
    pub(super) fn of(budget: Budget) -> Self {
        Self { budget, drawn: 0 }
    }

    /// Draws or gives back so as to cover `held` bytes.
    pub(super) fn cover(&mut self, held: usize) -> io::Result<()> {
        let needed = held.saturating_sub(FREE);
        if needed != self.drawn {
            let adjust = |left: usize| (left + self.drawn).checked_sub(needed);
            let adjusted = self.budget.0.fetch_update(Ordering::Relaxed, Ordering::Relaxed, adjust);
            adjusted
                .map_err(|_| invalid("too many large messages from unproved peers are arriving at once"))?;
            self.drawn = needed;
        }
        Ok(())
    }
}

impl Drop for Share {
    fn drop(&mut self) {
        self.budget.0.fetch_add(self.drawn, Ordering::Relaxed);
    }
}
