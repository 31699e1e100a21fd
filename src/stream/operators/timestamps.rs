//! Assigns event-time timestamps, and reports the statistics from which the scheduler computes watermarks.

use std::sync::Arc;
use std::time::Duration;

use crate::dataflow::{Batch, Operator, Split, Tick, TickStart, TimestampStats, WatermarkKind};
use crate::error::Result;
use crate::stream::Stream;
use crate::time::now_millis;

const DEFAULT_MAX_LEAD: Duration = Duration::from_hours(24);

/// Defines how a stream's watermark is derived from its timestamps.
///
/// Each file or partition has its own watermark, and the stream's watermark is the minimum of those. Unread input
/// holds the watermark back. Watermark alignment is always enabled: a file or partition that is far ahead of the
/// others is paused.
///
/// ```
/// # use std::time::Duration;
/// # use stream_job::prelude::*;
/// fn assign_event_time(readings: Stream<(i64, f64)>) -> Stream<(i64, f64)> {
///     let strategy = WatermarkStrategy::for_bounded_out_of_orderness(Duration::from_secs(5))
///         .with_idleness(Duration::from_secs(60));
///     readings.assign_timestamps_and_watermarks(|(timestamp, _)| *timestamp, strategy)
/// }
/// ```
#[doc(alias = "withWatermarkAlignment")]
#[derive(Debug, Clone, Copy)]
#[must_use]
pub struct WatermarkStrategy {
    max_out_of_orderness: Duration,
    idle_timeout: Option<Duration>,
    max_lead: Duration,
}

impl WatermarkStrategy {
    /// Creates a strategy for timestamps that never decrease within a file or partition.
    pub fn for_monotonous_timestamps() -> Self {
        Self::for_bounded_out_of_orderness(Duration::ZERO)
    }

    /// Creates a strategy for timestamps that are at most `delay` behind the highest timestamp so far in their file or
    /// partition.
    pub fn for_bounded_out_of_orderness(delay: Duration) -> Self {
        Self { max_out_of_orderness: delay, idle_timeout: None, max_lead: DEFAULT_MAX_LEAD }
    }

    /// Marks a file or partition as idle when it has had no records for `timeout`, so that it no longer holds the
    /// watermark back.
    pub fn with_idleness(self, timeout: Duration) -> Self {
        Self { idle_timeout: Some(timeout), ..self }
    }

    /// Sets how far a timestamp may be ahead of the wall clock and still advance the watermark.
    ///
    /// The default is one day, so that one incorrect timestamp cannot make all subsequent records late. A job that uses
    /// simulated time may need [`Duration::MAX`]. Flink has no such limit.
    pub fn with_max_lead(self, max_lead: Duration) -> Self {
        Self { max_lead, ..self }
    }
}

impl<T: Send + 'static> Stream<T> {
    /// Assigns an event-time timestamp to each record, and generates watermarks according to `strategy`.
    ///
    /// `extract_timestamp` returns milliseconds since the Unix epoch. This method must be called before
    /// [`key_by`](Self::key_by). See [`WatermarkStrategy`] for an example.
    #[doc(alias("withTimestampAssigner", "TimestampAssigner"))]
    pub fn assign_timestamps_and_watermarks(
        self,
        extract_timestamp: impl Fn(&T) -> i64 + Send + Sync + 'static,
        strategy: WatermarkStrategy,
    ) -> Self {
        if self.port.properties.is_repartitioned {
            self.plan.borrow_mut().add_validation_error(
                "assign timestamps before `key_by`, where each record's file or partition is still known",
            );
        }
        let watermark_index = self.plan.borrow_mut().add_watermark(WatermarkKind::Assigned {
            sources: self.port.properties.sources.clone(),
            delay_millis: to_saturating_millis(strategy.max_out_of_orderness),
            idle_timeout: strategy.idle_timeout,
        });
        let max_lead_millis = to_saturating_millis(strategy.max_lead);
        let extract_timestamp = Arc::new(extract_timestamp);
        let mut output = self.add_unary_node("assign_timestamps", None, move |builder, output_port| {
            let extract_timestamp = Arc::clone(&extract_timestamp);
            let reporter = builder.add_operator(TimestampReporter {
                watermark_index,
                max_lead_millis,
                timestamp_limit: i64::MAX,
                stats: Vec::new(),
            });
            Ok(move |batch: &mut Batch<T>| {
                batch.timestamps.clear();
                batch.timestamps.extend(batch.records.iter().map(&*extract_timestamp));
                if let Some(split) = batch.split {
                    reporter.borrow_mut().record_timestamps(split, &batch.timestamps);
                }
                output_port.push(batch)
            })
        });
        output.port.properties.watermark_index = Some(watermark_index);
        output
    }
}

fn to_saturating_millis(duration: Duration) -> i64 {
    duration.as_millis().try_into().unwrap_or(i64::MAX)
}

/// Adds the timestamp statistics of each split to the worker's tick report.
struct TimestampReporter {
    watermark_index: usize,
    max_lead_millis: i64,
    /// The highest timestamp that may advance the watermark in the current tick.
    timestamp_limit: i64,
    /// The statistics of the current tick, with one entry for each sequence of batches from the same split.
    stats: Vec<TimestampStats>,
}

impl TimestampReporter {
    fn record_timestamps(&mut self, split: Split, timestamps: &[i64]) {
        let Some(mut max_timestamp) = timestamps.iter().copied().max() else { return };
        let mut future_timestamp = None;
        if max_timestamp > self.timestamp_limit {
            future_timestamp = Some(max_timestamp);
            let within_limit = timestamps.iter().copied().filter(|timestamp| *timestamp <= self.timestamp_limit);
            max_timestamp = within_limit.max().unwrap_or(i64::MIN);
        }
        let record_count = timestamps.len() as u64;
        if let Some(stats) = self.stats.last_mut()
            && stats.split == split
        {
            stats.max_timestamp = stats.max_timestamp.max(max_timestamp);
            stats.future_timestamp = stats.future_timestamp.or(future_timestamp);
            stats.record_count += record_count;
        } else {
            let watermark_index = self.watermark_index;
            self.stats.push(TimestampStats { watermark_index, split, max_timestamp, future_timestamp, record_count });
        }
    }
}

impl Operator for TimestampReporter {
    fn on_tick_start(&mut self, tick_start: &TickStart) {
        // In a test, the processing time may be far behind the wall clock, or ahead of it.
        self.timestamp_limit = tick_start.processing_time.max(now_millis()).saturating_add(self.max_lead_millis);
    }

    fn on_tick_end(&mut self, tick: &mut Tick) -> Result<()> {
        tick.report.timestamp_stats.append(&mut self.stats);
        Ok(())
    }
}
