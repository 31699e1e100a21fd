//! The work that follows a commit: publishing each sink's segments, and passing the committed positions to the sources.
//!
//! Each sink has a thread, and the sources share one, so that a slow connector delays neither the other threads nor the
//! next checkpoint.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread::JoinHandle;
use std::time::Duration;

use parking_lot::{Condvar, Mutex};

use super::backlog::{BacklogGuard, OutputBacklog};
use super::publish_loop::PublishLoop;
use crate::checkpoint::{CheckpointId, Fence, Manifest, PendingSegment, Position};
use crate::dataflow::cancellation_error;
use crate::error::{Context, Result};
use crate::runtime::context::AttemptContext;
use crate::runtime::worker_control::WorkerControl;

/// How often a wait for a notifier thread checks whether the attempt is cancelled.
const CANCELLATION_POLL_INTERVAL: Duration = Duration::from_millis(100);

type SinkSegments = Vec<(PendingSegment, BacklogGuard)>;
type PositionsBySource = BTreeMap<String, Vec<Position>>;

/// The committer's handle to the notifier threads. Dropping it lets them exit.
pub struct CommitNotifier {
    attempt: Arc<AttemptContext>,
    backlog: Arc<OutputBacklog>,
    /// By sink index.
    sink_queues: Vec<NotifierQueue<SinkSegments>>,
    source_queue: NotifierQueue<PositionsBySource>,
}

impl CommitNotifier {
    /// Spawns the notifier threads and adds them to `threads`.
    pub fn start(
        attempt: &Arc<AttemptContext>,
        fence: &Fence,
        backlog: &Arc<OutputBacklog>,
        threads: &mut Vec<JoinHandle<()>>,
    ) -> Result<Self> {
        let mut sink_queues = Vec::new();
        for sink_index in 0..attempt.plan.sinks.len() {
            let fence = fence.clone();
            sink_queues.push(NotifierQueue::start(attempt, "publish", threads, move |attempt, commits, watch| {
                let sink = &attempt.plan.sinks[sink_index];
                let context = attempt.environment.create_connector_context(&sink.name, 0);
                let publish_loop = PublishLoop { sink, context, fence: &fence, clock: &*attempt.control };
                publish_loop
                    .run(commits, |checkpoint_id| watch.set_completed(checkpoint_id))
                    .context(|| format!("sink `{}`", sink.name))
            })?);
        }
        let source_queue = NotifierQueue::start(attempt, "notify-sources", threads, notify_sources)?;
        Ok(Self { attempt: Arc::clone(attempt), backlog: Arc::clone(backlog), sink_queues, source_queue })
    }

    /// Queues `segments` for their sinks, and the positions in the committed `manifest` for the sources.
    pub fn notify_commit(&self, manifest: &Manifest, segments: &[PendingSegment]) {
        for (queue, sink) in self.sink_queues.iter().zip(&self.attempt.plan.sinks) {
            let sink_segments = segments.iter().filter(|segment| segment.sink == sink.name).map(|segment| {
                let size_bytes = segment.parts.iter().map(|part| part.size).sum();
                (segment.clone(), self.backlog.add_entry(size_bytes))
            });
            queue.push(manifest.id, sink_segments.collect());
        }
        self.source_queue.push(manifest.id, manifest.sources.clone());
    }

    /// Returns the latest checkpoint whose segments the sink at `sink_index` has published.
    pub fn last_published_checkpoint(&self, sink_index: usize) -> Option<CheckpointId> {
        *self.sink_queues[sink_index].watch.completed_id.lock()
    }

    /// Waits until every sink has published the segments of `checkpoint_id`.
    pub fn wait_for_sinks(&self, checkpoint_id: CheckpointId) -> Result<()> {
        self.sink_queues.iter().try_for_each(|queue| queue.watch.wait_for(checkpoint_id, &self.attempt.control))
    }

    /// Waits until the sources have been notified of `checkpoint_id`.
    pub fn wait_for_sources(&self, checkpoint_id: CheckpointId) -> Result<()> {
        self.source_queue.watch.wait_for(checkpoint_id, &self.attempt.control)
    }
}

/// The input queue of one notifier thread, and that thread's progress.
struct NotifierQueue<T> {
    sender: Sender<(CheckpointId, T)>,
    watch: Arc<CompletedCheckpointWatch>,
}

impl<T: Send + 'static> NotifierQueue<T> {
    /// Spawns a thread that runs `process_commits` on the receiving end of the queue, and adds it to `threads`.
    fn start<F>(
        attempt: &Arc<AttemptContext>,
        thread_name: &str,
        threads: &mut Vec<JoinHandle<()>>,
        process_commits: F,
    ) -> Result<Self>
    where
        F: FnOnce(&AttemptContext, Receiver<(CheckpointId, T)>, &CompletedCheckpointWatch) -> Result<()>,
        F: Send + 'static,
    {
        let (sender, receiver) = mpsc::channel();
        let watch = Arc::new(CompletedCheckpointWatch::default());
        threads.push(attempt.events.spawn_thread(thread_name.to_owned(), {
            let attempt = Arc::clone(attempt);
            let watch = Arc::clone(&watch);
            move || process_commits(&attempt, receiver, &watch)
        })?);
        Ok(Self { sender, watch })
    }

    fn push(&self, checkpoint_id: CheckpointId, payload: T) {
        // If the thread has exited, it has already reported its error.
        let _ = self.sender.send((checkpoint_id, payload));
    }
}

/// The latest checkpoint that a notifier thread has completely processed.
#[derive(Default)]
struct CompletedCheckpointWatch {
    completed_id: Mutex<Option<CheckpointId>>,
    changed: Condvar,
}

impl CompletedCheckpointWatch {
    fn set_completed(&self, checkpoint_id: CheckpointId) {
        *self.completed_id.lock() = Some(checkpoint_id);
        self.changed.notify_all();
    }

    /// Waits until `checkpoint_id` or a later checkpoint is processed. Fails if the attempt is cancelled first.
    fn wait_for(&self, checkpoint_id: CheckpointId, control: &WorkerControl) -> Result<()> {
        let mut completed_id = self.completed_id.lock();
        while *completed_id < Some(checkpoint_id) {
            if control.is_cancelled() {
                return Err(cancellation_error());
            }
            self.changed.wait_for(&mut completed_id, CANCELLATION_POLL_INTERVAL);
        }
        Ok(())
    }
}

/// Passes the positions of each of `commits` to the sources. An error is only logged, since recovery uses the positions
/// in the checkpoint and not those that a source commits externally.
fn notify_sources(
    attempt: &AttemptContext,
    commits: Receiver<(CheckpointId, PositionsBySource)>,
    watch: &CompletedCheckpointWatch,
) -> Result<()> {
    while let Ok(oldest_commit) = commits.recv() {
        // The positions of a later checkpoint supersede those of an earlier one.
        let (checkpoint_id, positions) = commits.try_iter().last().unwrap_or(oldest_commit);
        for source in attempt.plan.sources.iter().take_while(|_| !attempt.control.is_cancelled()) {
            let context = attempt.environment.create_connector_context(&source.name, 0);
            let source_positions = positions.get(&source.name).map(Vec::as_slice).unwrap_or_default();
            if let Err(error) = source.source.notify_committed(&context, source_positions) {
                tracing::warn!(
                    %checkpoint_id,
                    source = %source.name,
                    %error,
                    "checkpoint {} is durable, but the source `{}` could not commit its offsets: {error}",
                    checkpoint_id.number,
                    source.name
                );
            }
        }
        watch.set_completed(checkpoint_id);
    }
    Ok(())
}
