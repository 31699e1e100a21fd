//! The window assigners, which define the kinds of time windows.

use std::time::Duration;

use super::layout::{WindowLayout, convert_to_millis, convert_to_positive_millis};
use super::slice_assigner::SliceAssigner;
use crate::stream::timers::TimeDomain;
use crate::time::format_duration_millis;

/// Defines which time windows a record belongs to. Pass it to [`KeyedStream::window`](crate::KeyedStream::window).
///
/// It is created by functions with the same names as in Flink, such as [`TumblingEventTimeWindows::of`]. Every duration
/// must be a whole number of milliseconds and at most 10,000 years.
///
/// ```
/// # use std::time::Duration;
/// # use stream_job::prelude::*;
/// let days_in_utc_plus_8 =
///     TumblingEventTimeWindows::of(Duration::from_hours(24)).with_negative_offset(Duration::from_hours(8));
/// let last_hour_every_minute = SlidingEventTimeWindows::of(Duration::from_hours(1), Duration::from_mins(1));
/// let sessions = EventTimeSessionWindows::with_gap(Duration::from_mins(30));
/// let wall_clock_minutes = TumblingProcessingTimeWindows::of(Duration::from_mins(1));
/// ```
#[derive(Debug, Clone, Copy)]
#[must_use]
pub struct WindowAssigner {
    domain: TimeDomain,
    kind: WindowKind,
    offset: Duration,
    is_offset_negative: bool,
}

#[derive(Debug, Clone, Copy)]
enum WindowKind {
    Tumbling { size: Duration },
    Sliding { size: Duration, slide: Duration },
    Session { gap: Duration },
}

impl WindowAssigner {
    fn new(domain: TimeDomain, kind: WindowKind) -> Self {
        Self { domain, kind, offset: Duration::ZERO, is_offset_negative: false }
    }

    /// Shifts tumbling or sliding windows so that they start `offset` later.
    ///
    /// `offset` must be less than the size of a tumbling window, or the slide of a sliding window.
    pub fn with_offset(self, offset: Duration) -> Self {
        Self { offset, is_offset_negative: false, ..self }
    }

    /// Like [`with_offset`](Self::with_offset), but the windows start `offset` earlier.
    ///
    /// For example, calendar days in UTC+8 are windows of 24 hours with a negative offset of 8 hours.
    pub fn with_negative_offset(self, offset: Duration) -> Self {
        Self { offset, is_offset_negative: true, ..self }
    }

    pub(super) fn is_event_time(self) -> bool {
        self.domain == TimeDomain::EventTime
    }

    /// Validates the durations and converts them to milliseconds.
    pub(super) fn build_layout(self) -> Result<WindowLayout, String> {
        let offset = convert_to_millis("offset", self.offset)?;
        let (size, slide) = match self.kind {
            WindowKind::Tumbling { size } => {
                let size = convert_to_positive_millis("size", size)?;
                (size, size)
            }
            WindowKind::Sliding { size, slide } => {
                (convert_to_positive_millis("size", size)?, convert_to_positive_millis("slide", slide)?)
            }
            WindowKind::Session { .. } if offset != 0 => return Err("session windows take no offset".to_owned()),
            WindowKind::Session { gap } => {
                return Ok(WindowLayout::Session { gap_millis: convert_to_positive_millis("gap", gap)? });
            }
        };
        if offset >= slide {
            let parameter_name = if matches!(self.kind, WindowKind::Tumbling { .. }) { "size" } else { "slide" };
            return Err(format!(
                "its offset, {}, must be less than its {parameter_name}, {}",
                format_duration_millis(offset),
                format_duration_millis(slide)
            ));
        }
        let signed_offset = if self.is_offset_negative { -offset } else { offset };
        SliceAssigner::new(size, slide, signed_offset).map(WindowLayout::Aligned)
    }
}

/// Fixed-size, non-overlapping windows in event time.
pub enum TumblingEventTimeWindows {}

impl TumblingEventTimeWindows {
    /// Creates windows of length `size` that start at each multiple of `size` since the Unix epoch.
    pub fn of(size: Duration) -> WindowAssigner {
        WindowAssigner::new(TimeDomain::EventTime, WindowKind::Tumbling { size })
    }
}

/// Fixed-size, non-overlapping windows in processing time.
pub enum TumblingProcessingTimeWindows {}

impl TumblingProcessingTimeWindows {
    /// Creates windows of length `size` that start at each multiple of `size` since the Unix epoch.
    pub fn of(size: Duration) -> WindowAssigner {
        WindowAssigner::new(TimeDomain::ProcessingTime, WindowKind::Tumbling { size })
    }
}

/// Fixed-size windows in event time that can overlap. Kafka Streams calls them hopping windows.
#[doc(alias = "hopping")]
pub enum SlidingEventTimeWindows {}

impl SlidingEventTimeWindows {
    /// Creates windows of length `size` that start at each multiple of `slide` since the Unix epoch.
    pub fn of(size: Duration, slide: Duration) -> WindowAssigner {
        WindowAssigner::new(TimeDomain::EventTime, WindowKind::Sliding { size, slide })
    }
}

/// Fixed-size windows in processing time that can overlap.
pub enum SlidingProcessingTimeWindows {}

impl SlidingProcessingTimeWindows {
    /// Creates windows of length `size` that start at each multiple of `slide` since the Unix epoch.
    pub fn of(size: Duration, slide: Duration) -> WindowAssigner {
        WindowAssigner::new(TimeDomain::ProcessingTime, WindowKind::Sliding { size, slide })
    }
}

/// Windows in event time that are separated by periods in which a key has no records.
pub enum EventTimeSessionWindows {}

impl EventTimeSessionWindows {
    /// Creates session windows that end `gap` after their last record.
    pub fn with_gap(gap: Duration) -> WindowAssigner {
        WindowAssigner::new(TimeDomain::EventTime, WindowKind::Session { gap })
    }
}

/// Windows in processing time that are separated by periods in which a key has no records.
pub enum ProcessingTimeSessionWindows {}

impl ProcessingTimeSessionWindows {
    /// Creates session windows that end `gap` after their last record.
    pub fn with_gap(gap: Duration) -> WindowAssigner {
        WindowAssigner::new(TimeDomain::ProcessingTime, WindowKind::Session { gap })
    }
}
