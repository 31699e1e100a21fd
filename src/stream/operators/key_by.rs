//! The `key_by` operator.

use std::sync::Arc;

use crate::dataflow::{Batch, Codec, KeyedColumns, PartitionBuffers};
use crate::state::{Data, Key, KeyHash, KeyHasher};
use crate::stream::keyed_stream::KeyedRecord;
use crate::stream::{KeyedStream, Stream};

impl<T: Data> Stream<T> {
    /// Partitions the stream by the key that `key_selector` returns, so that stateful operators can follow.
    ///
    /// Each record is sent to the worker that owns its key. See [`KeyedStream`] for an example.
    #[doc(alias = "KeySelector")]
    pub fn key_by<K: Key>(self, key_selector: impl Fn(&T) -> K + Send + Sync + 'static) -> KeyedStream<K, T> {
        let key_selector = Arc::new(key_selector);
        let create_partitioner = move || {
            let key_selector = Arc::clone(&key_selector);
            let mut hasher = KeyHasher::default();
            let mut keyed_batch = Batch::default();
            // Three separate passes over the batch (select, hash, send) are about twice as fast as a single pass that
            // builds each keyed record on the stack.
            move |batch: &mut Batch<T>, buffers: &mut PartitionBuffers<KeyedRecord<K, T>>| {
                keyed_batch.take_metadata(batch);
                keyed_batch
                    .records
                    .extend(batch.records.drain(..).map(|record| (KeyHash::default(), key_selector(&record), record)));
                hasher.hash_each(keyed_batch.records.iter_mut().map(|(hash, key, _)| (&*key, hash)))?;
                let worker_count = buffers.worker_count();
                buffers.send_all(&mut keyed_batch, |(hash, ..)| hash.worker_index(worker_count));
                Ok(())
            }
        };
        let codec = Some(Codec::with_packing::<KeyedColumns<K, T>>());
        let stage = self.port.stage + 1;
        let mut port = self.plan.borrow_mut().add_exchange("key_by", &self.port, stage, codec, create_partitioner);
        port.properties.is_repartitioned = true;
        KeyedStream { records: Stream::new(&self.plan, port) }
    }
}
