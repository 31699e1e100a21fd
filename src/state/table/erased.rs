//! The type-erased interface through which a worker and its backend manage all tables.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;

use super::backing_store::BackingStore;
use super::flags::{DIRTY, IN_BACKEND};
use super::slots::Table;
use super::snapshot::ChangeStats;
use crate::error::{Error, ErrorKind, Result};
use crate::state::changes::ChangeBuffer;
use crate::state::key::{self, Data, Key, KeyHash};

/// The tables of a worker, by table id.
pub type Tables = BTreeMap<u16, Rc<RefCell<dyn AnyTable>>>;

/// A [`Table`] with any key and value type.
#[cfg_attr(not(feature = "rocksdb"), allow(dead_code))]
pub trait AnyTable {
    /// Adds a restored entry. Lookups do not find it until [`finish_restore`](Self::finish_restore) is called.
    fn restore_entry(&mut self, hash: KeyHash, encoded_key: &[u8], encoded_value: &[u8]) -> Result<()>;

    /// Builds the hash index of the restored entries.
    fn finish_restore(&mut self);

    /// Frees the slots of deleted keys if that is due, and returns the deferred error if there is one.
    fn run_maintenance(&mut self) -> Result<()>;

    /// Compares the table with the data that its backend holds.
    fn compute_change_stats(&self) -> ChangeStats;

    /// Starts a snapshot of the changed entries, or of all entries if `is_full` is set.
    fn begin_snapshot(&mut self, is_full: bool);

    /// Adds the next chunk of the snapshot to `changes`. Returns whether entries remain.
    fn encode_snapshot_chunk(&mut self, changes: &mut ChangeBuffer) -> Result<bool>;

    /// Makes the table a cache of `store`. `has_entries` is `false` if `store` is known to be empty.
    fn set_backing_store(&mut self, store: Rc<dyn BackingStore>, has_entries: bool);

    /// Estimates the table's memory use in bytes, and charges it to the budget of the backing store.
    fn estimate_memory(&mut self) -> usize;

    /// Evicts at least half of the slots to the backing store.
    fn evict_slots(&mut self) -> Result<()>;

    /// Writes all changed entries to the backing store.
    fn flush(&mut self) -> Result<()>;

    /// Returns every key and value as MessagePack, including those that are only in the backing store.
    fn export_entries(&self) -> Result<Vec<[Vec<u8>; 2]>>;
}

impl<K: Key, V: Data> AnyTable for Table<K, V> {
    fn restore_entry(&mut self, hash: KeyHash, encoded_key: &[u8], encoded_value: &[u8]) -> Result<()> {
        self.slots.push((self.decode_key(encoded_key)?, Some(self.decode_value(encoded_value)?)));
        self.hashes.push(hash);
        self.flags.push(IN_BACKEND);
        self.snapshot.record_value(key::STORAGE_KEY_HEADER_BYTES + encoded_key.len() + encoded_value.len());
        Ok(())
    }

    fn finish_restore(&mut self) {
        self.rebuild_index(self.slots.len() * 3 / 2);
        self.compaction_threshold = 2 * self.slots.len();
    }

    fn run_maintenance(&mut self) -> Result<()> {
        self.compact_if_due();
        self.check_deferred_error()
    }

    fn compute_change_stats(&self) -> ChangeStats {
        Table::compute_change_stats(self)
    }

    fn begin_snapshot(&mut self, is_full: bool) {
        Table::begin_snapshot(self, is_full);
    }

    fn encode_snapshot_chunk(&mut self, changes: &mut ChangeBuffer) -> Result<bool> {
        Table::encode_snapshot_chunk(self, changes)
    }

    fn set_backing_store(&mut self, store: Rc<dyn BackingStore>, has_entries: bool) {
        self.backing_store = Some(store);
        self.is_partial = has_entries;
        self.budget_check_threshold = 0;
    }

    fn estimate_memory(&mut self) -> usize {
        Table::estimate_memory(self)
    }

    fn evict_slots(&mut self) -> Result<()> {
        Table::evict_slots(self)
    }

    fn flush(&mut self) -> Result<()> {
        self.check_deferred_error()?;
        self.write_back(DIRTY)
    }

    fn export_entries(&self) -> Result<Vec<[Vec<u8>; 2]>> {
        let mut entries = Vec::new();
        for (key, value) in &self.slots {
            if let Some(value) = value {
                entries.push([to_message_pack(key)?, to_message_pack(value)?]);
            }
        }
        let Some(store) = self.backing_store_if_partial() else { return Ok(entries) };
        store.scan(self.id, &[], usize::MAX, &mut |storage_key, encoded_value| {
            let (_, hash, encoded_key) = key::split_storage_key(storage_key)?;
            let key = self.decode_key(encoded_key)?;
            if self.find_slot(hash, &key).is_none() {
                entries.push([to_message_pack(&key)?, encoded_value.to_vec()]);
            }
            Ok(())
        })?;
        Ok(entries)
    }
}

fn to_message_pack(value: &impl Data) -> Result<Vec<u8>> {
    rmp_serde::to_vec_named(value).map_err(|error| Error::from_source(ErrorKind::Job, error))
}
