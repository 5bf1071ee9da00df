//! Giving part of a large piece of work to another core.

use std::panic::resume_unwind;
use std::thread::Builder;

/// With fewer states or results than this, waking another core takes as long as the work that it spares.
pub const MANY: usize = 1000;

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
