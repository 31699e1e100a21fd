//! The `reset` command.

use super::checkpoint_info::CheckpointInfo;
use crate::error::Result;
use crate::runtime::open_checkpoint_storage;
use crate::runtime::recovery::{ResetMode, reset_storage};
use crate::stream::Job;

/// Fences any running instance of `job`, and commits an empty checkpoint, so that the next run starts with no state.
/// If `should_delete_checkpoints` is set, also deletes all earlier checkpoints.
///
/// The next run publishes any output that was committed but not yet published.
///
/// # Errors
///
/// Fails if the checkpoint directory cannot be written, in which case nothing has changed.
pub fn reset_job(job: &Job, should_delete_checkpoints: bool) -> Result<CheckpointInfo> {
    let mode = if should_delete_checkpoints { ResetMode::DeleteCheckpoints } else { ResetMode::KeepCheckpoints };
    let storage = open_checkpoint_storage(job.settings())?;
    let manifest = reset_storage(&storage, job.settings(), mode)?;
    Ok(CheckpointInfo::from_manifest(&manifest, storage.checkpoint_url(manifest.id)))
}
