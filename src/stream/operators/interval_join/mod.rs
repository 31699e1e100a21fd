//! The interval join, which pairs the records of two keyed streams whose timestamps are within given bounds.

mod builder;
mod operator;

pub use builder::{IntervalJoin, IntervalJoined};
