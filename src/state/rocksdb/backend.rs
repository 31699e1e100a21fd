//! Connects a worker's tables to its database.

use std::cell::{Cell, RefCell};
use std::ops::Range;
use std::rc::Rc;
use std::sync::Arc;

use super::cached_database::CachedDatabase;
use super::database::Database;
use crate::checkpoint::CheckpointId;
use crate::error::Result;
use crate::state::backend::{ReadRestoredFn, SnapshotCallback, StateBackend};
use crate::state::context::StateContext;
use crate::state::table::{BackingStore, ChangeSupplier, EntryVisitor, LookupVisitor, MemoryBudget, Tables};

/// The backend that keeps entries in RocksDB and uses the tables as caches.
pub struct RocksDbBackend {
    store: Rc<RocksDbStore>,
}

/// The backing store that all tables of a worker share.
struct RocksDbStore {
    database: RefCell<CachedDatabase>,
    budget: MemoryBudget,
}

impl RocksDbBackend {
    /// Opens a database with the restored entries of `key_groups`, and makes it the backing store of `tables`.
    pub fn restore(
        context: &Arc<StateContext>,
        key_groups: Range<u32>,
        tables: &Tables,
        read_restored: ReadRestoredFn,
    ) -> Result<Self> {
        let has_entries = !context.restored_state.is_empty();
        let database = Database::restore(context, key_groups, read_restored)?;
        let mut database = CachedDatabase::new(context, database, tables.keys().copied(), has_entries)?;
        let budget = MemoryBudget { limit_bytes: Cell::new(database.compute_table_budget()), used_bytes: Cell::new(0) };
        let store = Rc::new(RocksDbStore { database: RefCell::new(database), budget });
        for table in tables.values() {
            table.borrow_mut().set_backing_store(Rc::clone(&store) as _, has_entries);
        }
        Ok(Self { store })
    }
}

impl StateBackend for RocksDbBackend {
    fn check_writer(&mut self) -> Result<()> {
        self.store.database.borrow_mut().check_writer()
    }

    fn run_maintenance(&mut self, tables: &Tables) -> Result<()> {
        let table_sizes: Vec<usize> = tables.values().map(|table| table.borrow_mut().estimate_memory()).collect();
        let limit_bytes = self.store.database.borrow_mut().compute_table_budget();
        self.store.budget.limit_bytes.set(limit_bytes);
        if self.store.budget.used_bytes.get() > limit_bytes {
            for (table, size_bytes) in tables.values().zip(table_sizes) {
                // A table is exempt if it uses at most a quarter of an equal division of the budget.
                if size_bytes > limit_bytes / (4 * tables.len()) {
                    table.borrow_mut().evict_slots()?;
                }
            }
        }
        self.store.database.borrow_mut().run_maintenance()
    }

    fn begin_checkpoint(
        &mut self,
        tables: &Tables,
        checkpoint_id: CheckpointId,
        on_complete: SnapshotCallback,
    ) -> Result<()> {
        for table in tables.values() {
            table.borrow_mut().flush()?;
        }
        self.store.database.borrow_mut().begin_checkpoint(checkpoint_id, on_complete)
    }
}

impl BackingStore for RocksDbStore {
    fn multi_get(&self, table_id: u16, storage_keys: &[&[u8]], on_found: &mut LookupVisitor<'_>) -> Result<()> {
        self.database.borrow_mut().multi_get(table_id, storage_keys, on_found)
    }

    fn scan(
        &self,
        table_id: u16,
        start_key: &[u8],
        limit: usize,
        visit: &mut EntryVisitor<'_>,
    ) -> Result<Option<Vec<u8>>> {
        self.database.borrow_mut().scan(table_id, start_key, limit, visit)
    }

    fn write_changes(&self, table_id: u16, next_changes: &mut ChangeSupplier<'_>) -> Result<()> {
        self.database.borrow_mut().write_changes(table_id, next_changes)
    }

    fn memory_budget(&self) -> &MemoryBudget {
        &self.budget
    }
}
