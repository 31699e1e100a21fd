//! A worker's database behind its encoded caches: serves reads, flushes dirty entries, and resizes the resident ranges.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc::{self, Receiver, TryRecvError};

use rocksdb::{DB, DEFAULT_COLUMN_FAMILY_NAME};

use super::cache_block::CacheEntry;
use super::cache_sizing::{CacheLimits, CacheSizing};
use super::database::{Database, scan_while};
use super::encoded_cache::{EncodedCache, HASH_SPACE_END, MergeCounts};
use super::error::convert_error;
use super::memory::MemoryQuota;
use crate::checkpoint::CheckpointId;
use crate::error::{Error, Result};
use crate::state::backend::{SnapshotCallback, complete_snapshot};
use crate::state::changes::ChangeBuffer;
use crate::state::context::StateContext;
use crate::state::snapshot_writer::SnapshotWriterThread;
use crate::state::table::{ChangeSupplier, EntryVisitor, LookupVisitor};

/// Each cache miss allows this many more entries to be preloaded into the resident range, if memory is free.
const PRELOAD_ENTRIES_PER_MISS: usize = 32;
/// A preload starts when at least this many entries are allowed.
const MIN_PRELOAD_ENTRY_COUNT: usize = if cfg!(test) { 64 } else { 4096 };
const MAX_PRELOAD_BYTES: usize = 2 << 20;
/// The number of keys in one batched read from RocksDB. Each returned value pins its block until it is dropped.
const MAX_READ_BATCH_KEY_COUNT: usize = 32;

/// The worker thread's handle to its database.
pub struct CachedDatabase {
    db: Arc<DB>,
    writer: SnapshotWriterThread<Database>,
    /// The cache of each table, by table id. During a flush they are shared with the writer thread, and immutable.
    caches: Arc<BTreeMap<u16, EncodedCache>>,
    /// Signals the end of the running flush. It is `Some` until the caches have been marked as flushed.
    pending_flush: Option<Receiver<()>>,
    quota: MemoryQuota,
    /// The estimated size of the database's indexes and filters.
    index_bytes: Arc<AtomicUsize>,
    /// The hashes of this worker's key groups.
    hash_range: Range<u64>,
    sizing: CacheSizing,
    /// The number of entries that may be preloaded, by table id.
    preload_allowances: BTreeMap<u16, usize>,
    /// The ids of the tables whose last scan was served by the cache alone.
    tables_scanned_in_cache: BTreeSet<u16>,
}

fn unknown_table_error(table_id: u16) -> Error {
    Error::job(format!("the state backend has no table with the id {table_id}"))
}

impl CachedDatabase {
    /// Creates an empty cache for each of `table_ids`, and moves `database` to a new writer thread. `has_entries` is
    /// `false` if `database` is known to be empty.
    pub fn new(
        context: &Arc<StateContext>,
        database: Database,
        table_ids: impl Iterator<Item = u16>,
        has_entries: bool,
    ) -> Result<Self> {
        let resident_bound = if has_entries { 0 } else { HASH_SPACE_END };
        let mut cached_database = Self {
            db: Arc::clone(&database.db),
            index_bytes: Arc::clone(&database.index_bytes),
            hash_range: u64::from(database.key_groups.start) << 16..u64::from(database.key_groups.end) << 16,
            writer: SnapshotWriterThread::spawn(database)?,
            caches: Arc::new(table_ids.map(|table_id| (table_id, EncodedCache::new(resident_bound))).collect()),
            pending_flush: None,
            quota: MemoryQuota::new(context),
            sizing: CacheSizing::default(),
            preload_allowances: BTreeMap::new(),
            tables_scanned_in_cache: BTreeSet::new(),
        };
        cached_database.update_limits();
        Ok(cached_database)
    }

    fn get_cache(&self, table_id: u16) -> Result<&EncodedCache> {
        self.caches.get(&table_id).ok_or_else(|| unknown_table_error(table_id))
    }

    /// Waits for a running flush, calls `modify` with the cache of `table_id`, and records the cache's new size.
    fn modify_cache<R>(&mut self, table_id: u16, modify: impl FnOnce(&mut EncodedCache) -> R) -> Result<R> {
        self.wait_for_flush()?;
        let cache = Arc::get_mut(&mut self.caches).and_then(|caches| caches.get_mut(&table_id));
        let cache = cache.ok_or_else(|| unknown_table_error(table_id))?;
        let result = modify(cache);
        self.sizing.set_size(table_id, cache.compute_size());
        Ok(result)
    }

    /// Implements `BackingStore::multi_get`.
    pub fn multi_get(&mut self, table_id: u16, storage_keys: &[&[u8]], on_found: &mut LookupVisitor<'_>) -> Result<()> {
        let mut missed_indexes = self.get_cache(table_id)?.multi_get(storage_keys, on_found)?;
        if missed_indexes.is_empty() {
            return Ok(());
        }
        *self.preload_allowances.entry(table_id).or_default() += missed_indexes.len() * PRELOAD_ENTRIES_PER_MISS;
        missed_indexes.sort_unstable_by_key(|index| storage_keys[*index]);
        let column_family = self.db.cf_handle(DEFAULT_COLUMN_FAMILY_NAME);
        let column_family = column_family.ok_or_else(|| Error::io("RocksDB has no default column family"))?;
        for key_indexes in missed_indexes.chunks(MAX_READ_BATCH_KEY_COUNT) {
            let sorted_keys = key_indexes.iter().map(|index| storage_keys[*index]);
            let values = self.db.batched_multi_get_cf(column_family, sorted_keys, true);
            for (key_index, value) in key_indexes.iter().zip(values) {
                if let Some(value) = value.map_err(convert_error)? {
                    on_found(*key_index, &value)?;
                }
            }
        }
        Ok(())
    }

    /// Implements `BackingStore::scan`.
    pub fn scan(
        &mut self,
        table_id: u16,
        start_key: &[u8],
        limit: usize,
        visit: &mut EntryVisitor<'_>,
    ) -> Result<Option<Vec<u8>>> {
        let mut remaining_count = limit;
        let mut accept_entry = |storage_key: &[u8], value: &[u8]| {
            if remaining_count == 0 {
                return Ok(false);
            }
            remaining_count -= 1;
            visit(storage_key, value)?;
            Ok(true)
        };
        let cache = self.caches.get(&table_id).ok_or_else(|| unknown_table_error(table_id))?;
        if cache.resident_bound() == HASH_SPACE_END {
            self.tables_scanned_in_cache.insert(table_id);
            let mut storage_key = Vec::new();
            for entry in cache.iter_from(start_key) {
                let Some(value) = entry.value else { continue };
                entry.write_storage_key(table_id, &mut storage_key);
                if !accept_entry(&storage_key, value)? {
                    return Ok(Some(storage_key));
                }
            }
            return Ok(None);
        }
        // The database must have all dirty entries when a scan starts there, or moves there from the cache.
        let is_first_database_read = self.tables_scanned_in_cache.remove(&table_id) || start_key.is_empty();
        if is_first_database_read && cache.is_dirty() {
            self.start_flush()?;
            self.wait_for_flush()?;
        }
        scan_while(&self.db, Some(table_id), start_key, accept_entry)
    }

    /// Merges the changes into the cache of `table_id`. It then shrinks the resident ranges to their limit, and starts
    /// a flush if another write of this size would exceed the total limit.
    pub fn write_changes(&mut self, table_id: u16, next_changes: &mut ChangeSupplier<'_>) -> Result<()> {
        self.wait_for_flush()?;
        let previous_total_bytes = self.sizing.total_bytes();
        let mut total_counts = MergeCounts::default();
        self.modify_cache(table_id, |cache| {
            while let Some(mut changes) = next_changes()? {
                let entries = changes.iter_sorted().map(|(key, value)| CacheEntry::from_storage_key(key, value, true));
                let counts = cache.merge_entries(entries);
                total_counts.entry_count += counts.entry_count;
                total_counts.buffered_count += counts.buffered_count;
            }
            Ok::<_, Error>(())
        })??;
        self.sizing.record_write(previous_total_bytes, total_counts);
        let limits = self.update_limits();
        while let Some(excess_bytes @ 1..) = self.sizing.resident_bytes().checked_sub(limits.resident_bytes)
            && let Some(largest_table_id) = self.sizing.find_largest_cache()
        {
            self.modify_cache(largest_table_id, |cache| cache.shrink_resident_range(excess_bytes))?;
        }
        if self.sizing.total_bytes() + self.sizing.expected_growth_bytes() > limits.total_bytes {
            self.start_flush()?;
        }
        Ok(())
    }

    /// Resizes this worker's part of the block cache, and returns the limits of the encoded caches.
    fn update_limits(&mut self) -> CacheLimits {
        // Index and filter blocks are in hash order too, so lookups read only those above the resident ranges.
        let Range { start, end } = self.hash_range;
        let min_resident_bound = self.caches.values().map(EncodedCache::resident_bound).fold(end, u64::min).max(start);
        // The fraction of the hash range that is not resident, in units of 1/64.
        let non_resident_fraction = (64 * (end - min_resident_bound)).div_ceil(end - start);
        let needed_index_bytes = self.index_bytes.load(Ordering::Relaxed) as u64 / 64 * non_resident_fraction;
        self.sizing.compute_limits(self.quota.reserve_index_memory(needed_index_bytes as usize))
    }

    /// Returns the current memory budget, in bytes, for the deserialized values in the worker's tables.
    pub fn compute_table_budget(&mut self) -> usize {
        let limits = self.update_limits();
        self.quota.compute_table_budget(self.sizing.compute_free_bytes(limits, 0))
    }

    /// Makes the writer thread write all dirty entries to the database.
    fn start_flush(&mut self) -> Result<()> {
        // The caches cannot change during a flush, so a running flush already covers all dirty entries.
        if self.pending_flush.is_some() || !self.caches.values().any(EncodedCache::is_dirty) {
            return Ok(());
        }
        let caches = Arc::clone(&self.caches);
        let (completion_sender, completion_receiver) = mpsc::channel();
        self.pending_flush = Some(completion_receiver);
        self.sizing.record_flush();
        self.writer.submit_task(move |database| {
            database.ingest_entries(|ingester| {
                let mut storage_key = Vec::new();
                for (table_id, cache) in caches.iter() {
                    cache.iter_dirty().try_for_each(|entry| {
                        entry.write_storage_key(*table_id, &mut storage_key);
                        ingester.push(&storage_key, entry.value)
                    })?;
                }
                Ok(())
            })?;
            // The worker needs exclusive access to the caches as soon as it receives the signal.
            drop(caches);
            // The send fails if the worker has exited.
            let _ = completion_sender.send(());
            Ok(())
        })
    }

    fn wait_for_flush(&mut self) -> Result<()> {
        let Some(completion_receiver) = &self.pending_flush else { return Ok(()) };
        completion_receiver.recv().map_err(|_| self.writer.stop_and_take_error())?;
        self.finish_flush()
    }

    fn finish_flush(&mut self) -> Result<()> {
        self.pending_flush = None;
        let table_ids: Vec<u16> = self.caches.keys().copied().collect();
        for table_id in table_ids {
            self.modify_cache(table_id, EncodedCache::mark_flushed)?;
        }
        Ok(())
    }

    /// Fails if the writer thread has failed.
    pub fn check_writer(&mut self) -> Result<()> {
        self.writer.check_running()
    }

    /// Finishes a flush that has completed. If no flush is pending, preloads entries for one table.
    pub fn run_maintenance(&mut self) -> Result<()> {
        self.check_writer()?;
        match self.pending_flush.as_ref().map(Receiver::try_recv) {
            Some(Ok(())) => self.finish_flush(),
            Some(Err(TryRecvError::Empty)) => Ok(()),
            Some(Err(TryRecvError::Disconnected)) => Err(self.writer.stop_and_take_error()),
            None => {
                let due = self.preload_allowances.extract_if(.., |_, count| *count >= MIN_PRELOAD_ENTRY_COUNT).next();
                due.map_or(Ok(()), |(table_id, entry_count)| self.preload_entries(table_id, entry_count))
            }
        }
    }

    /// Extends the resident range of `table_id` by up to `max_entry_count` entries, if memory is free.
    fn preload_entries(&mut self, table_id: u16, max_entry_count: usize) -> Result<()> {
        let limits = self.update_limits();
        let free_bytes = self.sizing.compute_free_bytes(limits, self.sizing.expected_growth_bytes());
        // The conversion fails if the whole table is resident.
        let Ok(start_hash) = u32::try_from(self.get_cache(table_id)?.resident_bound()) else { return Ok(()) };
        // This margin prevents preloading and shrinking from alternating.
        if free_bytes <= limits.total_bytes / 64 {
            return Ok(());
        }
        let mut start_key = Vec::new();
        let start_entry = CacheEntry { hash: start_hash, key: &[], value: None, is_dirty: false };
        start_entry.write_storage_key(table_id, &mut start_key);
        let mut loaded = ChangeBuffer::default();
        let mut loaded_count = 0;
        let next_key = scan_while(&self.db, Some(table_id), &start_key, |storage_key, value| {
            let fits = loaded_count < max_entry_count && loaded.size_bytes() < free_bytes.min(MAX_PRELOAD_BYTES);
            if fits {
                loaded.push_encoded(storage_key, value);
                loaded_count += 1;
            }
            Ok(fits)
        })?;
        let new_bound =
            next_key.map_or(HASH_SPACE_END, |key| CacheEntry::from_storage_key(&key, None, false).hash.into());
        self.modify_cache(table_id, |cache| {
            let entries = loaded.iter_sorted().map(|(key, value)| CacheEntry::from_storage_key(key, value, false));
            cache.extend_resident_range(entries, new_bound);
        })
    }

    /// Queues a flush and then a checkpoint of the database on the writer thread.
    pub fn begin_checkpoint(&mut self, checkpoint_id: CheckpointId, on_complete: SnapshotCallback) -> Result<()> {
        self.start_flush()?;
        self.writer
            .submit_task(move |database| complete_snapshot(on_complete, database.create_checkpoint(checkpoint_id)))
    }
}
