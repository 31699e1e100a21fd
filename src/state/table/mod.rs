//! A table: the deserialized entries of one state on one worker, with change tracking.
//!
//! `slots` defines [`Table`]. `lookup`, `read`, `scan`, `snapshot` and `eviction` each add a group of methods to it,
//! and `erased` exposes those that backends need without the key and value types.

mod allocator;
mod backing_store;
mod erased;
mod eviction;
mod flags;
mod index;
mod lookup;
mod prefetch;
mod read;
mod scan;
mod slots;
mod snapshot;
#[cfg(test)]
mod tests;

pub use backing_store::EntryVisitor;
#[cfg(feature = "rocksdb")]
pub use backing_store::{BackingStore, ChangeSupplier, LookupVisitor, MemoryBudget};
pub use erased::Tables;
pub use lookup::SlotIndex;
#[cfg(feature = "rocksdb")]
pub use prefetch::prefetch;
pub use scan::ScanCursor;
pub use slots::Table;
