//! The metrics that change at most a few times per second. All `i64` times are milliseconds since the Unix epoch.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use super::checkpoints::CheckpointHistory;
use crate::checkpoint::{CheckpointId, CheckpointTrigger};

/// The status of the job at one point in time.
#[derive(Clone, Default)]
pub struct StatusSnapshot {
    /// When this process started the job.
    pub started_at: i64,
    pub phase: JobPhase,
    pub phase_started_at: i64,
    /// When the latest completed checkpoint started. Before the first one, when the first attempt restored or failed.
    pub last_checkpoint_instant: Option<Instant>,
    pub checkpoints: CheckpointHistory,
    /// The checkpoint that the latest attempt restored, or `None` if it started as a new job.
    pub restored: Option<RestoredCheckpoint>,
    /// How many attempts have restored a checkpoint.
    pub restore_count: u64,
    /// The most recent failures, oldest first.
    pub failures: VecDeque<JobFailure>,
    pub restart_count: u64,
    pub watermarks: Vec<WatermarkStatus>,
    /// For each source, the number of records that it has not read yet, if the source reports that.
    pub source_lags: Vec<Option<u64>>,
}

/// The lifecycle state of the job.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum JobPhase {
    /// Restoring state, or publishing the pending output of an earlier attempt.
    #[default]
    Starting,
    /// Processing records.
    Running,
    /// Waiting for the restart delay to elapse.
    Restarting,
    /// Taking the final checkpoint and publishing its output.
    Stopping,
}

/// The checkpoint that an attempt started from.
#[derive(Clone)]
pub struct RestoredCheckpoint {
    pub id: CheckpointId,
    pub trigger: CheckpointTrigger,
    pub restored_at: i64,
}

/// A failure that caused a restart.
#[derive(Clone)]
pub struct JobFailure {
    pub failed_at: i64,
    pub message: String,
    pub restart_delay: Duration,
}

/// The current value of one watermark, and the input that limits it.
#[derive(Clone)]
pub struct WatermarkStatus {
    pub name: String,
    pub watermark: Option<i64>,
    /// The highest event timestamp so far.
    pub max_timestamp: Option<i64>,
    /// A description of the split that is furthest behind, or `None` if all splits are idle or finished.
    pub limiting_split: Option<String>,
    /// When the limiting split last had input, or `None` if it has input now.
    pub idle_since: Option<i64>,
}
