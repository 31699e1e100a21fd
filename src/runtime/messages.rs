//! The events that threads send to the coordinator, and the control messages that processes exchange.
//!
//! Control messages have no stable format, since all processes of a job run the same executable. Records do not use
//! these types: timely transfers them.

use std::collections::BTreeMap;
use std::sync::atomic::Ordering;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::checkpoint::{FileRef, KeyGroupState, Manifest, Position, RunId, WatermarkState};
use crate::dataflow::OperatorSnapshot;
use crate::error::{Error, Result};
use crate::state::{KeyGroupFiles, StateContext};

/// The positions of one worker's source readers, each with the name of its source.
pub type WorkerPositions = Vec<(String, Vec<Position>)>;

/// An event for the main thread of a process, which runs the coordinator in the leader.
pub enum CoordinatorEvent {
    /// A worker has restored its state and opened its sources at these positions.
    WorkerReady(WorkerPositions),
    /// The pending segments of the restored checkpoint are published.
    RecoveryCompleted,
    /// The scheduler has started the tick of checkpoint `number`.
    CheckpointStarted { number: u64, watermarks: BTreeMap<String, WatermarkState> },
    /// A worker of this process has taken its snapshot for checkpoint `number`. Its files may not be uploaded yet.
    SnapshotCompleted { number: u64, snapshot: OperatorSnapshot, state_files: KeyGroupFiles },
    /// A worker of a follower has taken its snapshot for checkpoint `number`, and all its files are uploaded.
    CheckpointAcknowledged { number: u64, ack: CheckpointAck },
    /// A source reader in a follower has input available.
    SourceAvailable,
    /// Checkpoint `number` is durable.
    CheckpointCommitted { number: u64 },
    /// Checkpoint `number` could not be committed. The attempt may continue.
    CommitFailed { number: u64, error: Error },
    /// All sources have finished, and all their records are processed.
    EndOfInput,
    /// The final checkpoint is committed and its output is published.
    Finished,
    /// A thread has failed, which ends the attempt.
    Failed(Error),
    /// The process with this index has sent a message.
    MessageReceived(usize, ControlMessage),
    /// The connection to the process with this index has closed.
    PeerDisconnected(usize),
}

/// A message between the leader and a follower.
#[derive(Serialize, Deserialize)]
pub enum ControlMessage {
    /// Leader to follower: requests [`Register`](Self::Register). The reply proves that the follower is alive, since a
    /// pending connection may belong to a process that has exited.
    RegistrationRequest {
        /// A run whose epoch marker the follower must see, which proves that both use the same checkpoint directory.
        expected_run_id: Option<RunId>,
    },
    /// Leader to follower: starts the workers from this initial manifest.
    StartAttempt(Box<Manifest>),
    /// Leader to follower: ends the attempt.
    EndAttempt(RestartDecision),

    /// Follower to leader: the follower's restart delay has elapsed, and it is ready to start.
    Register,
    /// Follower to leader: a worker has restored its state and opened its sources at these positions.
    WorkerReady(WorkerPositions),
    /// Follower to leader: all files of one worker's snapshot for checkpoint `number` are uploaded.
    AcknowledgeCheckpoint { number: u64, ack: CheckpointAck },
    /// Follower to leader: a source reader has input available.
    SourceAvailable,
    /// Follower to leader: a periodic metrics update.
    Metrics(MetricsReport),
    /// Follower to leader: uploads are taking long, because of this error.
    UploadDelayed(Error),
    /// Follower to leader: the follower has received a signal. It is sent only after a `RegistrationRequest`, since the
    /// leader might not read from any other connection until a later attempt.
    RequestShutdown,
    /// Follower to leader: the attempt has failed in the follower.
    Failed(Error),
}

/// Why an attempt ended without an error.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum StopReason {
    /// All sources have finished.
    EndOfInput,
    /// A process of the job has received SIGINT or SIGTERM.
    Signal,
}

/// What follows an attempt. The leader decides for all processes.
#[derive(Clone, Serialize, Deserialize)]
pub enum RestartDecision {
    /// The job ends with this result.
    Exit(Result<StopReason>),
    /// The attempt has failed with `error`, and the next one starts after `delay`.
    Restart { error: Error, delay: Duration },
}

/// What one worker adds to the manifest of a checkpoint.
#[derive(Serialize, Deserialize)]
pub struct CheckpointAck {
    pub key_group_state: KeyGroupState,
    pub positions: WorkerPositions,
    pub segment_parts: Vec<SegmentPart>,
}

/// The output that one sink writer staged under one label for one checkpoint.
#[derive(Serialize, Deserialize)]
pub struct SegmentPart {
    pub sink_index: usize,
    pub writer_index: u32,
    pub label: String,
    pub file: FileRef,
}

/// A follower's metrics. The leader adds them to its own, to monitor the whole job and to apply back-pressure.
#[derive(Serialize, Deserialize)]
pub struct MetricsReport {
    /// The increase of each counter of the plan since the previous report.
    pub counter_deltas: Vec<u64>,
    /// The index of each worker of the follower, with the stage that the worker is running.
    pub worker_stages: Vec<(usize, Option<usize>)>,
    pub pending_bytes: PendingBytes,
}

/// The size of the files on the local disk of one process that are not in the checkpoint store yet.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct PendingBytes {
    /// Sink output that no checkpoint includes yet.
    pub staged_bytes: u64,
    /// Checkpoint files whose upload has not completed.
    pub upload_bytes: u64,
}

impl PendingBytes {
    /// Reads the current sizes for this process.
    pub fn from_state_context(state_context: &StateContext) -> Self {
        Self {
            staged_bytes: state_context.working_directory.staged_bytes.load(Ordering::Relaxed),
            upload_bytes: state_context.uploader.pending_bytes(),
        }
    }
}
