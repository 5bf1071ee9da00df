//! Faulting memory in before it is needed.

/// Large enough for the allocator to give it pages of its own, which any size can then reuse.
const BLOCK: usize = 1 << 20;
const PAGE: usize = 4096;

/// Has another core fault in memory that this one will soon need, and hand it back to the allocator.
pub fn make_room(bytes: usize) {
    super::spawn("room", move || {
        // All are taken first, or each would be the one that was just handed back.
        let blocks = Vec::from_iter((0..bytes.div_ceil(BLOCK)).map(|_| Vec::<u8>::with_capacity(BLOCK)));
        for mut block in blocks {
            // `MADV_POPULATE_WRITE` is quicker, but holds a lock for which other threads then wait milliseconds.
            for byte in block.spare_capacity_mut().iter_mut().step_by(PAGE) {
                byte.write(0);
            }
            std::hint::black_box(block);
        }
    });
}
