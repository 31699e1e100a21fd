//! Tumbling, sliding, session and count windows, and window joins. They follow Flink's semantics.
//!
//! | Call | Returns | For |
//! |---|---|---|
//! | [`KeyedStream::window`] | [`WindowedStream`] | Time windows, as defined by a [`WindowAssigner`] |
//! | [`Stream::window_all`] | [`WindowedStream`] | Time windows over a stream without a key |
//! | [`KeyedStream::count_window`] | [`CountWindowedStream`] | Windows with a fixed number of records |
//! | [`KeyedStream::join`] | [`JoinedStreams`] | Pairs of records from two streams in the same window |
//! | [`KeyedStream::co_group`] | [`CoGroupedStreams`] | All records from two streams in the same window |
//!
//! [`KeyedStream::window`]: crate::KeyedStream::window
//! [`Stream::window_all`]: crate::Stream::window_all
//! [`KeyedStream::count_window`]: crate::KeyedStream::count_window
//! [`KeyedStream::join`]: crate::KeyedStream::join
//! [`KeyedStream::co_group`]: crate::KeyedStream::co_group

// Each key has one state entry, which holds its open windows in time order and the time of its next timer. The operator
// is generic over two traits: a `WindowStrategy` assigns records to windows and decides when they fire, and a
// `PaneStore` decides what is stored for those records, such as an accumulator or the records themselves.

mod aggregate;
mod aligned_windows;
mod assigners;
mod count_windowed_stream;
mod drained_windows;
mod join;
mod layout;
mod operator;
mod output;
mod pane_store;
mod plan_node;
mod record_store;
mod session_windows;
mod slice_assigner;
mod strategy;
mod time_ordered_map;
mod time_window;
mod two_stacks;
mod windowed_stream;

pub use super::join_side::Side;
pub use aggregate::{AggregateFunction, Count};
pub use assigners::{
    EventTimeSessionWindows, ProcessingTimeSessionWindows, SlidingEventTimeWindows, SlidingProcessingTimeWindows,
    TumblingEventTimeWindows, TumblingProcessingTimeWindows, WindowAssigner,
};
pub use count_windowed_stream::CountWindowedStream;
pub use join::{CoGroupedStreams, CoGroupedWindows, JoinedStreams, JoinedWindows};
pub use time_window::TimeWindow;
pub use windowed_stream::WindowedStream;
