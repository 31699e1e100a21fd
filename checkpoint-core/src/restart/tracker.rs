//! Applies a restart strategy to a sequence of failures.

use std::collections::VecDeque;
use std::time::Duration;

use super::strategy::RestartStrategy;

/// Caps the exponential delay before jitter is added, so that it stays finite.
const MAX_BASE_DELAY_MILLIS: f64 = 1e19;

/// Tracks the failures of one job and computes the delay before each restart.
///
/// It is deterministic: the caller passes in the current time and the random number.
///
/// ```
/// use std::time::Duration;
/// use checkpoint_core::Restarts;
///
/// let mut restarts = Restarts::new(r#"fixed_delay(attempts = 1, delay = "5s")"#.parse()?);
/// assert_eq!(restarts.on_failure(Duration::from_secs(60), 0.5), Some(Duration::from_secs(5)));
/// assert_eq!(restarts.on_failure(Duration::from_secs(70), 0.5), None);
/// # Ok::<(), checkpoint_core::BadValue>(())
/// ```
#[derive(Debug, Clone)]
pub struct Restarts {
    strategy: RestartStrategy,
    /// The number of failures since the count was last reset.
    consecutive_failure_count: u32,
    /// The time of the latest restart, which may be in the future.
    restart_at: Duration,
    /// The total time that the job has run, excluding restart delays. Only `FailureRate` updates it.
    running_time: Duration,
    /// The value of `running_time` at each failure that is still in the window of `FailureRate`.
    failures_in_window: VecDeque<Duration>,
}

impl Restarts {
    /// Creates a tracker for a job that has not failed yet.
    pub fn new(strategy: RestartStrategy) -> Self {
        Self {
            strategy,
            consecutive_failure_count: 0,
            restart_at: Duration::ZERO,
            running_time: Duration::ZERO,
            failures_in_window: VecDeque::new(),
        }
    }

    /// Records a failure and returns the delay before the restart, or `None` if the job must not restart.
    ///
    /// `now` is the time of the failure on any monotonic clock. `random` is a number from 0 to 1 that determines the
    /// jitter of `exponential_delay`; 0.5 adds no jitter.
    pub fn on_failure(&mut self, now: Duration, random: f64) -> Option<Duration> {
        let uptime = now.saturating_sub(self.restart_at);
        let delay = match self.strategy {
            RestartStrategy::None => return None,
            RestartStrategy::FixedDelay { attempts, delay, reset_after } => {
                if self.count_consecutive_failure(uptime, reset_after) > attempts {
                    return None;
                }
                delay
            }
            RestartStrategy::FailureRate { failures, within, delay } => {
                if self.count_failure_in_window(uptime, within) > failures as usize {
                    return None;
                }
                delay
            }
            // A failure before the scheduled restart belongs to the previous attempt.
            RestartStrategy::ExponentialDelay { .. }
                if self.consecutive_failure_count > 0 && now <= self.restart_at =>
            {
                self.restart_at - now
            }
            RestartStrategy::ExponentialDelay { initial, max, multiplier, jitter, reset_after, attempts } => {
                let failure_count = self.count_consecutive_failure(uptime, reset_after);
                if attempts.is_some_and(|attempts| failure_count > attempts) {
                    return None;
                }
                let growth = multiplier.powf(f64::from(failure_count - 1));
                let base_millis = (initial.as_millis() as f64 * growth).min(MAX_BASE_DELAY_MILLIS).floor();
                add_jitter(base_millis, jitter, random).min(max).max(initial)
            }
        };
        self.restart_at = now.saturating_add(delay);
        Some(delay)
    }

    /// Increments and returns the failure count. Resets it first if `uptime` is at least `reset_after`.
    fn count_consecutive_failure(&mut self, uptime: Duration, reset_after: Option<Duration>) -> u32 {
        if reset_after.is_some_and(|reset_after| uptime >= reset_after) {
            self.consecutive_failure_count = 0;
        }
        self.consecutive_failure_count = self.consecutive_failure_count.saturating_add(1);
        self.consecutive_failure_count
    }

    /// Records a failure after `uptime`, and returns the number of failures in the last `window` of running time.
    fn count_failure_in_window(&mut self, uptime: Duration, window: Duration) -> usize {
        self.running_time = self.running_time.saturating_add(uptime);
        self.failures_in_window.push_back(self.running_time);
        while self.failures_in_window.front().is_some_and(|&failed_at| self.running_time - failed_at > window) {
            self.failures_in_window.pop_front();
        }
        self.failures_in_window.len()
    }
}

/// Maps `random`, from 0 to 1, uniformly to a whole number of milliseconds in `base_millis * (1 ± jitter)`.
fn add_jitter(base_millis: f64, jitter: f64, random: f64) -> Duration {
    let max_offset = (base_millis * jitter).floor();
    let offset = (random.clamp(0.0, 1.0) * (2.0 * max_offset + 1.0)).floor().min(2.0 * max_offset) - max_offset;
    Duration::from_millis((base_millis + offset) as u64)
}
