//! Runs an interval join on one worker.

use std::ops::RangeInclusive;

use crate::dataflow::{BATCH_RECORD_COUNT, Batch, Operator, OutputPort, Tick, TickStart, TimerQueue};
use crate::error::Result;
use crate::state::{Data, Key, KeyHash, TimeSeriesState, WorkerState};
use crate::stream::Emitter;
use crate::stream::join_side::Side;
use crate::stream::keyed_stream::KeyedRecord;
use crate::stream::late_records::LateRecordHandler;

/// Buffers the records of one input for as long as the other input can still produce a match.
pub struct JoinBuffer<K, T> {
    records: TimeSeriesState<K, T>,
    /// The minimum of a matching record's timestamp minus the buffered record's timestamp.
    lower_bound_millis: i64,
    /// The maximum of the same difference.
    upper_bound_millis: i64,
    /// Contains each key at the timestamp of its earliest record.
    eviction_queue: TimerQueue<K>,
}

impl<K: Key, T: Data> JoinBuffer<K, T> {
    pub fn open(state: &mut WorkerState, name: &str, lower_bound_millis: i64, upper_bound_millis: i64) -> Result<Self> {
        let records = TimeSeriesState::open(state, name)?;
        Ok(Self { records, lower_bound_millis, upper_bound_millis, eviction_queue: TimerQueue::default() })
    }

    /// Adds the keys that were restored from a checkpoint to the eviction queue.
    fn rebuild_eviction_queue(&mut self) -> Result<()> {
        self.records.headers.borrow().for_each_restored(|hash, key, header| {
            if let Some(timestamp) = header.first_timestamp() {
                self.eviction_queue.insert(timestamp, hash, key.clone());
            }
        })
    }

    /// Returns the timestamps in the other input that match a record of this input at `timestamp`.
    fn matching_range(&self, timestamp: i64) -> RangeInclusive<i64> {
        timestamp.saturating_add(self.lower_bound_millis)..=timestamp.saturating_add(self.upper_bound_millis)
    }

    fn insert_record(&mut self, hash: KeyHash, key: K, timestamp: i64, record: T) -> Result<()> {
        let is_earliest = self.records.insert(hash, &key, timestamp, record)?;
        if is_earliest {
            self.eviction_queue.insert(timestamp, hash, key);
        }
        Ok(())
    }

    /// Removes each record for which both its own timestamp and all matching timestamps are at or before `watermark`.
    fn evict_records(&mut self, watermark: i64) -> Result<()> {
        let Some(cutoff) = watermark.checked_sub(self.upper_bound_millis.max(0)) else { return Ok(()) };
        let mut due_keys = Vec::new();
        while self.eviction_queue.next_time().is_some_and(|time| time <= cutoff) {
            while due_keys.len() < BATCH_RECORD_COUNT
                && let Some((_, keys)) = self.eviction_queue.take_due(cutoff)
            {
                due_keys.extend(keys);
            }
            self.records.headers.borrow_mut().prefetch(due_keys.iter().map(|(hash, key)| (*hash, key)))?;
            for (hash, key) in due_keys.drain(..) {
                if let Some(earliest_timestamp) = self.records.remove_through(hash, &key, cutoff)? {
                    self.eviction_queue.insert(earliest_timestamp, hash, key);
                }
            }
        }
        Ok(())
    }
}

/// Joins records of types `A` and `B` into records of type `U`.
pub struct IntervalJoinOperator<K, A, B, U> {
    left: JoinBuffer<K, A>,
    right: JoinBuffer<K, B>,
    watermark_index: usize,
    /// `None` until the first tick.
    watermark: Option<i64>,
    /// The time to which the end of an earlier run's input may have advanced the watermark.
    drained_until: i64,
    late_records: LateRecordHandler<Side<A, B>>,
    emitter: Emitter<U>,
    output_port: OutputPort<U>,
}

impl<K: Key, A: Data, B: Data, U> IntervalJoinOperator<K, A, B, U> {
    pub fn new(
        left: JoinBuffer<K, A>,
        right: JoinBuffer<K, B>,
        watermark_index: usize,
        late_records: LateRecordHandler<Side<A, B>>,
        output_port: OutputPort<U>,
    ) -> Self {
        Self {
            left,
            right,
            watermark_index,
            watermark: None,
            drained_until: i64::MIN,
            late_records,
            emitter: Emitter::new(),
            output_port,
        }
    }

    /// Calls `function` on each record of `input` with each match from the other input, and then buffers the record.
    pub fn process_batch(
        &mut self,
        input: &mut Batch<KeyedRecord<K, Side<A, B>>>,
        function: &impl Fn(&A, &B, &mut Emitter<U>),
    ) -> Result<()> {
        let iter_keys = || input.records.iter().map(|(hash, key, _)| (*hash, key));
        self.left.records.headers.borrow_mut().prefetch(iter_keys())?;
        self.right.records.headers.borrow_mut().prefetch(iter_keys())?;
        let watermark = self.watermark.unwrap_or(i64::MIN);
        for ((hash, key, record), &timestamp) in input.records.drain(..).zip(&input.timestamps) {
            let mut emit_pair = |left: &A, right: &B, match_timestamp: i64| {
                function(left, right, &mut self.emitter);
                self.emitter.finish_records(Some(timestamp.max(match_timestamp)), &self.output_port)
            };
            match record {
                _ if timestamp < self.drained_until => self.late_records.handle_drained_record(record, timestamp)?,
                _ if timestamp < watermark => self.late_records.handle_late_record(record, timestamp, watermark)?,
                Side::Left(left) => {
                    let range = self.left.matching_range(timestamp);
                    self.right.records.for_each_in_range(hash, &key, range, |right_timestamp, right| {
                        emit_pair(&left, right, right_timestamp)
                    })?;
                    self.left.insert_record(hash, key, timestamp, left)?;
                }
                Side::Right(right) => {
                    let range = self.right.matching_range(timestamp);
                    self.left.records.for_each_in_range(hash, &key, range, |left_timestamp, left| {
                        emit_pair(left, &right, left_timestamp)
                    })?;
                    self.right.insert_record(hash, key, timestamp, right)?;
                }
            }
        }
        Ok(())
    }
}

impl<K: Key, A: Data, B: Data, U> Operator for IntervalJoinOperator<K, A, B, U> {
    fn on_start(&mut self) -> Result<()> {
        self.late_records.start();
        self.left.rebuild_eviction_queue()?;
        self.right.rebuild_eviction_queue()
    }

    fn on_tick_start(&mut self, tick_start: &TickStart) {
        // The first tick carries the restored watermark.
        if self.watermark.is_none() {
            let restored = tick_start.watermarks[self.watermark_index];
            self.watermark = Some(restored.watermark);
            self.drained_until = restored.drained_until.min(restored.watermark);
        }
    }

    /// The end of the input does not evict any records, because a later run may read more matches for them.
    fn on_tick_end(&mut self, tick: &mut Tick) -> Result<()> {
        let watermark = tick.start.watermarks[self.watermark_index].watermark;
        let previous_watermark = self.watermark.replace(watermark);
        if previous_watermark.is_none_or(|previous| previous < watermark) {
            self.left.evict_records(watermark)?;
            self.right.evict_records(watermark)?;
        }
        self.emitter.flush(&self.output_port)?;
        self.late_records.flush()
    }
}
