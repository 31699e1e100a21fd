//! Calls a sink's publisher with retries and fencing, for both checkpointing modes.

use std::ops::Deref;
use std::time::{Duration, Instant};

use crate::backoff::Backoff;
use crate::checkpoint::{CheckpointId, Fence};
use crate::error::{Error, Result};
use crate::io::{ConnectorContext, Publisher, Segment};

const MIN_RETRY_DELAY: Duration = Duration::from_millis(100);
const MAX_RETRY_DELAY: Duration = Duration::from_secs(5);

/// Time and cancellation for retry loops. The simulation substitutes virtual time.
pub trait Clock {
    fn now(&self) -> Instant;

    /// Blocks for `delay`, or less if the attempt is cancelled.
    fn sleep(&self, delay: Duration);

    /// Returns whether the attempt is cancelled.
    fn is_cancelled(&self) -> bool;
}

/// Returns the error of a blocking call whose attempt ended while the call was waiting.
pub fn cancellation_error() -> Error {
    Error::job("the attempt was cancelled")
}

/// A sink's [`Publisher`], whose failed calls are retried. `C` is a reference or a pointer to a [`Clock`].
pub struct RetryingPublisher<C> {
    publisher: Box<dyn Publisher>,
    sink_name: String,
    timeout: Duration,
    fence: Fence,
    clock: C,
}

impl<C: Deref<Target: Clock>> RetryingPublisher<C> {
    /// Wraps the `publisher` of the sink that `context` belongs to.
    pub fn new(publisher: Box<dyn Publisher>, context: &ConnectorContext, fence: &Fence, clock: C) -> Self {
        let timeout = context.settings.checkpoints.timeout;
        Self { publisher, sink_name: context.settings_name().to_owned(), timeout, fence: fence.clone(), clock }
    }

    pub fn publish_segment(&mut self, segment: &Segment) -> Result<()> {
        self.retry_with_backoff(segment.id().checkpoint, |publisher| publisher.publish(segment))
    }

    pub fn notify_checkpoint_complete(&mut self, checkpoint_id: CheckpointId) -> Result<()> {
        self.retry_with_backoff(checkpoint_id, |publisher| publisher.notify_checkpoint_complete(checkpoint_id))
    }

    /// Calls `operation` until it succeeds. Gives up if the error is not retryable, the run is fenced, the next
    /// retry would be after the checkpoint timeout, or the attempt is cancelled.
    fn retry_with_backoff(
        &mut self,
        checkpoint_id: CheckpointId,
        operation: impl Fn(&mut dyn Publisher) -> Result<()>,
    ) -> Result<()> {
        let started_at = self.clock.now();
        let mut backoff = Backoff::new(MIN_RETRY_DELAY, MAX_RETRY_DELAY);
        while !self.clock.is_cancelled() {
            let Err(error) = operation(&mut *self.publisher) else { return Ok(()) };
            let error = self.fence.map_error_if_fenced(error);
            let delay = backoff.next_delay();
            // Giving up before the timeout lets this error, and not that of an expired checkpoint, fail the attempt.
            if !error.is_retryable() || self.clock.now() + delay - started_at > self.timeout {
                return Err(error);
            }
            let sink = &self.sink_name;
            tracing::warn!(%checkpoint_id, %sink, %error, "the sink `{sink}` could not publish, and will retry: {error}");
            self.clock.sleep(delay);
        }
        Err(cancellation_error())
    }
}
