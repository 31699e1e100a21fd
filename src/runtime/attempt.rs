//! One attempt at running a job: restore the latest checkpoint, commit it as checkpoint 0, then process records until
//! the job stops or fails.

use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use super::cluster::{ClusterLeader, PeerConnections};
use super::context::{AttemptContext, JobContext};
use super::coordinator::{Committer, Coordinator, merge_positions};
use super::event_queue::EventSender;
use super::messages::{ControlMessage, CoordinatorEvent, StopReason};
use super::recovery::{self, upgrade};
use super::signals::{SHUTDOWN_POLL_INTERVAL, ShutdownSignal};
use super::summary::RunSummary;
use super::worker;
use super::worker_control::WorkerControl;
use crate::checkpoint::{CheckpointId, CheckpointTrigger, CheckpointWriter, Fence, Manifest, Uploader};
use crate::dataflow::TaskEnvironment;
use crate::error::Result;
use crate::io::Waker;
use crate::state::StateContext;

/// How long to wait for a thread that is blocked in user code or in a store request before detaching it.
const THREAD_EXIT_TIMEOUT: Duration = Duration::from_secs(3);
const THREAD_EXIT_POLL_INTERVAL: Duration = Duration::from_millis(1);

/// Runs one attempt in the leader or only process.
pub fn run_attempt(
    context: &JobContext,
    mut writer: CheckpointWriter,
    leader: &mut ClusterLeader<'_>,
    shutdown: &ShutdownSignal,
    summary: &mut RunSummary,
) -> Result<StopReason> {
    let restored = recovery::load_latest_checkpoint(context)?;
    recovery::check_no_lost_checkpoints(context, restored.as_ref())?;
    let mut manifest = build_initial_manifest(context, &writer, restored.as_ref())?;

    leader.broadcast_message(&ControlMessage::StartAttempt(Box::new(manifest.clone())));
    let events = leader.event_sender().clone();
    let (attempt, mut threads) = start_workers(context, &manifest, events, &mut leader.connections)?;

    // Committing checkpoint 0 can expire older checkpoints, so all its files are verified first. The workers verify the
    // state files as they restore them.
    for part in manifest.pending_segments.iter().flat_map(|segment| &segment.parts) {
        part.verify(&**context.storage.store())?;
    }
    manifest.sources.clear();
    if !wait_for_workers(context.worker_count(), leader, shutdown, &mut manifest)? {
        return Ok(StopReason::Signal);
    }
    writer.commit_manifest(restored.as_ref(), &mut manifest)?;
    context.metrics.record_attempt_start(restored.as_ref(), &manifest);
    log_start(context, restored.as_ref());
    upgrade::log_state_changes(&context.plan, &manifest);

    let commit_queue = Committer::start(&attempt, writer, manifest, &mut threads.handles)?;
    // `run` drops the commit queue, which lets the committer's threads exit before `threads` waits for them.
    Coordinator::new(&attempt, commit_queue).run(leader, shutdown, summary)
}

/// Starts the workers of this process from `initial_manifest`. They stop when the returned threads are dropped.
pub fn start_workers(
    context: &JobContext,
    initial_manifest: &Manifest,
    events: EventSender,
    connections: &mut PeerConnections,
) -> Result<(Arc<AttemptContext>, AttemptThreads)> {
    let attempt = Arc::new(create_attempt_context(context, initial_manifest, events)?);
    let mut threads = AttemptThreads {
        handles: Vec::new(),
        control: Arc::clone(&attempt.control),
        uploader: Arc::clone(&attempt.environment.state_context.uploader),
    };
    worker::spawn_workers(&attempt, connections, &mut threads.handles)?;
    Ok((attempt, threads))
}

/// Builds the manifest of the attempt's checkpoint 0 from the `restored` manifest.
///
/// Both reference the same files, so the states keep the types that they were written with.
pub fn build_initial_manifest(
    context: &JobContext,
    writer: &CheckpointWriter,
    restored: Option<&Manifest>,
) -> Result<Manifest> {
    let mut manifest = match restored {
        Some(restored) => upgrade::apply_renames(&context.plan, restored)?,
        None => Manifest::default(),
    };
    manifest.id = CheckpointId { run: writer.run_id(), number: 0 };
    manifest.trigger = CheckpointTrigger::Start;
    manifest.build_id = context.build_id().to_owned();
    for segment in &mut manifest.pending_segments {
        segment.is_open = false;
    }
    Ok(manifest)
}

/// Creates the context of an attempt that starts from `initial_manifest` and reports to `events`.
pub fn create_attempt_context(
    context: &JobContext,
    initial_manifest: &Manifest,
    events: EventSender,
) -> Result<AttemptContext> {
    let settings = &context.settings;
    let run_id = initial_manifest.id.run;
    let control = Arc::new(WorkerControl::default());

    let mut connector_context = context.create_connector_context("");
    connector_context.run = Some(run_id);
    connector_context.waker = create_source_waker(context, &control, &events);

    let store = Arc::clone(context.storage.store());
    let mut state_context = StateContext::new(settings.checkpoints.clone(), store, settings.worker_count)?;
    state_context.states = upgrade::assign_state_ids(&context.plan, initial_manifest)?;
    state_context.restored_state = initial_manifest.key_group_states.clone();
    state_context.conversions = upgrade::build_conversions(&context.plan, initial_manifest);

    let environment = TaskEnvironment {
        run_id,
        fence: Fence::new(&context.storage, run_id),
        clock: Arc::clone(&control) as _,
        connector_context,
        state_context: Arc::new(state_context),
        positions: initial_manifest.sources.clone(),
        local_workers: context.local_workers(),
    };
    Ok(AttemptContext {
        plan: Arc::clone(&context.plan),
        environment,
        restored_watermarks: initial_manifest.watermarks.clone(),
        keep_windows_open: context.options.keep_windows_open,
        control,
        events,
        metrics: Arc::clone(&context.metrics),
    })
}

/// Creates the waker through which sources request a tick. A follower forwards the request to the leader's scheduler.
fn create_source_waker(context: &JobContext, control: &Arc<WorkerControl>, events: &EventSender) -> Waker {
    let control = Arc::clone(control);
    let follower_events = (!context.is_leader()).then(|| events.clone());
    Waker::new(move || {
        if control.request_wake()
            && let Some(events) = &follower_events
        {
            events.send(CoordinatorEvent::SourceAvailable);
        }
    })
}

/// Waits until `worker_count` workers are ready, and adds their initial source positions to `manifest`.
///
/// Returns `false` if shutdown is requested first.
fn wait_for_workers(
    worker_count: usize,
    leader: &mut ClusterLeader<'_>,
    shutdown: &ShutdownSignal,
    manifest: &mut Manifest,
) -> Result<bool> {
    let mut ready_count = 0;
    while ready_count < worker_count && !shutdown.is_requested() {
        match leader.receive_event(SHUTDOWN_POLL_INTERVAL) {
            Some(CoordinatorEvent::WorkerReady(positions)) => {
                merge_positions(&mut manifest.sources, positions);
                ready_count += 1;
            }
            Some(CoordinatorEvent::Failed(error)) => return Err(error),
            _ => {}
        }
    }
    Ok(ready_count == worker_count)
}

fn log_start(context: &JobContext, restored: Option<&Manifest>) {
    match restored {
        None => {
            let path = context.storage.store().display_url("");
            tracing::info!(%path, "no checkpoint in {path}: starting a new job");
        }
        Some(manifest) if manifest.trigger == CheckpointTrigger::Reset => {
            tracing::info!(checkpoint_id = %manifest.id, "starting with no state, after a reset");
        }
        Some(manifest) => {
            let path = context.storage.checkpoint_url(manifest.id);
            tracing::info!(checkpoint_id = %manifest.id, %path, "resumed from checkpoint {path}");
        }
    }
}

/// The threads of an attempt. Dropping this value cancels them and waits for them to exit.
pub struct AttemptThreads {
    pub handles: Vec<JoinHandle<()>>,
    control: Arc<WorkerControl>,
    uploader: Arc<Uploader>,
}

impl Drop for AttemptThreads {
    fn drop(&mut self) {
        self.control.cancel();
        self.uploader.close();
        for handle in &self.handles {
            handle.thread().unpark();
        }
        let deadline = Instant::now() + THREAD_EXIT_TIMEOUT;
        while !self.handles.iter().all(JoinHandle::is_finished) && Instant::now() < deadline {
            thread::sleep(THREAD_EXIT_POLL_INTERVAL);
        }
    }
}
