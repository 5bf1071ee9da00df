//! The allocator, and the size of the pages beneath it.
//!
//! Pages are small. All 2 MiB of a huge one stay in memory for one live byte, which would triple an
//! idle daemon. And a virtual machine that gives free memory back to its host takes milliseconds to get
//! one again. Only this process's own heap is advised, since children inherit more.
#![allow(unsafe_code)]

mod nursery;
mod recycler;

use std::ffi::c_void;
use std::io::Write;
use std::time::Duration;

use mimalloc::sys;
use nix::libc;
use nix::sys::prctl;

#[global_allocator]
static ALLOCATOR: recycler::Recycler = recycler::Recycler;

const BETWEEN_PURGES: Duration = Duration::from_secs(5);

/// Rust's runtime allocates before `main`, so this has to run earlier still.
// SAFETY: it is a C function that needs nothing of the runtime.
#[unsafe(link_section = ".init_array")]
#[used]
static BEFORE_MAIN: extern "C" fn() = use_small_pages;

extern "C" fn use_small_pages() {
    mimalloc::option_set(sys::mi_option_allow_thp, 0);
    // A kernel that always gives huge pages would do so at the first touch, before any advice.
    let is_paused = prctl::get_thp_disable() == Ok(false) && prctl::set_thp_disable(true).is_ok();
    // Too large for the nursery.
    let first = std::hint::black_box(Vec::<u8>::with_capacity(2048));
    // SAFETY: the first two only read settings, and advice on the size of pages changes no contents.
    unsafe {
        let alignment = sys::mi_arena_min_alignment();
        let length = sys::mi_option_get_size(sys::mi_option_arena_reserve);
        let arena = first.as_ptr().addr() / alignment * alignment;
        libc::madvise(arena as *mut c_void, length, libc::MADV_NOHUGEPAGE);
    }
    if is_paused {
        _ = prctl::set_thp_disable(false);
    }
}

/// For a short command, whose threads hardly call C's allocator. Each would map a heap of its own.
pub fn keep_one_c_heap() {
    // SAFETY: it only changes a setting.
    #[cfg(target_env = "gnu")]
    unsafe {
        libc::mallopt(libc::M_ARENA_MAX, 1)
    };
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
