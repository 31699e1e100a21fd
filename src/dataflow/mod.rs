//! The logical plan of a job, and the task that each worker builds from it.
//!
//! A job advances in *ticks*, which are micro-batches. In each tick, every worker receives a [`TickStart`], the sources
//! emit their available records, and those records pass through the *stages* in order. A stage is a chain of operators
//! that pass [`Batch`]es to each other by direct calls. Between stages, records travel as [`ExchangeMessage`]s, which
//! the receiver processes in the order of the senders' indexes. Every worker ends the tick with a [`TickReport`].
//! Several ticks are in flight at once, but a checkpoint's tick runs alone, so checkpoints need no barrier alignment.
//!
//! This module starts no threads. The runtime delivers the messages and decides when a stage may run.

mod batch;
mod build;
mod exchange;
mod operator_counter;
mod plan;
mod task;
mod tick;
mod user_counter;

pub use batch::{BATCH_RECORD_COUNT, Batch, Split};
pub use exchange::{Codec, ExchangeMessage, ExchangePayload, KeyedColumns, PartitionBuffers, Partitioner};
pub use operator_counter::OperatorCounter;
pub use plan::{
    CapturedBatch, MaxTimestampFn, Plan, PlannedSink, PlannedSource, PlannedState, Port, WatermarkKind,
    strip_name_prefix,
};
pub use task::{
    AnyOutputPort, BufferedOutput, Clock, Operator, OperatorSnapshot, OutputPort, RetryingPublisher, StagedPart, Task,
    TaskBuilder, TaskEnvironment, Tick, TimerQueue, cancellation_error,
};
pub use tick::{SourceReport, TickReport, TickStart, TimestampStats, WatermarkUpdate};
pub use user_counter::Counter;
