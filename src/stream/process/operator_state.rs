//! The data that a process operator shares with the contexts that it passes to user functions.

use std::any::Any;
use std::cell::{Cell, RefCell};

use super::storage::AnyState;
use crate::dataflow::BufferedOutput;
use crate::error::Result;
use crate::stream::timers::TimerStore;
use crate::stream::timestamp_range::is_finite_timestamp;

/// A side output with its record type erased.
pub(super) trait AnySideOutput: Any {
    fn flush(&mut self) -> Result<()>;
}

impl<S: 'static> AnySideOutput for RefCell<BufferedOutput<S>> {
    fn flush(&mut self) -> Result<()> {
        self.get_mut().flush()
    }
}

/// The states, side outputs, timers and current time of one process operator on one worker.
pub(super) struct OperatorState<K> {
    pub node_index: usize,
    pub states: Vec<Box<dyn AnyState<K>>>,
    pub side_outputs: Vec<Box<dyn AnySideOutput>>,
    pub event_time_timers: RefCell<TimerStore<K>>,
    pub processing_time_timers: RefCell<TimerStore<K>>,
    /// Whether the job has called `on_timer`.
    pub has_timer_function: bool,
    /// `None` if the input has no timestamps.
    pub watermark_index: Option<usize>,
    pub watermark: i64,
    /// The highest input timestamp before the current tick.
    pub max_input_timestamp: i64,
    /// The timestamp for output that has none to inherit, such as the output of a processing-time timer.
    pub fallback_timestamp: i64,
    /// The highest timestamp of any side output or timer output since the last reset.
    pub max_output_timestamp: Cell<i64>,
    pub processing_time: i64,
}

impl<K> OperatorState<K> {
    /// Sets the watermark and updates the fallback timestamp.
    ///
    /// The fallback is `watermark + 1`, the earliest timestamp that is not late. If that is not finite, as before the
    /// first watermark and at the end of the input, it is the highest input timestamp that is not late, or else 0.
    pub fn set_watermark(&mut self, watermark: i64) {
        let after_previous_watermark = self.watermark.saturating_add(1);
        let candidates = [watermark.saturating_add(1), self.max_input_timestamp.max(after_previous_watermark)];
        self.fallback_timestamp = candidates.into_iter().find(|timestamp| is_finite_timestamp(*timestamp)).unwrap_or(0);
        self.watermark = watermark;
    }

    /// Returns the timestamp for the output of a record or timer with `input_timestamp`, or `None` if the stream has
    /// no timestamps.
    #[inline]
    pub fn resolve_output_timestamp(&self, input_timestamp: Option<i64>) -> Option<i64> {
        self.watermark_index.map(|_| input_timestamp.unwrap_or(self.fallback_timestamp))
    }

    /// Includes `timestamp` in `max_output_timestamp`.
    #[inline]
    pub fn track_output_timestamp(&self, timestamp: Option<i64>) {
        self.max_output_timestamp.update(|max_timestamp| max_timestamp.max(timestamp.unwrap_or(i64::MIN)));
    }
}
