//! The [`Emitter`] type, which collects the output of user functions.

use crate::dataflow::{BATCH_RECORD_COUNT, Batch, OutputPort};
use crate::error::Result;

/// Collects the records that a function emits. Flink calls it `Collector`.
///
/// See [`Stream::flat_map`](crate::Stream::flat_map) for an example.
#[doc(alias = "Collector")]
pub struct Emitter<T> {
    batch: Batch<T>,
}

impl<T> Emitter<T> {
    /// Emits one record.
    #[doc(alias = "collect")]
    #[inline]
    pub fn push(&mut self, record: T) {
        self.batch.records.push(record);
    }

    /// Emits all `records`, in order.
    #[inline]
    pub fn extend(&mut self, records: impl IntoIterator<Item = T>) {
        // `for_each` uses internal iteration, which is faster than a `for` loop for chained and flattened iterators.
        records.into_iter().for_each(|record| self.push(record));
    }

    pub(super) fn new() -> Self {
        Self { batch: Batch::default() }
    }

    /// Removes and returns the buffered records.
    pub(super) fn drain(&mut self) -> impl Iterator<Item = T> {
        self.batch.records.drain(..)
    }

    /// Assigns `timestamp` to the records emitted since the last call, and flushes the batch if it is full.
    #[inline]
    pub(super) fn finish_records(&mut self, timestamp: Option<i64>, output_port: &OutputPort<T>) -> Result<()> {
        if let Some(timestamp) = timestamp {
            self.batch.timestamps.resize(self.batch.records.len(), timestamp);
        }
        if self.batch.records.len() >= BATCH_RECORD_COUNT { self.flush(output_port) } else { Ok(()) }
    }

    /// Returns whether a buffered record has not been assigned a timestamp.
    pub(super) fn has_records_without_timestamp(&self) -> bool {
        self.batch.records.len() > self.batch.timestamps.len()
    }

    /// Sends the buffered records to `output_port`.
    pub(super) fn flush(&mut self, output_port: &OutputPort<T>) -> Result<()> {
        output_port.push(&mut self.batch)
    }

    /// Calls `function` on each record of `input`, and sends the emitted records to `output_port`. They inherit the
    /// timestamp and the split of the input record.
    #[inline]
    pub(super) fn flat_map_batch<I>(
        &mut self,
        input: &mut Batch<I>,
        output_port: &OutputPort<T>,
        function: impl Fn(I, &mut Self),
    ) -> Result<()> {
        self.batch.split = input.split;
        for (index, record) in input.records.drain(..).enumerate() {
            function(record, self);
            self.finish_records(input.timestamps.get(index).copied(), output_port)?;
        }
        self.flush(output_port)
    }
}
