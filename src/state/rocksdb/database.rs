//! One worker's RocksDB database. It is written only by ingesting SST files, and its checkpoints upload only new files.

use std::collections::{BTreeSet, HashMap};
use std::fs;
use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread::JoinHandle;
use std::time::Duration;

use rocksdb::checkpoint::Checkpoint;
use rocksdb::{
    BottommostLevelCompaction, CompactOptions, DB, DBRawIterator, DEFAULT_COLUMN_FAMILY_NAME, LiveFile, Options,
    ReadOptions, properties,
};

use super::error::convert_error;
use super::ingest::SstIngester;
use super::options::{build_options, estimate_index_bytes};
use crate::checkpoint::{CheckpointId, StateFileFormat, Upload};
use crate::error::{Context, Result};
use crate::state::backend::{KeyGroupFiles, ReadRestoredFn};
use crate::state::context::StateContext;
use crate::state::key;
use crate::state::table::EntryVisitor;

/// With this many files in level 0, a write waits for compaction.
const MAX_LEVEL_ZERO_FILE_COUNT: usize = 16;
const COMPACTION_POLL_INTERVAL: Duration = Duration::from_millis(5);
/// A full compaction starts if there are this many files and their average size is below [`SMALL_FILE_BYTES`].
const MAX_SMALL_FILE_COUNT: usize = 16;
const SMALL_FILE_BYTES: usize = 64 << 10;
/// The size at which a restore that copies entries starts a new file.
const MAX_RESTORED_FILE_BYTES: usize = 64 << 20;

/// Returns whether the database file `file_name` never changes, so that checkpoints can share it.
fn is_immutable(file_name: &str) -> bool {
    file_name.ends_with(".sst")
}

/// The write side of a worker's database, which the snapshot writer thread owns.
pub struct Database {
    pub db: Arc<DB>,
    /// The estimated size of the indexes and filters of all files.
    pub index_bytes: Arc<AtomicUsize>,
    options: Options,
    pub key_groups: Range<u32>,
    /// The files of the last checkpoint.
    checkpoint_files: Vec<Arc<Upload>>,
    /// The thread of the last full compaction.
    compaction_thread: Option<JoinHandle<()>>,
    context: Arc<StateContext>,
}

impl Database {
    /// Opens a database with the restored entries of `key_groups`. It reuses the checkpoint's files if possible, and
    /// otherwise copies the entries that `read_restored` visits.
    pub fn restore(context: &Arc<StateContext>, key_groups: Range<u32>, read_restored: ReadRestoredFn) -> Result<Self> {
        let reusable_state = context.find_reusable_state(&key_groups, StateFileFormat::RocksDb);
        let checkpoint_files = match reusable_state {
            Some(state) => context.fetch_state_files(state)?,
            None => Vec::new(),
        };
        let options = build_options(context);
        let column_families = [(DEFAULT_COLUMN_FAMILY_NAME, options.clone())];
        let directory = create_database_directory(context, &checkpoint_files)?;
        let db = DB::open_cf_with_opts(&options, directory, column_families).map_err(convert_error)?;
        let database = Self {
            db: Arc::new(db),
            index_bytes: Arc::default(),
            options,
            key_groups,
            checkpoint_files,
            compaction_thread: None,
            context: Arc::clone(context),
        };
        if reusable_state.is_none() {
            database.copy_restored_entries(read_restored)?;
        }
        database.refresh_live_files()?;
        Ok(database)
    }

    /// Ingests the restored entries. Those of each previous worker are sorted by table first, so starting a new file
    /// for each table and previous worker produces files that do not overlap.
    fn copy_restored_entries(&self, read_restored: ReadRestoredFn) -> Result<()> {
        let mut ingester = self.create_ingester();
        let mut previous_prefix = 0;
        let mut file_bytes = 0;
        read_restored(&self.context, &self.key_groups, &mut |storage_key, value| {
            let sort_prefix = key::sort_prefix(storage_key);
            // The top 16 bits of the prefix are the table id.
            let is_new_table = sort_prefix >> 48 != previous_prefix >> 48;
            if sort_prefix < previous_prefix || is_new_table || file_bytes >= MAX_RESTORED_FILE_BYTES {
                ingester.ingest_file()?;
                file_bytes = 0;
            }
            previous_prefix = sort_prefix;
            file_bytes += storage_key.len() + value.len();
            ingester.push(storage_key, Some(value))
        })?;
        ingester.ingest_file()
    }

    fn create_ingester(&self) -> SstIngester<'_> {
        SstIngester::new(&self.db, &self.options, &self.context.working_directory)
    }

    /// Ingests the sorted entries that `push_entries` pushes, as one file.
    pub fn ingest_entries(&mut self, push_entries: impl FnOnce(&mut SstIngester<'_>) -> Result<()>) -> Result<()> {
        self.wait_for_level_zero_compaction()?;
        {
            let mut ingester = self.create_ingester();
            push_entries(&mut ingester)?;
            ingester.ingest_file()?;
        }
        self.start_full_compaction_if_due(&self.refresh_live_files()?)
    }

    /// Applies back-pressure, because RocksDB's write stalls do not apply to ingestion. The wait ends if a compaction
    /// has failed, and RocksDB then rejects the next file.
    fn wait_for_level_zero_compaction(&self) -> Result<()> {
        while self.refresh_live_files()?.iter().filter(|file| file.level == 0).count() >= MAX_LEVEL_ZERO_FILE_COUNT
            && self.db.property_int_value(properties::BACKGROUND_ERRORS).map_err(convert_error)? == Some(0)
        {
            std::thread::sleep(COMPACTION_POLL_INTERVAL);
        }
        Ok(())
    }

    /// Returns the current SST files, and updates `index_bytes` from them.
    fn refresh_live_files(&self) -> Result<Vec<LiveFile>> {
        let files = self.db.live_files().map_err(convert_error)?;
        let index_bytes = files.iter().map(|file| estimate_index_bytes(&self.context, file)).sum();
        self.index_bytes.store(index_bytes, Ordering::Relaxed);
        Ok(files)
    }

    /// Starts a compaction of the whole database if half of the values have been deleted, or if small files have
    /// accumulated. RocksDB itself would wait for more writes, and never merges files that do not overlap.
    fn start_full_compaction_if_due(&mut self, files: &[LiveFile]) -> Result<()> {
        let entry_count: u64 = files.iter().map(|file| file.num_entries).sum();
        let tombstone_count: u64 = files.iter().map(|file| file.num_deletions).sum();
        let total_bytes: usize = files.iter().map(|file| file.size).sum();
        let is_fragmented = files.len() >= MAX_SMALL_FILE_COUNT && total_bytes < files.len() * SMALL_FILE_BYTES;
        // `entry_count` includes the tombstones.
        let is_due = tombstone_count * 3 > entry_count || is_fragmented;
        if is_due && self.compaction_thread.as_ref().is_none_or(JoinHandle::is_finished) {
            let db = Arc::clone(&self.db);
            self.compaction_thread = Some(std::thread::Builder::new().name("purge-state".into()).spawn(move || {
                let mut options = CompactOptions::default();
                options.set_exclusive_manual_compaction(false);
                options.set_bottommost_level_compaction(BottommostLevelCompaction::ForceOptimized);
                db.compact_range_opt(None::<&[u8]>, None::<&[u8]>, &options);
            })?);
        }
        Ok(())
    }

    /// Starts uploading the files that have changed since the last checkpoint, and returns all files of the new one.
    pub fn create_checkpoint(&mut self, checkpoint_id: CheckpointId) -> Result<KeyGroupFiles> {
        let live_files = self.refresh_live_files()?;
        let live_names: BTreeSet<&str> = live_files.iter().map(|file| file.name.trim_start_matches('/')).collect();
        let uploaded_names: BTreeSet<&str> =
            self.checkpoint_files.iter().map(|upload| upload.file.kind()).filter(|name| is_immutable(name)).collect();
        if self.checkpoint_files.is_empty() || live_names != uploaded_names {
            self.upload_new_files(checkpoint_id).context(|| "cannot take a checkpoint of RocksDB")?;
        }
        self.start_full_compaction_if_due(&live_files)?;
        Ok(KeyGroupFiles {
            key_groups: self.key_groups.clone(),
            format: StateFileFormat::RocksDb,
            files: self.checkpoint_files.clone(),
        })
    }

    fn upload_new_files(&mut self, checkpoint_id: CheckpointId) -> Result<()> {
        let directory = self.context.working_directory.allocate_path();
        Checkpoint::new(&self.db)
            .and_then(|checkpoint| checkpoint.create_checkpoint(&directory))
            .map_err(convert_error)?;
        let previous_uploads: HashMap<&str, &Arc<Upload>> =
            self.checkpoint_files.iter().map(|upload| (upload.file.kind(), upload)).collect();
        let mut uploads = Vec::new();
        for entry in fs::read_dir(&directory)? {
            let entry = entry?;
            let file_name = entry.file_name().to_string_lossy().into_owned();
            let is_reusable = self.context.policy.incremental && is_immutable(&file_name);
            match previous_uploads.get(file_name.as_str()) {
                Some(upload) if is_reusable => uploads.push(Arc::clone(upload)),
                // The write-ahead log is unused.
                _ if file_name.ends_with(".log") => {}
                _ => {
                    let file = self.context.working_directory.adopt_file(&entry.path())?;
                    uploads.push(self.context.upload_state_file(file, checkpoint_id, &self.key_groups, &file_name));
                }
            }
        }
        self.checkpoint_files = uploads;
        Ok(fs::remove_dir_all(directory)?)
    }
}

impl Drop for Database {
    fn drop(&mut self) {
        self.db.cancel_all_background_work(true);
        if let Some(thread) = self.compaction_thread.take() {
            // The thread has no result, and a destructor cannot report its panic.
            let _ = thread.join();
        }
    }
}

/// Creates a database directory that contains the checkpoint's `files`, and returns its path.
fn create_database_directory(context: &StateContext, files: &[Arc<Upload>]) -> Result<PathBuf> {
    let directory = context.working_directory.allocate_path();
    let describe_operation = || format!("cannot set up RocksDB in {}", directory.display());
    fs::create_dir(&directory).context(describe_operation)?;
    for upload in files {
        let file_name = upload.file.kind();
        let source_path = upload.local_file.path();
        let target_path = directory.join(file_name);
        // The local file may be a hard link to the checkpoint's file, so a file that RocksDB modifies must be copied.
        let is_linked = is_immutable(file_name) && fs::hard_link(source_path, &target_path).is_ok();
        if !is_linked {
            fs::copy(source_path, &target_path).context(describe_operation)?;
        }
    }
    Ok(directory)
}

/// Visits every entry of the database that consists of the checkpoint's `files`, in key order.
pub fn for_each_entry(context: &StateContext, files: &[Arc<Upload>], visit: &mut EntryVisitor<'_>) -> Result<()> {
    let directory = create_database_directory(context, files)?;
    {
        let db = DB::open_for_read_only(&build_options(context), &directory, false).map_err(convert_error)?;
        scan_while(&db, None, &[], |storage_key, value| visit(storage_key, value).map(|()| true))?;
    }
    Ok(fs::remove_dir_all(directory)?)
}

/// Calls `accept_entry` with the entries from the storage key `start_key` on, until it returns `false`. Returns the key
/// that it rejected, if any. If `table_id` is `None`, all tables are scanned.
pub fn scan_while(
    db: &DB,
    table_id: Option<u16>,
    start_key: &[u8],
    mut accept_entry: impl FnMut(&[u8], &[u8]) -> Result<bool>,
) -> Result<Option<Vec<u8>>> {
    let mut options = ReadOptions::default();
    options.fill_cache(false);
    if let Some(next_table_id) = table_id.and_then(|id| id.checked_add(1)) {
        options.set_iterate_upper_bound(next_table_id.to_be_bytes());
    }
    let mut cursor: DBRawIterator<'_> = db.raw_iterator_opt(options);
    cursor.seek(start_key.max(&table_id.unwrap_or(0).to_be_bytes()));
    while let Some((storage_key, value)) = cursor.item() {
        if !accept_entry(storage_key, value)? {
            return Ok(Some(storage_key.to_vec()));
        }
        cursor.next();
    }
    cursor.status().map_err(convert_error)?;
    Ok(None)
}
