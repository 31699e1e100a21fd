//! Restart strategies, which decide whether and when a failed job restarts.

mod parse;
mod strategy;
mod tracker;

pub use strategy::RestartStrategy;
pub use tracker::Restarts;
