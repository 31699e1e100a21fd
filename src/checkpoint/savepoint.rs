//! Copies a committed checkpoint to a separate directory, while the job may be running and collecting garbage.

use std::cmp::Reverse;
use std::collections::HashSet;

use indicatif::ProgressBar;
use parking_lot::Mutex;

use super::{CheckpointId, CheckpointStorage, FileRef, Manifest, is_rule_disabled, layout};
use crate::error::{Error, ErrorKind, Result};
use crate::store::Store;

/// The number of checkpoints to try before the savepoint fails.
const MAX_TRY_COUNT: usize = 1000;
/// The number of files that are copied concurrently.
pub const MAX_CONCURRENT_COPY_COUNT: usize = 16;
/// The number of local files that are opened before any is copied. An open file stays readable after it is deleted.
const MAX_OPEN_LOCAL_FILE_COUNT: usize = 256;

/// Copies the latest committed checkpoint to the empty directory `destination`, and returns its manifest.
///
/// The manifest is written last, and nothing is written to `storage`. If garbage collection deletes a file during the
/// copy, this retries with the then latest checkpoint and reuses the files that are already copied. `thread_count`
/// includes the calling thread.
pub fn write_savepoint(
    storage: &CheckpointStorage,
    destination: &dyn Store,
    thread_count: usize,
    progress: &ProgressBar,
) -> Result<Manifest> {
    if let Some(file) = destination.list("")?.first() {
        return Err(Error::settings(format!(
            "{} is not empty (it contains {}); a savepoint requires an empty directory",
            destination.display_url(""),
            file.name
        )));
    }
    let mut copier = CheckpointCopier { storage, destination, thread_count, progress, copied_paths: HashSet::new() };
    let mut id = find_latest_committed_checkpoint(storage)?;
    let mut try_count = 0;
    let mut manifest = loop {
        match copier.copy_checkpoint(id) {
            Err(error) if matches!(error.kind(), ErrorKind::Checkpoint | ErrorKind::NotFound) => {
                let latest_id = find_latest_committed_checkpoint(storage)?;
                if latest_id == id || is_rule_disabled!(SavepointRetriesWithLatest) {
                    return Err(error);
                }
                id = latest_id;
                try_count += 1;
                if try_count == MAX_TRY_COUNT {
                    return Err(
                        error.context("the job replaces its files faster than they can be copied; raise `keep`")
                    );
                }
            }
            result => break result?,
        }
    };
    manifest.retained.clear();
    destination.put(layout::MANIFEST_FILE_NAME, &manifest.encode()?)?;
    Ok(manifest)
}

fn find_latest_committed_checkpoint(storage: &CheckpointStorage) -> Result<CheckpointId> {
    let list_checkpoints = || {
        if is_rule_disabled!(SavepointRequiresCommitMarker) {
            storage.list_manifests()
        } else {
            storage.list_commit_markers()
        }
    };
    // A single listing can miss both a concurrently written commit marker and the one that is deleted as a result.
    let latest_id = list_checkpoints()?.pop().max(list_checkpoints()?.pop());
    latest_id.ok_or_else(|| Error::checkpoint(format!("{} has no checkpoint to save", storage.store().display_url(""))))
}

/// Copies data files, and remembers them across retries.
struct CheckpointCopier<'a> {
    storage: &'a CheckpointStorage,
    destination: &'a dyn Store,
    thread_count: usize,
    progress: &'a ProgressBar,
    copied_paths: HashSet<String>,
}

impl CheckpointCopier<'_> {
    /// Makes the destination contain exactly the data files of the checkpoint `id`, and returns its manifest.
    fn copy_checkpoint(&mut self, id: CheckpointId) -> Result<Manifest> {
        let manifest = self.storage.load_manifest(id)?;
        if is_rule_disabled!(SavepointWritesManifestLast) {
            self.destination.put(layout::MANIFEST_FILE_NAME, &manifest.encode()?)?;
        }
        let referenced_paths: HashSet<&String> = manifest.files().map(|file| &file.name).collect();
        let obsolete_paths: Vec<_> = self.copied_paths.extract_if(|path| !referenced_paths.contains(path)).collect();
        self.destination.delete(&obsolete_paths)?;

        let mut missing_files: Vec<_> =
            manifest.files().filter(|file| !self.copied_paths.contains(&file.name)).collect();
        let missing_bytes: u64 = missing_files.iter().map(|file| file.size).sum();
        self.progress.set_length(self.progress.position() + missing_bytes);
        // The latest files are copied first, because compaction and publishing delete them soonest.
        missing_files.sort_by_key(|file| Reverse(layout::parse_checkpoint_id(&file.name)));
        // Remote files are not opened in advance, because a server closes idle streams.
        let is_local = self.storage.store().local_path("").is_some();
        let batch_size = if is_local { MAX_OPEN_LOCAL_FILE_COUNT } else { MAX_CONCURRENT_COPY_COUNT };
        for batch in missing_files.chunks(batch_size) {
            self.copy_files(batch)?;
        }
        Ok(manifest)
    }

    /// Opens all `files` and then copies them in parallel. If copies fail, this returns the last error.
    fn copy_files(&mut self, files: &[&FileRef]) -> Result<()> {
        let mut readers = Vec::new();
        for file in files {
            readers.push((&file.name, self.progress.wrap_read(file.open(&**self.storage.store())?)));
        }
        let results = map_in_parallel(readers, self.thread_count, |(path, mut reader)| {
            self.destination.put_from(path, &mut reader).map(|()| path)
        });
        let mut last_error = None;
        for result in results {
            match result {
                Ok(path) => {
                    self.copied_paths.insert(path.clone());
                }
                Err(error) => last_error = Some(error),
            }
        }
        last_error.map_or(Ok(()), Err)
    }
}

/// Applies `function` to all `items` on up to `thread_count` threads, and returns the results in completion order.
fn map_in_parallel<T: Send, U: Send>(items: Vec<T>, thread_count: usize, function: impl Fn(T) -> U + Sync) -> Vec<U> {
    let thread_count = items.len().min(thread_count);
    let queue = Mutex::new(items.into_iter());
    let results = Mutex::new(Vec::new());
    // A separate closure, so that the lock is released before the loop body runs.
    let take_item = || queue.lock().next();
    let process_items = || {
        while let Some(item) = take_item() {
            let result = function(item);
            results.lock().push(result);
        }
    };
    std::thread::scope(|scope| {
        for _ in 1..thread_count {
            scope.spawn(process_items);
        }
        process_items();
    });
    results.into_inner()
}
