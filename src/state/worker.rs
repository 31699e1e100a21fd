//! The keyed state of one worker: its tables, and the backend that persists them.

use std::cell::RefCell;
use std::ops::Range;
use std::rc::Rc;
use std::sync::Arc;
use std::time::{Duration, Instant};

use checkpoint_core::Backend;

use super::backend::{KeyGroupFiles, StateBackend};
use super::context::StateContext;
use super::heap::HeapBackend;
use super::key::{self, Data, Key};
use super::restore::for_each_restored_entry;
#[cfg(feature = "rocksdb")]
use super::rocksdb::RocksDbBackend;
use super::table::{Table, Tables};
use crate::checkpoint::CheckpointId;
use crate::error::{Error, Result};

/// The minimum time for which a worker encodes a snapshot before it processes records again.
const MIN_SNAPSHOT_STEP_DURATION: Duration = Duration::from_millis(1);

/// A table that is shared by its operator and by the [`WorkerState`] that checkpoints it.
pub type SharedTable<K, V> = Rc<RefCell<Table<K, V>>>;

/// The keyed state of one worker.
pub struct WorkerState {
    context: Arc<StateContext>,
    key_groups: Range<u32>,
    tables: Tables,
    /// Set by [`restore`](Self::restore).
    backend: Option<Box<dyn StateBackend>>,
    /// The time at which the last step of the current snapshot ended. `None` if nothing is left to encode.
    last_snapshot_step_at: Option<Instant>,
}

impl WorkerState {
    /// Creates the state of the worker `worker_index`, without any tables.
    pub fn new(context: Arc<StateContext>, worker_index: usize, worker_count: usize) -> Self {
        let key_groups = key::assign_key_groups(worker_index, worker_count);
        Self { context, key_groups, tables: Tables::new(), backend: None, last_snapshot_step_at: None }
    }

    /// Creates the table `name`, which the plan must declare. It is empty until [`restore`](Self::restore) is called.
    pub fn create_table<K: Key, V: Data>(&mut self, name: &str) -> Result<SharedTable<K, V>> {
        let table_id =
            self.find_table_id(name).ok_or_else(|| Error::job(format!("the plan declares no state `{name}`")))?;
        let table = Rc::new(RefCell::new(Table::new(name.to_owned(), table_id)));
        self.tables.insert(table_id, Rc::clone(&table) as _);
        Ok(table)
    }

    /// Returns every key and value of the table `name` as MessagePack, or nothing if there is no such table.
    pub fn export_entries(&self, name: &str) -> Result<Vec<[Vec<u8>; 2]>> {
        match self.find_table_id(name).and_then(|table_id| self.tables.get(&table_id)) {
            Some(table) => table.borrow().export_entries(),
            None => Ok(Vec::new()),
        }
    }

    fn find_table_id(&self, name: &str) -> Option<u16> {
        self.context.states.iter().find(|state| state.name == name).map(|state| state.id)
    }

    /// Loads this worker's key groups from the checkpoint, verifying every file, and starts the backend.
    pub fn restore(&mut self) -> Result<()> {
        let Self { context, tables, .. } = self;
        let key_groups = self.key_groups.clone();
        self.backend = Some(match context.policy.backend {
            Backend::Fs => Box::new(HeapBackend::restore(context, key_groups, tables, for_each_restored_entry)?),
            #[cfg(feature = "rocksdb")]
            Backend::RocksDb => {
                Box::new(RocksDbBackend::restore(context, key_groups, tables, for_each_restored_entry)?)
            }
            #[cfg(not(feature = "rocksdb"))]
            Backend::RocksDb => return Err(super::restore::missing_rocksdb_error("the backend `rocksdb`")),
        });
        Ok(())
    }

    /// Compacts the tables and keeps them within the memory budget. It is called between stages.
    pub fn run_maintenance(&mut self) -> Result<()> {
        for table in self.tables.values() {
            table.borrow_mut().run_maintenance()?;
        }
        require_backend(&mut self.backend)?.run_maintenance(&self.tables)
    }

    /// Starts a snapshot of the current state. The snapshot writer thread calls `on_complete` with the result.
    ///
    /// The state may be modified as soon as this returns, but the caller must call
    /// [`continue_snapshot`](Self::continue_snapshot) until that returns `false`.
    pub fn begin_checkpoint(
        &mut self,
        checkpoint_id: CheckpointId,
        on_complete: impl FnOnce(Result<KeyGroupFiles>) + Send + 'static,
    ) -> Result<()> {
        while self.continue_snapshot()? {}
        require_backend(&mut self.backend)?.begin_checkpoint(&self.tables, checkpoint_id, Box::new(on_complete))?;
        self.last_snapshot_step_at = Some(Instant::now());
        Ok(())
    }

    /// Encodes the next part of the current snapshot, if there is one. Returns whether work remains.
    pub fn continue_snapshot(&mut self) -> Result<bool> {
        let backend = require_backend(&mut self.backend)?;
        let Some(last_step_at) = self.last_snapshot_step_at else {
            backend.check_writer()?;
            return Ok(false);
        };
        // A step lasts as long as the pause before it, so the snapshot gets half of the worker's time.
        let deadline = Instant::now() + last_step_at.elapsed().max(MIN_SNAPSHOT_STEP_DURATION);
        let has_more = backend.continue_snapshot(&self.tables, deadline)?;
        self.last_snapshot_step_at = has_more.then(Instant::now);
        Ok(has_more)
    }
}

fn require_backend(backend: &mut Option<Box<dyn StateBackend>>) -> Result<&mut Box<dyn StateBackend>> {
    backend.as_mut().ok_or_else(|| Error::job("the state has not been restored"))
}
