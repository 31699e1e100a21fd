//! The `union` operator, on which the other operators with two inputs are built.

use crate::dataflow::{Batch, PartitionBuffers};
use crate::error::Result;
use crate::stream::Stream;

impl<T: Send + 'static> Stream<T> {
    /// Merges two streams of the same type. The order within each stream is preserved, and the order between the two
    /// is unspecified.
    ///
    /// Either both streams must have timestamps, or neither.
    ///
    /// ```
    /// # use stream_job::prelude::*;
    /// fn read_all_orders(job: &Job, web: &Input, shops: &Input) -> Stream<Text> {
    ///     job.source("web", web, Lines).union(job.source("shops", shops, Lines))
    /// }
    /// ```
    pub fn union(self, other: Self) -> Self {
        self.merge_streams("union", other)
    }

    /// Merges two streams in a node of the given `kind`. Adds a validation error if only one of them has timestamps.
    pub(crate) fn merge_streams(self, kind: &'static str, other: Self) -> Self {
        if self.port.properties.watermark_index.is_some() != other.port.properties.watermark_index.is_some() {
            self.plan.borrow_mut().add_validation_error(format!(
                "one side of a `{kind}` has timestamps and the other does not; assign timestamps to both"
            ));
        }
        self.merge_streams_unchecked(kind, other)
    }

    /// Merges two streams in a node of the given `kind`. The next operator must accept a mix of batches with and
    /// without timestamps.
    pub(super) fn merge_streams_unchecked(self, kind: &'static str, other: Self) -> Self {
        let stage = self.port.stage.max(other.port.stage);
        let left = self.move_to_stage(stage);
        let right = other.move_to_stage(stage);
        let mut plan = left.plan.borrow_mut();
        let node_index = plan.add_node(kind, None, &[&left.port, &right.port]);
        let output = plan.add_port(node_index);
        let input_ids = [left.port.id, right.port.id];
        let output_id = output.id;
        plan.set_build_fn(node_index, move |builder| {
            for input_id in input_ids {
                let output_port = builder.output_port(output_id);
                builder.connect(input_id, move |batch: &mut Batch<T>| output_port.push(batch));
            }
            Ok(())
        });
        Self::new(&left.plan, output)
    }

    /// Buffers the records on their current worker until `stage`, so that they can be merged with a stream that has
    /// passed through more exchanges.
    pub(super) fn move_to_stage(self, stage: usize) -> Self {
        if self.port.stage == stage {
            return self;
        }
        let create_partitioner = || send_to_same_worker::<T>;
        let port = self.plan.borrow_mut().add_exchange("hold", &self.port, stage, None, create_partitioner);
        Self::new(&self.plan, port)
    }
}

fn send_to_same_worker<T>(batch: &mut Batch<T>, buffers: &mut PartitionBuffers<T>) -> Result<()> {
    buffers.set_split(batch.split);
    for (index, record) in batch.records.drain(..).enumerate() {
        buffers.send(buffers.worker_index, record, batch.timestamps.get(index).copied());
    }
    Ok(())
}
