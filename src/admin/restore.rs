//! The `restore` command, which copies a checkpoint or savepoint into the job's checkpoint directory as its latest.

use std::fmt::Display;
use std::sync::Arc;
use std::time::{Duration, UNIX_EPOCH};

use checkpoint_core::StorageLocation;
use indicatif::{HumanDuration, ProgressBar};

use super::checkpoint_info::CheckpointInfo;
use super::progress_bar::create_progress_bar;
use crate::checkpoint::{
    CheckpointId, CheckpointTrigger, CheckpointWriter, ExternalCheckpoint, Manifest, data_file_path, is_rule_disabled,
};
use crate::error::{Context, Result};
use crate::runtime::recovery::{collect_unpublished_segments, seal_and_sort_segments, upgrade};
use crate::runtime::{JobContext, RunOptions};
use crate::store::Store;
use crate::stream::Job;

/// Fences any running instance of `job`, and makes the checkpoint or savepoint at `location` its latest checkpoint.
///
/// # Errors
///
/// Fails if the checkpoint is corrupt or incompatible with this build, in which case no instance has been fenced.
pub fn restore_job(job: &Job, location: &StorageLocation) -> Result<CheckpointInfo> {
    let context = JobContext::new(job, RunOptions::default())?;
    let checkpoint = ExternalCheckpoint::open(location, &context.settings.stores)?;
    let created_at = UNIX_EPOCH + Duration::from_millis(checkpoint.manifest.created_at.unsigned_abs());
    let info = restore_checkpoint(&context, checkpoint, location, &create_progress_bar(0))?;
    let age = HumanDuration(created_at.elapsed().unwrap_or_default());
    tracing::info!(
        checkpoint_id = %info.id,
        path = %location,
        "restored {location}, taken {age} ago. The next run resumes from it, so all output that the job has published \
         for later input will repeat"
    );
    Ok(info)
}

/// Validates `checkpoint`, then acquires a new epoch and commits a copy of it. `location` is only used in errors.
pub fn restore_checkpoint(
    context: &JobContext,
    checkpoint: ExternalCheckpoint,
    location: &dyn Display,
    progress_bar: &ProgressBar,
) -> Result<CheckpointInfo> {
    let JobContext { settings, storage, .. } = context;
    let ExternalCheckpoint { store: source_store, mut manifest } = checkpoint;
    let source_id = manifest.id;
    if manifest.job_id != settings.job_id {
        // Only the job that produced these segments may publish them.
        manifest.pending_segments.clear();
    }
    // Each file is read twice: once to verify it and once to copy it.
    progress_bar.set_length(2 * manifest.size_bytes());
    validate_checkpoint(context, &source_store, &manifest, progress_bar)
        .context(|| format!("cannot restore {location}"))?;

    let mut writer = CheckpointWriter::acquire_epoch(storage, settings)?;
    let previous = storage.find_latest_valid_manifest(|_| Ok(()))?;
    if previous.as_ref().is_some_and(|previous| previous.id >= source_id) && storage.has_epoch_marker(source_id.run)? {
        // The job has continued from this checkpoint, so each of its segments is published or listed in `previous`.
        manifest.pending_segments.clear();
    }
    manifest.id = CheckpointId { run: writer.run_id(), number: 0 };
    manifest.trigger = CheckpointTrigger::Restore;
    if !is_rule_disabled!(RestoreCopiesFiles) {
        copy_files(&mut manifest, &*source_store, &**storage.store(), progress_bar)
            .map_err(|error| writer.fence().map_error_if_fenced(error))?;
    }
    let mut segments = collect_unpublished_segments(storage, previous.as_ref())?;
    segments.append(&mut manifest.pending_segments);
    manifest.pending_segments = seal_and_sort_segments(segments, manifest.id);
    writer.commit_manifest(previous.as_ref(), &mut manifest)?;
    writer.collect_garbage(&manifest)?;
    Ok(CheckpointInfo::from_manifest(&manifest, storage.checkpoint_url(manifest.id)))
}

/// Checks that this build can restore `manifest`, and that all its files in `store` are intact.
fn validate_checkpoint(
    context: &JobContext,
    store: &Arc<dyn Store>,
    manifest: &Manifest,
    progress_bar: &ProgressBar,
) -> Result<()> {
    upgrade::check_compatibility(&context.plan, manifest)?;
    for file in manifest.files() {
        file.verify_with_progress(&**store, |byte_count| progress_bar.inc(byte_count))?;
    }
    upgrade::dry_run_migrations(context, store, manifest)
}

/// Copies the files of `manifest` to paths that belong to `manifest.id`, and makes `manifest` reference the copies.
fn copy_files(
    manifest: &mut Manifest,
    source_store: &dyn Store,
    destination_store: &dyn Store,
    progress_bar: &ProgressBar,
) -> Result<()> {
    let state_files = manifest.key_group_states.iter_mut().flat_map(|state| &mut state.files);
    let output_files = manifest.pending_segments.iter_mut().flat_map(|segment| &mut segment.parts);
    for (file_index, file) in state_files.chain(output_files).enumerate() {
        let path = data_file_path(manifest.id, &file_index.to_string(), file.kind());
        destination_store.put_from(&path, &mut progress_bar.wrap_read(file.open(source_store)?))?;
        file.name = path;
    }
    Ok(())
}
