//! The binary's allocator, which turns a refused allocation into an error message.

use std::alloc::{GlobalAlloc, Layout};
use std::ffi::c_long;
use std::io::{self, Write};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;
use std::{process, thread};

use mimalloc::MiMalloc;

use crate::base::memory::ADVICE;
use crate::tui;

/// Long enough for another thread to print the message and end the process.
const TIME_TO_EXIT: Duration = Duration::from_secs(1);
/// Memory that is used again within this time is not worth giving back.
const PURGE_DELAY_MILLIS: c_long = 25;

/// mimalloc, which exits with a message when the system refuses memory, as under `ulimit -v`. With the system's
/// allocator, a capture of many short flows spends a third of its time allocating.
pub struct Allocator;

/// Has mimalloc give freed memory back to the system soon. By default it waits for seconds, and so a table that has
/// grown still takes the memory of all its smaller selves.
pub(super) fn return_memory_soon() {
    mimalloc::option_set(mimalloc::sys::mi_option_purge_delay, PURGE_DELAY_MILLIS);
}

// Stable Rust has no other hook for a failed allocation, and by itself aborts.
#[allow(unsafe_code)]
// SAFETY: Each method passes its arguments to mimalloc unchanged, and returns its result or does not return.
unsafe impl GlobalAlloc for Allocator {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: The caller upholds the same contract.
        or_exit(unsafe { MiMalloc.alloc(layout) })
    }

    #[inline]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: The caller upholds the same contract.
        or_exit(unsafe { MiMalloc.alloc_zeroed(layout) })
    }

    #[inline]
    unsafe fn realloc(&self, block: *mut u8, layout: Layout, new_size: usize) -> *mut u8 {
        // SAFETY: The caller upholds the same contract.
        or_exit(unsafe { MiMalloc.realloc(block, layout, new_size) })
    }

    #[inline]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: The caller upholds the same contract.
        unsafe { MiMalloc.dealloc(block, layout) }
    }
}

#[inline]
fn or_exit(block: *mut u8) -> *mut u8 {
    if block.is_null() {
        exit_for_lack_of_memory();
    }
    block
}

/// Returns only if an earlier call has failed to end the process, as when this allocation is one of its own.
#[cold]
fn exit_for_lack_of_memory() {
    static IS_EXITING: AtomicBool = AtomicBool::new(false);
    if IS_EXITING.swap(true, Ordering::SeqCst) {
        return thread::sleep(TIME_TO_EXIT);
    }
    tui::leave_ui_mode();
    // If stderr is closed, there is nowhere left to report that.
    let _ = writeln!(io::stderr(), "error: out of memory: the system refused wirelab more. {ADVICE}");
    process::exit(1);
}
