//! Giving part of a large piece of work to another core.

use std::panic::resume_unwind;
use std::thread::Builder;

/// With fewer items than this, starting a thread costs more than it saves.
pub const MANY: usize = 200;

/// Frees something that is made of about `items` containers.
pub fn discard(items: usize, garbage: impl Send + 'static) {
    if items >= MANY {
        // If there is no thread to be had, the closure is dropped here.
        _ = Builder::new().name("discard".into()).spawn(move || drop(garbage));
    }
}

/// Works two things out at once. If there is no thread to be had, `second` waits its turn.
pub fn both<A, B: Send>(first: impl FnOnce() -> A, second: impl Fn() -> B + Sync) -> (A, B) {
    std::thread::scope(|threads| {
        let helper = Builder::new().name("aside".into()).spawn_scoped(threads, &second);
        let first = first();
        (
            first,
            helper.map_or_else(
                |_| second(),
                |helper| helper.join().unwrap_or_else(|panic| resume_unwind(panic)),
            ),
        )
    })
}

/// Does `chore`, which concerns `items` containers, and `work`. Both are over when it returns.
pub fn beside<T>(items: usize, chore: impl Fn() + Sync, work: impl FnOnce() -> T) -> T {
    if items >= MANY {
        return both(work, chore).0;
    }
    chore();
    work()
}
