//! Starts one attempt after another, for as long as the restart strategy allows.

use std::time::{Duration, Instant};

use checkpoint_core::{Restarts, format_duration};

use super::cluster::{ClusterEndpoint, ClusterLeader};
use super::context::JobContext;
use super::messages::{RestartDecision, StopReason};
use super::metrics::JobPhase;
use super::panics::catch_panic;
use super::signals::ShutdownSignal;
use super::summary::RunSummary;
use super::{attempt, follower, recovery};
use crate::checkpoint::{CheckpointWriter, Fence};
use crate::error::{Error, Result};

/// The state that carries over from one attempt to the next.
pub struct RestartLoop<'a> {
    context: &'a JobContext,
    shutdown: &'a ShutdownSignal,
    summary: &'a mut RunSummary,
    started_at: Instant,
    strategy: Restarts,
}

impl<'a> RestartLoop<'a> {
    pub fn new(context: &'a JobContext, shutdown: &'a ShutdownSignal, summary: &'a mut RunSummary) -> Self {
        let strategy = Restarts::new(context.settings.restart);
        Self { context, shutdown, summary, started_at: Instant::now(), strategy }
    }

    /// Runs the job as its leader or only process. All followers must have registered with `leader`.
    pub fn run_as_leader(mut self, mut leader: ClusterLeader<'_>, writer: CheckpointWriter) -> Result<StopReason> {
        let fence = writer.fence().for_process();
        let mut result = self.run_attempt(&mut leader, writer);
        loop {
            self.summary.clear_progress_bar();
            let decision = self.decide_restart(
                result.map_err(|error| recovery::add_recovery_hint(self.context, fence.map_error_if_fenced(error))),
            );
            leader.end_attempt(decision.clone());
            match decision {
                RestartDecision::Exit(final_result) => return final_result,
                RestartDecision::Restart { error, delay } => {
                    self.log_restart(&error, delay);
                    leader = leader.for_next_attempt();
                    result = self.restart_attempt(&mut leader, &fence, delay);
                }
            }
        }
    }

    /// Runs the job as a follower. The follower's own restart strategy applies only when it loses the leader.
    pub fn run_as_follower(mut self, endpoint: &ClusterEndpoint) -> Result<StopReason> {
        let mut local_delay = Duration::ZERO;
        let mut joined_run_id = None;
        loop {
            let leader_decision =
                follower::run_attempt(self.context, endpoint, self.shutdown, local_delay, &mut joined_run_id);
            let is_decided_by_leader = leader_decision.is_ok();
            match leader_decision.unwrap_or_else(|error| self.decide_restart(Err(error))) {
                RestartDecision::Exit(result) => return result,
                RestartDecision::Restart { error, delay } => {
                    self.log_restart(&error, delay);
                    // The leader waits for the delay that it has chosen, so the follower can register immediately.
                    local_delay = if is_decided_by_leader { Duration::ZERO } else { delay };
                    self.summary.restart_count += 1;
                }
            }
        }
    }

    fn run_attempt(&mut self, leader: &mut ClusterLeader<'_>, writer: CheckpointWriter) -> Result<StopReason> {
        catch_panic(|| attempt::run_attempt(self.context, writer, leader, self.shutdown, self.summary))
    }

    /// Waits for `delay` and for all followers, then runs the next attempt.
    fn restart_attempt(
        &mut self,
        leader: &mut ClusterLeader<'_>,
        fence: &Fence,
        delay: Duration,
    ) -> Result<StopReason> {
        // An unavailable store does not mean that this run is fenced.
        let check_not_fenced = || fence.check_not_fenced().or_else(Error::ignore_if_retryable);
        if !leader.wait_for_followers(delay, check_not_fenced)? {
            return Ok(StopReason::Signal);
        }
        self.context.metrics.set_phase(JobPhase::Starting);
        self.summary.restart_count += 1;
        let writer = CheckpointWriter::start_attempt(fence, &self.context.settings, self.summary.restart_count)?;
        self.run_attempt(leader, writer)
    }

    fn decide_restart(&mut self, result: Result<StopReason>) -> RestartDecision {
        let error = match result {
            Err(error) if error.is_retryable() && !self.shutdown.is_requested() => error,
            final_result => return RestartDecision::Exit(final_result),
        };
        match self.strategy.on_failure(self.started_at.elapsed(), fastrand::f64()) {
            Some(delay) => RestartDecision::Restart { error, delay },
            None => RestartDecision::Exit(Err(error)),
        }
    }

    /// Records the failure of the current attempt in the metrics and in the log.
    fn log_restart(&self, error: &Error, delay: Duration) {
        let attempt = self.summary.restart_count;
        self.context.metrics.record_failure(error.to_string(), delay);
        tracing::error!(attempt, error_kind = ?error.kind(), "{error}");
        tracing::warn!(
            attempt,
            delay_millis = delay.as_millis() as u64,
            "restarting from the last checkpoint in {}",
            format_duration(delay)
        );
    }
}
