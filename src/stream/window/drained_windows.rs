//! Tracks the windows that the end of an input fired before their time, so that a later run does not emit a second
//! result for them.
//!
//! The watermark's own `drained_until` covers most drained windows. This module covers the rest: processing-time
//! windows, and the windows of timestamps that were too far in the future to advance the watermark.

use std::ops::Range;

use super::TimeWindow;
use crate::dataflow::{Plan, TickReport, TickStart};

/// The time span of one operator's drained windows, which checkpoints store as two high-water marks.
#[derive(Clone)]
pub struct DrainedWindows {
    /// The mark for the earliest window start. A mark can only increase, so it holds the bitwise complement.
    start_mark_index: usize,
    /// The mark for the latest window end.
    end_mark_index: usize,
    /// The record timestamps that may belong to a window which an earlier run drained. Set in the first tick.
    pub affected_timestamps: Option<Range<i64>>,
}

impl DrainedWindows {
    /// Adds the two marks to `plan`. Their names are stored in checkpoints.
    pub fn declare_marks(plan: &mut Plan, operator_name: &str) -> Self {
        Self {
            start_mark_index: plan.add_high_water_mark(operator_name, "fired-from"),
            end_mark_index: plan.add_high_water_mark(operator_name, "fired-until"),
            affected_timestamps: None,
        }
    }

    /// Returns the smallest time range that contains all windows drained so far, or `None` if there are none.
    pub fn read_span(&self, tick_start: &TickStart) -> Option<TimeWindow> {
        let start = !tick_start.high_water_marks[self.start_mark_index];
        let end = tick_start.high_water_marks[self.end_mark_index];
        (start < end).then_some(TimeWindow { start, end })
    }

    /// Adds `span` to `report`, so that the marks are extended to include it.
    pub fn report_span(&self, span: TimeWindow, report: &mut TickReport) {
        report.high_water_marks.push((self.start_mark_index, !span.start));
        report.high_water_marks.push((self.end_mark_index, span.end));
    }
}
