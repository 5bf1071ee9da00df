//! The allocator, and the size of the pages beneath it.
//!
//! A huge page costs one fault in place of 512, which a state run gains from. But all 2 MiB of it
//! stay in memory for one live byte, which would triple an idle daemon. So pages are small until a
//! command says otherwise. Only this process's own heap is advised, since children inherit more.
#![allow(unsafe_code)]

use std::ffi::{c_int, c_void};
use std::io::Write;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use mimalloc::sys;
use nix::libc;
use nix::sys::prctl;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const BETWEEN_PURGES: Duration = Duration::from_secs(5);
/// mimalloc's setting for huge pages that it never splits.
const WHOLE_HUGE_PAGES: libc::c_long = 2;

/// Where the allocator's first arena starts.
static HEAP: AtomicUsize = AtomicUsize::new(0);

/// Rust's runtime allocates before `main`, so this has to run earlier still.
// SAFETY: it is a C function that needs nothing of the runtime.
#[unsafe(link_section = ".init_array")]
#[used]
static BEFORE_MAIN: extern "C" fn() = start_small;

extern "C" fn start_small() {
    mimalloc::option_set(sys::mi_option_allow_thp, 0);
    // A kernel that always gives huge pages would do so at the first touch, before any advice.
    let is_paused = prctl::get_thp_disable() == Ok(false) && prctl::set_thp_disable(true).is_ok();
    let first = std::hint::black_box(Box::new(0_u8));
    // SAFETY: it returns a constant.
    let alignment = unsafe { sys::mi_arena_min_alignment() };
    HEAP.store(std::ptr::from_ref(&*first).addr() / alignment * alignment, Ordering::Relaxed);
    advise(libc::MADV_NOHUGEPAGE);
    if is_paused {
        _ = prctl::set_thp_disable(false);
    }
}

fn advise(page_size: c_int) {
    // SAFETY: the first only reads an option, and advice on the size of pages changes no contents.
    unsafe {
        let length = sys::mi_option_get_size(sys::mi_option_arena_reserve);
        libc::madvise(HEAP.load(Ordering::Relaxed) as *mut c_void, length, page_size);
    }
}

/// For a command that will soon use megabytes, and then end.
pub fn expect_much() {
    mimalloc::option_set(sys::mi_option_allow_thp, WHOLE_HUGE_PAGES);
    advise(libc::MADV_HUGEPAGE);
}

/// Ends the process without the exit handlers of C libraries, which only free what the kernel is about to.
pub fn leave(code: u8) -> ! {
    _ = std::io::stdout().flush();
    // SAFETY: it takes no pointer and does not return.
    unsafe { libc::_exit(code.into()) }
}

/// For a daemon. The allocator returns free pages only while it is in use, so an idle one would keep
/// all that its last job needed.
pub fn give_back_when_free() {
    let purge = || loop {
        std::thread::sleep(BETWEEN_PURGES);
        // SAFETY: any thread may call it at any time.
        unsafe { sys::mi_arenas_purge() };
    };
    if let Err(error) = std::thread::Builder::new().name("purge".into()).stack_size(64 << 10).spawn(purge) {
        tracing::warn!("Free memory will be given back late: {error}");
    }
}
