//! The status bits of a slot.

/// The slot has changed since it was last passed to the backend.
pub const DIRTY: u8 = 1;
/// The backend may have a value for the slot's key, so a deletion must be passed to the backend.
pub const IN_BACKEND: u8 = 2;
/// The slot has been accessed again since it was created or since it last survived an eviction.
pub const REUSED: u8 = 4;
/// The slot has been accessed at least once.
pub const ACCESSED: u8 = 2 * REUSED;
/// The slot belongs to the current snapshot, and has not been encoded yet.
pub const SNAPSHOT_PENDING: u8 = 16;
/// The slot is being evicted.
pub const EVICTING: u8 = 32;

/// Returns `flags` after an access: the first access sets [`ACCESSED`], and later ones set [`REUSED`] too.
#[inline]
pub fn mark_accessed(flags: u8) -> u8 {
    flags | ACCESSED | ((flags & ACCESSED) / 2)
}
