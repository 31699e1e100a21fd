//! The dataflow API. Its calls build a [`Plan`](crate::dataflow::Plan), from which every worker creates its operators.
//!
//! [`Job`], [`Stream`] and [`KeyedStream`] are defined without their operators. The files in `operators/`, `process/`
//! and `window/` add those as methods, so they depend on the types, and the types do not depend on them.

mod data_stream;
mod emitter;
mod failed_record;
mod job;
mod join_side;
mod keyed_stream;
mod late_records;
mod operators;
pub mod process;
mod state_upgrade;
mod timers;
mod timestamp_range;
pub mod window;

pub use crate::dataflow::Counter;
pub use data_stream::Stream;
pub use emitter::Emitter;
pub use failed_record::Failed;
pub use job::Job;
pub use keyed_stream::KeyedStream;
pub use operators::{
    BroadcastStream, BroadcastTable, ConnectedKeyedStreams, ConnectedStreams, IntervalJoin, IntervalJoined,
    WatermarkStrategy,
};
