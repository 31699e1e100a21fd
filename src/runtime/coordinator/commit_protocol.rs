//! The commit protocol: manifests are written one at a time and in order, each after all files that it references, and
//! segments are published only after a manifest that lists them is committed.
//!
//! The protocol has no threads and no clock, so that the simulation can run it deterministically. The simulation can
//! also disable single protocol rules, to prove that it detects the resulting fault. Outside tests no rule is disabled.

use std::sync::Arc;
use std::time::Instant;

use super::segment_tracker::SegmentTracker;
use crate::checkpoint::{
    CheckpointId, CheckpointTrigger, CheckpointWriter, Manifest, PendingSegment, is_rule_disabled,
};
use crate::dataflow::Plan;
use crate::error::{ErrorKind, Result};
use crate::runtime::messages::{CoordinatorEvent, SegmentPart};

/// A checkpoint that all workers have acknowledged. `U` is the handle of an upload.
pub struct CommitRequest<U> {
    /// The protocol fills in the run id, the build id and the pending segments. If the trigger is
    /// [`CheckpointTrigger::Stop`], this is the final checkpoint.
    pub manifest: Manifest,
    /// The sink output since the previous checkpoint.
    pub parts: Vec<SegmentPart>,
    pub state_uploads: Vec<U>,
    pub output_uploads: Vec<U>,
    /// The current time, for the rolling policies of the sinks.
    pub now: Instant,
    /// The commit fails if the uploads are not complete by this time.
    pub deadline: Instant,
}

/// The result of [`CommitEnvironment::receive_request`].
pub enum NextRequest<U> {
    Commit(Box<CommitRequest<U>>),
    /// No request arrived in time. The protocol checks whether the run is fenced, and waits again.
    Timeout,
    /// The attempt has ended.
    Closed,
}

/// The protocol's interface to the other threads: the coordinator, the uploader and the commit notifier.
pub trait CommitEnvironment {
    /// The handle of a file that is being uploaded to the checkpoint store.
    type Upload;

    /// Waits for the next checkpoint to commit.
    fn receive_request(&mut self) -> NextRequest<Self::Upload>;

    /// Waits until all `uploads` are complete. Fails if `deadline` passes first.
    fn wait_for_uploads(&self, uploads: &[Self::Upload], deadline: Instant) -> Result<()>;

    /// Queues `segments` for publishing, and the positions in the committed `manifest` for the sources.
    fn notify_commit(&self, manifest: &Manifest, segments: &[PendingSegment]);

    /// Returns the latest checkpoint whose segments the sink at `sink_index` has published.
    fn last_published_checkpoint(&self, sink_index: usize) -> Option<CheckpointId>;

    /// Waits until every sink has published the segments of `checkpoint_id`.
    fn wait_for_sinks(&self, checkpoint_id: CheckpointId) -> Result<()>;

    /// Waits until the sources have been notified of `checkpoint_id`.
    fn wait_for_sources(&self, checkpoint_id: CheckpointId) -> Result<()>;

    /// Records that `manifest` is committed as the successor of `previous`.
    fn record_commit(&mut self, previous: &Manifest, manifest: &Manifest);

    /// Sends `event` to the coordinator.
    fn send_event(&self, event: CoordinatorEvent);
}

/// The state of the commit protocol during one attempt.
pub struct CommitProtocol<E: CommitEnvironment> {
    plan: Arc<Plan>,
    writer: CheckpointWriter,
    last_committed: Manifest,
    segment_tracker: SegmentTracker,
    /// The output uploads of all checkpoints since `last_committed`. The next manifest also lists the output of failed
    /// checkpoints, so it must wait for their uploads.
    uncommitted_uploads: Vec<E::Upload>,
    environment: E,
}

impl<E: CommitEnvironment> CommitProtocol<E> {
    /// Creates the protocol for an attempt that has committed `initial_manifest` as its checkpoint 0.
    pub fn new(plan: &Arc<Plan>, writer: CheckpointWriter, initial_manifest: Manifest, environment: E) -> Self {
        Self {
            plan: Arc::clone(plan),
            writer,
            last_committed: initial_manifest,
            segment_tracker: SegmentTracker::new(Arc::clone(plan)),
            uncommitted_uploads: Vec::new(),
            environment,
        }
    }

    /// Publishes the pending segments of checkpoint 0, then commits checkpoints up to and including the final one.
    ///
    /// A failed commit is reported to the coordinator and does not end the protocol, unless the run is fenced.
    pub fn run(mut self) -> Result<()> {
        self.recover_output()?;
        loop {
            let request = match self.environment.receive_request() {
                NextRequest::Commit(request) => *request,
                NextRequest::Timeout => match self.writer.fence().check_not_fenced() {
                    Err(error) if error.kind() == ErrorKind::Fenced => return Err(error),
                    _ => continue,
                },
                NextRequest::Closed => return Ok(()),
            };
            let number = request.manifest.id.number;
            match self.commit_checkpoint(request) {
                Ok(()) if self.last_committed.trigger == CheckpointTrigger::Stop => return self.finish_attempt(),
                Ok(()) => self.collect_garbage(),
                Err(error) if error.kind() == ErrorKind::Fenced => return Err(error),
                Err(error) => self.environment.send_event(CoordinatorEvent::CommitFailed { number, error }),
            }
        }
    }

    /// Publishes the segments that earlier attempts committed, and deletes the files that those attempts abandoned.
    fn recover_output(&mut self) -> Result<()> {
        if is_rule_disabled!(SegmentIdIsStable) {
            for segment in &mut self.last_committed.pending_segments {
                segment.id.checkpoint.run = self.writer.run_id();
            }
        }
        self.environment.notify_commit(&self.last_committed, &self.last_committed.pending_segments);
        if let Err(error) = self.writer.storage().store().abort_incomplete_uploads("") {
            tracing::warn!(%error, "cannot abort the incomplete uploads of earlier runs: {error}");
        }
        self.collect_garbage();
        // Once these segments are published, they precede all new output, and no later manifest needs to list them.
        self.environment.wait_for_sinks(self.last_committed.id)?;
        self.environment.send_event(CoordinatorEvent::RecoveryCompleted);
        Ok(())
    }

    fn commit_checkpoint(&mut self, mut request: CommitRequest<E::Upload>) -> Result<()> {
        let mut manifest = request.manifest;
        manifest.id.run = self.writer.run_id();
        manifest.build_id.clone_from(&self.last_committed.build_id);
        for (sink_index, sink) in self.plan.sinks.iter().enumerate() {
            if let Some(published_id) = self.environment.last_published_checkpoint(sink_index) {
                self.segment_tracker.remove_published(&sink.name, published_id);
            }
        }
        let is_final = manifest.trigger == CheckpointTrigger::Stop;
        manifest.pending_segments = self.segment_tracker.add_parts(manifest.id, &request.parts, is_final, request.now);
        if is_rule_disabled!(FailedUploadsAreAwaited) {
            self.uncommitted_uploads.clear();
        }
        self.uncommitted_uploads.append(&mut request.output_uploads);

        if !is_rule_disabled!(FilesPrecedeManifest) {
            for uploads in [&request.state_uploads, &self.uncommitted_uploads] {
                self.environment
                    .wait_for_uploads(uploads, request.deadline)
                    .map_err(|error| self.writer.fence().map_error_if_fenced(error))?;
            }
        }
        if is_rule_disabled!(CommitPrecedesPublishing) {
            self.environment.notify_commit(&manifest, &self.segment_tracker.commit_sealed());
        }
        self.writer.commit_manifest(Some(&self.last_committed), &mut manifest)?;

        self.environment.notify_commit(&manifest, &self.segment_tracker.commit_sealed());
        self.environment.record_commit(&self.last_committed, &manifest);
        self.last_committed = manifest;
        self.uncommitted_uploads.clear();
        Ok(())
    }

    /// Waits until the output of the final checkpoint is published. Then commits one more manifest without pending
    /// segments, so that the next run does not publish them again.
    fn finish_attempt(mut self) -> Result<()> {
        self.environment.wait_for_sinks(self.last_committed.id)?;
        self.environment.wait_for_sources(self.last_committed.id)?;
        if !self.last_committed.pending_segments.is_empty() {
            let mut manifest = Manifest { pending_segments: Vec::new(), ..self.last_committed.clone() };
            manifest.id.number += 1;
            match self.writer.commit_manifest(Some(&self.last_committed), &mut manifest) {
                Ok(()) => self.last_committed = manifest,
                Err(error) if error.kind() == ErrorKind::Fenced => return Err(error),
                Err(error) => tracing::warn!(
                    checkpoint_id = %manifest.id,
                    %error,
                    "cannot record that all output is published: {error}"
                ),
            }
        }
        self.collect_garbage();
        self.environment.send_event(CoordinatorEvent::Finished);
        Ok(())
    }

    /// Deletes the checkpoints that are no longer retained. A failure is only logged, since the next commit retries.
    fn collect_garbage(&mut self) {
        if let Err(error) = self.writer.collect_garbage(&self.last_committed) {
            tracing::warn!(
                checkpoint_id = %self.last_committed.id,
                %error,
                "cannot delete old checkpoints, will retry after the next commit: {error}"
            );
        }
    }
}
