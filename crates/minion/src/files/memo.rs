//! Answers that last for one job.

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::Arc;

use brine_value::Result;
use parking_lot::Mutex;

/// The most answers of one kind that a job remembers. Past it, the master is asked each time.
const MAX_ANSWERS: usize = 200_000;

pub struct Memo<K, V>(Mutex<HashMap<K, Arc<Mutex<Option<V>>>>>);

impl<K, V> Default for Memo<K, V> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<K: Hash + Eq, V: Clone> Memo<K, V> {
    /// Threads that want the same key wait for one answer; other keys go on. A failure is not kept.
    pub fn get(&self, key: K, ask: impl FnOnce() -> Result<V>) -> Result<V> {
        let slot = self.slot(key);
        let mut answer = slot.lock();
        match &*answer {
            Some(known) => Ok(known.clone()),
            None => Ok(answer.insert(ask()?).clone()),
        }
    }

    /// The answer, if it has come.
    pub fn known(&self, key: &K) -> Option<V> {
        self.0.lock().get(key)?.try_lock()?.clone()
    }

    /// Whether it has been asked for, even if the answer has yet to come.
    pub fn has(&self, key: &K) -> bool {
        self.0.lock().contains_key(key)
    }

    pub fn forget(&self, key: &K) {
        self.0.lock().remove(key);
    }

    fn slot(&self, key: K) -> Arc<Mutex<Option<V>>> {
        let mut slots = self.0.lock();
        if slots.len() < MAX_ANSWERS {
            slots.entry(key).or_default().clone()
        } else {
            slots.get(&key).cloned().unwrap_or_default()
        }
    }
}
