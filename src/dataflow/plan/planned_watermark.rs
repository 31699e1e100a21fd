//! The definition of a watermark.
//!
//! Each stream with timestamps has one watermark. Every `TickStart` carries the values of all watermarks, so an
//! operator has the same watermark on every worker.

use std::time::Duration;

/// One watermark of a plan.
pub struct PlannedWatermark {
    /// The name that identifies the watermark in checkpoints. It is derived from the names of its sources.
    pub name: String,
    pub kind: WatermarkKind,
    /// Equal for all watermarks whose streams are merged downstream. Watermark alignment limits the drift among them.
    pub alignment_group: usize,
    /// The indexes of upstream sources that have no timestamps. The watermark is neither drained nor marked idle until
    /// they have finished.
    pub untimed_sources: Vec<usize>,
    /// Whether the watermark belongs to one operator. Its name is then `operator/purpose`.
    pub is_private: bool,
}

/// How a watermark is computed.
pub enum WatermarkKind {
    /// From the timestamps of the records of `sources`, minus `delay_millis`.
    Assigned { sources: Vec<usize>, delay_millis: i64, idle_timeout: Option<Duration> },
    /// As the minimum of two watermarks, which have lower indexes.
    Merged([usize; 2]),
}
