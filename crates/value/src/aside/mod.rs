//! Giving part of a large piece of work to another core.

mod helper;
mod room;

use std::iter::from_fn;

use parking_lot::Mutex;

pub use self::helper::{Start, both, spawn, spawn_at};
pub use self::room::{fault_in, make_room};

/// With fewer states or results than this, waking another core takes as long as the work that it spares.
pub const MANY: usize = 1000;

/// [`both`], if the work is on [`MANY`] items or more.
pub fn both_if<A, B: Send>(
    items: usize,
    first: impl FnOnce() -> A,
    second: impl FnOnce() -> B + Send,
) -> (A, B) {
    if items < MANY { (first(), second()) } else { both(first, second) }
}

/// What `work` makes of the items, in their order. If they are many, two cores take them in blocks.
pub fn share<T: Send, R: Send>(items: Vec<T>, work: impl Fn(Vec<T>) -> Vec<R> + Sync) -> Vec<R> {
    const BLOCK: usize = 64;
    if items.len() < MANY {
        return work(items);
    }
    let (count, mut items) = (items.len(), items.into_iter());
    let blocks = (0..count.div_ceil(BLOCK)).map(|_| items.by_ref().take(BLOCK).collect());
    let done = each(blocks.collect(), work);
    let mut all = Vec::with_capacity(done.iter().map(Vec::len).sum());
    done.into_iter().for_each(|mut block| all.append(&mut block));
    all
}

/// Maps a few large items on two cores. They start from the two ends, and so each tends to get
/// what it made in an earlier pass.
pub fn each<T: Send, R: Send>(items: Vec<T>, work: impl Fn(T) -> R + Sync) -> Vec<R> {
    let left = Mutex::new(items.into_iter());
    let (mut all, from_end) = both(
        || Vec::from_iter(from_fn(|| left.lock().next()).map(&work)),
        || Vec::from_iter(from_fn(|| left.lock().next_back()).map(&work)),
    );
    all.extend(from_end.into_iter().rev());
    all
}

#[test]
fn shared_work_keeps_its_order() {
    for count in [0, MANY - 1, MANY, 3 * MANY + 1] {
        let evens =
            share((0..count).collect(), |block| block.into_iter().filter(|item| item % 2 == 0).collect());
        assert!(evens.into_iter().eq((0..count).step_by(2)));
    }
}
