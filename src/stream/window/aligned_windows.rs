//! The strategy for tumbling and sliding windows, whose bounds are the same for all keys.
//!
//! If windows overlap and their panes can be merged, each slice has one pane, which all windows that contain the slice
//! share. A record is then stored once, and a window merges its panes when it fires. Otherwise, each window has its
//! own pane.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::TimeWindow;
use super::pane_store::{MergeBehavior, PaneStore};
use super::slice_assigner::{Slice, SliceAssigner};
use super::strategy::{AssignOutcome, NO_TIMER, WindowContext, WindowStrategy};
use super::time_ordered_map::TimeOrderedMap;
use super::two_stacks::{TwoStacksAggregator, merge_panes};
use crate::error::Result;

/// The maximum `size / slide` at which merging all panes of each window is faster than a [`TwoStacksAggregator`].
const MAX_DIRECT_MERGE_WINDOW_COUNT: i64 = 8;

/// The panes of one key.
#[derive(Serialize, Deserialize)]
#[serde(transparent)]
pub struct AlignedPanes<P> {
    /// Each pane, by the start of its slice or window.
    panes: TimeOrderedMap<P>,
    /// Not checkpointed, because it is rebuilt from `panes` when needed.
    #[serde(skip, default = "Option::default")]
    merge_cache: Option<Box<TwoStacksAggregator<P>>>,
}

impl<P> Default for AlignedPanes<P> {
    fn default() -> Self {
        Self { panes: TimeOrderedMap::default(), merge_cache: None }
    }
}

/// Assigns records to tumbling or sliding windows.
#[derive(Clone)]
pub struct AlignedWindows {
    assigner: SliceAssigner,
    /// The slice of the most recent record. It is cached because the next record is usually in the same slice.
    current_slice: Slice,
}

impl AlignedWindows {
    pub fn new(assigner: SliceAssigner) -> Self {
        Self { assigner, current_slice: Slice::default() }
    }

    /// Returns whether each pane holds a slice that several windows share, as opposed to one whole window.
    fn has_shared_panes<K, T, P: PaneStore<K, T>>(&self) -> bool {
        P::MERGE_BEHAVIOR != MergeBehavior::Unsupported && self.assigner.size > self.assigner.slide
    }

    /// Stores a record of the current slice for those of its windows that start at or after `first_window_start`.
    #[inline]
    fn store_record<K, T: Clone, P: PaneStore<K, T>>(
        &self,
        windows: &mut AlignedPanes<P::Pane>,
        WindowContext { pane_store, key, .. }: &mut WindowContext<'_, K, T, P>,
        first_window_start: i64,
        record: T,
    ) -> Result<()> {
        let mut add_to_pane = |pane_start: i64, record: T| {
            let pane = windows.panes.get_or_insert_with(pane_start, || pane_store.create_pane());
            pane_store.add_record(*key, pane, record)
        };
        if P::MERGE_BEHAVIOR == MergeBehavior::Unsupported {
            let mut window_start = first_window_start;
            while window_start < self.current_slice.last_window_start {
                add_to_pane(window_start, record.clone())?;
                window_start += self.assigner.slide;
            }
            return add_to_pane(window_start, record);
        }
        // The cache is stale if it includes the pane that is about to change.
        windows.merge_cache.take_if(|cache| self.current_slice.start < cache.window_end);
        add_to_pane(self.current_slice.start, record)
    }

    /// The slow path of `add_record`, for a record of the current slice that has no window, or a window that has
    /// already fired or was drained.
    #[inline(never)]
    fn add_record_slow<K, T: Clone, P: PaneStore<K, T>>(
        &self,
        windows: &mut AlignedPanes<P::Pane>,
        context: &mut WindowContext<'_, K, T, P>,
        timestamp: i64,
        record: T,
    ) -> Result<AssignOutcome<T>> {
        let assigner = &self.assigner;
        let progress = *context.progress;
        let Slice { first_window_start, last_window_start, .. } = self.current_slice;
        // Clamping does not change the outcome, and prevents overflow for watermarks such as `i64::MIN`.
        let find_first_open_start = |watermark: i64| {
            assigner.first_open_window_start(watermark.clamp(timestamp - 1, timestamp + assigner.size))
        };
        let expired_until = progress.watermark.saturating_sub(progress.allowed_lateness_millis);
        let mut first_retained_start = find_first_open_start(expired_until);

        // A record for a drained window does not count as late even if it is behind the watermark, because the end of a
        // slower file or stream also advanced that watermark.
        if first_window_start <= last_window_start.min(progress.drained_until) {
            let are_all_drained = last_window_start <= progress.drained_until;
            if !progress.has_late_output || are_all_drained {
                return Ok(AssignOutcome::Drained(assigner.window_at(first_window_start), record));
            }
            let first_undrained_start = assigner.last_window_start(progress.drained_until) + assigner.slide;
            first_retained_start = first_retained_start.max(first_undrained_start);
        }
        if first_retained_start > last_window_start {
            let has_windows = first_window_start <= last_window_start;
            let is_late = has_windows || timestamp <= expired_until;
            return Ok(if is_late { AssignOutcome::Late(record) } else { AssignOutcome::InGap });
        }
        self.store_record(windows, context, first_retained_start, record)?;

        // The windows that have fired but are within the allowed lateness fire again.
        let first_open_start = find_first_open_start(progress.watermark).max(first_retained_start);
        let fired_starts = first_retained_start..first_open_start.min(last_window_start + 1);
        for window_start in fired_starts.step_by(assigner.slide as usize) {
            self.fire_and_retain_window(windows, context, window_start)?;
        }

        let fire_time = if first_open_start <= last_window_start {
            assigner.window_at(first_open_start).max_timestamp()
        } else {
            NO_TIMER
        };
        // A shared pane expires with the last window that contains it.
        let expiring_start = if self.has_shared_panes::<K, T, P>() { last_window_start } else { first_retained_start };
        let cleanup_time = assigner.window_at(expiring_start).max_timestamp() + progress.allowed_lateness_millis;
        Ok(AssignOutcome::Added { timer_time: fire_time.min(cleanup_time) })
    }

    /// Fires the window at `window_start` with a merged copy of its panes, unless it is empty.
    fn fire_and_retain_window<K, T, P: PaneStore<K, T>>(
        &self,
        windows: &AlignedPanes<P::Pane>,
        context: &mut WindowContext<'_, K, T, P>,
        window_start: i64,
    ) -> Result<()> {
        let window = self.assigner.window_at(window_start);
        let range_end = if self.has_shared_panes::<K, T, P>() { window.end } else { window_start + 1 };
        let panes = windows.panes.range(window_start..range_end);
        let merged = merge_panes(None, panes, |pane, later| context.pane_store.merge_panes(pane, later));
        merged.map_or(Ok(()), |pane| context.fire_window(window, pane, false))
    }

    /// Fires the window at `window_start`, which the watermark has just reached, unless it is empty.
    fn fire_due_window<K, T, P: PaneStore<K, T>>(
        &self,
        windows: &mut AlignedPanes<P::Pane>,
        context: &mut WindowContext<'_, K, T, P>,
        window_start: i64,
    ) -> Result<()> {
        let window = self.assigner.window_at(window_start);
        if !self.has_shared_panes::<K, T, P>() && context.progress.allowed_lateness_millis == 0 {
            // No other window or later firing needs the pane, so it is moved instead of cloned.
            let entry = windows.panes.pop_first_if(|pane_start, _| pane_start == window_start);
            entry.map_or(Ok(()), |(_, pane)| context.fire_window(window, pane, true))
        } else if P::MERGE_BEHAVIOR == MergeBehavior::Aggregates
            && self.assigner.size > self.assigner.slide.saturating_mul(MAX_DIRECT_MERGE_WINDOW_COUNT)
        {
            let cache = windows.merge_cache.get_or_insert_default();
            let merged = cache
                .aggregate_window(window, &windows.panes, |pane, later| context.pane_store.merge_panes(pane, later));
            merged.map_or(Ok(()), |pane| context.fire_window(window, pane, false))
        } else {
            self.fire_and_retain_window(windows, context, window_start)
        }
    }
}

impl<K, T: Clone, P: PaneStore<K, T>> WindowStrategy<K, T, P> for AlignedWindows {
    type Windows = AlignedPanes<P::Pane>;

    #[inline]
    fn add_record(
        &mut self,
        windows: &mut Self::Windows,
        context: &mut WindowContext<'_, K, T, P>,
        timestamp: i64,
        record: T,
    ) -> Result<AssignOutcome<T>> {
        if !(self.current_slice.start..self.current_slice.end).contains(&timestamp) {
            self.current_slice = self.assigner.slice_at(timestamp);
        }
        let Slice { first_window_start, last_window_start, .. } = self.current_slice;
        let fire_time = self.assigner.window_at(first_window_start).max_timestamp();
        if fire_time <= context.progress.watermark
            || first_window_start <= context.progress.drained_until
            || first_window_start > last_window_start
        {
            return self.add_record_slow(windows, context, timestamp, record);
        }
        self.store_record(windows, context, first_window_start, record)?;
        Ok(AssignOutcome::Added { timer_time: fire_time })
    }

    fn on_timer(
        &self,
        windows: &mut Self::Windows,
        context: &mut WindowContext<'_, K, T, P>,
        time: i64,
    ) -> Result<i64> {
        let assigner = &self.assigner;
        let lateness_millis = context.progress.allowed_lateness_millis;
        let first_open_start = assigner.first_open_window_start(time);
        let last_ended_window = assigner.window_at(first_open_start - assigner.slide);
        if last_ended_window.max_timestamp() == time && last_ended_window.start > context.progress.drained_until {
            self.fire_due_window(windows, context, last_ended_window.start)?;
        }

        let first_retained_start = if lateness_millis == 0 {
            first_open_start
        } else {
            assigner.first_open_window_start(time - lateness_millis)
        };
        while let Some((_, pane)) = windows.panes.pop_first_if(|pane_start, _| pane_start < first_retained_start) {
            context.pane_store.release_pane(context.key, pane)?;
        }
        if windows.panes.is_empty() {
            return Ok(NO_TIMER);
        }

        // The next window to fire is the first open one that contains a pane.
        let mut timer_time = NO_TIMER;
        if let Some((pane_start, _)) = windows.panes.first_at_or_after(first_open_start) {
            let window_start = if self.has_shared_panes::<K, T, P>() {
                assigner.slice_at(pane_start).first_window_start
            } else {
                pane_start
            };
            timer_time = assigner.window_at(window_start.max(first_open_start)).max_timestamp();
        }
        // Without allowed lateness, a pane is released when its last window fires, so it needs no cleanup timer.
        if lateness_millis > 0
            && let Some((pane_start, _)) = windows.panes.first()
        {
            let last_window = assigner.window_at(assigner.last_window_start(pane_start));
            timer_time = timer_time.min(last_window.max_timestamp() + lateness_millis);
        }
        Ok(timer_time)
    }

    fn find_affected_timestamps(&self, span: TimeWindow, drained_until: i64) -> Option<Range<i64>> {
        let last_window_start = span.end - self.assigner.size;
        (last_window_start > drained_until).then_some(span.start..span.end)
    }
}
