//! CPU cache prefetching.

/// The number of iterations by which a loop with random memory accesses prefetches ahead.
pub const PREFETCH_DISTANCE: usize = 16;

/// Prefetches the cache lines of the first 64 bytes of `*value`, which need not be valid. It does nothing on
/// architectures other than x86-64.
#[inline(always)]
#[allow(unsafe_code, unused_variables)]
pub fn prefetch<T>(value: *const T) {
    #[cfg(target_arch = "x86_64")]
    for offset in [0, size_of::<T>().min(64).saturating_sub(1)].into_iter().take(size_of::<T>()) {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        // SAFETY: a prefetch reads nothing and cannot fault at any address, and every x86-64 processor supports it.
        unsafe { _mm_prefetch::<_MM_HINT_T0>(value.cast::<i8>().wrapping_add(offset)) };
    }
}
