//! The single writer of a checkpoint directory.
//!
//! Fencing needs no conditional write, only list-after-write consistency. A starting run writes its epoch marker and
//! then lists the manifests. A committing run writes its manifest and then lists the epoch markers. So if two runs
//! overlap, either the newer run loads the older run's manifest, or the older run sees the newer run's epoch marker and
//! never acts on that manifest.

use std::sync::Arc;

use checkpoint_core::JobSettings;

use super::epoch_marker::EpochMarker;
use super::garbage_collector::GarbageCollector;
use super::retention::select_retained_checkpoints;
use super::{CheckpointId, CheckpointStorage, CheckpointTrigger, Fence, Manifest, RunId, is_rule_disabled, layout};
use crate::error::{Error, Result};

/// The clock is clamped to this time, in the year 2255, so that epochs have 13 digits and their markers sort by name.
const MAX_CLOCK_MILLIS: u64 = 9_000_000_000_000;

/// Commits checkpoints and collects garbage for the run that owns a checkpoint directory.
pub struct CheckpointWriter {
    fence: Fence,
    settings: Arc<JobSettings>,
    garbage_collector: GarbageCollector,
}

impl CheckpointWriter {
    /// Rejects a checkpoint directory that belongs to another job or profile. Returns the directory's latest run.
    pub fn check_job_identity(storage: &CheckpointStorage, settings: &JobSettings) -> Result<Option<RunId>> {
        let Some(latest_run) = storage.find_latest_run()? else { return Ok(None) };
        if let Some(EpochMarker { job_name, profile, .. }) = EpochMarker::read_from(storage, latest_run)?
            && (job_name != settings.name || profile != settings.profile)
        {
            return Err(Error::settings(format!(
                "{} belongs to the job `{job_name}` under the profile `{profile}`, and this is `{}` under `{}`; \
                 choose another `name` or `path`",
                storage.store().display_url(""),
                settings.name,
                settings.profile,
            )));
        }
        Ok(Some(latest_run))
    }

    /// Starts a new run, which fences all earlier runs.
    pub fn acquire_epoch(storage: &CheckpointStorage, settings: &Arc<JobSettings>) -> Result<Self> {
        let latest_marker_run = Self::check_job_identity(storage, settings)?;
        // Checkpoints may have been copied into the directory without their epoch markers.
        let latest_manifest_run = storage.list_manifests()?.pop().map(|id| id.run);
        let next_epoch = match latest_marker_run.max(latest_manifest_run) {
            Some(run) if !is_rule_disabled!(EpochExceedsExistingEpochs) => run.epoch + 1,
            _ => 0,
        };
        let clock_epoch = if is_rule_disabled!(EpochIsAtLeastClock) {
            0
        } else {
            storage.now_millis().unsigned_abs().min(MAX_CLOCK_MILLIS)
        };
        let run_id = RunId { epoch: next_epoch.max(clock_epoch), random: fastrand::u32(..), attempt: 0 };
        Self::write_epoch_marker(Fence::new(storage, run_id), settings)
    }

    /// Starts another `attempt` of the run of `fence`. It keeps the epoch, so it cannot fence another run.
    pub fn start_attempt(fence: &Fence, settings: &Arc<JobSettings>, attempt: u32) -> Result<Self> {
        if is_rule_disabled!(RestartKeepsEpoch) {
            return Self::acquire_epoch(fence.storage(), settings);
        }
        fence.check_not_fenced()?;
        Self::write_epoch_marker(fence.advance_to_attempt(attempt), settings)
    }

    fn write_epoch_marker(fence: Fence, settings: &Arc<JobSettings>) -> Result<Self> {
        EpochMarker::new(settings).write_to(fence.storage(), fence.run_id())?;
        Ok(Self { fence, settings: Arc::clone(settings), garbage_collector: GarbageCollector::default() })
    }

    /// Returns the id of this run and attempt.
    pub fn run_id(&self) -> RunId {
        self.fence.run_id()
    }

    /// Returns the checkpoint directory.
    pub fn storage(&self) -> &CheckpointStorage {
        self.fence.storage()
    }

    /// Returns the fence of this attempt.
    pub fn fence(&self) -> &Fence {
        &self.fence
    }

    /// Sets the job id, creation time and retained checkpoints of `manifest`, and commits it after `previous`.
    ///
    /// Every file that `manifest` references must already be uploaded. The caller must not publish or delete anything
    /// for this checkpoint until the commit succeeds.
    pub fn commit_manifest(&mut self, previous: Option<&Manifest>, manifest: &mut Manifest) -> Result<()> {
        let policy = &self.settings.checkpoints;
        manifest.job_id.clone_from(&self.settings.job_id);
        manifest.created_at = self.storage().now_millis();
        manifest.retained =
            select_retained_checkpoints(previous, manifest, policy.retained_count, policy.retention_before_change);
        if is_rule_disabled!(InitialCheckpointIsCommitted) && manifest.trigger == CheckpointTrigger::Start {
            return Ok(());
        }
        let bytes = manifest.encode()?;
        self.write_commit(manifest.id, &bytes).map_err(|error| self.fence.map_error_if_fenced(error))?;
        self.garbage_collector.register_checkpoint(manifest);
        Ok(())
    }

    fn write_commit(&self, id: CheckpointId, manifest_bytes: &[u8]) -> Result<()> {
        let store = self.storage().store();
        store.put(&layout::manifest_path(id), manifest_bytes)?;
        if !is_rule_disabled!(FenceCheckPrecedesCommitMarker) {
            self.fence.check_not_fenced()?;
        }
        store.put(&layout::commit_marker_path(id), &[])
    }

    /// Deletes the files that are older than `committed` and that none of its retained checkpoints references.
    pub fn collect_garbage(&mut self, committed: &Manifest) -> Result<()> {
        self.garbage_collector.delete_unreferenced_files(self.fence.storage(), committed)
    }
}
