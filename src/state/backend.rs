//! The interface of a state backend.

use std::ops::Range;
use std::sync::Arc;
use std::time::Instant;

use super::context::StateContext;
use super::table::{EntryVisitor, Tables};
use crate::checkpoint::{CheckpointId, KeyGroupState, StateFileFormat, Upload};
use crate::error::Result;

/// One worker's state files in one checkpoint. Their uploads may still be running.
pub struct KeyGroupFiles {
    pub key_groups: Range<u32>,
    pub format: StateFileFormat,
    pub files: Vec<Arc<Upload>>,
}

impl KeyGroupFiles {
    /// Returns the description of these files that a manifest stores.
    pub fn to_manifest_entry(&self) -> KeyGroupState {
        let files = self.files.iter().map(|upload| upload.file.clone()).collect();
        KeyGroupState { key_groups: self.key_groups.clone(), format: self.format, files }
    }
}

/// Receives the result of a worker's state snapshot, on the snapshot writer thread.
pub type SnapshotCallback = Box<dyn FnOnce(Result<KeyGroupFiles>) + Send>;

/// Calls `on_complete` with `result`. An error is also returned, so that it stops the snapshot writer thread: a later
/// incremental checkpoint must not build on a failed one.
pub fn complete_snapshot(on_complete: SnapshotCallback, result: Result<KeyGroupFiles>) -> Result<()> {
    let error = result.as_ref().err().cloned();
    on_complete(result);
    error.map_or(Ok(()), Err)
}

/// Visits every restored entry of the given key groups. A backend receives this function as an argument, because it
/// reads the file formats of all backends.
pub type ReadRestoredFn = fn(&StateContext, &Range<u32>, &mut EntryVisitor<'_>) -> Result<()>;

/// Persists the tables of one worker.
pub trait StateBackend {
    /// Fails if the backend's snapshot writer thread has failed.
    fn check_writer(&mut self) -> Result<()>;

    /// Does periodic work, such as eviction. It is called between stages.
    fn run_maintenance(&mut self, _tables: &Tables) -> Result<()> {
        self.check_writer()
    }

    /// Starts a snapshot of the current content of `tables`.
    fn begin_checkpoint(
        &mut self,
        tables: &Tables,
        checkpoint_id: CheckpointId,
        on_complete: SnapshotCallback,
    ) -> Result<()>;

    /// Continues the worker thread's part of the snapshot until about `deadline`. Returns whether work remains.
    fn continue_snapshot(&mut self, _tables: &Tables, _deadline: Instant) -> Result<bool> {
        Ok(false)
    }
}
