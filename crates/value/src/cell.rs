//! The shared, mutable cell behind lists, dicts and sets.

use std::sync::Arc;

use parking_lot::Mutex;

/// Readers take a snapshot and hold no lock, so `d.update(d)` or a change during a loop cannot
/// deadlock. A writer copies the contents only while a snapshot is alive.
pub(crate) struct Cell<T> {
    contents: Mutex<Arc<T>>,
}

impl<T: Clone> Cell<T> {
    pub(crate) fn new(contents: T) -> Self {
        Self { contents: Mutex::new(Arc::new(contents)) }
    }

    /// A cell that shares its contents with another until either is written to.
    pub(crate) fn sharing(contents: Arc<T>) -> Self {
        Self { contents: Mutex::new(contents) }
    }

    pub(crate) fn replace(&self, contents: T) {
        let _old = std::mem::replace(&mut *self.contents.lock(), Arc::new(contents));
    }

    pub(crate) fn snapshot(&self) -> Arc<T> {
        self.contents.lock().clone()
    }

    /// `look` must not touch this cell again.
    pub(crate) fn read<R>(&self, look: impl FnOnce(&T) -> R) -> R {
        look(&self.contents.lock())
    }

    /// `change` must not touch this cell again.
    pub(crate) fn write<R>(&self, change: impl FnOnce(&mut T) -> R) -> R {
        change(Arc::make_mut(&mut self.contents.lock()))
    }
}

impl<T> Cell<T> {
    /// Empties the cell on a stack that can grow: a template may nest lists a million deep.
    pub(crate) fn release(&mut self, clear: impl FnOnce(&mut T)) {
        if let Some(contents) = Arc::get_mut(self.contents.get_mut()) {
            crate::grow(|| clear(contents));
        }
    }
}
