//! The metrics of a job, which the runtime's threads write and the status server reads.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use parking_lot::{Mutex, MutexGuard};

use super::status_snapshot::{JobFailure, JobPhase, RestoredCheckpoint, StatusSnapshot};
use crate::checkpoint::Manifest;
use crate::time::now_millis;

/// The maximum length of the failure history.
const MAX_FAILURE_COUNT: usize = 50;

/// The metrics of one process. They outlive restarts.
pub struct JobMetrics {
    /// For each worker of the job, the index of the stage that it is running plus 1, or 0 if it is idle.
    worker_stages: Vec<CachePadded>,
    /// Whether the sources have more input than the workers can process.
    pub is_backpressured_by_workers: AtomicBool,
    /// Whether the sources are paused until a sink or the checkpoint store has caught up.
    pub is_backpressured_by_output: AtomicBool,
    status: Mutex<StatusSnapshot>,
}

/// An atomic in a cache line of its own, which avoids false sharing between workers.
#[derive(Default)]
#[repr(align(128))]
struct CachePadded(AtomicUsize);

impl JobMetrics {
    /// Creates the metrics of a job with `worker_count` workers in all processes together.
    pub fn new(worker_count: usize) -> Self {
        let now = now_millis();
        Self {
            worker_stages: (0..worker_count).map(|_| CachePadded::default()).collect(),
            is_backpressured_by_workers: AtomicBool::new(false),
            is_backpressured_by_output: AtomicBool::new(false),
            status: Mutex::new(StatusSnapshot { started_at: now, phase_started_at: now, ..StatusSnapshot::default() }),
        }
    }

    /// Locks the status. The coordinator and worker 0 block on this lock, so hold it only briefly.
    pub fn lock_status(&self) -> MutexGuard<'_, StatusSnapshot> {
        self.status.lock()
    }

    /// Records which stage a worker is running. The status server samples this, so workers need not measure time.
    pub fn set_stage(&self, worker_index: usize, stage_index: Option<usize>) {
        self.worker_stages[worker_index].0.store(stage_index.map_or(0, |index| index + 1), Ordering::Relaxed);
    }

    /// Returns the index of the stage that a worker is running, or `None` if the worker is idle.
    pub fn current_stage(&self, worker_index: usize) -> Option<usize> {
        self.worker_stages[worker_index].0.load(Ordering::Relaxed).checked_sub(1)
    }

    /// Returns the stage index of each worker that is not idle.
    pub fn busy_stages(&self) -> impl Iterator<Item = usize> {
        (0..self.worker_stages.len()).filter_map(|worker_index| self.current_stage(worker_index))
    }

    pub fn set_phase(&self, phase: JobPhase) {
        let mut status = self.lock_status();
        status.phase = phase;
        status.phase_started_at = now_millis();
        if matches!(phase, JobPhase::Running | JobPhase::Restarting) {
            status.last_checkpoint_instant.get_or_insert_with(Instant::now);
        }
    }

    /// Records that an attempt has loaded `restored` and committed `initial_manifest`.
    pub fn record_attempt_start(&self, restored: Option<&Manifest>, initial_manifest: &Manifest) {
        let mut status = self.lock_status();
        status.restored = restored.map(|manifest| RestoredCheckpoint {
            id: manifest.id,
            trigger: manifest.trigger,
            restored_at: now_millis(),
        });
        status.last_checkpoint_instant.get_or_insert_with(Instant::now);
        status.restore_count += u64::from(restored.is_some());
        status.checkpoints.update_retained_ids(initial_manifest);
    }

    /// Records that `manifest` is committed as the successor of `previous`.
    pub fn record_commit(&self, previous: &Manifest, manifest: &Manifest) {
        let mut status = self.lock_status();
        let start_instant = status.checkpoints.record_completion(previous, manifest);
        status.last_checkpoint_instant = status.last_checkpoint_instant.max(start_instant);
    }

    /// Records that an attempt has failed with `message`, and that the next one starts after `restart_delay`.
    pub fn record_failure(&self, message: String, restart_delay: Duration) {
        self.set_phase(JobPhase::Restarting);
        for worker_index in 0..self.worker_stages.len() {
            self.set_stage(worker_index, None);
        }
        self.is_backpressured_by_workers.store(false, Ordering::Relaxed);
        self.is_backpressured_by_output.store(false, Ordering::Relaxed);

        let mut status = self.lock_status();
        status.checkpoints.fail_all_in_progress();
        status.restart_count += 1;
        if status.failures.len() == MAX_FAILURE_COUNT {
            status.failures.pop_front();
        }
        status.failures.push_back(JobFailure { failed_at: now_millis(), message, restart_delay });
    }
}
