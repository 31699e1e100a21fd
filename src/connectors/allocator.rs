//! Replaces C's `malloc` with mimalloc in builds that include librdkafka.
//!
//! librdkafka allocates once for each message that it fetches or sends, and has no setting for its allocator. glibc
//! lets a program replace `malloc` by defining it, and the definitions must be in the program's own crate so that
//! `allocator = "system"` can leave them out.

/// Defines C's allocation functions to forward to mimalloc. It is not part of the public API.
#[cfg(all(feature = "kafka", target_os = "linux", target_env = "gnu"))]
#[doc(hidden)]
#[macro_export]
macro_rules! __replace_malloc {
    () => {
        // Every function that glibc's manual lists under "Replacing malloc", so that one allocator never frees memory
        // that the other allocated.
        $crate::__replace_malloc! {
            malloc = mi_malloc(size: usize) -> *mut c_void;
            calloc = mi_calloc(count: usize, size: usize) -> *mut c_void;
            realloc = mi_realloc(pointer: *mut c_void, size: usize) -> *mut c_void;
            free = mi_free(pointer: *mut c_void) -> ();
            aligned_alloc = mi_aligned_alloc(alignment: usize, size: usize) -> *mut c_void;
            memalign = mi_memalign(alignment: usize, size: usize) -> *mut c_void;
            posix_memalign = mi_posix_memalign(pointer: *mut *mut c_void, alignment: usize, size: usize) -> c_int;
            valloc = mi_valloc(size: usize) -> *mut c_void;
            pvalloc = mi_pvalloc(size: usize) -> *mut c_void;
            malloc_usable_size = mi_malloc_usable_size(pointer: *mut c_void) -> usize;
        }
    };
    ($($name:ident = $replacement:ident($($argument:ident: $argument_type:ty),*) -> $return_type:ty;)*) => {
        const _: () = {
            use ::core::ffi::{c_int, c_void};
            $(
                #[unsafe(no_mangle)]
                unsafe extern "C" fn $name($($argument: $argument_type),*) -> $return_type {
                    // SAFETY: each mimalloc function has the same contract as the C function that it replaces.
                    unsafe { $crate::__private::mimalloc::$replacement($($argument),*) }
                }
            )*
        };
    };
}

/// Expands to nothing, so C code keeps the system's allocator. It is not part of the public API.
#[cfg(not(all(feature = "kafka", target_os = "linux", target_env = "gnu")))]
#[doc(hidden)]
#[macro_export]
macro_rules! __replace_malloc {
    () => {};
}
