//! The allocator for a table's arrays.
//!
//! On Linux, a large array gets its own memory mapping. It then grows without a copy, is returned to the system as soon
//! as it is freed, and uses transparent huge pages, which reduce the TLB misses of random lookups.

#[cfg(target_os = "linux")]
pub use linux::HugePageAllocator;
#[cfg(not(target_os = "linux"))]
pub use std::alloc::Global as HugePageAllocator;

pub type HugePageVec<T> = Vec<T, HugePageAllocator>;

#[cfg(target_os = "linux")]
#[allow(unsafe_code)]
mod linux {
    use std::alloc::{AllocError, Allocator, Global, Layout};
    use std::ffi::{c_ulong, c_void};
    use std::ptr::{NonNull, null_mut};
    use std::sync::Once;

    const HUGE_PAGE_BYTES: usize = 2 << 20;
    const MIN_PAGE_BYTES: usize = 4 << 10;
    /// A flag of `PR_SET_THP_DISABLE`, available since Linux 6.18.
    const PR_THP_DISABLE_EXCEPT_ADVISED: c_ulong = 2;

    /// Uses `mmap` for allocations of at least two huge pages, and the global allocator for smaller ones.
    #[derive(Clone, Copy, Default)]
    pub struct HugePageAllocator;

    /// Returns the length of the mapping for `layout`, or `None` if the global allocator serves it.
    fn mapping_length(layout: Layout) -> Option<usize> {
        (layout.size() >= 2 * HUGE_PAGE_BYTES && layout.align() <= MIN_PAGE_BYTES)
            .then(|| layout.size().next_multiple_of(HUGE_PAGE_BYTES))
    }

    /// Converts the result of `mmap` or `mremap` to a block. The block has exactly the size of `layout`, so that the
    /// caller passes the same layout when it frees or grows the block.
    fn to_block(address: *mut c_void, layout: Layout) -> Result<NonNull<[u8]>, AllocError> {
        let address = NonNull::new(address).filter(|_| address != libc::MAP_FAILED).ok_or(AllocError)?;
        Ok(NonNull::slice_from_raw_parts(address.cast(), layout.size()))
    }

    /// Enables transparent huge pages, which mimalloc disables for the whole process to keep small jobs small. They are
    /// enabled only for `madvise` ranges if the kernel supports that, and otherwise for the whole process.
    fn enable_huge_pages() {
        static ONCE: Once = Once::new();
        let set_thp_disable = |is_disabled: c_ulong, flags: c_ulong| {
            // SAFETY: this request takes no pointer, and changes only how the kernel backs pages.
            unsafe { libc::prctl(libc::PR_SET_THP_DISABLE, is_disabled, flags, 0 as c_ulong, 0 as c_ulong) == 0 }
        };
        ONCE.call_once(|| {
            if !set_thp_disable(1, PR_THP_DISABLE_EXCEPT_ADVISED) {
                set_thp_disable(0, 0);
            }
        });
    }

    // SAFETY: a block is either allocated by `Global` or is a private mapping that only its owner can reach, and its
    // layout determines which. `Global` also returns exactly the requested size.
    unsafe impl Allocator for HugePageAllocator {
        fn allocate(&self, layout: Layout) -> Result<NonNull<[u8]>, AllocError> {
            let Some(length) = mapping_length(layout) else { return Global.allocate(layout) };
            enable_huge_pages();
            let protection = libc::PROT_READ | libc::PROT_WRITE;
            let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS;
            // SAFETY: the kernel chooses an unused, page-aligned address.
            let address = unsafe { libc::mmap(null_mut(), length, protection, flags, -1, 0) };
            let block = to_block(address, layout)?;
            // SAFETY: the range is the new mapping. The advice does not change its content, and may fail harmlessly.
            unsafe { libc::madvise(address, length, libc::MADV_HUGEPAGE) };
            Ok(block)
        }

        unsafe fn deallocate(&self, address: NonNull<u8>, layout: Layout) {
            // SAFETY: the caller releases a block that was allocated with `layout`.
            unsafe {
                match mapping_length(layout) {
                    Some(length) => _ = libc::munmap(address.as_ptr().cast(), length),
                    None => Global.deallocate(address, layout),
                }
            }
        }

        unsafe fn grow(
            &self,
            address: NonNull<u8>,
            old_layout: Layout,
            new_layout: Layout,
        ) -> Result<NonNull<[u8]>, AllocError> {
            if let Some(old_length) = mapping_length(old_layout)
                && let Some(new_length) = mapping_length(new_layout)
            {
                // SAFETY: the block is one whole mapping. It keeps its content, and remains valid if the call fails.
                let new_address =
                    unsafe { libc::mremap(address.as_ptr().cast(), old_length, new_length, libc::MREMAP_MAYMOVE) };
                return to_block(new_address, new_layout);
            }
            let new_block = self.allocate(new_layout)?;
            // SAFETY: the new block does not overlap the old block and is at least as large. The caller releases the
            // old block.
            unsafe {
                address.copy_to_nonoverlapping(new_block.cast(), old_layout.size());
                self.deallocate(address, old_layout);
            }
            Ok(new_block)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn preserves_items_when_growing_and_shrinking_across_mmap_threshold() {
        let mut numbers = HugePageVec::new_in(HugePageAllocator);
        for number in 0..3_000_000u64 {
            numbers.push(number);
        }
        for length in [3_000_000, 600_000, 1000] {
            numbers.truncate(length);
            numbers.shrink_to_fit();
            assert!(numbers.iter().copied().eq(0..length as u64));
        }
    }
}
