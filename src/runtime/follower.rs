//! One attempt in a follower: register with the leader, connect to the other followers, then run workers until the
//! leader ends the attempt.

use std::convert::Infallible;
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use super::attempt::start_workers;
use super::cluster::{
    ClusterEndpoint, ClusterFollower, LogThrottle, MetricsReporter, check_shared_storage, wait_for_start,
};
use super::context::{AttemptContext, JobContext, LEADER_INDEX};
use super::coordinator::{PendingUploads, start_uploads};
use super::messages::{CheckpointAck, ControlMessage, CoordinatorEvent, PendingBytes, RestartDecision};
use super::metrics::JobPhase;
use super::panics::catch_panic;
use super::signals::ShutdownSignal;
use crate::checkpoint::{CheckpointId, Manifest, RunId};
use crate::error::Result;

/// How often the follower sends its metrics to the leader. It checks for signals at least as often.
const METRICS_REPORT_INTERVAL: Duration = Duration::from_millis(100);
/// How often the thread that waits for uploads checks whether the attempt is cancelled.
const CANCELLATION_POLL_INTERVAL: Duration = Duration::from_millis(100);

/// A worker's acknowledgement of checkpoint `number`, which is sent once `uploads` are complete.
struct PendingAck {
    number: u64,
    ack: CheckpointAck,
    uploads: PendingUploads,
}

/// Takes part in the leader's next attempt, and returns the leader's decision about what follows it.
///
/// The follower does not register before `restart_delay` has elapsed. `joined_run_id` is the last run that this process
/// took part in, and is updated for the next call.
///
/// # Errors
///
/// Fails if there is no decision, because the leader is lost or incompatible, or the job is fenced.
pub fn run_attempt(
    context: &JobContext,
    endpoint: &ClusterEndpoint,
    shutdown: &ShutdownSignal,
    restart_delay: Duration,
    joined_run_id: &mut Option<RunId>,
) -> Result<RestartDecision> {
    let mut follower = ClusterFollower::new(context, endpoint, shutdown);
    if let Some(initial_manifest) = wait_for_start(&mut follower, restart_delay, joined_run_id)? {
        *joined_run_id = Some(initial_manifest.id.run);
        let Err(error) = catch_panic(|| run_workers(context, &mut follower, &initial_manifest));
        follower.wait_for_decision(error)?;
    }
    Ok(follower.close())
}

/// Runs the workers of this process and forwards their events to the leader. Returns an error when the attempt ends,
/// whatever the reason.
fn run_workers(
    context: &JobContext,
    follower: &mut ClusterFollower<'_>,
    initial_manifest: &Manifest,
) -> Result<Infallible> {
    let run_id = initial_manifest.id.run;
    follower.connect_to_followers(run_id)?;
    check_shared_storage(context, Some(run_id))?;
    let mut metrics_reporter = MetricsReporter::new(context);
    let events = follower.event_sender().clone();
    let (attempt, mut threads) = start_workers(context, initial_manifest, events, &mut follower.connections)?;

    let (ack_sender, ack_receiver) = mpsc::channel();
    threads.handles.push(attempt.events.spawn_thread("acknowledge".to_owned(), {
        let attempt = Arc::clone(&attempt);
        let send_to_leader = follower.connections[&LEADER_INDEX].message_sender();
        move || {
            send_acks(&attempt, &ack_receiver, send_to_leader);
            Ok(())
        }
    })?);
    tracing::info!(%run_id, "joined the run {run_id} of {}", follower.endpoint.describe_process(LEADER_INDEX));

    let state_context = &attempt.environment.state_context;
    let mut last_report_at = Instant::now();
    loop {
        let event = follower.receive_attempt_event(METRICS_REPORT_INTERVAL)?;
        // Metrics also precede each acknowledgement, so that the leader's counters are complete at the final
        // checkpoint.
        let is_snapshot = matches!(event, Some(CoordinatorEvent::SnapshotCompleted { .. }));
        if is_snapshot || last_report_at.elapsed() >= METRICS_REPORT_INTERVAL {
            last_report_at = Instant::now();
            let report = metrics_reporter.create_report(PendingBytes::from_state_context(state_context));
            follower.send_to_leader(&ControlMessage::Metrics(report));
        }
        match event {
            Some(CoordinatorEvent::WorkerReady(positions)) => {
                context.metrics.set_phase(JobPhase::Running);
                follower.send_to_leader(&ControlMessage::WorkerReady(positions));
            }
            Some(CoordinatorEvent::SourceAvailable) => follower.send_to_leader(&ControlMessage::SourceAvailable),
            Some(CoordinatorEvent::SnapshotCompleted { number, snapshot, state_files }) => {
                let checkpoint_id = CheckpointId { run: run_id, number };
                let (ack, uploads) = start_uploads(&state_context.uploader, checkpoint_id, snapshot, state_files);
                // If the receiving thread has exited, it has already reported its error.
                let _ = ack_sender.send(PendingAck { number, ack, uploads });
            }
            _ => {}
        }
    }
}

/// Sends each of `pending_acks` to the leader, in order, once its files are uploaded.
///
/// There is no timeout here, since the leader decides when a checkpoint has expired.
fn send_acks(
    attempt: &AttemptContext,
    pending_acks: &mpsc::Receiver<PendingAck>,
    send_to_leader: impl Fn(&ControlMessage),
) {
    let state_context = &attempt.environment.state_context;
    for PendingAck { number, ack, uploads } in pending_acks {
        let uploads = [uploads.state, uploads.output].concat();
        let mut log_throttle = LogThrottle::new(state_context.policy.timeout / 2);
        while let Err(error) =
            state_context.uploader.wait_for_uploads(&uploads, Instant::now() + CANCELLATION_POLL_INTERVAL)
        {
            if attempt.control.is_cancelled() {
                return;
            }
            if log_throttle.should_log() {
                send_to_leader(&ControlMessage::UploadDelayed(error));
            }
        }
        send_to_leader(&ControlMessage::AcknowledgeCheckpoint { number, ack });
    }
}
