//! The shared, mutable cell behind lists, dicts and sets.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use parking_lot::Mutex;

static WATCHED_CHANGES: AtomicU64 = AtomicU64::new(0);

/// How often this process has changed a container that [`Dict::watched_copy`](crate::Dict::watched_copy) marked.
pub fn watched_changes() -> u64 {
    WATCHED_CHANGES.load(Ordering::SeqCst)
}

/// Readers take a snapshot and hold no lock, so `d.update(d)` or a change during a loop cannot
/// deadlock. A writer copies the contents only while a snapshot is alive.
#[derive(Default)]
pub(crate) struct Cell<T> {
    /// `None` is empty. Many stay so, as most states' changes do.
    contents: Mutex<Option<Arc<T>>>,
    /// The lock orders it: a change either shows in a later snapshot or is counted.
    is_watched: AtomicBool,
    /// It lies here because it fits in the padding.
    pub(crate) flavor: Flavor,
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Flavor {
    pub(crate) is_ordered: bool,
    /// Whether YAMLEX has marked it `!aggregate`.
    pub(crate) aggregates: bool,
}

impl<T: Clone + Default> Cell<T> {
    pub(crate) fn new(contents: T) -> Self {
        Self::sharing(Arc::new(contents), Flavor::default())
    }

    /// A cell that shares its contents with another until either is written to.
    pub(crate) fn sharing(contents: Arc<T>, flavor: Flavor) -> Self {
        Self { contents: Mutex::new(Some(contents)), is_watched: AtomicBool::new(false), flavor }
    }

    pub(crate) fn watch(&self) {
        self.is_watched.store(true, Ordering::Relaxed);
    }

    /// For a cell that nobody else holds yet.
    pub(crate) fn fill(&self, contents: T) {
        let _old = self.contents.lock().replace(Arc::new(contents));
    }

    pub(crate) fn snapshot(&self) -> Arc<T> {
        self.contents.lock().clone().unwrap_or_default()
    }

    /// `look` must not touch this cell again.
    pub(crate) fn read<R>(&self, look: impl FnOnce(&T) -> R) -> R {
        let empty;
        let contents = self.contents.lock();
        look(match contents.as_deref() {
            Some(contents) => contents,
            None => {
                empty = T::default();
                &empty
            }
        })
    }

    /// `change` must not touch this cell again.
    pub(crate) fn write<R>(&self, change: impl FnOnce(&mut T) -> R) -> R {
        let mut contents = self.contents.lock();
        if self.is_watched.load(Ordering::Relaxed) {
            WATCHED_CHANGES.fetch_add(1, Ordering::SeqCst);
        }
        change(Arc::make_mut(contents.get_or_insert_default()))
    }
}

impl<T> Cell<T> {
    /// Empties the cell on a stack that can grow: a template may nest lists a million deep.
    pub(crate) fn release(&mut self) {
        if let Some(contents) = self.contents.get_mut().take() {
            crate::grow(|| drop(contents));
        }
    }
}
