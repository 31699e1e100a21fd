//! The operators other than process functions and windows. Each module adds methods to [`Job`](super::Job),
//! [`Stream`](super::Stream) or [`KeyedStream`](super::KeyedStream).

mod broadcast;
mod connect;
mod filter;
mod filter_map;
mod flat_map;
mod fold;
mod fork;
mod inspect;
mod interval_join;
mod key_by;
mod map;
mod rebalance;
mod reduce;
mod sink;
mod source;
mod timestamps;
mod try_map;
mod union;

pub use broadcast::{BroadcastStream, BroadcastTable};
pub use connect::{ConnectedKeyedStreams, ConnectedStreams};
pub use interval_join::{IntervalJoin, IntervalJoined};
pub use timestamps::WatermarkStrategy;
