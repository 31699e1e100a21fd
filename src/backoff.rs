//! The delays between the retries of a failed call.

use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBackoff, ExponentialBuilder};

/// An endless series of delays that doubles from `min_delay` up to `max_delay`. The caller decides when to give up.
pub struct Backoff {
    delays: ExponentialBackoff,
    max_delay: Duration,
}

impl Backoff {
    /// Creates a series without jitter, which keeps the simulation deterministic.
    pub fn new(min_delay: Duration, max_delay: Duration) -> Self {
        Self::from_builder(ExponentialBuilder::new(), min_delay, max_delay)
    }

    /// Creates a series in which each delay is randomly up to twice as long, so that clients do not retry in step.
    #[cfg(any(feature = "s3", feature = "hdfs"))]
    pub fn with_jitter(min_delay: Duration, max_delay: Duration) -> Self {
        Self::from_builder(ExponentialBuilder::new().with_jitter(), min_delay, max_delay)
    }

    fn from_builder(builder: ExponentialBuilder, min_delay: Duration, max_delay: Duration) -> Self {
        let delays = builder.with_min_delay(min_delay).with_max_delay(max_delay).without_max_times().build();
        Self { delays, max_delay }
    }

    /// Returns the delay before the next retry.
    pub fn next_delay(&mut self) -> Duration {
        self.delays.next().unwrap_or(self.max_delay)
    }
}
