//! [`Job::source`]: reads a built-in input and decodes its records.

use std::sync::Arc;

use checkpoint_core::Input;

use super::input::InputSource;
use crate::dataflow::{Batch, Codec, OperatorCounter, PartitionBuffers, Partitioner, Split};
use crate::error::{Context, Error, Result};
use crate::io::{BadRecord, Decode, Decoded, RawBatch};
use crate::stream::{Job, Stream};

impl Job {
    /// Reads `input`, which is a file, a directory or Kafka topics, and decodes it with `format`. Checkpoints identify
    /// the source's positions by `name`.
    ///
    /// A record that cannot be decoded fails the job with an error that gives the record's position.
    ///
    /// ```
    /// # use stream_job::prelude::*;
    /// #[derive(serde::Deserialize)]
    /// struct Order {
    ///     customer: Text,
    ///     cents: u64,
    /// }
    ///
    /// fn read_orders(job: &Job, input: &Input) -> Stream<Order> {
    ///     job.source("orders", input, Json)
    /// }
    /// ```
    pub fn source<T: Send + 'static>(&self, name: &str, input: &Input, format: impl Decode<T>) -> Stream<T> {
        self.add_decoding_source(name, input, format, None).0
    }

    /// Like [`source`](Self::source), but also returns a stream of dead letters: the bytes, position and error of each
    /// record that cannot be decoded.
    ///
    /// Dead letters are counted, and the first is logged. If no operator consumes that stream, a record that cannot be
    /// decoded fails the job.
    ///
    /// ```
    /// # use stream_job::prelude::*;
    /// fn read_amounts(job: &Job, input: &Input, rejects: &Output) -> Stream<u64> {
    ///     let (amounts, dead_letters) = job.source_with_dead_letters("amounts", input, Json);
    ///     dead_letters.map(|record| (record.position, record.cause)).sink("rejects", rejects, Csv);
    ///     amounts
    /// }
    /// ```
    pub fn source_with_dead_letters<T: Send + 'static>(
        &self,
        name: &str,
        input: &Input,
        format: impl Decode<T>,
    ) -> (Stream<T>, Stream<BadRecord>) {
        let counter = self.plan.borrow_mut().add_counter("dead letters", name);
        self.add_decoding_source(name, input, format, Some(counter))
    }

    /// Adds the source and its decoding operator. `dead_letter_counter` is `Some` if the job asked for dead letters.
    fn add_decoding_source<T: Send + 'static>(
        &self,
        name: &str,
        input: &Input,
        format: impl Decode<T>,
        dead_letter_counter: Option<Arc<OperatorCounter>>,
    ) -> (Stream<T>, Stream<BadRecord>) {
        let format = Arc::new(format);
        let source = InputSource::new(input, Arc::clone(&format));
        let has_single_reader = source.has_single_reader();
        let mut raw_batches = self.add_source(name, source);
        if has_single_reader {
            // "deal" is this node's `operator` label in the metrics, so it must not change.
            let port = self.plan.borrow_mut().add_exchange(
                "deal",
                &raw_batches.port,
                1,
                Some(Codec::new()),
                BlockPartitioner::default,
            );
            raw_batches = Stream::new(&self.plan, port);
        }
        let name: Arc<str> = name.into();
        let (records, dead_letters) =
            raw_batches.unary_with_side_output("decode", move |output_port, dead_letter_port| {
                let name = Arc::clone(&name);
                let format = Arc::clone(&format);
                let counter = dead_letter_counter.clone();
                let mut decoded = Decoded::default();
                let mut output = Batch::default();
                move |input: &mut Batch<RawBatch>| {
                    output.split = input.split;
                    for raw_batch in input.records.drain(..) {
                        raw_batch.decode(&*format, &mut decoded).context(|| format!("source `{name}`"))?;
                        let has_consumer = dead_letter_port.is_connected();
                        handle_bad_records(&name, &decoded.bad_records, counter.as_deref(), has_consumer)?;
                        let records = std::mem::take(&mut decoded.bad_records);
                        dead_letter_port.push(&mut Batch { records, timestamps: Vec::new(), split: input.split })?;
                        // Swapping the buffer in and back out reuses its allocation.
                        std::mem::swap(&mut output.records, &mut decoded.records);
                        output_port.push(&mut output)?;
                        std::mem::swap(&mut output.records, &mut decoded.records);
                    }
                    Ok(())
                }
            });
        // The test harness feeds decoded records to this port.
        if let Some(source) = self.plan.borrow_mut().sources.last_mut() {
            source.port_id = records.port.id;
        }
        (records, dead_letters)
    }
}

/// Counts `bad_records` if the job consumes the source's dead letters, and otherwise returns an error for the first.
fn handle_bad_records(
    source_name: &str,
    bad_records: &[BadRecord],
    dead_letter_counter: Option<&OperatorCounter>,
    has_consumer: bool,
) -> Result<()> {
    let Some(BadRecord { position, cause, .. }) = bad_records.first() else { return Ok(()) };
    let remedy = match dead_letter_counter {
        Some(counter) if has_consumer => {
            let previous_count = counter.add(bad_records.len() as u64);
            if previous_count == 0 {
                tracing::warn!(
                    source = source_name,
                    %position,
                    error = %cause,
                    "source `{source_name}`: {position}: {cause}. Records that cannot be decoded are counted and sent \
                     to the dead-letter stream"
                );
            }
            return Ok(());
        }
        Some(_) => "add a sink for the dead letters, since nothing reads the source's second stream",
        None => "send invalid records to a dead-letter stream with `source_with_dead_letters`",
    };
    Err(Error::input(format!(
        "source `{source_name}`: {position}: {cause}. No data is lost: fix the record and run the job again, \
         or {remedy}"
    )))
}

/// Distributes one tick's blocks evenly over the workers, so that they decode in parallel.
///
/// Each worker gets a contiguous range, and earlier blocks go to lower worker indexes. The next stage reads its inputs
/// in worker order, which restores the order of the file.
#[derive(Default)]
struct BlockPartitioner {
    raw_batches: Vec<(Option<Split>, RawBatch)>,
}

impl Partitioner<RawBatch, RawBatch> for BlockPartitioner {
    fn partition_batch(
        &mut self,
        batch: &mut Batch<RawBatch>,
        _buffers: &mut PartitionBuffers<RawBatch>,
    ) -> Result<()> {
        self.raw_batches.extend(batch.records.drain(..).map(|raw_batch| (batch.split, raw_batch)));
        Ok(())
    }

    fn finish_tick(&mut self, buffers: &mut PartitionBuffers<RawBatch>) {
        let batch_count = self.raw_batches.len();
        for (batch_index, (split, raw_batch)) in self.raw_batches.drain(..).enumerate() {
            buffers.set_split(split);
            buffers.send(batch_index * buffers.worker_count() / batch_count, raw_batch, None);
        }
    }
}
