//! Warns about event timestamps that are probably not in milliseconds: far in the future, or plausible as seconds.

use std::ops::Range;

use super::source_status::{SourceStatus, describe_split};
use crate::dataflow::{Plan, Split, TickReport};
use crate::time::format_timestamp;

/// As seconds, these timestamps are the years 2001 to 2096. As milliseconds, they are five weeks of 1970.
const PLAUSIBLE_SECONDS_RANGE: Range<i64> = 1_000_000_000..4_000_000_000;

/// Logs each kind of warning at most once per attempt.
#[derive(Default)]
pub struct TimestampWarnings {
    has_warned_about_future: bool,
    has_warned_about_seconds: bool,
}

impl TimestampWarnings {
    /// Checks the timestamps in the `reports` of one tick.
    pub fn check_reports(&mut self, plan: &Plan, sources: &[SourceStatus], reports: &[TickReport]) {
        for stats in reports.iter().flat_map(|report| &report.timestamp_stats) {
            let source_name = || plan.sources[stats.split.source_index].name.as_str();
            let describe_origin = || describe_split(source_name(), find_split_name(stats.split, sources, reports));
            if let Some(timestamp) = stats.future_timestamp
                && !self.has_warned_about_future
            {
                self.has_warned_about_future = true;
                tracing::warn!(
                    source = source_name(),
                    event_timestamp = timestamp,
                    "{} has the timestamp {timestamp}, which is too far in the future; timestamps are in milliseconds. \
                     Such records are processed, but do not move the watermark. The limit is a day from now, unless \
                     `with_max_lead` sets another",
                    describe_origin()
                );
            }
            if PLAUSIBLE_SECONDS_RANGE.contains(&stats.max_timestamp) && !self.has_warned_about_seconds {
                self.has_warned_about_seconds = true;
                tracing::warn!(
                    source = source_name(),
                    event_timestamp = stats.max_timestamp,
                    "{} has the timestamp {}, which looks like seconds; timestamps are in milliseconds, so multiply \
                     it by 1000 in `assign_timestamps_and_watermarks`",
                    describe_origin(),
                    format_timestamp(stats.max_timestamp)
                );
            }
        }
    }
}

fn find_split_name<'a>(split: Split, sources: &'a [SourceStatus], reports: &'a [TickReport]) -> Option<&'a str> {
    // A split that has finished in this tick is no longer in `sources`, so its name is only in the reports.
    let mut updates = reports.iter().flat_map(|report| &report.sources[split.source_index].split_updates);
    match updates.find(|update| update.split == split.id) {
        Some(update) => Some(&update.name),
        None => Some(&sources[split.source_index].splits.get(&split.id)?.name),
    }
}
