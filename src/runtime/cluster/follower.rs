//! A follower's connections to the other processes during one attempt.

use std::time::{Duration, Instant};

use super::endpoint::ClusterEndpoint;
use super::peer_connection::{PeerConnection, PeerConnections};
use crate::checkpoint::RunId;
use crate::dataflow::cancellation_error;
use crate::error::{Error, Result};
use crate::runtime::context::{JobContext, LEADER_INDEX};
use crate::runtime::event_queue::{EventQueue, EventSender};
use crate::runtime::messages::{ControlMessage, CoordinatorEvent, RestartDecision, StopReason};
use crate::runtime::metrics::JobPhase;
use crate::runtime::signals::{SHUTDOWN_POLL_INTERVAL, ShutdownSignal};

/// The poll interval for incoming connections while another follower has not connected.
const ACCEPT_POLL_INTERVAL: Duration = Duration::from_millis(2);

/// The follower's side of the cluster protocol, for one attempt.
pub struct ClusterFollower<'a> {
    pub(super) context: &'a JobContext,
    pub endpoint: &'a ClusterEndpoint,
    pub(super) shutdown: &'a ShutdownSignal,
    events: EventQueue,
    pub connections: PeerConnections,
    /// Whether the leader is reading from its connection, and has not been sent a shutdown request yet.
    pub(super) can_forward_shutdown: bool,
    /// Set once the leader has ended the attempt.
    decision: Option<RestartDecision>,
}

impl<'a> ClusterFollower<'a> {
    pub fn new(context: &'a JobContext, endpoint: &'a ClusterEndpoint, shutdown: &'a ShutdownSignal) -> Self {
        Self {
            context,
            endpoint,
            shutdown,
            events: EventQueue::new(),
            connections: PeerConnections::new(),
            can_forward_shutdown: false,
            decision: None,
        }
    }

    pub fn event_sender(&self) -> &EventSender {
        self.events.sender()
    }

    pub(super) fn has_decision(&self) -> bool {
        self.decision.is_some()
    }

    /// Opens the connection to `process_index`. Only a connection between two followers has a `run_id`.
    pub(super) fn connect_to_peer(&mut self, process_index: usize, run_id: Option<RunId>) -> Result<()> {
        let stream = self.endpoint.connect_to_peer(process_index, run_id)?;
        let connection = PeerConnection::start(self.endpoint, process_index, stream, self.events.sender())?;
        self.connections.insert(process_index, connection);
        Ok(())
    }

    /// Connects to the followers with a lower index, and accepts the connections of those with a higher index.
    pub fn connect_to_followers(&mut self, run_id: RunId) -> Result<()> {
        let endpoint = self.endpoint;
        let config = &endpoint.config;
        let started_at = Instant::now();
        for process_index in LEADER_INDEX + 1..config.process_index {
            self.connect_to_peer(process_index, Some(run_id))?;
        }
        // The peer's own error says more about why it cannot connect, so the peer must time out first.
        let accept_timeout = config.timeout.saturating_mul(2);
        for process_index in config.process_index + 1..config.hosts.len() {
            let stream = loop {
                if let Some(stream) = endpoint.take_pending_connection(process_index, Some(run_id)) {
                    break stream;
                }
                if started_at.elapsed() > accept_timeout {
                    return Err(Error::io(format!("{} did not connect", endpoint.describe_process(process_index))));
                }
                self.receive_attempt_event(ACCEPT_POLL_INTERVAL)?;
            };
            let connection = PeerConnection::start(endpoint, process_index, stream, self.events.sender())?;
            self.connections.insert(process_index, connection);
        }
        Ok(())
    }

    /// Sends `message` to the leader, if it is connected.
    pub fn send_to_leader(&self, message: &ControlMessage) {
        if let Some(connection) = self.connections.get(&LEADER_INDEX) {
            connection.send_message(message);
        }
    }

    /// Returns the next event, or `None` if none arrives within `timeout`.
    ///
    /// # Errors
    ///
    /// Fails if the attempt has ended: a thread has failed, a peer has disconnected, or the leader has sent its
    /// decision.
    pub fn receive_attempt_event(&mut self, timeout: Duration) -> Result<Option<CoordinatorEvent>> {
        let event = self.receive_event(timeout);
        if self.has_decision() {
            return Err(cancellation_error());
        }
        match event {
            Some(CoordinatorEvent::Failed(error)) => Err(error),
            Some(CoordinatorEvent::PeerDisconnected(process_index)) => {
                self.connection_error(process_index).map_or(Ok(None), Err)
            }
            event => Ok(event),
        }
    }

    /// Forwards a shutdown request to the leader, if there is one, then waits up to `timeout` for an event.
    ///
    /// The leader's decision is stored instead of being returned.
    pub(super) fn receive_event(&mut self, timeout: Duration) -> Option<CoordinatorEvent> {
        if self.can_forward_shutdown && self.shutdown.is_requested() {
            self.can_forward_shutdown = false;
            tracing::info!(
                process_index = self.context.process_index(),
                "requesting shutdown of all processes; a second signal terminates this process immediately"
            );
            self.context.metrics.set_phase(JobPhase::Stopping);
            self.send_to_leader(&ControlMessage::RequestShutdown);
        }
        match self.events.receive_event(timeout)? {
            CoordinatorEvent::MessageReceived(_, ControlMessage::EndAttempt(decision)) => {
                self.decision = Some(decision);
                None
            }
            event => Some(event),
        }
    }

    /// Reports `error` to the leader, unless it has already ended the attempt, and waits for its decision.
    ///
    /// Only the leader can interpret the error, since the job may have been fenced or may have finished.
    ///
    /// # Errors
    ///
    /// Fails if the connection to the leader closes before the decision arrives.
    pub fn wait_for_decision(&mut self, error: Error) -> Result<()> {
        if !self.has_decision() {
            self.send_to_leader(&ControlMessage::Failed(error));
        }
        while !self.has_decision() {
            // A connection queues all messages before it records its error. So if the error is set here and the queue
            // is then empty, no decision can follow.
            let connection_error = self.connection_error(LEADER_INDEX);
            if self.receive_event(SHUTDOWN_POLL_INTERVAL).is_none()
                && !self.has_decision()
                && let Some(error) = connection_error
            {
                return Err(error);
            }
        }
        Ok(())
    }

    /// Closes all connections and returns the leader's decision. There is none if a signal preceded the attempt.
    pub fn close(self) -> RestartDecision {
        PeerConnection::close_all(self.connections);
        self.decision.unwrap_or(RestartDecision::Exit(Ok(StopReason::Signal)))
    }

    fn connection_error(&self, process_index: usize) -> Option<Error> {
        self.connections.get(&process_index)?.error()
    }
}
