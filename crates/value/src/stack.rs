//! Recursion that cannot overflow the stack.

use std::cell::Cell;

/// What one level of a recursion may use.
const RED_ZONE: usize = 128 << 10;
const SEGMENT: usize = 2 << 20;
/// Every thread that handles values has this and the red zone to spare when it first does.
const SHALLOW: usize = 64 << 10;

thread_local! {
    /// Where the stack stood at the thread's first call.
    static FIRST: Cell<usize> = const { Cell::new(0) };
}

/// Runs one level of a recursion, moving to a new stack segment when the thread's own runs low.
#[inline]
pub fn grow<T>(level: impl FnOnce() -> T) -> T {
    let marker = 0_u8;
    let here = std::ptr::from_ref(&marker).addr();
    if FIRST.get().abs_diff(here) < SHALLOW || has_room(here) { level() } else { on_new_segment(level) }
}

/// On the main thread, the first answer costs a reading of `/proc/self/maps`.
fn has_room(here: usize) -> bool {
    if FIRST.get() == 0 {
        FIRST.set(here);
        return true;
    }
    // The end of a segment is never used, since it could lie within `SHALLOW` of the first call.
    stacker::remaining_stack().is_some_and(|left| left >= RED_ZONE + SHALLOW)
}

#[cold]
#[inline(never)]
fn on_new_segment<T>(level: impl FnOnce() -> T) -> T {
    stacker::grow(SEGMENT, level)
}
