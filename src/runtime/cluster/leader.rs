//! The leader's connections to its followers during one attempt.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::thread;
use std::time::{Duration, Instant};

use super::endpoint::ClusterEndpoint;
use super::log_throttle::LogThrottle;
use super::metrics_reporter::apply_metrics_report;
use super::peer_connection::{PeerConnection, PeerConnections};
use crate::checkpoint::RunId;
use crate::error::Result;
use crate::runtime::context::{JobContext, LEADER_INDEX};
use crate::runtime::event_queue::{EventQueue, EventSender};
use crate::runtime::messages::{ControlMessage, CoordinatorEvent, PendingBytes, RestartDecision};
use crate::runtime::signals::{SHUTDOWN_POLL_INTERVAL, ShutdownSignal};

/// The poll interval for incoming connections while a follower is not registered.
const ACCEPT_POLL_INTERVAL: Duration = Duration::from_millis(10);
/// How long an exiting leader waits for followers that are not connected, in order to tell them to exit too.
const EXIT_NOTIFICATION_TIMEOUT: Duration = Duration::from_secs(2);
/// How long a follower may need after a failed attempt to stop its threads and reconnect.
const FOLLOWER_RECONNECT_TIMEOUT: Duration = Duration::from_secs(4);

/// The leader's side of the cluster protocol, for one attempt. A job in one process has a leader without followers.
pub struct ClusterLeader<'a> {
    context: &'a JobContext,
    /// `None` for a job without a cluster.
    endpoint: Option<&'a ClusterEndpoint>,
    shutdown: &'a ShutdownSignal,
    events: EventQueue,
    pub connections: PeerConnections,
    /// Every follower that is running has connected by this time.
    reconnect_deadline: Instant,
    /// The latest value that each follower has reported, by process index.
    follower_pending_bytes: BTreeMap<usize, PendingBytes>,
    /// A run whose epoch marker each follower must see, which proves that it uses the same checkpoint directory.
    pub expected_run_id: Option<RunId>,
}

impl<'a> ClusterLeader<'a> {
    pub fn new(context: &'a JobContext, endpoint: Option<&'a ClusterEndpoint>, shutdown: &'a ShutdownSignal) -> Self {
        Self {
            context,
            endpoint,
            shutdown,
            events: EventQueue::new(),
            connections: PeerConnections::new(),
            reconnect_deadline: Instant::now(),
            follower_pending_bytes: BTreeMap::new(),
            expected_run_id: None,
        }
    }

    /// Returns the leader for the attempt after a failed one. It receives no events of the failed attempt.
    pub fn for_next_attempt(self) -> Self {
        let reconnect_deadline = Instant::now() + FOLLOWER_RECONNECT_TIMEOUT;
        Self { reconnect_deadline, ..Self::new(self.context, self.endpoint, self.shutdown) }
    }

    pub fn event_sender(&self) -> &EventSender {
        self.events.sender()
    }

    /// Waits until `delay` has elapsed and all followers are registered. Returns `false` on a shutdown request.
    ///
    /// `check_not_fenced` is called periodically while a follower is missing, and its error ends the wait.
    pub fn wait_for_followers(&mut self, delay: Duration, check_not_fenced: impl Fn() -> Result<()>) -> Result<bool> {
        let started_at = Instant::now();
        let mut registered_indexes = BTreeSet::new();
        let mut log_throttle = LogThrottle::new(delay);
        while !self.shutdown.is_requested() {
            let missing_indexes: Vec<usize> =
                self.follower_indexes().filter(|index| !registered_indexes.contains(index)).collect();
            let remaining_delay = delay.saturating_sub(started_at.elapsed());
            let timeout = match self.endpoint {
                Some(endpoint) if !missing_indexes.is_empty() => {
                    let request = ControlMessage::RegistrationRequest { expected_run_id: self.expected_run_id };
                    self.accept_followers(endpoint, &request)?;
                    if log_throttle.should_log() {
                        check_not_fenced()?;
                        log_missing_followers(endpoint, &missing_indexes);
                    }
                    ACCEPT_POLL_INTERVAL
                }
                _ if remaining_delay.is_zero() => return Ok(true),
                _ => remaining_delay.min(SHUTDOWN_POLL_INTERVAL),
            };
            match self.events.receive_event(timeout) {
                Some(CoordinatorEvent::MessageReceived(process_index, ControlMessage::Register)) => {
                    registered_indexes.insert(process_index);
                }
                Some(CoordinatorEvent::MessageReceived(_, ControlMessage::RequestShutdown)) => {
                    self.shutdown.record_peer_request();
                }
                Some(CoordinatorEvent::PeerDisconnected(process_index)) => {
                    registered_indexes.remove(&process_index);
                    self.connections.remove(&process_index);
                }
                Some(CoordinatorEvent::Failed(error)) => return Err(error),
                _ => {}
            }
        }
        Ok(false)
    }

    /// Sends `message` to all connected followers.
    pub fn broadcast_message(&self, message: &ControlMessage) {
        for connection in self.connections.values() {
            connection.send_message(message);
        }
    }

    /// Waits up to `timeout` for an event from any process. A follower's message becomes the equivalent local event,
    /// and a lost connection becomes [`CoordinatorEvent::Failed`].
    ///
    /// Returns `None` on timeout, and after a message that needs no action from the coordinator.
    pub fn receive_event(&mut self, timeout: Duration) -> Option<CoordinatorEvent> {
        match self.events.receive_event(timeout)? {
            CoordinatorEvent::MessageReceived(process_index, message) => self.handle_message(process_index, message),
            CoordinatorEvent::PeerDisconnected(process_index) => {
                self.connections.get(&process_index)?.error().map(CoordinatorEvent::Failed)
            }
            local_event => Some(local_event),
        }
    }

    /// Returns the size of each follower's files that are not in the checkpoint store yet.
    pub fn follower_pending_bytes(&self) -> impl Iterator<Item = PendingBytes> {
        self.follower_pending_bytes.values().copied()
    }

    /// Sends `decision` to all followers and closes the connections.
    pub fn end_attempt(&mut self, decision: RestartDecision) {
        let is_exit = matches!(decision, RestartDecision::Exit(_));
        let deadline = self.reconnect_deadline.max(Instant::now() + EXIT_NOTIFICATION_TIMEOUT);
        let message = ControlMessage::EndAttempt(decision);
        self.broadcast_message(&message);
        // A follower that missed the decision to exit would wait for the next attempt forever.
        if is_exit && let Some(endpoint) = self.endpoint {
            while self.connections.len() < self.follower_indexes().len() && Instant::now() < deadline {
                if self.accept_followers(endpoint, &message).is_err() {
                    break;
                }
                thread::sleep(ACCEPT_POLL_INTERVAL);
            }
        }
        PeerConnection::close_all(std::mem::take(&mut self.connections));
    }

    fn follower_indexes(&self) -> Range<usize> {
        LEADER_INDEX + 1..self.context.process_count()
    }

    /// Accepts the pending connection of each follower that is not connected, and sends `first_message` on it.
    fn accept_followers(&mut self, endpoint: &ClusterEndpoint, first_message: &ControlMessage) -> Result<()> {
        for process_index in self.follower_indexes() {
            if !self.connections.contains_key(&process_index)
                && let Some(stream) = endpoint.take_pending_connection(process_index, None)
            {
                let connection = PeerConnection::start(endpoint, process_index, stream, self.events.sender())?;
                connection.send_message(first_message);
                self.connections.insert(process_index, connection);
            }
        }
        Ok(())
    }

    fn handle_message(&mut self, process_index: usize, message: ControlMessage) -> Option<CoordinatorEvent> {
        match message {
            ControlMessage::WorkerReady(positions) => Some(CoordinatorEvent::WorkerReady(positions)),
            ControlMessage::AcknowledgeCheckpoint { number, ack } => {
                Some(CoordinatorEvent::CheckpointAcknowledged { number, ack })
            }
            ControlMessage::SourceAvailable => Some(CoordinatorEvent::SourceAvailable),
            ControlMessage::Failed(error) => {
                Some(CoordinatorEvent::Failed(error.context(self.endpoint?.describe_process(process_index))))
            }
            ControlMessage::RequestShutdown => {
                self.shutdown.record_peer_request();
                None
            }
            ControlMessage::UploadDelayed(error) => {
                let process = self.endpoint?.describe_process(process_index);
                tracing::warn!(process_index, %error, "{process} is slow to upload its checkpoint files: {error}");
                None
            }
            ControlMessage::Metrics(report) => {
                apply_metrics_report(self.context, &report);
                self.follower_pending_bytes.insert(process_index, report.pending_bytes);
                None
            }
            ControlMessage::Register
            | ControlMessage::RegistrationRequest { .. }
            | ControlMessage::StartAttempt(_)
            | ControlMessage::EndAttempt(_) => None,
        }
    }
}

fn log_missing_followers(endpoint: &ClusterEndpoint, missing_indexes: &[usize]) {
    let processes: Vec<String> = missing_indexes.iter().map(|index| endpoint.describe_process(*index)).collect();
    tracing::warn!(
        process_indexes = ?missing_indexes,
        "waiting for {}; each needs the same `cluster.hosts`, in the same order, and its own `cluster.index`",
        processes.join(", ")
    );
}
