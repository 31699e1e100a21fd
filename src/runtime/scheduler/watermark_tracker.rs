//! The timestamps from which one watermark is computed.

use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

use super::source_status::{SourceStatus, describe_split, find_min_by_timestamp};
use crate::checkpoint::WatermarkState;
use crate::dataflow::{Plan, Split, TimestampStats, WatermarkUpdate};
use crate::io::SplitState;

/// How long a split without input holds a watermark back before that is logged.
const STALL_LOG_DELAY_MILLIS: i64 = 3_000;
/// The minimum time between two such messages for one watermark.
const STALL_LOG_INTERVAL_MILLIS: i64 = 600_000;

/// The state of one watermark.
pub struct WatermarkTracker {
    pub current: WatermarkUpdate,
    /// The maximum timestamp of each source, by source index.
    source_timestamps: HashMap<usize, i64>,
    /// The maximum timestamp of each unfinished split.
    split_timestamps: HashMap<Split, i64>,
    /// The maximum timestamps in the restored checkpoint, with keys of the form `source` and `source/split`. The key of
    /// a source is removed when that source is first read.
    restored_timestamps: BTreeMap<String, i64>,
    /// Whether all inputs are idle or finished.
    pub is_idle: bool,
    /// Whether all inputs have finished, and the tick that fires the remaining windows and timers has started.
    pub is_drained: bool,
    next_stall_log_at: i64,
}

/// The split that prevents a watermark from advancing, since its maximum timestamp is the lowest.
pub struct LimitingSplit {
    pub max_timestamp: i64,
    source_index: usize,
    /// `None` if the source has no unfinished splits, and limits the watermark as a whole.
    split: Option<Split>,
    /// When the split last had input, or `None` if it has input now.
    pub idle_since: Option<i64>,
}

impl LimitingSplit {
    pub fn describe(&self, plan: &Plan, sources: &[SourceStatus]) -> String {
        let status = self.split.and_then(|split| sources[split.source_index].splits.get(&split.id));
        describe_split(&plan.sources[self.source_index].name, status.map(|status| status.name.as_str()))
    }
}

/// Converts `i64::MIN`, which means "none yet", to `None`.
pub fn to_optional_timestamp(timestamp: i64) -> Option<i64> {
    (timestamp > i64::MIN).then_some(timestamp)
}

impl WatermarkTracker {
    pub fn from_state(plan: &Plan, state: WatermarkState) -> Self {
        let source_timestamps = plan
            .sources
            .iter()
            .enumerate()
            .filter_map(|(source_index, source)| Some((source_index, *state.split_timestamps.get(&source.name)?)))
            .collect();
        Self {
            current: WatermarkUpdate {
                watermark: state.watermark.unwrap_or(i64::MIN),
                drained_until: state.drained_until.unwrap_or(i64::MIN),
                max_timestamp: state.max_timestamp.unwrap_or(i64::MIN),
            },
            source_timestamps,
            split_timestamps: HashMap::new(),
            restored_timestamps: state.split_timestamps,
            is_idle: false,
            is_drained: false,
            next_stall_log_at: 0,
        }
    }

    /// Returns what a checkpoint stores for this tracker, which is the one at `watermark_index` in `plan`.
    pub fn to_state(&self, plan: &Plan, watermark_index: usize, sources: &[SourceStatus]) -> WatermarkState {
        // The restored timestamps of a source that this attempt has not read yet are still valid.
        let mut timestamps = self.restored_timestamps.clone();
        timestamps.retain(|key, _| {
            key.split('/').next().is_some_and(|source_name| self.restored_timestamps.contains_key(source_name))
        });
        for (split, timestamp) in &self.split_timestamps {
            if let Some(status) = sources[split.source_index].splits.get(&split.id) {
                timestamps.insert(format_split_key(&plan.sources[split.source_index].name, &status.name), *timestamp);
            }
        }
        for (source_index, timestamp) in &self.source_timestamps {
            timestamps.insert(plan.sources[*source_index].name.clone(), *timestamp);
        }
        WatermarkState {
            dependent_operators: plan.list_dependent_operators(watermark_index),
            watermark: to_optional_timestamp(self.current.watermark),
            max_timestamp: to_optional_timestamp(self.current.max_timestamp),
            drained_until: to_optional_timestamp(self.current.drained_until),
            split_timestamps: timestamps,
        }
    }

    /// Returns the maximum timestamp of `split`, or `i64::MIN` if there is none yet.
    pub fn split_timestamp(&self, split: Split) -> i64 {
        self.split_timestamps.get(&split).copied().unwrap_or(i64::MIN)
    }

    /// Raises the maximum timestamps of the split in `stats`, of its source and of the watermark.
    pub fn record_timestamps(&mut self, stats: &TimestampStats) {
        let source_timestamp = self.source_timestamps.entry(stats.split.source_index).or_insert(i64::MIN);
        let split_timestamp = self.split_timestamps.entry(stats.split).or_insert(i64::MIN);
        for timestamp in [&mut self.current.max_timestamp, source_timestamp, split_timestamp] {
            *timestamp = stats.max_timestamp.max(*timestamp);
        }
    }

    /// Removes finished splits. For each of `source_indexes` that has just been read for the first time, assigns the
    /// restored timestamps to its splits. That cannot happen earlier, since checkpoints identify splits by name.
    pub fn update_splits(&mut self, plan: &Plan, source_indexes: &[usize], sources: &[SourceStatus]) {
        self.split_timestamps.retain(|split, _| sources[split.source_index].splits.contains_key(&split.id));
        for &source_index in source_indexes {
            let source = &sources[source_index];
            let source_name = &plan.sources[source_index].name;
            if source.last_active_at.is_none() || self.restored_timestamps.remove(source_name).is_none() {
                continue;
            }
            for (&id, status) in &source.splits {
                if let Some(restored) = self.restored_timestamps.remove(&format_split_key(source_name, &status.name)) {
                    let timestamp = self.split_timestamps.entry(Split { source_index, id }).or_insert(restored);
                    *timestamp = restored.max(*timestamp);
                }
            }
        }
    }

    /// Returns the split of `source` that is furthest behind, ignoring splits without input for `idle_timeout`.
    ///
    /// A source without splits limits the watermark as a whole until it finishes. With `keep_windows_open` it does so
    /// even then, since a later run continues to read it.
    pub fn find_limiting_split(
        &self,
        source_index: usize,
        source: &SourceStatus,
        idle_timeout: Option<Duration>,
        keep_windows_open: bool,
        now: i64,
    ) -> Option<LimitingSplit> {
        let splits = source.splits.iter().map(|(&id, status)| {
            let split = Split { source_index, id };
            let idle_since = (status.state != SplitState::Backlog).then_some(status.last_active_at);
            LimitingSplit { max_timestamp: self.split_timestamp(split), source_index, split: Some(split), idle_since }
        });
        let is_limiting_as_whole = source.splits.is_empty() && (!source.is_finished || keep_windows_open);
        let entire_source = is_limiting_as_whole.then(|| {
            // Before the first read the splits are unknown, so the restored timestamp of the source does not apply.
            let max_timestamp = match source.last_active_at {
                Some(_) => self.source_timestamps.get(&source_index).copied().unwrap_or(i64::MIN),
                None => i64::MIN,
            };
            let idle_since = if source.has_more { None } else { source.last_active_at };
            LimitingSplit { max_timestamp, source_index, split: None, idle_since }
        });
        let has_timed_out = |idle_since: i64| {
            idle_timeout.is_some_and(|timeout| (now - idle_since).max(0) as u128 >= timeout.as_millis())
        };
        let active_splits = splits.chain(entire_source).filter(|split| !split.idle_since.is_some_and(has_timed_out));
        find_min_by_timestamp(active_splits, |split| split.max_timestamp)
    }

    /// Logs a hint if `limiting_split` has had no input for a while, and other splits are ahead of it.
    pub fn log_if_stalled(&mut self, limiting_split: &LimitingSplit, plan: &Plan, sources: &[SourceStatus], now: i64) {
        let is_stalled = limiting_split.idle_since.is_some_and(|idle_since| now - idle_since >= STALL_LOG_DELAY_MILLIS)
            && limiting_split.max_timestamp < self.current.max_timestamp;
        if is_stalled && now >= self.next_stall_log_at {
            self.next_stall_log_at = now + STALL_LOG_INTERVAL_MILLIS;
            tracing::info!(
                source = %plan.sources[limiting_split.source_index].name,
                "the watermark is held back by {}, which has nothing to read; \
                 `with_idleness` sets how long to wait for it",
                limiting_split.describe(plan, sources),
            );
        }
    }
}

/// Returns the key of a split in [`WatermarkState::split_timestamps`].
fn format_split_key(source_name: &str, split_name: &str) -> String {
    format!("{source_name}/{split_name}")
}
