//! The logical plan: a job's dataflow graph, which is recorded once and shared by all workers.
//!
//! `graph` defines [`Plan`]. `counters`, `exchanges`, `states`, `validation` and `watermarks` each add a group of
//! methods to it. The other modules define its elements.

mod connector;
mod counters;
mod exchanges;
mod graph;
mod node;
mod planned_state;
mod planned_watermark;
mod states;
mod upgrades;
mod validation;
mod watermarks;

pub use connector::{CapturedBatch, PlannedSink, PlannedSource};
pub use graph::Plan;
pub use node::{MaxTimestampFn, Port};
pub use planned_state::PlannedState;
pub use planned_watermark::WatermarkKind;
pub use upgrades::strip_name_prefix;
