//! Reads the wall clock, and formats timestamps and durations for messages.

use std::time::{Duration, UNIX_EPOCH};

use checkpoint_core::format_duration;
use chrono::{DateTime, SecondsFormat};

/// Formats `millis` since the Unix epoch as a number, followed by its RFC 3339 date if it is in the range of dates.
pub fn format_timestamp(millis: i64) -> String {
    match DateTime::from_timestamp_millis(millis) {
        Some(date) => format!("{millis} ({})", date.to_rfc3339_opts(SecondsFormat::AutoSi, true)),
        None => millis.to_string(),
    }
}

/// Formats a duration of `millis`, which may be negative, in the syntax of a setting, such as `30s`.
pub fn format_duration_millis(millis: i64) -> String {
    let sign = if millis < 0 { "-" } else { "" };
    format!("{sign}{}", format_duration(Duration::from_millis(millis.unsigned_abs())))
}

/// Returns the wall clock time in milliseconds since the Unix epoch.
pub fn now_millis() -> i64 {
    UNIX_EPOCH.elapsed().map_or(0, |elapsed| elapsed.as_millis() as i64)
}
