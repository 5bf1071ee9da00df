//! A few small blocks that each thread has just freed, in front of mimalloc.
//!
//! mimalloc hands out every other free block of a page before one that was just freed, so short-lived
//! values wander through memory that has left the processor's cache. Here the last freed is the first reused.

use std::alloc::{GlobalAlloc, Layout};
use std::cell::Cell;
use std::ptr::{self, NonNull};

use mimalloc::MiMalloc;

use super::nursery;

/// Small blocks come in multiples of this, and are so aligned.
const STEP: usize = 16;
const SIZES: usize = 64;
/// A thread keeps at most this many blocks of each size, and this many bytes of them: 256 KiB in all, and
/// any of the nursery's.
const MOST_BLOCKS: usize = 32;
const MOST_BYTES: usize = 4096;

type Link = Option<NonNull<u8>>;

/// Free blocks of one size, each of which starts with a link to the next.
struct Stack {
    top: Cell<Link>,
    room: Cell<isize>,
}

impl Stack {
    #[inline]
    fn pop(&self) -> Link {
        let block = self.top.get()?;
        // SAFETY: `push` wrote the link, and nobody else has had the block since.
        self.top.set(unsafe { block.cast::<Link>().read() });
        self.room.set(self.room.get() + 1);
        Some(block)
    }

    /// Tells whether it was taken. The block must be free, and of this stack's size.
    #[inline]
    unsafe fn push(&self, block: *mut u8) -> bool {
        // The nursery takes nothing back.
        if self.room.get() <= 0 && !nursery::holds(block) {
            return false;
        }
        // SAFETY: the smallest block has the size and the alignment of a link.
        unsafe { block.cast::<Link>().write(self.top.replace(NonNull::new(block))) };
        self.room.set(self.room.get() - 1);
        true
    }
}

/// Empties the stacks for good when their thread ends.
struct Sweeper;

impl Drop for Sweeper {
    fn drop(&mut self) {
        STACKS.with(|stacks| {
            for (size, stack) in stacks.iter().enumerate() {
                for block in
                    std::iter::from_fn(|| stack.pop()).filter(|block| !nursery::holds(block.as_ptr()))
                {
                    // SAFETY: mimalloc gave it out with this layout.
                    unsafe { MiMalloc.dealloc(block.as_ptr(), layout_of(size)) };
                }
                stack.room.set(0);
            }
        });
    }
}

thread_local! {
    /// They have no room until the thread has a sweeper.
    static STACKS: [Stack; SIZES] = const { [const { Stack { top: Cell::new(None), room: Cell::new(0) } }; SIZES] };
    static HAS_BEGUN: Cell<bool> = const { Cell::new(false) };
    static SWEEPER: Sweeper = const { Sweeper };
}

#[inline]
fn class_of(layout: Layout) -> Option<usize> {
    Some(layout.size().wrapping_sub(1) / STEP).filter(|size| *size < SIZES && layout.align() <= STEP)
}

#[inline]
fn layout_of(size: usize) -> Layout {
    // SAFETY: the alignment is a power of two, and the size is small.
    unsafe { Layout::from_size_align_unchecked((size + 1) * STEP, STEP) }
}

#[inline(never)]
fn fresh(size: usize) -> *mut u8 {
    if !HAS_BEGUN.replace(true) && SWEEPER.try_with(|_| ()).is_ok() {
        for size in 0..SIZES {
            let room = MOST_BLOCKS.min(MOST_BYTES / layout_of(size).size()).cast_signed();
            STACKS.with(|stacks| stacks[size].room.update(|owed| owed + room));
        }
    }
    // SAFETY: the size is not zero.
    nursery::take(layout_of(size).size()).unwrap_or_else(|| unsafe { MiMalloc.alloc(layout_of(size)) })
}

pub struct Recycler;

// SAFETY: a small block comes from the nursery, or else from mimalloc and goes back there, with `layout_of`
// its size. In between it is either the caller's or on one stack. All else is passed through.
unsafe impl GlobalAlloc for Recycler {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        match class_of(layout) {
            Some(size) => {
                STACKS.with(|stacks| stacks[size].pop()).map_or_else(|| fresh(size), NonNull::as_ptr)
            }
            None => unsafe { MiMalloc.alloc(layout) },
        }
    }

    #[inline]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        unsafe { MiMalloc.alloc_zeroed(class_of(layout).map_or(layout, layout_of)) }
    }

    #[inline]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        match class_of(layout) {
            Some(size) if STACKS.with(|stacks| unsafe { stacks[size].push(block) }) => {}
            size => unsafe { MiMalloc.dealloc(block, size.map_or(layout, layout_of)) },
        }
    }

    unsafe fn realloc(&self, block: *mut u8, old: Layout, bytes: usize) -> *mut u8 {
        unsafe {
            let new = Layout::from_size_align_unchecked(bytes, old.align());
            match (class_of(old), class_of(new)) {
                (None, None) => MiMalloc.realloc(block, old, bytes),
                (before, after) if before == after => block,
                _ => {
                    let moved = self.alloc(new);
                    if !moved.is_null() {
                        ptr::copy_nonoverlapping(block, moved, old.size().min(bytes));
                        self.dealloc(block, old);
                    }
                    moved
                }
            }
        }
    }
}

#[test]
fn blocks_keep_their_contents_and_alignment_through_every_size() {
    let churn = |seed| {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut all = vec![Vec::<u8>::new(); 64];
        for round in 0..20_000 {
            let (mark, length) = (random.u8(..64), random.usize(..1400));
            let bytes = &mut all[usize::from(mark)];
            assert!(bytes.iter().all(|byte| *byte == mark));
            bytes.resize(length, mark);
            bytes.shrink_to_fit();
            let zeros = vec![0_u128; round % 80];
            assert!(zeros.as_ptr().is_aligned() && zeros.iter().all(|word| *word == 0));
        }
        all
    };
    // They are freed by another thread than made them.
    let made =
        [1, 2].map(|seed| std::thread::spawn(move || churn(seed))).map(|thread| thread.join().unwrap());
    assert!(
        made.iter()
            .all(|all| all.iter().zip(0..).all(|(bytes, mark)| bytes.iter().all(|byte| *byte == mark)))
    );
}
