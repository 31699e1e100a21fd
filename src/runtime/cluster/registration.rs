//! A follower's registration with the leader, which precedes each attempt.

use std::time::{Duration, Instant};

use super::follower::ClusterFollower;
use super::log_throttle::LogThrottle;
use crate::backoff::Backoff;
use crate::checkpoint::{Fence, Manifest, RunId};
use crate::error::{Error, ErrorKind, Result};
use crate::runtime::context::{JobContext, LEADER_INDEX};
use crate::runtime::messages::{ControlMessage, CoordinatorEvent};
use crate::runtime::signals::SHUTDOWN_POLL_INTERVAL;

/// How long a follower that has received a signal waits for the leader to accept its connection, so that it can forward
/// the shutdown request.
const SHUTDOWN_ACCEPT_TIMEOUT: Duration = Duration::from_secs(1);
/// No warning is logged about a connection that has been pending for less than this.
const ACCEPT_WARNING_DELAY: Duration = Duration::from_millis(250);
const MIN_RECONNECT_DELAY: Duration = Duration::from_millis(25);
/// The follower does not check for signals during this delay, so it must stay short.
const MAX_RECONNECT_DELAY: Duration = Duration::from_millis(100);

#[derive(Clone, Copy, PartialEq, Eq)]
enum RegistrationState {
    /// There is no connection to the leader.
    Disconnected,
    /// The handshake is complete, but the leader has not sent a `RegistrationRequest`.
    Connected { connected_at: Instant },
    /// The leader has requested registration, and the follower waits for its restart delay to elapse.
    Requested,
    /// The follower has sent `Register`, and waits for `StartAttempt`.
    Registered,
}

impl RegistrationState {
    /// Returns whether the leader is unreachable, or has left the connection pending for longer than `timeout`.
    fn is_leader_unresponsive(self, timeout: Duration) -> bool {
        match self {
            Self::Disconnected => true,
            Self::Connected { connected_at } => connected_at.elapsed() > timeout,
            Self::Requested | Self::Registered => false,
        }
    }
}

/// Connects to the leader, registers once `restart_delay` has elapsed, and returns the attempt's initial manifest.
///
/// Returns `None` if the leader ends the attempt first, or if shutdown is requested and the leader is unresponsive.
/// `joined_run_id` is the last run that this process took part in. It is cleared on registration.
pub fn wait_for_start(
    follower: &mut ClusterFollower<'_>,
    restart_delay: Duration,
    joined_run_id: &mut Option<RunId>,
) -> Result<Option<Manifest>> {
    let started_at = Instant::now();
    let mut log_throttle = LogThrottle::new(restart_delay);
    let mut reconnect_backoff = Backoff::new(MIN_RECONNECT_DELAY, MAX_RECONNECT_DELAY);
    let mut state = RegistrationState::Disconnected;
    while !follower.has_decision() {
        let mut connect_error = None;
        if state == RegistrationState::Disconnected {
            match follower.connect_to_peer(LEADER_INDEX, None) {
                Ok(()) => state = RegistrationState::Connected { connected_at: Instant::now() },
                Err(error) if error.kind() == ErrorKind::Settings => return Err(error),
                Err(error) => connect_error = Some(error),
            }
        }
        if follower.shutdown.is_requested() && state.is_leader_unresponsive(SHUTDOWN_ACCEPT_TIMEOUT) {
            break;
        }
        if state.is_leader_unresponsive(ACCEPT_WARNING_DELAY) && log_throttle.should_log() {
            check_not_fenced(follower.context, *joined_run_id)?;
            log_wait_reason(follower, connect_error);
        }
        if state == RegistrationState::Requested
            && started_at.elapsed() >= restart_delay
            && !follower.shutdown.is_requested()
        {
            // From here on, a newer epoch marker may belong to this cluster's own next run.
            *joined_run_id = None;
            follower.send_to_leader(&ControlMessage::Register);
            state = RegistrationState::Registered;
        }

        let timeout = match state {
            RegistrationState::Disconnected => reconnect_backoff.next_delay(),
            _ => SHUTDOWN_POLL_INTERVAL,
        };
        match follower.receive_event(timeout) {
            Some(CoordinatorEvent::MessageReceived(_, ControlMessage::RegistrationRequest { expected_run_id })) => {
                state = RegistrationState::Requested;
                follower.can_forward_shutdown = true;
                // If the store is unavailable, the attempt repeats this check and reports the error.
                check_shared_storage(follower.context, expected_run_id).or_else(Error::ignore_if_retryable)?;
            }
            Some(CoordinatorEvent::MessageReceived(_, ControlMessage::StartAttempt(initial_manifest))) => {
                return Ok(Some(*initial_manifest));
            }
            Some(CoordinatorEvent::PeerDisconnected(_)) if follower.shutdown.is_requested() => break,
            Some(CoordinatorEvent::PeerDisconnected(_)) => {
                state = RegistrationState::Disconnected;
                follower.can_forward_shutdown = false;
                follower.connections.clear();
            }
            Some(CoordinatorEvent::Failed(error)) => return Err(error),
            _ => {}
        }
    }
    Ok(None)
}

/// Fails unless this process sees the epoch marker of `expected_run_id`, which the leader sees, or a later one.
pub fn check_shared_storage(context: &JobContext, expected_run_id: Option<RunId>) -> Result<()> {
    let storage = &context.storage;
    if expected_run_id.is_some() && storage.find_latest_run()? < expected_run_id {
        return Err(Error::settings(format!(
            "{} does not contain the epoch marker that process {LEADER_INDEX} sees there; `path` must be a location \
             that all processes share",
            storage.store().display_url("")
        )));
    }
    Ok(())
}

/// Fails if there is a run after `joined_run_id`. This cluster starts no run until this process registers, so such a
/// run belongs to another instance of the job.
fn check_not_fenced(context: &JobContext, joined_run_id: Option<RunId>) -> Result<()> {
    let Some(run_id) = joined_run_id else { return Ok(()) };
    Fence::new(&context.storage, run_id).for_process().check_not_fenced().or_else(Error::ignore_if_retryable)
}

fn log_wait_reason(follower: &ClusterFollower<'_>, connect_error: Option<Error>) {
    let process_index = follower.context.process_index();
    match connect_error {
        Some(error) => tracing::warn!(process_index, %error, "still waiting: {error}"),
        None => tracing::warn!(
            process_index,
            "still waiting: {} has not accepted this process; it may be validating its checkpoint, or already be \
             connected to a process with `cluster.index` {process_index}",
            follower.endpoint.describe_process(LEADER_INDEX)
        ),
    }
}
