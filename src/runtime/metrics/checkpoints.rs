//! Statistics of the checkpoints that this process has started.

use std::collections::{HashSet, VecDeque};
use std::time::{Duration, Instant};

use crate::checkpoint::{CheckpointId, Manifest};
use crate::time::now_millis;

/// The maximum length of [`CheckpointHistory::recent`].
const MAX_RECENT_CHECKPOINT_COUNT: usize = 120;

/// The recent checkpoints, and totals over all attempts.
#[derive(Clone, Default)]
pub struct CheckpointHistory {
    /// Oldest first.
    pub recent: VecDeque<CheckpointStats>,
    /// The latest completed checkpoint, even if it is no longer in `recent`.
    pub last_completed: Option<CheckpointStats>,
    /// The latest failed checkpoint, even if it is no longer in `recent`.
    pub last_failed: Option<CheckpointStats>,
    pub started_count: u64,
    pub completed_count: u64,
    pub failed_count: u64,
    /// The checkpoints that the store retains, oldest first, including those of earlier runs.
    pub retained_ids: Vec<CheckpointId>,
}

/// The statistics of one checkpoint.
#[derive(Clone)]
pub struct CheckpointStats {
    pub id: CheckpointId,
    /// Starts at 1. Unlike the number in `id`, it is not reset by a restart.
    pub sequence_number: u64,
    /// In milliseconds since the Unix epoch.
    pub started_at: i64,
    start_instant: Instant,
    /// Zero while the checkpoint is in progress.
    pub duration: Duration,
    pub status: CheckpointStatus,
    /// The size of all files that the checkpoint references.
    pub size_bytes: u64,
    /// The size of the files that the previous checkpoint did not reference.
    pub uploaded_bytes: u64,
}

#[derive(Clone, PartialEq, Eq)]
pub enum CheckpointStatus {
    InProgress,
    Completed,
    /// Contains the error message.
    Failed(String),
}

impl CheckpointHistory {
    /// Adds checkpoint `id` as in progress.
    pub fn record_start(&mut self, id: CheckpointId) {
        if self.recent.len() == MAX_RECENT_CHECKPOINT_COUNT {
            self.recent.pop_front();
        }
        self.started_count += 1;
        self.recent.push_back(CheckpointStats {
            id,
            sequence_number: self.started_count,
            started_at: now_millis(),
            start_instant: Instant::now(),
            duration: Duration::ZERO,
            status: CheckpointStatus::InProgress,
            size_bytes: 0,
            uploaded_bytes: 0,
        });
    }

    /// Marks checkpoint `id` as failed with `message`, if it is in progress.
    pub fn record_failure(&mut self, id: CheckpointId, message: &str) {
        if let Some(stats) =
            self.recent.iter_mut().find(|stats| stats.id == id && stats.status == CheckpointStatus::InProgress)
        {
            stats.duration = stats.start_instant.elapsed();
            stats.status = CheckpointStatus::Failed(message.to_owned());
            self.failed_count += 1;
            self.last_failed = Some(stats.clone());
        }
    }

    pub(super) fn fail_all_in_progress(&mut self) {
        let ids: Vec<_> = self.recent.iter().map(|stats| stats.id).collect();
        for id in ids {
            self.record_failure(id, "the job failed");
        }
    }

    pub(super) fn update_retained_ids(&mut self, latest_manifest: &Manifest) {
        self.retained_ids = latest_manifest.retained.iter().map(|checkpoint| checkpoint.id).collect();
    }

    /// Marks the checkpoint of `manifest` as completed, and returns when it started.
    ///
    /// A checkpoint that has expired can still complete. It then counts as both failed and completed.
    pub(super) fn record_completion(&mut self, previous: &Manifest, manifest: &Manifest) -> Option<Instant> {
        self.update_retained_ids(manifest);
        self.completed_count += 1;
        let stats = self.recent.iter_mut().find(|stats| stats.id == manifest.id)?;
        let previous_names: HashSet<&str> = previous.files().map(|file| &*file.name).collect();
        let new_files = manifest.files().filter(|file| !previous_names.contains(&*file.name));
        stats.size_bytes = manifest.files().map(|file| file.size).sum();
        stats.uploaded_bytes = new_files.map(|file| file.size).sum();
        stats.duration = stats.start_instant.elapsed();
        stats.status = CheckpointStatus::Completed;
        self.last_completed = Some(stats.clone());
        Some(stats.start_instant)
    }

    pub fn in_progress_count(&self) -> usize {
        self.recent.iter().filter(|stats| stats.status == CheckpointStatus::InProgress).count()
    }
}
