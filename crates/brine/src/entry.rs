//! Where the process starts.
//!
//! Rust's own entry also names the main thread, and prepares to report a stack overflow. For that it reads
//! `/proc/self/maps`, and gives each thread a second stack, which a short command feels.
#![allow(unsafe_code)]

use std::ffi::c_int;

use nix::libc;

const PANICKED: c_int = 101;

// SAFETY: nothing else has this name. On glibc, the standard library learns the arguments by itself.
#[unsafe(no_mangle)]
extern "C" fn main() -> c_int {
    // SAFETY: the only pointer is to a constant string, and no handler is installed.
    unsafe {
        for stream in 0..=2 {
            // Or else the next file to be opened would get what is printed.
            if libc::fcntl(stream, libc::F_GETFD) < 0 && libc::open(c"/dev/null".as_ptr(), libc::O_RDWR) < 0 {
                libc::abort();
            }
        }
        libc::signal(libc::SIGPIPE, libc::SIG_IGN);
    }
    std::panic::catch_unwind(crate::main).map_or(PANICKED, |()| 0)
}
