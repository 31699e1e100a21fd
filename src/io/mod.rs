//! The extension API: the traits for custom sources, sinks and formats.
//!
//! The built-in connectors implement these traits too, but they also use parts of the crate that are not public: the
//! clients for S3, OBS and HDFS, the binary encoding of staged Kafka messages, and the exchange that distributes the
//! blocks of a file to all workers in order.

mod bad_record;
mod block;
mod context;
mod format;
pub(crate) mod frame;
mod framing;
mod layout;
mod message;
mod message_batch;
mod outgoing;
mod raw_batch;
mod segment;
mod sink;
mod source;
mod source_output;
mod staging;

pub use bad_record::BadRecord;
pub use block::Block;
pub use context::{ConnectorContext, Progress, Waker};
pub use format::{Decode, Decoded, Encode};
pub use framing::{Framing, LineFraming};
pub(crate) use framing::{count_lines, line_ranges};
pub use layout::{FileLayout, TimePartitioning};
pub use message::{Headers, Message};
pub use message_batch::MessageBatch;
pub use outgoing::Outgoing;
pub use raw_batch::RawBatch;
pub use segment::Segment;
pub use sink::{Publisher, Rolling, Sink, SinkWriter};
pub use source::{Source, SourceReader, Supply};
pub use source_output::{SourceOutput, SplitId, SplitState, SplitUpdate};
pub use staging::Staging;

pub use crate::checkpoint::{CheckpointId, RunId, SegmentId};
