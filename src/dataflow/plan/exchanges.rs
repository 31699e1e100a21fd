//! Adds exchanges to a plan. An exchange moves records to a later stage, and possibly to other workers.

use std::rc::Rc;
use std::sync::Arc;

use super::graph::Plan;
use super::node::Port;
use crate::dataflow::exchange::{BatchPool, BatchReceiver, Codec, PartitionBuffers, Partitioner};
use crate::dataflow::task::{ExchangeReader, ExchangeWriter};
use crate::error::{Error, Result};

impl Plan {
    /// Adds a node that sends the records of `input` to the later stage `output_stage`, and returns its output port.
    ///
    /// If `codec` is `None`, the partitioner must keep every record on the worker that it is on.
    pub fn add_exchange<I: 'static, O: Send + 'static, P: Partitioner<I, O>>(
        &mut self,
        kind: &'static str,
        input: &Port,
        output_stage: usize,
        codec: Option<Codec<O>>,
        create_partitioner: impl Fn() -> P + Send + Sync + 'static,
    ) -> Port {
        let exchange_index = self.exchange_count;
        self.exchange_count += 1;
        let node_index = self.add_node(kind, None, &[input]);
        self.nodes[node_index].stage = output_stage;
        let output = self.add_port(node_index);
        self.serialization_checks.extend(codec.as_ref().map(|codec| codec.serialization_check));

        let input_port_id = input.id;
        let input_stage = input.stage;
        let output_port_id = output.id;
        let codec = codec.map(Arc::new);
        self.set_build_fn(node_index, move |builder| {
            let batch_pool = BatchPool::default();
            let buffers = PartitionBuffers::new(
                builder.worker_index,
                builder.worker_count,
                builder.environment.local_workers.clone(),
                codec.clone(),
                Rc::clone(&batch_pool),
            );
            let writer = ExchangeWriter { exchange_index, partitioner: Box::new(create_partitioner()), buffers };
            let writer = builder.add_operator_to_stage(input_stage, writer);
            builder.connect(input_port_id, move |batch| writer.borrow_mut().write_batch(batch));

            let receiver = BatchReceiver::new(codec.clone(), batch_pool);
            let output = builder.output_port(output_port_id);
            builder.add_operator(ExchangeReader { exchange_index, receiver, output });
            Ok(())
        });
        output
    }

    /// Fails if an exchange has a record type whose values serialization could change.
    pub fn check_records_serializable(&self) -> Result<()> {
        match self.serialization_checks.iter().find_map(|check| check()) {
            Some(message) => Err(Error::settings(message)),
            None => Ok(()),
        }
    }
}
