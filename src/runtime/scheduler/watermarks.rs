//! Computes all watermarks of the plan from the timestamps that the workers report.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::source_status::{SourceStatus, are_all_finished};
use super::watermark_tracker::{LimitingSplit, WatermarkTracker, to_optional_timestamp};
use crate::checkpoint::WatermarkState;
use crate::dataflow::{Plan, Split, TimestampStats, WatermarkKind, WatermarkUpdate};
use crate::runtime::metrics::WatermarkStatus;

/// One tracker for each watermark of the plan.
pub struct WatermarkTrackers {
    plan: Arc<Plan>,
    /// By watermark index. A merged watermark has a higher index than its inputs.
    trackers: Vec<WatermarkTracker>,
    /// If set, a finished source still holds its watermarks back, since a later run continues to read it.
    keep_windows_open: bool,
    /// If set, timestamps do not advance watermarks; only [`raise_watermark`](Self::raise_watermark) does.
    pub is_manual: bool,
}

/// What the inputs of a watermark currently allow.
struct WatermarkCandidate {
    watermark: i64,
    is_idle: bool,
}

impl WatermarkTrackers {
    pub fn new(plan: &Arc<Plan>, restored: &BTreeMap<String, WatermarkState>, keep_windows_open: bool) -> Self {
        let trackers = plan.watermarks.iter().map(|planned| {
            WatermarkTracker::from_state(plan, restored.get(&planned.name).cloned().unwrap_or_default())
        });
        Self { plan: Arc::clone(plan), trackers: trackers.collect(), keep_windows_open, is_manual: false }
    }

    /// Returns the current value of each watermark.
    pub fn collect_updates(&self) -> Vec<WatermarkUpdate> {
        self.trackers.iter().map(|tracker| tracker.current).collect()
    }

    /// Returns the maximum timestamp of `split` for the watermark at `watermark_index`, or `i64::MIN` if there is none.
    pub fn split_timestamp(&self, watermark_index: usize, split: Split) -> i64 {
        self.trackers[watermark_index].split_timestamp(split)
    }

    pub fn record_timestamps(&mut self, stats: &TimestampStats) {
        self.trackers[stats.watermark_index].record_timestamps(stats);
    }

    /// Raises each watermark that is assigned from the source at `source_index` to at least `watermark`.
    pub fn raise_watermark(&mut self, source_index: usize, watermark: i64) {
        for (planned, tracker) in self.plan.watermarks.iter().zip(&mut self.trackers) {
            if matches!(&planned.kind, WatermarkKind::Assigned { sources, .. } if sources.contains(&source_index)) {
                tracker.current.watermark = tracker.current.watermark.max(watermark);
            }
        }
    }

    /// Advances each watermark as far as its inputs allow at the processing time `now`. Returns whether any advanced.
    pub fn advance_all(&mut self, sources: &[SourceStatus], now: i64) -> bool {
        let mut has_advanced = false;
        let plan = Arc::clone(&self.plan);
        for (index, planned) in plan.watermarks.iter().enumerate() {
            let candidate = match &planned.kind {
                WatermarkKind::Assigned { sources: source_indexes, .. } if self.is_manual => WatermarkCandidate {
                    watermark: i64::MIN,
                    is_idle: are_all_finished(source_indexes, sources) && !self.keep_windows_open,
                },
                WatermarkKind::Assigned { sources: source_indexes, delay_millis, .. } => {
                    self.trackers[index].update_splits(&plan, source_indexes, sources);
                    self.evaluate_assigned(index, *delay_millis, sources, now)
                }
                WatermarkKind::Merged(input_indexes) => self.evaluate_merged(index, *input_indexes, sources),
            };
            let tracker = &mut self.trackers[index];
            tracker.is_idle = candidate.is_idle && are_all_finished(&planned.untimed_sources, sources);
            if candidate.watermark > tracker.current.watermark {
                tracker.current.watermark = candidate.watermark;
                has_advanced = true;
            }
        }
        has_advanced
    }

    /// Follows the slowest split that is not idle, or the maximum timestamp if all splits are idle.
    fn evaluate_assigned(
        &mut self,
        index: usize,
        delay_millis: i64,
        sources: &[SourceStatus],
        now: i64,
    ) -> WatermarkCandidate {
        let limiting_split = self.find_limiting_split(index, sources, now);
        let tracker = &mut self.trackers[index];
        let timestamp = match &limiting_split {
            Some(split) => {
                tracker.log_if_stalled(split, &self.plan, sources, now);
                split.max_timestamp
            }
            None => tracker.current.max_timestamp,
        };
        // Subtract 1 more, since a record that is exactly `delay_millis` behind is not late.
        let watermark = timestamp.saturating_sub(delay_millis).saturating_sub(1);
        WatermarkCandidate { watermark, is_idle: limiting_split.is_none() }
    }

    /// Follows the slower of the inputs that are not idle. Also propagates their maximum timestamp.
    fn evaluate_merged(
        &mut self,
        index: usize,
        input_indexes: [usize; 2],
        sources: &[SourceStatus],
    ) -> WatermarkCandidate {
        let [left, right] = input_indexes.map(|input_index| &self.trackers[input_index]);
        let watermark = match (left.is_idle, right.is_idle) {
            (false, false) => left.current.watermark.min(right.current.watermark),
            (false, true) => left.current.watermark,
            (true, false) => right.current.watermark,
            // A later run may find more input for the slower stream, and that input must not be late.
            (true, true) if self.are_inputs_finished(index, sources) => {
                left.current.watermark.min(right.current.watermark)
            }
            (true, true) => left.current.watermark.max(right.current.watermark),
        };
        let is_idle = left.is_idle && right.is_idle;
        let input_max_timestamp = left.current.max_timestamp.max(right.current.max_timestamp);
        let merged = &mut self.trackers[index].current;
        merged.max_timestamp = merged.max_timestamp.max(input_max_timestamp);
        WatermarkCandidate { watermark, is_idle }
    }

    /// Returns whether all sources from which the watermark at `index` is derived have finished.
    fn are_inputs_finished(&self, index: usize, sources: &[SourceStatus]) -> bool {
        match &self.plan.watermarks[index].kind {
            WatermarkKind::Assigned { sources: source_indexes, .. } => are_all_finished(source_indexes, sources),
            WatermarkKind::Merged(inputs) => inputs.iter().all(|input| self.are_inputs_finished(*input, sources)),
        }
    }

    /// Returns the split that is furthest behind among all inputs of the watermark at `index`, unless all are idle.
    fn find_limiting_split(&self, index: usize, sources: &[SourceStatus], now: i64) -> Option<LimitingSplit> {
        match &self.plan.watermarks[index].kind {
            WatermarkKind::Assigned { sources: source_indexes, idle_timeout, .. } => {
                let tracker = &self.trackers[index];
                let limiting_splits = source_indexes.iter().filter_map(|&source_index| {
                    let source = &sources[source_index];
                    tracker.find_limiting_split(source_index, source, *idle_timeout, self.keep_windows_open, now)
                });
                limiting_splits.min_by_key(|split| split.max_timestamp)
            }
            WatermarkKind::Merged(inputs) => {
                let active_inputs = inputs.iter().copied().filter(|input| !self.trackers[*input].is_idle);
                let slowest_input = active_inputs.min_by_key(|input| self.trackers[*input].current.watermark)?;
                self.find_limiting_split(slowest_input, sources, now)
            }
        }
    }

    /// Marks each watermark whose sources have all finished as drained. Returns the indexes of those that were not
    /// drained before, for which the next tick must fire all remaining windows and timers.
    pub fn start_draining(&mut self, sources: &[SourceStatus]) -> Vec<usize> {
        let mut draining_indexes = Vec::new();
        if self.keep_windows_open {
            return draining_indexes;
        }
        for (index, planned) in self.plan.watermarks.iter().enumerate() {
            let are_inputs_finished = match &planned.kind {
                WatermarkKind::Assigned { sources: source_indexes, .. } => are_all_finished(source_indexes, sources),
                WatermarkKind::Merged(inputs) => inputs.iter().all(|input| self.trackers[*input].is_drained),
            };
            let tracker = &mut self.trackers[index];
            if are_inputs_finished && !tracker.is_drained && are_all_finished(&planned.untimed_sources, sources) {
                tracker.is_drained = true;
                draining_indexes.push(index);
            }
        }
        for &index in &draining_indexes {
            self.record_drained_until(index, self.trackers[index].current.max_timestamp);
        }
        draining_indexes
    }

    /// Records that draining the watermark at `watermark_index` has reached `timestamp`, and propagates that to the
    /// drained watermarks that are merged from it.
    pub fn record_drained_until(&mut self, watermark_index: usize, timestamp: i64) {
        let current = &mut self.trackers[watermark_index].current;
        current.drained_until = current.drained_until.max(timestamp);
        for (index, planned) in self.plan.watermarks.iter().enumerate().skip(watermark_index) {
            if let WatermarkKind::Merged(inputs) = &planned.kind
                && self.trackers[index].is_drained
            {
                let [left, right] = inputs.map(|input| self.trackers[input].current.drained_until);
                let merged = &mut self.trackers[index].current;
                merged.drained_until = merged.drained_until.max(left).max(right);
            }
        }
    }

    /// Returns the status of each watermark that is not private to one operator.
    pub fn describe_all(&self, sources: &[SourceStatus], now: i64) -> Vec<WatermarkStatus> {
        let mut statuses = Vec::new();
        for (index, planned) in self.plan.watermarks.iter().enumerate().filter(|(_, planned)| !planned.is_private) {
            let current = self.trackers[index].current;
            let limiting_split = self.find_limiting_split(index, sources, now);
            statuses.push(WatermarkStatus {
                name: planned.name.clone(),
                watermark: to_optional_timestamp(current.watermark),
                max_timestamp: to_optional_timestamp(current.max_timestamp),
                limiting_split: limiting_split.as_ref().map(|split| split.describe(&self.plan, sources)),
                idle_since: limiting_split.and_then(|split| split.idle_since),
            });
        }
        statuses
    }

    /// Returns the state of each watermark for a checkpoint, by name.
    pub fn snapshot_all(&self, sources: &[SourceStatus]) -> BTreeMap<String, WatermarkState> {
        let watermarks = self.plan.watermarks.iter().zip(&self.trackers).enumerate();
        watermarks
            .map(|(index, (planned, tracker))| (planned.name.clone(), tracker.to_state(&self.plan, index, sources)))
            .collect()
    }
}
