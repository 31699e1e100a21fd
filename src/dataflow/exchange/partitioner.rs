//! The sending side of an exchange: a [`Partitioner`] distributes records among per-worker buffers.

use std::cell::RefCell;
use std::ops::Range;
use std::rc::Rc;
use std::sync::Arc;

use super::codec::{Codec, PackedBatch};
use super::message::{ExchangeMessage, ExchangePayload};
use crate::dataflow::batch::{BATCH_RECORD_COUNT, Batch, Split};
use crate::error::{Error, Result};

/// Converts records of type `I` to records of type `O`, and chooses the target worker of each.
pub trait Partitioner<I, O>: 'static {
    /// Sends the records of `batch` to `buffers`.
    fn partition_batch(&mut self, batch: &mut Batch<I>, buffers: &mut PartitionBuffers<O>) -> Result<()>;

    /// Sends the records that the partitioner has retained until the end of the tick.
    fn finish_tick(&mut self, _buffers: &mut PartitionBuffers<O>) {}
}

impl<I, O, F: FnMut(&mut Batch<I>, &mut PartitionBuffers<O>) -> Result<()> + 'static> Partitioner<I, O> for F {
    fn partition_batch(&mut self, batch: &mut Batch<I>, buffers: &mut PartitionBuffers<O>) -> Result<()> {
        self(batch, buffers)
    }
}

/// Empty batches that the receiving side of an exchange returns to the sending side on the same worker, for reuse.
pub type BatchPool<T> = Rc<RefCell<Vec<Batch<T>>>>;

/// A batch for a worker of this process.
pub(super) enum OutgoingBatch<T> {
    Moved(Batch<T>),
    Packed(PackedBatch),
}

/// Buffers the records of one tick for each target worker. The vectors are indexed by target worker.
pub struct PartitionBuffers<T> {
    /// The index of the sending worker.
    pub worker_index: usize,
    /// The batches that are being filled.
    open_batches: Vec<Batch<T>>,
    /// The completed batches for workers of this process.
    local_batches: Vec<Vec<OutgoingBatch<T>>>,
    /// The completed, serialized batches for workers of other processes.
    encoded_batches: Vec<Vec<u8>>,
    /// The split of the records in `open_batches`.
    split: Option<Split>,
    /// Scratch space of [`send_all`](Self::send_all), with the target worker of each record.
    record_targets: Vec<usize>,
    batch_pool: BatchPool<T>,
    codec: Option<Arc<Codec<T>>>,
    local_workers: Range<usize>,
    /// The first encoding error, which is returned at the end of the tick.
    deferred_error: Option<Error>,
}

impl<T> PartitionBuffers<T> {
    pub fn new(
        worker_index: usize,
        worker_count: usize,
        local_workers: Range<usize>,
        codec: Option<Arc<Codec<T>>>,
        batch_pool: BatchPool<T>,
    ) -> Self {
        Self {
            worker_index,
            open_batches: (0..worker_count).map(|_| Batch::default()).collect(),
            local_batches: (0..worker_count).map(|_| Vec::new()).collect(),
            encoded_batches: vec![Vec::new(); worker_count],
            split: None,
            record_targets: Vec::new(),
            batch_pool,
            codec,
            local_workers,
            deferred_error: None,
        }
    }

    /// Returns the number of workers in all processes.
    pub fn worker_count(&self) -> usize {
        self.open_batches.len()
    }

    /// Sets the split of the records that are sent next.
    pub fn set_split(&mut self, split: Option<Split>) {
        if split != self.split {
            for target_worker in 0..self.worker_count() {
                self.complete_batch(target_worker);
            }
            self.split = split;
        }
    }

    /// Buffers `record` for `target_worker`.
    #[inline]
    pub fn send(&mut self, target_worker: usize, record: T, timestamp: Option<i64>) {
        let batch = &mut self.open_batches[target_worker];
        batch.records.push(record);
        if let Some(timestamp) = timestamp {
            batch.timestamps.push(timestamp);
        }
        if batch.records.len() >= BATCH_RECORD_COUNT {
            self.complete_batch(target_worker);
        }
    }

    /// Empties `batch`, and buffers each record for the worker that `select_worker` returns.
    #[inline]
    pub fn send_all(&mut self, batch: &mut Batch<T>, select_worker: impl Fn(&T) -> usize) {
        if let [only_batch] = &mut self.open_batches[..] {
            only_batch.records.append(&mut batch.records);
            only_batch.timestamps.append(&mut batch.timestamps);
        }
        for (record, timestamp) in batch.records.iter().zip(batch.timestamps.drain(..)) {
            self.open_batches[select_worker(record)].timestamps.push(timestamp);
        }
        self.record_targets.clear();
        self.record_targets.extend(batch.records.iter().map(select_worker));
        let mut records = batch.records.drain(..);
        for target_worker in &self.record_targets {
            // Unlike `push`, `extend` reserves capacity before it reads the record, which avoids a copy to the stack.
            self.open_batches[*target_worker].records.extend(records.by_ref().take(1));
        }
        for target_worker in 0..self.worker_count() {
            if self.open_batches[target_worker].records.len() >= BATCH_RECORD_COUNT {
                self.complete_batch(target_worker);
            }
        }
    }

    /// Encodes, packs or moves the open batch of `target_worker`, and leaves an empty batch open.
    #[inline(never)]
    fn complete_batch(&mut self, target_worker: usize) {
        let batch = &mut self.open_batches[target_worker];
        if batch.records.is_empty() {
            return;
        }
        batch.split = self.split;
        let packed = match &self.codec {
            Some(codec) if !self.local_workers.contains(&target_worker) => {
                if let Err(error) = (codec.encode)(batch, &mut self.encoded_batches[target_worker]) {
                    self.deferred_error.get_or_insert(error);
                }
                return;
            }
            Some(codec) if target_worker != self.worker_index => (codec.pack)(batch),
            _ => None,
        };
        self.local_batches[target_worker].push(match packed {
            Some(packed) => OutgoingBatch::Packed(packed),
            None => {
                let empty_batch = self.batch_pool.borrow_mut().pop().unwrap_or_default();
                OutgoingBatch::Moved(std::mem::replace(batch, empty_batch))
            }
        });
    }
}

impl<T: Send + 'static> PartitionBuffers<T> {
    /// Moves all buffered records to `outgoing_messages`, as at most one message for each worker. Fails if a batch could not be
    /// encoded during the tick.
    pub fn flush(&mut self, exchange_index: usize, outgoing_messages: &mut Vec<ExchangeMessage>) -> Result<()> {
        for target_worker in 0..self.worker_count() {
            self.complete_batch(target_worker);
            let batches = std::mem::take(&mut self.local_batches[target_worker]);
            let bytes = std::mem::take(&mut self.encoded_batches[target_worker]);
            let payload = if !batches.is_empty() {
                ExchangePayload::Batches(exchange_index, Box::new(batches))
            } else if !bytes.is_empty() {
                ExchangePayload::Encoded(exchange_index, bytes)
            } else {
                continue;
            };
            outgoing_messages.push(ExchangeMessage { source_worker: self.worker_index, target_worker, payload });
        }
        self.deferred_error.take().map_or(Ok(()), Err)
    }
}
