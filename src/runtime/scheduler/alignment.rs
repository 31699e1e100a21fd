//! Watermark alignment: pauses splits that are far ahead in event time, since their records would only grow the state.
//!
//! The distance is measured in records instead of time, so it needs no setting. A split is paused only in favor of a
//! slower split that has a backlog. That split is never paused, so alignment cannot deadlock the job.

use std::collections::{HashMap, HashSet, VecDeque};

use super::source_status::{SourceStatus, find_min_by_timestamp};
use super::watermarks::WatermarkTrackers;
use crate::dataflow::{Plan, Split, TimestampStats, WatermarkKind};
use crate::io::SplitState;

/// How many records all splits together may be ahead of the slowest split, not counting one batch of each.
const MAX_TOTAL_DRIFT_RECORD_COUNT: u64 = 500_000;
/// How many records one split may always be ahead, however many splits there are, so that sampling the first records of
/// a file does not pause it.
const MIN_SPLIT_DRIFT_RECORD_COUNT: u64 = 256;

/// The drift of all splits, and which of them are paused.
#[derive(Default)]
pub struct WatermarkAlignment {
    /// By watermark index and split.
    drifts: HashMap<(usize, Split), SplitDrift>,
    paused_splits: HashSet<Split>,
    record_count_since_sampling: u64,
}

/// The records of one split whose timestamps the slowest split has not reached yet.
#[derive(Default)]
struct SplitDrift {
    /// Oldest first.
    batches: VecDeque<TimestampStats>,
    /// The sum over `batches`.
    record_count: u64,
}

impl WatermarkAlignment {
    pub fn record_timestamps(&mut self, stats: &TimestampStats) {
        let drift = self.drifts.entry((stats.watermark_index, stats.split)).or_default();
        drift.batches.push_back(*stats);
        drift.record_count += stats.record_count;
        self.record_count_since_sampling += stats.record_count;
    }

    /// Returns the splits that have a backlog but no timestamp yet, at most once per [`MAX_TOTAL_DRIFT_RECORD_COUNT`]
    /// records.
    ///
    /// Pausing alone does not get such splits read if the other splits are small, and finish before they are far ahead.
    pub fn select_splits_to_sample(
        &mut self,
        plan: &Plan,
        watermarks: &WatermarkTrackers,
        sources: &[SourceStatus],
    ) -> Vec<Split> {
        if self.record_count_since_sampling <= MAX_TOTAL_DRIFT_RECORD_COUNT {
            return Vec::new();
        }
        self.record_count_since_sampling = 0;
        (0..plan.watermarks.len())
            .flat_map(|watermark_index| list_backlog_splits(plan, watermark_index, watermarks, sources))
            .filter(|(max_timestamp, _)| *max_timestamp == i64::MIN)
            .map(|(_, split)| split)
            .collect()
    }

    /// Recomputes which splits are paused, and returns the changes: `true` to pause a split, `false` to resume it.
    pub fn update_paused_splits(
        &mut self,
        plan: &Plan,
        watermarks: &WatermarkTrackers,
        sources: &[SourceStatus],
    ) -> Vec<(Split, bool)> {
        let slowest_by_group = find_slowest_splits(plan, watermarks, sources);
        let split_count: u64 = sources.iter().map(|source| source.splits.len() as u64).sum();
        let max_drift_record_count =
            (MAX_TOTAL_DRIFT_RECORD_COUNT / split_count.max(1)).max(MIN_SPLIT_DRIFT_RECORD_COUNT);

        let mut paused_splits = HashSet::new();
        self.drifts.retain(|(watermark_index, split), drift| {
            let group = plan.watermarks[*watermark_index].alignment_group;
            let slowest_timestamp = slowest_by_group.get(&group).map_or(i64::MAX, |(max_timestamp, _)| *max_timestamp);
            while let Some(batch) = drift.batches.pop_front_if(|batch| batch.max_timestamp <= slowest_timestamp) {
                drift.record_count -= batch.record_count;
            }
            let is_unfinished = sources[split.source_index].splits.contains_key(&split.id);
            if is_unfinished
                && drift.record_count > max_drift_record_count
                && slowest_by_group.values().all(|(_, slowest_split)| slowest_split != split)
            {
                paused_splits.insert(*split);
            }
            is_unfinished && drift.record_count > 0
        });
        let changed_splits = self.paused_splits.symmetric_difference(&paused_splits);
        let changes = changed_splits.map(|split| (*split, paused_splits.contains(split))).collect();
        self.paused_splits = paused_splits;
        changes
    }
}

/// Returns, for each alignment group that has a backlog, the lowest maximum timestamp and the split that has it.
fn find_slowest_splits(
    plan: &Plan,
    watermarks: &WatermarkTrackers,
    sources: &[SourceStatus],
) -> HashMap<usize, (i64, Split)> {
    let mut slowest_by_group = HashMap::new();
    for (watermark_index, planned) in plan.watermarks.iter().enumerate() {
        let splits = list_backlog_splits(plan, watermark_index, watermarks, sources);
        if let Some(candidate) = find_min_by_timestamp(splits, |(max_timestamp, _)| *max_timestamp) {
            let slowest = slowest_by_group.entry(planned.alignment_group).or_insert(candidate);
            *slowest = candidate.min(*slowest);
        }
    }
    slowest_by_group
}

/// Lists the splits with a backlog from which the watermark at `watermark_index` is assigned, each after its maximum
/// timestamp.
fn list_backlog_splits<'a>(
    plan: &'a Plan,
    watermark_index: usize,
    watermarks: &'a WatermarkTrackers,
    sources: &'a [SourceStatus],
) -> impl Iterator<Item = (i64, Split)> + 'a {
    let source_indexes = match &plan.watermarks[watermark_index].kind {
        WatermarkKind::Assigned { sources, .. } => &sources[..],
        WatermarkKind::Merged(_) => &[],
    };
    source_indexes.iter().flat_map(move |&source_index| {
        let backlog_splits =
            sources[source_index].splits.iter().filter(|(_, status)| status.state == SplitState::Backlog);
        backlog_splits.map(move |(&id, _)| {
            let split = Split { source_index, id };
            (watermarks.split_timestamp(watermark_index, split), split)
        })
    })
}
