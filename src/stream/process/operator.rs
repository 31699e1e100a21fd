//! Runs a process function on one worker.

use std::sync::Arc;

use super::context::ProcessContext;
use super::operator_state::OperatorState;
use super::unwind::catch_error;
use crate::dataflow::{BATCH_RECORD_COUNT, Batch, Operator, OutputPort, Tick, TickReport, TickStart};
use crate::error::{Error, Result};
use crate::state::Key;
use crate::stream::Emitter;
use crate::stream::keyed_stream::KeyedRecord;
use crate::stream::timers::{MAX_CHAIN_DEPTH, MAX_CHAIN_TIMER_COUNT, TimeDomain, Timer};
use crate::stream::timestamp_range::is_finite_timestamp;
use crate::time::format_timestamp;

/// The number of keys of each state that the TTL cleanup scans in every tick, even without input.
const CLEANUP_KEY_COUNT_PER_TICK: usize = 16_384;
/// The additional number of keys that the TTL cleanup scans for each record or timer, so that it outpaces the writes.
const CLEANUP_KEY_COUNT_PER_CALL: usize = 2;

/// The user function that is called when a timer fires.
pub(super) type TimerFn<K, U> = dyn Fn(Timer, &ProcessContext<'_, K>, &mut Emitter<U>) + Send + Sync;

/// Calls the user functions for records and timers, and collects their output of type `U`.
pub(super) struct ProcessOperator<K, U> {
    name: Arc<str>,
    state: OperatorState<K>,
    timer_function: Arc<TimerFn<K, U>>,
    emitter: Emitter<U>,
    output_port: OutputPort<U>,
    /// The high-water mark that checkpoints the time of the last event-time timer fired at the end of an input.
    drain_mark_index: usize,
    /// The restored value of that mark: earlier runs fired their event-time timers up to this time.
    drained_until: i64,
    is_first_tick: bool,
    /// Whether the input has ended and the downstream windows have been drained.
    is_drained: bool,
    /// The number of records and timers that were processed since the end of the last tick.
    call_count: usize,
}

impl<K: Key, U> ProcessOperator<K, U> {
    pub fn new(
        name: Arc<str>,
        state: OperatorState<K>,
        timer_function: Arc<TimerFn<K, U>>,
        output_port: OutputPort<U>,
        drain_mark_index: usize,
    ) -> Self {
        Self {
            name,
            state,
            timer_function,
            emitter: Emitter::new(),
            output_port,
            drain_mark_index,
            drained_until: i64::MIN,
            is_first_tick: true,
            is_drained: false,
            call_count: 0,
        }
    }

    /// Calls `function` on each record of `input`.
    pub fn process_batch<T>(
        &mut self,
        input: &mut Batch<KeyedRecord<K, T>>,
        function: &impl Fn(T, &ProcessContext<'_, K>, &mut Emitter<U>),
    ) -> Result<()> {
        self.reject_drained_timestamps(&input.timestamps)?;
        let operator_state = &self.state;
        self.call_count += input.records.len();
        for state in &operator_state.states {
            state.prefetch_keys(&mut input.records.iter().map(|(hash, key, _)| (*hash, key)))?;
        }
        catch_error(&self.name, || {
            for (index, (hash, key, record)) in input.records.drain(..).enumerate() {
                let timestamp = input.timestamps.get(index).copied();
                let output_timestamp = operator_state.resolve_output_timestamp(timestamp);
                let context = ProcessContext { operator_state, hash, key: &key, timestamp, output_timestamp };
                function(record, &context, &mut self.emitter);
                self.emitter.finish_records(output_timestamp, &self.output_port)?;
            }
            Ok(())
        })
    }

    /// Returns an error if a timestamp is at or before a timer that an earlier run fired ahead of the watermark. In an
    /// uninterrupted run, that timer would still be pending, and its callback would see the effect of the record.
    fn reject_drained_timestamps(&self, timestamps: &[i64]) -> Result<()> {
        if self.drained_until > self.state.watermark
            && let Some(timestamp) = timestamps.iter().find(|timestamp| **timestamp <= self.drained_until)
        {
            return Err(Error::input(format!(
                "process `{}`: a record has the timestamp {}, but an earlier run fired its event-time timers up to {} \
                 at the end of its input, so the results of that run may be incomplete.\nIf the input grows between \
                 runs, `reset` the job, clear its output and always run it with --keep-windows-open.",
                self.name,
                format_timestamp(*timestamp),
                format_timestamp(self.drained_until)
            )));
        }
        Ok(())
    }

    /// Fires the timers of `domain` up to `current_time` in order, including those that the callbacks register.
    /// Returns the time of the last timer that fired.
    fn fire_timers(&mut self, domain: TimeDomain, current_time: i64) -> Result<Option<i64>> {
        let operator_state = &self.state;
        let is_event_time = domain == TimeDomain::EventTime;
        let timers =
            if is_event_time { &operator_state.event_time_timers } else { &operator_state.processing_time_timers };
        let mut last_fired = None;
        catch_error(&self.name, || {
            for fired_count in 0_usize.. {
                if fired_count.is_multiple_of(BATCH_RECORD_COUNT) {
                    for state in &operator_state.states {
                        state
                            .prefetch_keys(&mut timers.borrow().iter_due_keys(current_time).take(BATCH_RECORD_COUNT))?;
                    }
                }
                // Processing time is constant within a tick, so a callback that registers a timer for the current time
                // would loop forever. Processing-time timers therefore fire in strictly ascending order in each tick.
                let next_timer = timers.borrow_mut().pop_first_if(|timer_key| {
                    timer_key.time <= current_time && (is_event_time || last_fired.is_none_or(|last| timer_key > last))
                });
                let Some((timer_key, key)) = next_timer else { break };
                let timestamp = is_event_time.then_some(timer_key.time);
                let finite_timestamp = timestamp.filter(|timestamp| is_finite_timestamp(*timestamp));
                let output_timestamp = operator_state.resolve_output_timestamp(finite_timestamp);
                let context =
                    ProcessContext { operator_state, hash: timer_key.hash, key: &key, timestamp, output_timestamp };
                (self.timer_function)(Timer { time: timer_key.time, domain }, &context, &mut self.emitter);
                if self.emitter.has_records_without_timestamp() {
                    operator_state.track_output_timestamp(output_timestamp);
                }
                self.emitter.finish_records(output_timestamp, &self.output_port)?;
                last_fired = Some(timer_key);
                self.call_count += 1;
            }
            Ok(())
        })?;
        Ok(last_fired.map(|timer_key| timer_key.time))
    }

    /// Fires all event-time timers at the end of the input. Adds to `report` the time of the last timer and the highest
    /// timestamp of their output, so that later runs can detect records that should have preceded them.
    fn drain_event_time_timers(&mut self, report: &mut TickReport) -> Result<()> {
        self.is_drained = true;
        self.state.set_watermark(i64::MAX);
        self.state.max_output_timestamp.set(i64::MIN);
        self.state.event_time_timers.get_mut().start_drain(self.state.max_input_timestamp);
        if let Some(last_timer_time) = self.fire_timers(TimeDomain::EventTime, i64::MAX)? {
            report.high_water_marks.push((self.drain_mark_index, last_timer_time));
        }
        if let Some(watermark_index) = self.state.watermark_index {
            report.drained_until.push((watermark_index, self.state.max_output_timestamp.get()));
        }
        let pending_timer_count = self.state.event_time_timers.get_mut().rejected_count();
        if pending_timer_count > 0 {
            let operator = &*self.name;
            tracing::warn!(
                operator,
                pending_timer_count,
                "process `{operator}` keeps registering timers after the end of its input. A chain of timers is \
                 limited to a depth of {MAX_CHAIN_DEPTH} and a total of {MAX_CHAIN_TIMER_COUNT} timers, so \
                 {pending_timer_count} timers stay pending. Do not register timers once `current_watermark()` is \
                 `i64::MAX`"
            );
        }
        Ok(())
    }

    /// Runs one step of each state's TTL cleanup, and requests another tick if a scan is unfinished.
    fn run_ttl_cleanup(&mut self, processing_time: i64, report: &mut TickReport) -> Result<()> {
        let call_count = std::mem::take(&mut self.call_count);
        let max_key_count = CLEANUP_KEY_COUNT_PER_TICK + CLEANUP_KEY_COUNT_PER_CALL * call_count;
        for state in &mut self.state.states {
            let has_more_keys = state.run_ttl_cleanup(processing_time, max_key_count)?;
            if has_more_keys {
                report.request_tick_by(processing_time);
            }
        }
        Ok(())
    }
}

impl<K: Key, U> Operator for ProcessOperator<K, U> {
    fn on_start(&mut self) -> Result<()> {
        self.state.event_time_timers.get_mut().load_restored_timers()?;
        self.state.processing_time_timers.get_mut().load_restored_timers()
    }

    fn on_tick_start(&mut self, tick_start: &TickStart) {
        let update = self.state.watermark_index.map(|index| tick_start.watermarks[index]);
        self.state.processing_time = tick_start.processing_time;
        self.state.max_input_timestamp = update.map_or(i64::MIN, |update| update.max_timestamp);
        // The first tick carries the restored values.
        if self.is_first_tick {
            self.is_first_tick = false;
            self.state.watermark = update.map_or(i64::MIN, |update| update.watermark);
            self.drained_until = tick_start.high_water_marks[self.drain_mark_index];
        }
        // The watermark advances at the end of the tick. This call only updates the fallback timestamp.
        self.state.set_watermark(self.state.watermark);
    }

    fn on_tick_end(&mut self, tick: &mut Tick) -> Result<()> {
        let processing_time = tick.start.processing_time;
        // After the drain, any output of a processing-time timer would be late for the downstream windows.
        if !self.is_drained {
            self.fire_timers(TimeDomain::ProcessingTime, processing_time)?;
        }
        if let Some(watermark_index) = self.state.watermark_index {
            let watermark = tick.start.watermarks[watermark_index].watermark;
            if watermark > self.state.watermark {
                self.state.set_watermark(watermark);
                self.fire_timers(TimeDomain::EventTime, watermark)?;
            }
        }
        if tick.start.is_draining(self.state.watermark_index) {
            self.drain_event_time_timers(&mut tick.report)?;
        }
        if !self.is_drained
            && let Some(next_timer_time) = self.state.processing_time_timers.get_mut().next_time()
        {
            tick.report.request_tick_by(next_timer_time);
        }
        self.run_ttl_cleanup(processing_time, &mut tick.report)?;
        self.emitter.flush(&self.output_port)?;
        for side_output in &mut self.state.side_outputs {
            side_output.flush()?;
        }
        Ok(())
    }
}
