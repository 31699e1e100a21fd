//! Resets a job by committing an empty checkpoint. The `reset` command and the `--fresh` flag both use this.

use std::sync::Arc;

use checkpoint_core::JobSettings;

use super::pending_output::{collect_unpublished_segments, seal_and_sort_segments};
use crate::checkpoint::{CheckpointId, CheckpointStorage, CheckpointTrigger, CheckpointWriter, Manifest};
use crate::error::Result;

/// What a reset does with the existing checkpoints and their unpublished output.
#[derive(Clone, Copy, PartialEq)]
pub enum ResetMode {
    /// Retains the checkpoints as usual. The next run publishes their unpublished output.
    KeepCheckpoints,
    /// Deletes the checkpoints. The next run still publishes their unpublished output.
    DeleteCheckpoints,
    /// For `--fresh`: retains the checkpoints, but discards their unpublished output, since the run that follows
    /// produces all output again, possibly in another location.
    Fresh,
}

/// Acquires a new epoch, which fences any running instance, and commits a checkpoint with no state and no positions.
///
/// Returns the manifest of that checkpoint.
pub fn reset_storage(storage: &CheckpointStorage, settings: &Arc<JobSettings>, mode: ResetMode) -> Result<Manifest> {
    let mut writer = CheckpointWriter::acquire_epoch(storage, settings)?;
    let previous = storage.find_latest_valid_manifest(|_| Ok(()))?;
    let id = CheckpointId { run: writer.run_id(), number: 0 };
    let unpublished_segments = match mode {
        ResetMode::Fresh => Vec::new(),
        _ => collect_unpublished_segments(storage, previous.as_ref())?,
    };
    let pending_segments = seal_and_sort_segments(unpublished_segments, id);
    let mut manifest = Manifest { id, trigger: CheckpointTrigger::Reset, pending_segments, ..Manifest::default() };
    // A manifest without a predecessor retains no earlier checkpoint, so garbage collection deletes them all.
    let predecessor = if mode == ResetMode::DeleteCheckpoints { None } else { previous.as_ref() };
    writer.commit_manifest(predecessor, &mut manifest)?;
    writer.collect_garbage(&manifest)?;

    let path = storage.store().display_url("");
    let detail = match (&previous, mode) {
        (None, _) => ", which contained no checkpoint",
        (_, ResetMode::DeleteCheckpoints) => " and deleted its checkpoints",
        _ => "",
    };
    tracing::info!(
        checkpoint_id = %id,
        %path,
        "reset {path}{detail}: the job starts with no state and reads its input again; existing output is not deleted"
    );
    Ok(manifest)
}
