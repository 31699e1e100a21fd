//! The sources and sinks of a plan, with their record types erased for the runtime.

use std::any::Any;
use std::sync::Arc;

use crate::checkpoint::Position;
use crate::dataflow::batch::Batch;
use crate::dataflow::task::TaskBuilder;
use crate::error::{Error, Result};
use crate::io::{ConnectorContext, Publisher, Rolling, Sink, Source};

/// One source of a plan.
pub struct PlannedSource {
    pub name: String,
    /// The port at which the source's records are counted.
    pub port_id: usize,
    /// The indexes of the sources that must have caught up with their input before this source starts reading.
    pub predecessors: Vec<usize>,
    pub source: Arc<dyn AnySource>,
}

/// One sink of a plan.
pub struct PlannedSink {
    pub name: String,
    /// The port that the sink reads.
    pub port_id: usize,
    pub sink: Box<dyn AnySink>,
}

/// A type-erased [`Source`], with the methods that are called for the whole job and not for each worker.
pub trait AnySource: Any + Send + Sync {
    fn check(&self, context: &ConnectorContext) -> Result<()>;
    fn check_positions(&self, name: &str, positions: &[Position]) -> Result<()>;
    fn find_previous_run(&self, context: &ConnectorContext) -> Result<Option<String>>;
    fn notify_committed(&self, context: &ConnectorContext, positions: &[Position]) -> Result<()>;
}

impl PlannedSource {
    /// Deserializes the checkpointed `positions` of the source `name`.
    pub fn decode_positions<S: Source>(name: &str, positions: &[Position]) -> Result<Vec<S::Position>> {
        let decode_position = |position: &Position| {
            serde_json::from_str(position.get()).map_err(|error| {
                let message = format!(
                    "the checkpointed position of the source `{name}` belongs to another kind of input ({error})"
                );
                Error::checkpoint(message).with_source(error)
            })
        };
        positions.iter().map(decode_position).collect()
    }
}

impl<S: Source> AnySource for S {
    fn check(&self, context: &ConnectorContext) -> Result<()> {
        Source::check(self, context)
    }

    fn check_positions(&self, name: &str, positions: &[Position]) -> Result<()> {
        let positions = PlannedSource::decode_positions::<S>(name, positions)?;
        Source::check_positions(self, &positions).map_err(|error| error.context(format_args!("source `{name}`")))
    }

    fn find_previous_run(&self, context: &ConnectorContext) -> Result<Option<String>> {
        Source::find_previous_run(self, context)
    }

    fn notify_committed(&self, context: &ConnectorContext, positions: &[Position]) -> Result<()> {
        Source::committed(self, context, PlannedSource::decode_positions::<S>(&context.name, positions)?)
    }
}

/// A type-erased [`Sink`], with the methods that are called for the whole job and not for each worker.
pub trait AnySink: Send + Sync {
    fn check(&self, context: &ConnectorContext) -> Result<()>;
    fn create_publisher(&self, context: &ConnectorContext) -> Result<Option<Box<dyn Publisher>>>;
    fn segment_format(&self) -> &'static str;
    fn rolling_policy(&self) -> Rolling;

    /// Passes the batches of the port `port_id` to `on_batch` instead of the sink's writer. The test harness uses it.
    fn capture_output(&self, builder: &mut TaskBuilder<'_>, port_id: usize, on_batch: Box<dyn Fn(CapturedBatch)>);
}

/// A batch of a sink's input, captured by [`AnySink::capture_output`].
pub struct CapturedBatch {
    /// A `Vec` of `record_type`.
    pub records: Box<dyn Any + Send>,
    pub record_type: &'static str,
    pub timestamps: Vec<i64>,
    /// The records encoded in the sink's format, if the sink has one.
    pub encoded: Option<Vec<Vec<u8>>>,
}

impl<T> AnySink for Arc<dyn Sink<T>>
where
    T: Send + 'static,
{
    fn check(&self, context: &ConnectorContext) -> Result<()> {
        Sink::check(&**self, context)
    }

    fn create_publisher(&self, context: &ConnectorContext) -> Result<Option<Box<dyn Publisher>>> {
        Sink::publisher(&**self, context)
    }

    fn segment_format(&self) -> &'static str {
        Sink::segment_format(&**self)
    }

    fn rolling_policy(&self) -> Rolling {
        Sink::rolling(&**self)
    }

    fn capture_output(&self, builder: &mut TaskBuilder<'_>, port_id: usize, on_batch: Box<dyn Fn(CapturedBatch)>) {
        let sink = Arc::clone(self);
        builder.connect(port_id, move |batch: &mut Batch<T>| {
            let Batch { records, timestamps, .. } = std::mem::take(batch);
            let encoded = records.iter().map(|record| sink.encode_for_test(record)).collect::<Result<_>>()?;
            on_batch(CapturedBatch {
                records: Box::new(records),
                record_type: std::any::type_name::<T>(),
                timestamps,
                encoded,
            });
            Ok(())
        });
    }
}
