//! What a running job records about itself for the status server. No decision of the runtime depends on these values.

mod checkpoints;
mod job_metrics;
mod status_snapshot;

pub use checkpoints::{CheckpointHistory, CheckpointStats, CheckpointStatus};
pub use job_metrics::JobMetrics;
pub use status_snapshot::{JobPhase, StatusSnapshot, WatermarkStatus};
