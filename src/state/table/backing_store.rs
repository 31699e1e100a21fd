//! The interface to the storage behind a table that is a cache.

use std::cell::Cell;

use crate::error::Result;
use crate::state::changes::ChangeBuffer;

/// Receives a storage key and its encoded value.
pub type EntryVisitor<'a> = dyn FnMut(&[u8], &[u8]) -> Result<()> + 'a;

/// Receives the index of a key in a batched lookup, and the key's encoded value.
pub type LookupVisitor<'a> = dyn FnMut(usize, &[u8]) -> Result<()> + 'a;

/// Returns the next batch of changes, or `None` after the last.
pub type ChangeSupplier<'a> = dyn FnMut() -> Result<Option<ChangeBuffer>> + 'a;

/// The store for entries that are evicted from a worker's tables.
pub trait BackingStore {
    /// Looks up `storage_keys`, and calls `on_found` for each key that has a value.
    fn multi_get(&self, table_id: u16, storage_keys: &[&[u8]], on_found: &mut LookupVisitor<'_>) -> Result<()>;

    /// Visits up to `limit` entries of a table, starting at the storage key `start_key`. Returns the key at which to
    /// resume, or `None` at the end of the table. A scan may miss entries that are written after its first call.
    fn scan(
        &self,
        table_id: u16,
        start_key: &[u8],
        limit: usize,
        visit: &mut EntryVisitor<'_>,
    ) -> Result<Option<Vec<u8>>>;

    /// Writes all changes that `next_changes` supplies to a table.
    fn write_changes(&self, table_id: u16, next_changes: &mut ChangeSupplier<'_>) -> Result<()>;

    fn memory_budget(&self) -> &MemoryBudget;
}

/// The memory budget that all tables of a worker share.
pub struct MemoryBudget {
    pub limit_bytes: Cell<usize>,
    /// The sum of the latest memory estimate of each table.
    pub used_bytes: Cell<usize>,
}
