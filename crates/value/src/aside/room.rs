//! Faulting memory in before it is needed.
#![allow(unsafe_code)]

/// Large enough for the allocator to give it pages of its own, which any size can then reuse.
const BLOCK: usize = 1 << 20;
const PAGE: usize = 4096;

/// Has another core fault in memory that this one will soon need, and hand it back to the allocator.
pub fn make_room(bytes: usize) {
    super::spawn("room", move || {
        // All are taken first, or each would be the one that was just handed back.
        let blocks = Vec::from_iter((0..bytes.div_ceil(BLOCK)).map(|_| Vec::<u8>::with_capacity(BLOCK)));
        for mut block in blocks {
            let skipped = block.as_ptr().align_offset(PAGE);
            let pages = &mut block.spare_capacity_mut()[skipped..];
            // SAFETY: the pages are the block's own, and keep their contents. An old kernel refuses.
            unsafe {
                libc::madvise(pages.as_mut_ptr().cast(), pages.len() / PAGE * PAGE, libc::MADV_POPULATE_WRITE)
            };
        }
    });
}
