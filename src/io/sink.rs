//! The traits of sinks.
//!
//! An exactly-once sink commits in two phases. On each worker, a [`SinkWriter`] encodes records into bytes, which the
//! next checkpoint stores. After that checkpoint is committed, the [`Publisher`] receives the bytes as [`Segment`]s.

use std::time::Duration;

use super::context::ConnectorContext;
use super::segment::Segment;
use super::staging::Staging;
use crate::checkpoint::CheckpointId;
use crate::error::Result;

/// An output for records of type `T`.
///
/// ```
/// # use stream_job::prelude::*;
/// use std::io::{Stderr, Write};
///
/// use stream_job::Result;
/// use stream_job::io::{ConnectorContext, Sink, SinkWriter, Staging};
///
/// /// Writes immediately, so records can repeat after a crash. `examples/custom_connectors.rs` has a publisher.
/// struct AlarmSink;
/// struct AlarmWriter(Stderr);
///
/// impl Sink<Text> for AlarmSink {
///     fn writer(&self, _: &ConnectorContext) -> Result<Box<dyn SinkWriter<Text>>> {
///         Ok(Box::new(AlarmWriter(std::io::stderr())))
///     }
/// }
///
/// impl SinkWriter<Text> for AlarmWriter {
///     fn write(&mut self, alarms: &[Text], _timestamps: &[i64], _: &mut Staging) -> Result<()> {
///         for alarm in alarms {
///             writeln!(self.0, "{alarm}")?;
///         }
///         Ok(())
///     }
/// }
///
/// fn write_alarms(alarms: Stream<Text>) {
///     alarms.add_sink("alarms", AlarmSink);
/// }
/// ```
pub trait Sink<T>: Send + Sync + 'static {
    /// Creates the writer of one worker.
    #[doc(alias = "create_writer")]
    fn writer(&self, context: &ConnectorContext) -> Result<Box<dyn SinkWriter<T>>>;

    /// Creates the publisher, without modifying the output. Returns `None` if the writers never stage any bytes. In
    /// `at-least-once` mode, each worker creates an additional publisher.
    #[doc(alias = "create_committer")]
    fn publisher(&self, _context: &ConnectorContext) -> Result<Option<Box<dyn Publisher>>> {
        Ok(None)
    }

    /// Returns a name for the encoding of the staged bytes, if the encoding depends on the sink's configuration. A run
    /// fails if its checkpoint has unpublished segments in a format with another name.
    fn segment_format(&self) -> &'static str {
        ""
    }

    /// Returns the rolling policy, which decides how long staged bytes accumulate before they become a segment.
    fn rolling(&self) -> Rolling {
        Rolling::default()
    }

    /// Checks that the output is writable, without publishing anything. Every run calls this before it fences the
    /// previous run.
    fn check(&self, _context: &ConnectorContext) -> Result<()> {
        Ok(())
    }

    /// Returns the bytes that the sink would write for `record`, for
    /// [`Harness::lines`](crate::testing::Harness::lines). It must have no side effects.
    fn encode_for_test(&self, _record: &T) -> Result<Option<Vec<u8>>> {
        Ok(None)
    }
}

/// The part of a [`Sink`] that runs on each worker.
pub trait SinkWriter<T> {
    /// Appends `records` to `staging`, or sends them immediately if duplicates after a crash are acceptable.
    /// `timestamps` holds the event time of each record in milliseconds, and is empty if the stream has no event time.
    fn write(&mut self, records: &[T], timestamps: &[i64], staging: &mut Staging) -> Result<()>;

    /// Blocks until all records that `write` sent immediately have been delivered. It is called before each checkpoint.
    fn flush(&mut self) -> Result<()> {
        Ok(())
    }
}

/// The part of a [`Sink`] that makes output visible after its checkpoint is committed. Flink calls it a committer.
#[doc(alias = "Committer")]
pub trait Publisher: Send {
    /// Publishes `segment`. This must be idempotent: after a crash or an error, it is called again with the same
    /// segment, possibly in another process.
    ///
    /// The segments of each writer arrive in ascending order of [`SegmentId`](super::SegmentId). The order between
    /// segments of different writers is unspecified.
    #[doc(alias = "commit")]
    fn publish(&mut self, segment: &Segment) -> Result<()>;

    /// Returns the latest checkpoint from which this job id has published a segment to this output. A job whose own
    /// checkpoint is older or missing fails, because it would duplicate output.
    #[doc(alias("latest_published", "last_committed_checkpoint"))]
    fn newest_published(&mut self) -> Result<Option<CheckpointId>> {
        Ok(None)
    }

    /// Is called after each committed checkpoint, once its segments are published. Use it for periodic maintenance.
    fn notify_checkpoint_complete(&mut self, _checkpoint_id: CheckpointId) -> Result<()> {
        Ok(())
    }
}

/// The rolling policy of a sink.
///
/// The bytes that a writer staged under one label become a segment at the first checkpoint at which they have reached
/// `size` or `age`, or when the job stops. The default policy creates a segment at every checkpoint.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[doc(alias = "RollingPolicy")]
pub struct Rolling {
    /// The size threshold in bytes.
    #[doc(alias = "max_bytes")]
    pub size: u64,
    /// The age threshold, measured from the first checkpoint that stored any of the bytes.
    #[doc(alias("max_age", "rollover_interval"))]
    pub age: Duration,
}
