//! The leader's main loop: starts checkpoints, collects their acknowledgements, and stops the job gracefully.

use std::collections::BTreeMap;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use checkpoint_core::{CheckpointPolicy, format_duration};

use super::backlog::BACKPRESSURE_THRESHOLD_BYTES;
use super::committer::CommitQueue;
use super::pending_checkpoint::{PendingCheckpoint, PendingUploads, start_uploads};
use super::schedule::CheckpointSchedule;
use crate::checkpoint::CheckpointId;
use crate::error::{Error, Result};
use crate::runtime::cluster::ClusterLeader;
use crate::runtime::context::AttemptContext;
use crate::runtime::messages::{CheckpointAck, CoordinatorEvent, PendingBytes, StopReason};
use crate::runtime::metrics::JobPhase;
use crate::runtime::signals::ShutdownSignal;
use crate::runtime::summary::RunSummary;

/// The longest wait for an event before the loop checks signals, back-pressure and checkpoint timeouts again.
const EVENT_POLL_INTERVAL: Duration = Duration::from_millis(100);
/// The coordinator expires a checkpoint this long after its timeout, so that the committer's more specific error about
/// the same timeout arrives first.
const EXPIRATION_DELAY: Duration = Duration::from_millis(200);
/// Caps the `timeout` setting, so that adding it to an `Instant` cannot overflow.
const MAX_CHECKPOINT_TIMEOUT: Duration = Duration::from_secs(365 * 86_400);
/// Output causes back-pressure only after it has waited for one checkpoint interval, and at least this long.
const MIN_BACKPRESSURE_DELAY: Duration = Duration::from_secs(1);
/// The longest interval between two tries of the final checkpoint.
const MAX_FINAL_CHECKPOINT_INTERVAL: Duration = Duration::from_secs(1);

/// The checkpoint coordinator of one attempt.
pub struct Coordinator<'a> {
    attempt: &'a AttemptContext,
    policy: &'a CheckpointPolicy,
    schedule: CheckpointSchedule,
    commit_queue: CommitQueue,
    /// The checkpoints that some worker has not acknowledged yet, by number.
    pending_checkpoints: BTreeMap<u64, PendingCheckpoint>,
    /// Whether the output of earlier attempts is published. The sources are paused until then.
    has_recovered: bool,
    /// Set once the job is stopping.
    stop_reason: Option<StopReason>,
    /// The checkpoint after which the job stops, unless that checkpoint fails.
    final_checkpoint_number: Option<u64>,
}

impl<'a> Coordinator<'a> {
    pub fn new(attempt: &'a AttemptContext, commit_queue: CommitQueue) -> Self {
        let policy = &attempt.environment.state_context.policy;
        Self {
            attempt,
            policy,
            schedule: CheckpointSchedule::new(policy.clone(), Instant::now()),
            commit_queue,
            pending_checkpoints: BTreeMap::new(),
            has_recovered: false,
            stop_reason: None,
            final_checkpoint_number: None,
        }
    }

    /// Handles events until the output of the final checkpoint is published, or the attempt fails.
    pub fn run(
        mut self,
        leader: &mut ClusterLeader<'_>,
        shutdown: &ShutdownSignal,
        summary: &mut RunSummary,
    ) -> Result<StopReason> {
        loop {
            if shutdown.is_requested() {
                if !self.has_recovered {
                    // No record has been read, so there is nothing to checkpoint.
                    return Ok(StopReason::Signal);
                }
                if self.stop_reason.is_none() {
                    summary.clear_progress_bar();
                    tracing::info!(
                        "stopping after a final checkpoint; a second signal terminates the process immediately"
                    );
                    self.begin_shutdown(StopReason::Signal);
                }
            }
            self.update_backpressure(leader);
            summary.update_progress_bar(&self.attempt.environment.connector_context.progress);
            self.expire_checkpoints()?;
            let timeout = self.start_checkpoint_if_due();
            if let Some(event) = leader.receive_event(timeout)
                && let Some(stop_reason) = self.handle_event(event, summary)?
            {
                return Ok(stop_reason);
            }
        }
    }

    /// Returns the stop reason if `event` ends the attempt.
    fn handle_event(&mut self, event: CoordinatorEvent, summary: &mut RunSummary) -> Result<Option<StopReason>> {
        match event {
            CoordinatorEvent::CheckpointStarted { number, watermarks } => {
                if let Some(checkpoint) = self.pending_checkpoints.get_mut(&number) {
                    checkpoint.watermarks = watermarks;
                }
            }
            CoordinatorEvent::SnapshotCompleted { number, snapshot, state_files } => {
                let uploader = &self.attempt.environment.state_context.uploader;
                let (ack, uploads) = start_uploads(uploader, self.checkpoint_id(number), snapshot, state_files);
                self.handle_ack(number, ack, uploads);
            }
            CoordinatorEvent::CheckpointAcknowledged { number, ack } => {
                self.handle_ack(number, ack, PendingUploads::default());
            }
            CoordinatorEvent::SourceAvailable => {
                self.attempt.control.request_wake();
            }
            CoordinatorEvent::RecoveryCompleted => {
                self.has_recovered = true;
                self.attempt.metrics.set_phase(JobPhase::Running);
            }
            CoordinatorEvent::CheckpointCommitted { number } => {
                summary.checkpoint_count += 1;
                self.handle_commit(number);
            }
            CoordinatorEvent::CommitFailed { number, error } => self.handle_checkpoint_failure(number, error)?,
            CoordinatorEvent::EndOfInput if self.stop_reason.is_none() => self.begin_shutdown(StopReason::EndOfInput),
            CoordinatorEvent::Finished => return Ok(Some(self.stop_reason.unwrap_or(StopReason::EndOfInput))),
            CoordinatorEvent::Failed(error) => return Err(error),
            CoordinatorEvent::EndOfInput
            | CoordinatorEvent::WorkerReady(_)
            | CoordinatorEvent::MessageReceived(..)
            | CoordinatorEvent::PeerDisconnected(_) => {}
        }
        Ok(None)
    }

    /// Pauses the sources while too much output waits for a sink or for the checkpoint store, and resumes them after.
    fn update_backpressure(&self, leader: &ClusterLeader<'_>) {
        let PendingBytes { mut staged_bytes, mut upload_bytes } =
            PendingBytes::from_state_context(&self.attempt.environment.state_context);
        for follower in leader.follower_pending_bytes() {
            // A follower's files enter the backlog only after their upload, so until then they count as staged.
            staged_bytes += follower.staged_bytes + follower.upload_bytes;
            upload_bytes += follower.upload_bytes;
        }
        let max_age = self.policy.interval.max(MIN_BACKPRESSURE_DELAY);
        let is_backpressured = self.commit_queue.backlog.exceeds_limits(max_age, staged_bytes)
            || (self.schedule.is_failing() && upload_bytes > BACKPRESSURE_THRESHOLD_BYTES);
        self.attempt.control.set_reading(self.has_recovered && self.stop_reason.is_none() && !is_backpressured);
        self.attempt.metrics.is_backpressured_by_output.store(is_backpressured, Ordering::Relaxed);
    }

    /// Pauses the sources permanently and starts the final checkpoint.
    fn begin_shutdown(&mut self, stop_reason: StopReason) {
        self.schedule.override_interval(self.policy.interval.min(MAX_FINAL_CHECKPOINT_INTERVAL));
        self.stop_reason = Some(stop_reason);
        self.attempt.metrics.set_phase(JobPhase::Stopping);
        self.attempt.control.set_reading(false);
        self.start_checkpoint();
    }

    /// Fails each checkpoint that has exceeded the timeout.
    fn expire_checkpoints(&mut self) -> Result<()> {
        let delayed_now = Instant::now().checked_sub(EXPIRATION_DELAY).unwrap_or_else(Instant::now);
        while let Some(number) = self.schedule.find_expired(delayed_now) {
            let local_worker_count = self.attempt.environment.connector_context.local_workers.len();
            let reason = if !self.pending_checkpoints.contains_key(&number) {
                "the commit to the checkpoint store is still in progress"
            } else if local_worker_count == self.attempt.worker_count() {
                "a worker is still busy"
            } else {
                "a worker is still busy, or another process is still uploading its files,"
            };
            let error = Error::io(format!("{reason} after {}", format_duration(self.policy.timeout)));
            self.handle_checkpoint_failure(number, error)?;
        }
        Ok(())
    }

    /// Starts a checkpoint if one is due, and returns how long the loop may wait for an event.
    fn start_checkpoint_if_due(&mut self) -> Duration {
        // Only one checkpoint at a time waits for snapshots, since a second one would only slow the workers down.
        let is_waiting_for_acks = self.pending_checkpoints.keys().any(|number| self.schedule.is_in_progress(*number));
        if !self.has_recovered || self.final_checkpoint_number.is_some() || is_waiting_for_acks {
            return EVENT_POLL_INTERVAL;
        }
        let Some(delay) = self.schedule.time_until_next(Instant::now()) else { return EVENT_POLL_INTERVAL };
        if delay.is_zero() {
            self.start_checkpoint();
        }
        delay.min(EVENT_POLL_INTERVAL)
    }

    fn start_checkpoint(&mut self) {
        let now = Instant::now();
        let number = self.schedule.record_start(now);
        let is_final = self.stop_reason.is_some();
        self.final_checkpoint_number = is_final.then_some(number);
        let deadline = now + self.policy.timeout.min(MAX_CHECKPOINT_TIMEOUT);
        self.pending_checkpoints.insert(number, PendingCheckpoint::new(number, deadline, is_final));
        self.attempt.metrics.lock_status().checkpoints.record_start(self.checkpoint_id(number));
        self.attempt.control.request_checkpoint(number);
    }

    /// Adds a worker's `ack` to checkpoint `number`, and passes fully acknowledged checkpoints on in order.
    ///
    /// Expired checkpoints are passed on too, since the next checkpoint must include their output.
    fn handle_ack(&mut self, number: u64, ack: CheckpointAck, uploads: PendingUploads) {
        if let Some(checkpoint) = self.pending_checkpoints.get_mut(&number) {
            checkpoint.add_ack(ack, uploads, &self.commit_queue.backlog);
        }
        while let Some(oldest) = self.pending_checkpoints.first_entry()
            && oldest.get().ack_count() == self.attempt.worker_count()
        {
            self.commit_queue.push(oldest.remove());
        }
    }

    fn handle_commit(&mut self, number: u64) {
        let duration = self.schedule.record_success(number, Instant::now()).unwrap_or(self.policy.timeout);
        // The benchmark and chaos harnesses parse this message.
        tracing::debug!(
            checkpoint_id = %self.checkpoint_id(number),
            duration_millis = duration.as_millis() as u64,
            "checkpoint {number} is committed, after {duration:?}; {} store requests so far",
            self.attempt.environment.state_context.store.request_count(),
        );
    }

    /// Records the failure of checkpoint `number`, and fails the attempt if it exceeds `tolerable_failures`.
    fn handle_checkpoint_failure(&mut self, number: u64, error: Error) -> Result<()> {
        let Some(failure_count) = self.schedule.record_failure(number, Instant::now()) else { return Ok(()) };
        let checkpoint_id = self.checkpoint_id(number);
        self.attempt.metrics.lock_status().checkpoints.record_failure(checkpoint_id, &error.to_string());
        let tolerable_failures = self.policy.tolerable_failures;
        if failure_count > tolerable_failures {
            let message = format!(
                "{failure_count} checkpoints failed in a row, and `tolerable_failures` is {tolerable_failures}; the \
                 last error was: {error}"
            );
            return Err(Error::io(message).with_source(error));
        }
        tracing::warn!(
            %checkpoint_id,
            %error,
            "checkpoint {number} failed, and the next checkpoint will include its data: {error}"
        );
        if self.final_checkpoint_number == Some(number) {
            // This lets the schedule start another final checkpoint.
            self.final_checkpoint_number = None;
        }
        Ok(())
    }

    fn checkpoint_id(&self, number: u64) -> CheckpointId {
        CheckpointId { run: self.attempt.environment.run_id, number }
    }
}
