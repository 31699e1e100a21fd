//! The validated parameters of a time window.

use std::time::Duration;

use super::slice_assigner::SliceAssigner;
use crate::stream::timestamp_range::MAX_TIMESTAMP_MILLIS;

/// The maximum size, slide, offset, gap or allowed lateness: 10,000 years.
const MAX_WINDOW_DURATION: Duration = Duration::from_hours(10_000 * 366 * 24);

/// The kind of a time window and its durations in milliseconds.
#[derive(Clone, Copy)]
pub enum WindowLayout {
    /// Tumbling or sliding windows.
    Aligned(SliceAssigner),
    Session {
        gap_millis: i64,
    },
}

impl WindowLayout {
    /// Returns the highest timestamp that a window result can have if no record is later than `max_input_timestamp`.
    pub fn max_result_timestamp(self, max_input_timestamp: i64) -> i64 {
        let timestamp = max_input_timestamp.clamp(-MAX_TIMESTAMP_MILLIS, MAX_TIMESTAMP_MILLIS);
        match self {
            Self::Aligned(assigner) => assigner.window_at(assigner.last_window_start(timestamp)).max_timestamp(),
            Self::Session { gap_millis } => timestamp + gap_millis - 1,
        }
    }

    /// Formats the layout for the state's `kind`, so that state is never restored into different windows.
    ///
    /// The string is stored in checkpoints and compared on restore, so its wording must not change.
    pub fn format_for_state_kind(self, is_event_time: bool) -> String {
        let domain = if is_event_time { "event-time" } else { "processing-time" };
        match self {
            Self::Session { gap_millis } => format!("{domain} session windows with a gap of {gap_millis} ms"),
            Self::Aligned(SliceAssigner { size, slide, offset, .. }) => {
                let slide_suffix = if slide == size { String::new() } else { format!(" every {slide} ms") };
                let offset_suffix = if offset == 0 { String::new() } else { format!(" offset by {offset} ms") };
                format!("{domain} windows of {size} ms{slide_suffix}{offset_suffix}")
            }
        }
    }
}

/// Converts the window parameter `parameter_name` to milliseconds, or returns a validation error.
pub fn convert_to_millis(parameter_name: &str, duration: Duration) -> Result<i64, String> {
    if duration > MAX_WINDOW_DURATION {
        Err(format!("its {parameter_name}, {duration:?}, is over the limit of 10,000 years"))
    } else if !duration.subsec_nanos().is_multiple_of(1_000_000) {
        Err(format!("its {parameter_name}, {duration:?}, must be a whole number of milliseconds"))
    } else {
        Ok(duration.as_millis() as i64)
    }
}

/// Like [`convert_to_millis`], but also rejects a zero `duration`.
pub fn convert_to_positive_millis(parameter_name: &str, duration: Duration) -> Result<i64, String> {
    match convert_to_millis(parameter_name, duration)? {
        0 => Err(format!("its {parameter_name} is 0, and must be at least 1 ms")),
        millis => Ok(millis),
    }
}
