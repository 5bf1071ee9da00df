//! The first small blocks of a process, side by side.
//!
//! mimalloc starts two or three pages for each size, and a short command spends much of its time on
//! faulting them in one by one.

use std::cell::UnsafeCell;
use std::sync::atomic::{AtomicUsize, Ordering};

use nix::libc;

const SIZE: usize = 512 << 10;
/// How much is faulted in at once.
const STRIDE: usize = 32 << 10;

#[repr(align(4096))]
struct Nursery(UnsafeCell<[u8; SIZE]>);

// SAFETY: each byte is handed out once.
unsafe impl Sync for Nursery {}

static NURSERY: Nursery = Nursery(UnsafeCell::new([0; SIZE]));
static USED: AtomicUsize = AtomicUsize::new(0);

/// A block that is aligned as well as all the sizes so far. `bytes` is less than a stride.
#[inline]
pub fn take(bytes: usize) -> Option<*mut u8> {
    let fits = |used| Some(used + bytes).filter(|end| *end <= SIZE);
    let start = USED.fetch_update(Ordering::Relaxed, Ordering::Relaxed, fits).ok()?;
    let at = |offset| NURSERY.0.get().cast::<u8>().wrapping_add(offset);
    let next = start.next_multiple_of(STRIDE);
    if next < start + bytes {
        // SAFETY: the pages are the nursery's, and keep their contents. An old kernel refuses.
        unsafe { libc::madvise(at(next).cast(), STRIDE, libc::MADV_POPULATE_WRITE) };
    }
    Some(at(start))
}

#[inline]
pub fn holds(block: *mut u8) -> bool {
    block.addr().wrapping_sub(NURSERY.0.get().addr()) < SIZE
}
