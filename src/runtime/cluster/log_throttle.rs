//! Rate limiting for the warnings that a process logs while it waits without a timeout.

use std::time::{Duration, Instant};

/// Processes that are started together connect to each other within this time.
const FIRST_WARNING_DELAY: Duration = Duration::from_secs(2);
const WARNING_INTERVAL: Duration = Duration::from_secs(15);

/// A timer for a repeated warning.
pub struct LogThrottle {
    interval_start: Instant,
    interval: Duration,
}

impl LogThrottle {
    /// Starts the timer for a wait that normally lasts `expected_duration`. The first warning is due soon after that.
    pub fn new(expected_duration: Duration) -> Self {
        Self { interval_start: Instant::now(), interval: expected_duration.saturating_add(FIRST_WARNING_DELAY) }
    }

    /// Returns whether a warning is due, and restarts the timer if so.
    pub fn should_log(&mut self) -> bool {
        let is_due = self.interval_start.elapsed() >= self.interval;
        if is_due {
            self.interval_start = Instant::now();
            self.interval = WARNING_INTERVAL;
        }
        is_due
    }
}
