//! The control messages of a tick: the scheduler sends [`TickStart`], and each worker answers with [`TickReport`].
//!
//! All times are in milliseconds since the Unix epoch.

use serde::{Deserialize, Serialize};

use super::batch::Split;
use crate::io::{SplitId, SplitUpdate};

/// The message that starts a tick. Every worker receives the same one.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct TickStart {
    /// The wall-clock time of the tick. It never decreases within a run.
    pub processing_time: i64,
    /// Whether to read from each source, by source index.
    pub sources_to_read: Vec<bool>,
    /// The splits to pause (`true`) or resume (`false`).
    pub pause_changes: Vec<(Split, bool)>,
    /// The splits from which the scheduler needs a first record, to learn their event time.
    pub splits_to_sample: Vec<Split>,
    /// The value of each watermark, by watermark index. The values are computed from earlier ticks, and take effect
    /// at the end of this tick.
    pub watermarks: Vec<WatermarkUpdate>,
    /// The value of each high-water mark, by mark index, or `i64::MIN` if it has none yet.
    pub high_water_marks: Vec<i64>,
    /// Whether all inputs have finished. If so, all open windows fire at the end of this tick.
    pub is_end_of_input: bool,
    /// The indexes of the watermarks whose sources have just finished. The operators that use these watermarks drain
    /// in this tick, while other inputs may continue.
    pub draining_watermarks: Vec<usize>,
    /// The number of the checkpoint to take at the end of the tick.
    pub checkpoint_number: Option<u64>,
}

impl TickStart {
    /// Returns whether an operator must drain in this tick, that is, fire its open windows because its input has
    /// finished. `watermark_index` is `None` for an operator that does not use event time.
    pub fn is_draining(&self, watermark_index: Option<usize>) -> bool {
        watermark_index.map_or(self.is_end_of_input, |index| self.draining_watermarks.contains(&index))
    }
}

/// The value of one watermark in a [`TickStart`]. In each field, `i64::MIN` means that there is no value yet.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct WatermarkUpdate {
    /// No more records with a timestamp up to this one are expected. It never decreases, even across restarts.
    pub watermark: i64,
    /// The maximum timestamp at the last end-of-input drain, or the time that timers reached during that drain.
    pub drained_until: i64,
    /// The maximum timestamp of all records so far.
    pub max_timestamp: i64,
}

/// The message with which a worker ends a tick.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct TickReport {
    /// The status of each source, by source index.
    pub sources: Vec<SourceReport>,
    pub timestamp_stats: Vec<TimestampStats>,
    /// The processing time of the next timer.
    pub next_timer_at: Option<i64>,
    /// The index of each drained watermark, with the time that timers reached during the drain.
    pub drained_until: Vec<(usize, i64)>,
    /// The index of each high-water mark to raise, with its new minimum value.
    pub high_water_marks: Vec<(usize, i64)>,
}

impl TickReport {
    /// Requests another tick no later than `processing_time`.
    pub fn request_tick_by(&mut self, processing_time: i64) {
        self.next_timer_at = Some(self.next_timer_at.map_or(processing_time, |time| time.min(processing_time)));
    }
}

/// The status of one source's reader on one worker at the end of a tick.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct SourceReport {
    pub worker_index: usize,
    /// Whether more records are available without waiting.
    pub has_more: bool,
    pub is_finished: bool,
    /// The splits that emitted records in this tick.
    pub splits_read: Vec<SplitId>,
    pub split_updates: Vec<SplitUpdate>,
    /// The reader's lag, if it reports one.
    pub lag: Option<u64>,
}

/// A summary of the timestamps that one worker assigned to the records of one split in one tick.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct TimestampStats {
    pub watermark_index: usize,
    pub split: Split,
    /// The maximum of the timestamps that advance the watermark, or `i64::MIN` if there are none.
    pub max_timestamp: i64,
    /// A timestamp that does not advance the watermark, because it is too far ahead of the wall clock.
    pub future_timestamp: Option<i64>,
    pub record_count: u64,
}
