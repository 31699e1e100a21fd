//! The thread that runs the [`CommitProtocol`] of a running job.

use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use super::backlog::{BacklogGuard, OutputBacklog};
use super::commit_notifier::CommitNotifier;
use super::commit_protocol::{CommitEnvironment, CommitProtocol, CommitRequest, NextRequest};
use super::pending_checkpoint::PendingCheckpoint;
use crate::checkpoint::{CheckpointId, CheckpointTrigger, CheckpointWriter, Manifest, PendingSegment, Upload};
use crate::error::Result;
use crate::runtime::context::AttemptContext;
use crate::runtime::messages::CoordinatorEvent;

/// How often to check for a newer run while no checkpoint is being committed.
const FENCE_CHECK_INTERVAL: Duration = Duration::from_secs(15);

/// The coordinator's handle to the committer thread. Dropping it lets the thread exit.
pub struct CommitQueue {
    sender: Sender<PendingCheckpoint>,
    pub backlog: Arc<OutputBacklog>,
}

impl CommitQueue {
    /// Queues a `checkpoint` that all workers have acknowledged.
    pub fn push(&self, checkpoint: PendingCheckpoint) {
        // If the committer thread has exited, it has already reported its error.
        let _ = self.sender.send(checkpoint);
    }
}

/// The production implementation of [`CommitEnvironment`].
pub struct Committer {
    attempt: Arc<AttemptContext>,
    receiver: Receiver<PendingCheckpoint>,
    notifier: CommitNotifier,
    /// The backlog entries of all checkpoints since the last successful commit.
    backlog_guards: Vec<BacklogGuard>,
}

impl Committer {
    /// Spawns the committer thread and the notifier threads, and adds them to `threads`.
    ///
    /// They publish the pending segments of `initial_manifest`, which must be committed, and then commit the
    /// checkpoints from the returned queue.
    pub fn start(
        attempt: &Arc<AttemptContext>,
        writer: CheckpointWriter,
        initial_manifest: Manifest,
        threads: &mut Vec<JoinHandle<()>>,
    ) -> Result<CommitQueue> {
        let backlog = Arc::default();
        let (sender, receiver) = mpsc::channel();
        let notifier = CommitNotifier::start(attempt, writer.fence(), &backlog, threads)?;
        let committer = Self { attempt: Arc::clone(attempt), receiver, notifier, backlog_guards: Vec::new() };
        let protocol = CommitProtocol::new(&attempt.plan, writer, initial_manifest, committer);
        threads.push(attempt.events.spawn_thread("commit".to_owned(), move || protocol.run())?);
        Ok(CommitQueue { sender, backlog })
    }

    fn build_request(&mut self, mut checkpoint: PendingCheckpoint) -> CommitRequest<Arc<Upload>> {
        self.backlog_guards.append(&mut checkpoint.backlog_guards);
        checkpoint.key_group_states.sort_by_key(|state| state.key_groups.start);
        let manifest = Manifest {
            id: CheckpointId { number: checkpoint.number, ..CheckpointId::default() },
            trigger: if checkpoint.is_final { CheckpointTrigger::Stop } else { CheckpointTrigger::Interval },
            states: self.attempt.environment.state_context.states.clone(),
            key_group_states: checkpoint.key_group_states,
            sources: checkpoint.positions,
            watermarks: checkpoint.watermarks,
            ..Manifest::default()
        };
        CommitRequest {
            manifest,
            parts: checkpoint.segment_parts,
            state_uploads: checkpoint.uploads.state,
            output_uploads: checkpoint.uploads.output,
            now: Instant::now(),
            deadline: checkpoint.deadline,
        }
    }
}

impl CommitEnvironment for Committer {
    type Upload = Arc<Upload>;

    fn receive_request(&mut self) -> NextRequest<Arc<Upload>> {
        if self.attempt.control.is_cancelled() {
            return NextRequest::Closed;
        }
        match self.receiver.recv_timeout(FENCE_CHECK_INTERVAL) {
            Ok(checkpoint) => NextRequest::Commit(Box::new(self.build_request(checkpoint))),
            Err(RecvTimeoutError::Timeout) => NextRequest::Timeout,
            Err(RecvTimeoutError::Disconnected) => NextRequest::Closed,
        }
    }

    fn wait_for_uploads(&self, uploads: &[Arc<Upload>], deadline: Instant) -> Result<()> {
        self.attempt.environment.state_context.uploader.wait_for_uploads(uploads, deadline)
    }

    fn notify_commit(&self, manifest: &Manifest, segments: &[PendingSegment]) {
        self.notifier.notify_commit(manifest, segments);
    }

    fn last_published_checkpoint(&self, sink_index: usize) -> Option<CheckpointId> {
        self.notifier.last_published_checkpoint(sink_index)
    }

    fn wait_for_sinks(&self, checkpoint_id: CheckpointId) -> Result<()> {
        self.notifier.wait_for_sinks(checkpoint_id)
    }

    fn wait_for_sources(&self, checkpoint_id: CheckpointId) -> Result<()> {
        self.notifier.wait_for_sources(checkpoint_id)
    }

    fn record_commit(&mut self, previous: &Manifest, manifest: &Manifest) {
        self.attempt.metrics.record_commit(previous, manifest);
        self.backlog_guards.clear();
        self.send_event(CoordinatorEvent::CheckpointCommitted { number: manifest.id.number });
    }

    fn send_event(&self, event: CoordinatorEvent) {
        self.attempt.events.send(event);
    }
}
