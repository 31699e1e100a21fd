//! The `rebalance` operator.

use crate::dataflow::{Batch, Codec, PartitionBuffers};
use crate::state::Data;
use crate::stream::Stream;

impl<T: Data> Stream<T> {
    /// Distributes the records round-robin over all workers. It does not preserve their order.
    ///
    /// Use it before an expensive operator when the input has fewer partitions than the job has workers.
    ///
    /// ```
    /// # use stream_job::prelude::*;
    /// fn score_documents(documents: Stream<Text>, compute_score: fn(Text) -> f64) -> Stream<f64> {
    ///     documents.rebalance().map(compute_score)
    /// }
    /// ```
    #[doc(alias("shuffle", "rescale"))]
    pub fn rebalance(self) -> Self {
        let create_partitioner = || {
            let mut target_worker = 0;
            move |batch: &mut Batch<T>, buffers: &mut PartitionBuffers<T>| {
                buffers.set_split(batch.split);
                for (index, record) in batch.records.drain(..).enumerate() {
                    target_worker = (target_worker + 1) % buffers.worker_count();
                    buffers.send(target_worker, record, batch.timestamps.get(index).copied());
                }
                Ok(())
            }
        };
        let codec = Some(Codec::new());
        let stage = self.port.stage + 1;
        let port = self.plan.borrow_mut().add_exchange("rebalance", &self.port, stage, codec, create_partitioner);
        Self::new(&self.plan, port)
    }
}
