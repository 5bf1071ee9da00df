//! A bounded queue that says when it is behind.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use brine_value::{Dict, dict};
use parking_lot::{Condvar, Mutex};

const MOST_BYTES: usize = 64 << 20;
/// A queue whose oldest item has waited this long is behind. It says so this often.
const LATE: Duration = Duration::from_secs(10);

pub(super) struct Queue<T> {
    name: &'static str,
    limit: usize,
    state: Mutex<State<T>>,
    filled: Condvar,
}

struct State<T> {
    items: VecDeque<(Instant, usize, T)>,
    bytes: usize,
    dropped: u64,
    /// Set for as long as the queue is behind.
    alarm: Option<Alarm>,
}

struct Alarm {
    said: Instant,
    has_dropped: bool,
}

/// What the queue has to say.
pub(super) struct Notice {
    pub(super) is_behind: bool,
    pub(super) status: Dict,
}

impl<T> Queue<T> {
    pub(super) fn new(name: &'static str, limit: usize) -> Self {
        let state = State { items: VecDeque::new(), bytes: 0, dropped: 0, alarm: None };
        Self { name, limit: limit.max(1), state: Mutex::new(state), filled: Condvar::new() }
    }

    /// Never waits. A full queue drops the new item.
    pub(super) fn push(&self, item: T, bytes: usize) -> Option<Notice> {
        let mut state = self.state.lock();
        let is_full = state.items.len() >= self.limit || state.bytes >= MOST_BYTES;
        if is_full {
            state.dropped += 1;
        } else {
            state.items.push_back((Instant::now(), bytes, item));
            state.bytes += bytes;
            self.filled.notify_one();
        }
        self.review(&mut state, is_full)
    }

    pub(super) fn pop(&self) -> (T, Option<Notice>) {
        let mut state = self.state.lock();
        loop {
            if let Some((_, bytes, item)) = state.items.pop_front() {
                state.bytes -= bytes;
                return (item, self.review(&mut state, false));
            }
            self.filled.wait(&mut state);
        }
    }

    /// For a queue that stands still, with nothing pushed or popped.
    pub(super) fn look(&self) -> Option<Notice> {
        self.review(&mut self.state.lock(), false)
    }

    pub(super) fn status(&self) -> Dict {
        self.describe(&self.state.lock())
    }

    fn review(&self, state: &mut State<T>, has_dropped: bool) -> Option<Notice> {
        if state.items.is_empty() {
            return state.alarm.take().map(|_| Notice { is_behind: false, status: self.describe(state) });
        }
        let is_due = match &state.alarm {
            None => has_dropped || state.items.len() > self.limit.div_ceil(2) || state.longest_wait() >= LATE,
            Some(alarm) => (has_dropped && !alarm.has_dropped) || alarm.said.elapsed() >= LATE,
        };
        is_due.then(|| {
            let has_dropped = has_dropped || state.alarm.as_ref().is_some_and(|alarm| alarm.has_dropped);
            state.alarm = Some(Alarm { said: Instant::now(), has_dropped });
            Notice { is_behind: true, status: self.describe(state) }
        })
    }

    fn describe(&self, state: &State<T>) -> Dict {
        dict! {
            "queue" => self.name, "behind" => state.alarm.is_some(), "waiting" => state.items.len(),
            "limit" => self.limit, "oldest_seconds" => state.longest_wait().as_secs(), "dropped" => state.dropped,
        }
    }
}

impl<T> State<T> {
    fn longest_wait(&self) -> Duration {
        self.items.front().map_or(Duration::ZERO, |(since, ..)| since.elapsed())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_speaks_when_half_full_at_the_first_drop_and_when_empty() {
        let queue = Queue::new("test", 4);
        let said: Vec<_> = (0..7).map(|item| queue.push(item, 0).is_some()).collect();
        assert_eq!(said, [false, false, true, false, true, false, false]);
        assert_eq!(queue.status().get("dropped"), Some(3.into()));
        let popped =
            [(); 4].map(|()| queue.pop()).map(|(item, notice)| (item, notice.map(|one| one.is_behind)));
        assert_eq!(popped, [(0, None), (1, None), (2, None), (3, Some(false))]);
    }

    #[test]
    fn large_items_fill_it_early() {
        let queue = Queue::new("test", 100);
        assert!(queue.push((), MOST_BYTES).is_none());
        assert!(queue.push((), 1).is_some_and(|notice| notice.status.get("dropped") == Some(1.into())));
    }
}
