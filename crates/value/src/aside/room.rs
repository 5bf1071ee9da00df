//! Faulting memory in before it is needed.

/// Large enough for the allocator to give it pages of its own, which any size can then reuse.
const BLOCK: usize = 1 << 20;
const PAGE: usize = 4096;
/// Less does not repay a thread.
const LEAST: usize = 5 << 20;
const MOST: usize = 64 << 20;

/// Has another core fault in memory that this one will soon need.
pub fn make_room(bytes: usize) {
    if bytes >= LEAST {
        super::spawn("room", move || fault_in(bytes));
    }
}

/// Faults memory in, and hands it back to the allocator.
pub fn fault_in(bytes: usize) {
    // All are taken first, or each would be the one that was just handed back.
    let blocks = Vec::from_iter((0..bytes.min(MOST) / BLOCK).map(|_| Vec::<u8>::with_capacity(BLOCK)));
    for mut block in blocks {
        // `MADV_POPULATE_WRITE` is quicker, but holds a lock for which other threads then wait milliseconds.
        for byte in block.spare_capacity_mut().iter_mut().step_by(PAGE) {
            byte.write(0);
        }
        std::hint::black_box(block);
    }
}
