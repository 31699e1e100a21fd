//! The global allocator of the unit tests, which records oversized allocations.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

use super::mutation::MAX_CASE_BYTES;

/// Large enough for an error message about every byte of the longest case.
const MAX_ALLOCATION_BYTES: usize = 256 * MAX_CASE_BYTES;

thread_local! {
    /// The size of this thread's latest allocation above `MAX_ALLOCATION_BYTES`.
    static OVERSIZED_BYTES: Cell<Option<usize>> = const { Cell::new(None) };
}

/// Runs `operation`. Returns its result, and the size of an oversized allocation if it made one on this thread.
pub(super) fn detect_oversized_allocation<T>(operation: impl FnOnce() -> T) -> (T, Option<usize>) {
    OVERSIZED_BYTES.set(None);
    let result = operation();
    (result, OVERSIZED_BYTES.get())
}

fn record_allocation(size: usize) {
    if size > MAX_ALLOCATION_BYTES {
        OVERSIZED_BYTES.set(Some(size));
    }
}

struct TrackingAllocator;

#[global_allocator]
static ALLOCATOR: TrackingAllocator = TrackingAllocator;

// SAFETY: every call goes to `System` unchanged, and `record_allocation` neither allocates nor unwinds.
#[allow(unsafe_code, reason = "the system overcommits memory, so only an allocator can observe an oversized request")]
unsafe impl GlobalAlloc for TrackingAllocator {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        record_allocation(layout.size());
        unsafe { System.alloc(layout) }
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        record_allocation(layout.size());
        unsafe { System.alloc_zeroed(layout) }
    }

    unsafe fn realloc(&self, pointer: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        record_allocation(size);
        unsafe { System.realloc(pointer, layout, size) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        unsafe { System.dealloc(pointer, layout) }
    }
}
