//! The state of each source and its splits, aggregated from the reports of all workers.

use std::collections::{BTreeMap, BTreeSet};

use crate::dataflow::{SourceReport, TickReport};
use crate::io::{SplitId, SplitState};

/// The state of one source across all workers.
#[derive(Default)]
pub struct SourceStatus {
    /// The unfinished splits.
    pub splits: BTreeMap<SplitId, SplitStatus>,
    /// The processing time at which the source last had records, or else was first read. `None` until then.
    pub last_active_at: Option<i64>,
    /// Whether any reader has more input available immediately.
    pub has_more: bool,
    /// Whether all readers have reached the end of their input.
    pub is_finished: bool,
    finished_worker_indexes: BTreeSet<usize>,
    /// Whether the source has, at least once, read all input that was available.
    pub has_caught_up: bool,
}

/// The state of one unfinished split.
pub struct SplitStatus {
    pub name: String,
    /// Either `Backlog` or `CaughtUp`.
    pub state: SplitState,
    /// The worker that reads the split.
    worker_index: usize,
    /// The processing time at which the split last had records or a backlog.
    pub last_active_at: i64,
}

impl SourceStatus {
    /// Applies all workers' `reports` of a tick that read this source, which is at `source_index` in the plan.
    pub fn apply_reports(&mut self, source_index: usize, reports: &[TickReport], now: i64, keep_windows_open: bool) {
        self.last_active_at.get_or_insert(now);
        let source_reports = reports.iter().map(|report| &report.sources[source_index]);
        for report in source_reports.clone() {
            self.update_splits(report, now, keep_windows_open);
        }
        for report in source_reports.clone() {
            if report.is_finished && self.finished_worker_indexes.insert(report.worker_index) {
                self.handle_finished_reader(report.worker_index, keep_windows_open);
            }
        }
        self.has_more = source_reports.clone().any(|report| report.has_more);
        self.is_finished = source_reports.clone().all(|report| report.is_finished);
        if self.is_finished && !keep_windows_open {
            self.splits.clear();
        }
        self.has_caught_up |= !self.has_more && self.splits.values().all(|split| split.state != SplitState::Backlog);
    }

    fn update_splits(&mut self, report: &SourceReport, now: i64, keep_windows_open: bool) {
        let worker_index = report.worker_index;
        for &id in &report.splits_read {
            // A reader may emit records for a split without ever reporting its name and state.
            let split = self.splits.entry(id).or_insert_with(|| SplitStatus {
                name: format!("split {id}"),
                state: SplitState::CaughtUp,
                worker_index,
                last_active_at: now,
            });
            split.last_active_at = now;
            self.last_active_at = Some(now);
        }
        for update in &report.split_updates {
            let last_active_at = match self.splits.remove(&update.split) {
                Some(previous) if previous.state != SplitState::Backlog => previous.last_active_at,
                _ => now,
            };
            let state = match update.state {
                SplitState::Stopped if keep_windows_open => SplitState::CaughtUp,
                SplitState::Stopped | SplitState::Finished => continue,
                state => state,
            };
            self.splits
                .insert(update.split, SplitStatus { name: update.name.clone(), state, worker_index, last_active_at });
        }
    }

    /// Removes the splits of a finished reader, or with `keep_windows_open` marks them as caught up. A backlog that no
    /// reader will consume would keep the other splits paused forever.
    fn handle_finished_reader(&mut self, worker_index: usize, keep_windows_open: bool) {
        if keep_windows_open {
            for split in self.splits.values_mut().filter(|split| split.worker_index == worker_index) {
                split.state = SplitState::CaughtUp;
            }
        } else {
            self.splits.retain(|_, split| split.worker_index != worker_index);
        }
    }
}

/// Returns whether each of `source_indexes` refers to a finished source.
pub fn are_all_finished(source_indexes: &[usize], sources: &[SourceStatus]) -> bool {
    source_indexes.iter().all(|source_index| sources[*source_index].is_finished)
}

/// Names a split for messages, or its source if the split is unknown.
pub fn describe_split(source_name: &str, split_name: Option<&str>) -> String {
    match split_name {
        Some(split_name) => format!("{split_name} of the source `{source_name}`"),
        None => format!("the source `{source_name}`"),
    }
}

/// Returns the first of `splits` with the lowest timestamp.
///
/// Unlike `Iterator::min_by_key`, this stops at the first `i64::MIN`, since thousands of splits may still be unread.
pub fn find_min_by_timestamp<T>(splits: impl Iterator<Item = T>, get_timestamp: impl Fn(&T) -> i64) -> Option<T> {
    let mut min_split: Option<T> = None;
    for split in splits {
        let timestamp = get_timestamp(&split);
        if timestamp == i64::MIN {
            return Some(split);
        }
        if min_split.as_ref().is_none_or(|min_split| timestamp < get_timestamp(min_split)) {
            min_split = Some(split);
        }
    }
    min_split
}
