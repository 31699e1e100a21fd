//! Starts ticks, and processes the workers' reports of completed ticks.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use super::alignment::WatermarkAlignment;
use super::high_water_marks::HighWaterMarks;
use super::source_status::SourceStatus;
use super::timestamp_warnings::TimestampWarnings;
use super::watermarks::WatermarkTrackers;
use crate::checkpoint::WatermarkState;
use crate::dataflow::{Plan, Split, TickReport, TickStart};
use crate::runtime::metrics::WatermarkStatus;

/// How many ticks may be in flight at once. This limit is the job's back-pressure: it bounds the records in memory.
const MAX_IN_FLIGHT_TICK_COUNT: usize = 4;
/// The interval between ticks while no source has input.
const IDLE_TICK_INTERVAL_MILLIS: i64 = 100;
/// A watermark update visits every split. A busy job skips updates, so that on average it visits at most this many
/// splits per tick.
const MAX_SPLIT_COUNT_PER_TICK: usize = 64;
/// A value of `next_tick_time` that makes a tick due at any processing time.
const IMMEDIATELY: i64 = i64::MIN;

/// The requests of other threads to the scheduler.
pub trait SchedulerRequests {
    /// Returns whether sources may be read. If not, only checkpoints start ticks.
    fn is_reading(&self) -> bool;

    /// Returns whether a tick has been requested since the previous call.
    fn take_wake_request(&self) -> bool;

    /// Removes and returns the number of the oldest requested checkpoint.
    fn take_checkpoint_request(&self) -> Option<u64>;
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum InputState {
    /// The scheduler starts ticks that read the sources.
    Reading,
    /// All sources have finished, and the last input tick is in flight.
    Draining,
    /// The last input tick has completed. Only checkpoints start further ticks.
    Finished,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum TickKind {
    /// Reads the sources.
    Input,
    /// Reads nothing and runs alone. It takes the requested checkpoint, or drains watermarks in preparation for it.
    Checkpoint,
}

struct InFlightTick {
    start: TickStart,
    /// The tick is complete when there is one report from each worker.
    reports: Vec<TickReport>,
}

/// The state machine that starts the ticks of one attempt.
pub struct TickScheduler {
    plan: Arc<Plan>,
    worker_count: usize,
    keep_windows_open: bool,
    input_state: InputState,
    /// Oldest first.
    in_flight_ticks: VecDeque<InFlightTick>,
    /// The number of the first tick in `in_flight_ticks`.
    oldest_tick_number: u64,
    /// The processing time at which an input tick is due even if no source has more input.
    next_tick_time: i64,
    /// The number of a checkpoint that waits for the ticks in flight to complete.
    requested_checkpoint: Option<u64>,
    was_last_tick_checkpoint: bool,
    /// By source index.
    sources: Vec<SourceStatus>,
    source_lags: Vec<Option<u64>>,
    watermarks: WatermarkTrackers,
    high_water_marks: HighWaterMarks,
    tick_count_since_watermark_update: usize,
    alignment: WatermarkAlignment,
    /// The value of [`TickStart::pause_changes`] for the next tick.
    pause_changes: Vec<(Split, bool)>,
    /// The value of [`TickStart::splits_to_sample`] for the next tick.
    splits_to_sample: Vec<Split>,
    timestamp_warnings: TimestampWarnings,
}

impl TickScheduler {
    /// Creates the scheduler of an attempt with `worker_count` workers in all processes together.
    pub fn new(
        plan: &Arc<Plan>,
        worker_count: usize,
        restored_watermarks: &BTreeMap<String, WatermarkState>,
        keep_windows_open: bool,
    ) -> Self {
        Self {
            plan: Arc::clone(plan),
            worker_count,
            keep_windows_open,
            input_state: InputState::Reading,
            in_flight_ticks: VecDeque::new(),
            oldest_tick_number: 0,
            next_tick_time: IMMEDIATELY,
            requested_checkpoint: None,
            was_last_tick_checkpoint: false,
            sources: plan.sources.iter().map(|_| SourceStatus::default()).collect(),
            source_lags: vec![None; plan.sources.len()],
            watermarks: WatermarkTrackers::new(plan, restored_watermarks, keep_windows_open),
            tick_count_since_watermark_update: 0,
            high_water_marks: HighWaterMarks::new(plan, restored_watermarks),
            alignment: WatermarkAlignment::default(),
            pause_changes: Vec::new(),
            splits_to_sample: Vec::new(),
            timestamp_warnings: TimestampWarnings::default(),
        }
    }

    /// Starts a tick if one may start at the processing time `now`, and returns the message for the workers.
    ///
    /// `now` must not decrease between calls.
    pub fn start_next_tick(&mut self, requests: &impl SchedulerRequests, now: i64) -> Option<TickStart> {
        let is_input_tick = self.select_next_tick(requests, now)? == TickKind::Input;
        let mut is_end_of_input = false;
        if is_input_tick {
            self.next_tick_time = now.saturating_add(IDLE_TICK_INTERVAL_MILLIS);
            if self.sources.iter().all(|source| source.is_finished) {
                self.input_state = InputState::Draining;
                is_end_of_input = !self.keep_windows_open;
            }
        }
        let watermarks = self.watermarks.collect_updates();
        // The watermarks in a checkpoint no longer wait for finished sources, so those must be drained first. That
        // takes a separate tick, since the checkpoint must record how far the drained timers went, which only reports
        // show.
        let draining_watermarks = self.watermarks.start_draining(&self.sources);
        let checkpoint_number = self.requested_checkpoint.take_if(|_| draining_watermarks.is_empty());
        self.was_last_tick_checkpoint = checkpoint_number.is_some();

        let sources_to_read =
            self.plan.sources.iter().map(|source| {
                is_input_tick && source.predecessors.iter().all(|index| self.sources[*index].has_caught_up)
            });
        let start = TickStart {
            processing_time: now,
            sources_to_read: sources_to_read.collect(),
            pause_changes: std::mem::take(&mut self.pause_changes),
            splits_to_sample: std::mem::take(&mut self.splits_to_sample),
            watermarks,
            high_water_marks: self.high_water_marks.values().to_vec(),
            is_end_of_input,
            draining_watermarks,
            checkpoint_number,
        };
        self.in_flight_ticks.push_back(InFlightTick { start: start.clone(), reports: Vec::new() });
        Some(start)
    }

    /// Consumes `requests`, and returns the kind of tick that may start at `now`, if any.
    fn select_next_tick(&mut self, requests: &impl SchedulerRequests, now: i64) -> Option<TickKind> {
        if requests.take_wake_request() {
            self.next_tick_time = IMMEDIATELY;
        }
        let is_input_due = (now >= self.next_tick_time || self.has_more_input())
            && self.input_state == InputState::Reading
            && requests.is_reading();
        // An input tick goes between two checkpoints, so that a stream of checkpoint requests cannot starve the input.
        let has_input_priority = is_input_due && self.was_last_tick_checkpoint;
        if self.requested_checkpoint.is_none() && !has_input_priority {
            self.requested_checkpoint = requests.take_checkpoint_request();
        }
        if self.requested_checkpoint.is_some() {
            return self.in_flight_ticks.is_empty().then_some(TickKind::Checkpoint);
        }
        let is_checkpoint_in_flight =
            self.in_flight_ticks.back().is_some_and(|tick| tick.start.checkpoint_number.is_some());
        let has_capacity = !is_checkpoint_in_flight && self.in_flight_ticks.len() < MAX_IN_FLIGHT_TICK_COUNT;
        (is_input_due && has_capacity).then_some(TickKind::Input)
    }

    /// Records one worker's `report` of tick `tick_number`, and processes the ticks that are now complete.
    pub fn handle_report(&mut self, tick_number: u64, report: TickReport) {
        self.in_flight_ticks[(tick_number - self.oldest_tick_number) as usize].reports.push(report);
        while let Some(tick) = self.in_flight_ticks.pop_front_if(|tick| tick.reports.len() == self.worker_count) {
            self.oldest_tick_number += 1;
            self.complete_tick(&tick.start, &tick.reports);
        }
        if self.input_state == InputState::Draining && self.in_flight_ticks.is_empty() {
            self.input_state = InputState::Finished;
        }
    }

    fn complete_tick(&mut self, start: &TickStart, reports: &[TickReport]) {
        let previous_transition_count = self.count_source_transitions();
        for (source_index, source) in self.sources.iter_mut().enumerate() {
            if start.sources_to_read[source_index] {
                source.apply_reports(source_index, reports, start.processing_time, self.keep_windows_open);
            }
        }
        for (source_index, lag) in self.source_lags.iter_mut().enumerate() {
            *lag = reports.iter().map(|report| report.sources.get(source_index)?.lag).sum();
        }
        for stats in reports.iter().flat_map(|report| &report.timestamp_stats) {
            self.watermarks.record_timestamps(stats);
            self.alignment.record_timestamps(stats);
        }
        for &(watermark_index, timestamp) in reports.iter().flat_map(|report| &report.drained_until) {
            self.watermarks.record_drained_until(watermark_index, timestamp);
        }
        for &(mark_index, value) in reports.iter().flat_map(|report| &report.high_water_marks) {
            self.high_water_marks.raise_mark(mark_index, value);
        }
        self.timestamp_warnings.check_reports(&self.plan, &self.sources, reports);

        let has_updates_for_workers = self.update_watermarks(start);
        if has_updates_for_workers || self.count_source_transitions() > previous_transition_count {
            self.next_tick_time = IMMEDIATELY;
        }
        for timer_time in reports.iter().filter_map(|report| report.next_timer_at) {
            self.next_tick_time = self.next_tick_time.min(timer_time);
        }
    }

    /// Counts the sources that have caught up plus those that have finished. Either transition requires another tick.
    fn count_source_transitions(&self) -> usize {
        self.sources.iter().map(|source| usize::from(source.has_caught_up) + usize::from(source.is_finished)).sum()
    }

    /// Advances the watermarks and realigns the splits after the tick that `start` began.
    ///
    /// Returns whether there is a new watermark or pause change to send to the workers.
    fn update_watermarks(&mut self, start: &TickStart) -> bool {
        self.tick_count_since_watermark_update += 1;
        let split_count: usize = self.sources.iter().map(|source| source.splits.len()).sum();
        if split_count > self.tick_count_since_watermark_update * MAX_SPLIT_COUNT_PER_TICK && self.has_more_input() {
            return false;
        }
        let mut has_advanced = false;
        // Only a tick that has polled the sources can show that a split is idle.
        if start.sources_to_read.contains(&true) {
            self.tick_count_since_watermark_update = 0;
            has_advanced = self.watermarks.advance_all(&self.sources, start.processing_time);
        }
        self.pause_changes.extend(self.alignment.update_paused_splits(&self.plan, &self.watermarks, &self.sources));
        self.splits_to_sample.extend(self.alignment.select_splits_to_sample(
            &self.plan,
            &self.watermarks,
            &self.sources,
        ));
        has_advanced || !self.pause_changes.is_empty()
    }

    fn has_more_input(&self) -> bool {
        self.sources.iter().any(|source| source.has_more)
    }

    /// Returns the processing time at which the next tick is due, unless a report or a request arrives earlier.
    pub fn next_tick_time(&self) -> i64 {
        self.next_tick_time
    }

    /// Returns whether all sources have finished and all their records are processed.
    pub fn has_finished(&self) -> bool {
        self.input_state == InputState::Finished
    }

    /// Returns whether input is waiting because the workers are busy.
    pub fn is_backpressured(&self) -> bool {
        let in_flight_count = self.in_flight_ticks.len();
        in_flight_count >= MAX_IN_FLIGHT_TICK_COUNT || (in_flight_count > 0 && self.has_more_input())
    }

    /// Returns, for each source, the number of records that it has not read yet, if all its readers report that.
    pub fn source_lags(&self) -> &[Option<u64>] {
        &self.source_lags
    }

    /// Returns the status of the watermarks, for monitoring.
    pub fn describe_watermarks(&self, now: i64) -> Vec<WatermarkStatus> {
        self.watermarks.describe_all(&self.sources, now)
    }

    /// Lets the test harness set watermarks. The next tick becomes due, so that the workers receive them.
    pub fn watermark_trackers_mut(&mut self) -> &mut WatermarkTrackers {
        self.next_tick_time = IMMEDIATELY;
        &mut self.watermarks
    }

    /// Returns the watermarks and high-water marks for the checkpoint whose tick has just started.
    pub fn snapshot_watermarks(&self) -> BTreeMap<String, WatermarkState> {
        let mut states = self.watermarks.snapshot_all(&self.sources);
        states.extend(self.high_water_marks.snapshot_all(&self.plan));
        states
    }
}
