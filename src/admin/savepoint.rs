//! The `savepoint` command. It only reads the checkpoint directory, so it is safe while the job is running.

use checkpoint_core::StorageLocation;

use super::checkpoint_info::CheckpointInfo;
use super::progress_bar::create_progress_bar;
use crate::checkpoint::{MAX_CONCURRENT_COPY_COUNT, write_savepoint};
use crate::error::{Context, Result};
use crate::runtime::open_checkpoint_storage;
use crate::store;
use crate::stream::Job;

/// Copies the latest checkpoint of `job` to the empty directory `destination`. The copy is self-contained and movable.
///
/// # Errors
///
/// Fails if there is no intact checkpoint, or `destination` cannot be written. A failed copy has no `_metadata` file,
/// so it cannot be mistaken for a savepoint.
pub fn create_savepoint(job: &Job, destination: &StorageLocation) -> Result<CheckpointInfo> {
    let destination_store = store::open(destination, &job.settings().stores)?;
    let storage = open_checkpoint_storage(job.settings())?;
    let manifest = write_savepoint(&storage, &*destination_store, MAX_CONCURRENT_COPY_COUNT, &create_progress_bar(0))
        .context(|| "cannot take a savepoint")?;
    Ok(CheckpointInfo::from_manifest(&manifest, destination.to_string()))
}
