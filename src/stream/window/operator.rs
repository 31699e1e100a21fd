//! Runs time windows on one worker.

use std::ops::Range;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::TimeWindow;
use super::drained_windows::DrainedWindows;
use super::output::{ResultFn, WindowOutput};
use super::pane_store::PaneStore;
use super::strategy::{AssignOutcome, NO_TIMER, TimeProgress, WindowContext, WindowStrategy};
use crate::dataflow::{BATCH_RECORD_COUNT, Batch, MaxTimestampFn, Operator, Tick, TickStart, TimerQueue};
use crate::error::{Error, Result};
use crate::state::{Key, SharedTable, SlotIndex};
use crate::stream::keyed_stream::KeyedRecord;
use crate::stream::late_records::{DRAINED_RECORD_HELP, LateRecordHandler};
use crate::stream::timestamp_range::MAX_TIMESTAMP_MILLIS;
use crate::time::format_timestamp;

/// The state of one key. The field names are part of the checkpoint format.
#[derive(Serialize, Deserialize)]
pub struct TimeWindowState<W> {
    /// The earliest time at which a window of the key may be due. The timer queue has an entry for this time, and the
    /// key's entries for any other time are stale.
    #[serde(rename = "wake")]
    timer_time: i64,
    windows: W,
}

/// Assigns records of type `T` to windows with the strategy `S`, stores them in `P`, and converts each fired window
/// into records of type `U` with the function `F`.
pub struct WindowOperator<K, T, P: PaneStore<K, T>, S: WindowStrategy<K, T, P>, U, F> {
    pub name: String,
    /// The input's watermark. If there is one, results have timestamps, even those of processing-time windows.
    pub watermark_index: Option<usize>,
    /// Maps the highest timestamp at the sources to the highest possible timestamp of this operator's input.
    pub max_timestamp_fn: MaxTimestampFn,
    pub is_event_time: bool,
    pub strategy: S,
    pub pane_store: P,
    pub result_fn: Arc<F>,
    pub table: SharedTable<K, TimeWindowState<S::Windows>>,
    /// A reused buffer for the table slots of the keys in the current batch.
    pub slot_indexes: Vec<SlotIndex>,
    pub timer_queue: TimerQueue<K>,
    pub progress: TimeProgress,
    pub drained_windows: DrainedWindows,
    /// The processing time of the current tick, or `None` before the first tick.
    pub processing_time: Option<i64>,
    pub output: WindowOutput<U>,
    pub late_records: LateRecordHandler<T>,
}

/// Returns the callback that passes a fired window to `result_fn`.
fn create_fire_callback<K, V, U>(
    output: &mut WindowOutput<U>,
    result_fn: &impl ResultFn<K, V, U>,
    has_timestamps: bool,
) -> impl FnMut(&K, TimeWindow, V) -> Result<()> {
    move |key, window, value| {
        output.timestamp = has_timestamps.then(|| window.max_timestamp());
        result_fn(key, window, value, output)
    }
}

impl<K, T, P, S, U, F> WindowOperator<K, T, P, S, U, F>
where
    K: Key,
    P: PaneStore<K, T>,
    S: WindowStrategy<K, T, P>,
    F: ResultFn<K, P::Output, U>,
{
    /// Adds the records of `input` to their windows.
    pub fn process_batch(&mut self, input: &mut Batch<KeyedRecord<K, T>>) -> Result<()> {
        if !self.is_event_time {
            input.timestamps.clear();
            input.timestamps.resize(input.records.len(), self.processing_time.unwrap_or_default());
        }
        let valid_range = -MAX_TIMESTAMP_MILLIS..=MAX_TIMESTAMP_MILLIS;
        if let Some(timestamp) = input.timestamps.iter().find(|timestamp| !valid_range.contains(*timestamp)) {
            return Err(create_timestamp_range_error(&self.name, *timestamp));
        }
        if let Some(drained_range) = self.drained_windows.affected_timestamps.clone() {
            self.remove_drained_records(input, &drained_range)?;
        }
        let table = &mut *self.table.borrow_mut();
        table.locate_slots(input.records.iter().map(|(hash, key, _)| (*hash, key)), &mut self.slot_indexes)?;
        let on_fire = &mut create_fire_callback(&mut self.output, &*self.result_fn, self.watermark_index.is_some());
        let records = input.records.drain(..).zip(&input.timestamps).zip(&self.slot_indexes);
        for (((hash, key, record), &timestamp), slot_index) in records {
            let slot = table.entry_at(*slot_index);
            let state =
                slot.get_or_insert_with(|| TimeWindowState { timer_time: NO_TIMER, windows: S::Windows::default() });
            let mut context = WindowContext {
                key: (hash, &key),
                progress: &self.progress,
                pane_store: &mut self.pane_store,
                on_fire,
            };
            match self.strategy.add_record(&mut state.windows, &mut context, timestamp, record)? {
                AssignOutcome::Added { timer_time } => {
                    if timer_time < state.timer_time {
                        state.timer_time = timer_time;
                        self.timer_queue.insert(timer_time, hash, key);
                    }
                    continue;
                }
                AssignOutcome::InGap => {}
                AssignOutcome::Late(record) => {
                    self.late_records.handle_late_record(record, timestamp, self.progress.watermark)?;
                }
                AssignOutcome::Drained(_, record) if self.progress.has_late_output => {
                    self.late_records.handle_drained_record(record, timestamp)?;
                }
                AssignOutcome::Drained(window, _) => {
                    return Err(create_drained_window_error(&self.name, timestamp, window));
                }
            }
            // The record was not stored, so remove the state if it was created only for this record.
            slot.take_if(|state| state.timer_time == NO_TIMER);
        }
        Ok(())
    }

    /// Moves the records with a timestamp in `drained_range` from `input` to the late stream. Returns an error instead
    /// if the windows are in processing time, or if the job does not read the late stream.
    fn remove_drained_records(
        &mut self,
        input: &mut Batch<KeyedRecord<K, T>>,
        drained_range: &Range<i64>,
    ) -> Result<()> {
        let Some(timestamp) = input.timestamps.iter().find(|timestamp| drained_range.contains(*timestamp)) else {
            return Ok(());
        };
        if !self.is_event_time {
            return Err(create_drained_processing_time_error(&self.name, drained_range.end - timestamp));
        }
        let records = std::mem::take(&mut input.records);
        let timestamps = std::mem::take(&mut input.timestamps);
        for ((hash, key, record), timestamp) in records.into_iter().zip(timestamps) {
            if drained_range.contains(&timestamp) {
                self.late_records.handle_drained_record(record, timestamp)?;
            } else {
                input.records.push((hash, key, record));
                input.timestamps.push(timestamp);
            }
        }
        Ok(())
    }

    /// Runs all timers up to `watermark` in time order, which fires and releases their windows.
    ///
    /// Returns the smallest time range that contains the fired windows which `drained_until` does not cover.
    fn fire_timers(&mut self, watermark: i64, drained_until: i64) -> Result<Option<TimeWindow>> {
        let table = &mut *self.table.borrow_mut();
        let mut uncovered_span = None;
        let mut emit_result = create_fire_callback(&mut self.output, &*self.result_fn, self.watermark_index.is_some());
        let on_fire = &mut |key: &K, window: TimeWindow, value| {
            if self.strategy.find_affected_timestamps(window, drained_until).is_some() {
                let TimeWindow { start, end } = uncovered_span.unwrap_or(window);
                uncovered_span = Some(TimeWindow { start: start.min(window.start), end: end.max(window.end) });
            }
            emit_result(key, window, value)
        };
        while let Some((time, keys)) = self.timer_queue.take_due(watermark) {
            let mut keys = keys.into_iter();
            while keys.len() > 0 {
                let chunk = keys.as_slice().iter().take(BATCH_RECORD_COUNT);
                table.locate_slots(chunk.map(|(hash, key)| (*hash, key)), &mut self.slot_indexes)?;
                for (slot_index, (hash, key)) in self.slot_indexes.iter().zip(keys.by_ref()) {
                    let slot = table.entry_at(*slot_index);
                    // Skip stale entries of the timer queue.
                    let Some(state) = slot.as_mut().filter(|state| state.timer_time == time) else { continue };
                    let mut context = WindowContext {
                        key: (hash, &key),
                        progress: &self.progress,
                        pane_store: &mut self.pane_store,
                        on_fire,
                    };
                    state.timer_time = self.strategy.on_timer(&mut state.windows, &mut context, time)?;
                    match state.timer_time {
                        NO_TIMER => *slot = None,
                        timer_time => self.timer_queue.insert(timer_time, hash, key),
                    }
                }
            }
        }
        Ok(uncovered_span)
    }

    /// Returns the index of the watermark that fires the windows, or `None` for processing-time windows.
    fn event_time_watermark_index(&self) -> Option<usize> {
        self.watermark_index.filter(|_| self.is_event_time)
    }
}

impl<K, T, P, S, U, F> Operator for WindowOperator<K, T, P, S, U, F>
where
    K: Key,
    P: PaneStore<K, T>,
    S: WindowStrategy<K, T, P>,
    F: ResultFn<K, P::Output, U>,
{
    fn on_start(&mut self) -> Result<()> {
        self.late_records.start();
        self.progress.has_late_output = self.late_records.has_late_output();
        let table = self.table.borrow();
        table.for_each_restored(|hash, key, state| self.timer_queue.insert(state.timer_time, hash, key.clone()))
    }

    fn on_tick_start(&mut self, tick_start: &TickStart) {
        let is_first_tick = self.processing_time.is_none();
        self.processing_time = Some(tick_start.processing_time);
        if !is_first_tick {
            return;
        }
        // The first tick carries the restored watermarks and marks.
        if let Some(watermark_index) = self.event_time_watermark_index() {
            let restored = tick_start.watermarks[watermark_index];
            self.progress.watermark = restored.watermark;
            self.progress.drained_until = self.max_timestamp_fn.apply(restored.drained_until);
        }
        let span = self.drained_windows.read_span(tick_start);
        self.drained_windows.affected_timestamps =
            span.and_then(|span| self.strategy.find_affected_timestamps(span, self.progress.drained_until));
    }

    fn on_tick_end(&mut self, tick: &mut Tick) -> Result<()> {
        let is_draining = tick.start.is_draining(self.watermark_index);
        let update = self.event_time_watermark_index().map(|index| tick.start.watermarks[index]);
        let watermark = match update {
            Some(_) if is_draining => i64::MAX,
            Some(update) => self.progress.watermark.max(update.watermark),
            // In processing time, more records may still arrive within the current millisecond.
            None => tick.start.processing_time - 1,
        };
        if is_draining || tick.start.is_end_of_input {
            let drained_until = update.map_or(i64::MIN, |update| self.max_timestamp_fn.apply(update.max_timestamp));
            if let Some(span) = self.fire_timers(i64::MAX, drained_until)? {
                self.drained_windows.report_span(span, &mut tick.report);
            }
        } else {
            // These windows fire on time, so none of them has to be reported as drained.
            self.fire_timers(watermark, i64::MAX)?;
        }
        self.progress.watermark = watermark;
        if !self.is_event_time
            && let Some(next_timer_time) = self.timer_queue.next_time()
        {
            tick.report.request_tick_by(next_timer_time + 1);
        }
        self.late_records.flush()?;
        self.output.flush()
    }
}

fn create_timestamp_range_error(operator_name: &str, timestamp: i64) -> Error {
    Error::input(format!(
        "window `{operator_name}`: the timestamp {timestamp} is more than 100 million years from the Unix epoch; \
         timestamps are in milliseconds, so correct or filter out such records"
    ))
}

fn create_drained_processing_time_error(operator_name: &str, remaining_millis: i64) -> Error {
    Error::input(format!(
        "window `{operator_name}`: an earlier run fired the current processing-time window at the end of its input, \
         and new records would produce a second result for it.\nRun the job again in {} s; the new records are read \
         then. If the input grows between runs, pass --keep-windows-open to every run.",
        remaining_millis.unsigned_abs().div_ceil(1000)
    ))
}

fn create_drained_window_error(operator_name: &str, timestamp: i64, window: TimeWindow) -> Error {
    Error::input(format!(
        "window `{operator_name}`: a record with the timestamp {} belongs to the window from {} to {}, which an \
         earlier run drained at the end of its input, so the results of that run may be incomplete.\n\
         {DRAINED_RECORD_HELP}",
        format_timestamp(timestamp),
        format_timestamp(window.start),
        format_timestamp(window.end),
    ))
}
