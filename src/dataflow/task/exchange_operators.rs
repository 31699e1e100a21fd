//! The two operators of an exchange, which send records to a later stage and receive them there.

use super::operator::{Operator, Tick};
use super::output_port::OutputPort;
use crate::dataflow::batch::Batch;
use crate::dataflow::exchange::{BatchReceiver, PartitionBuffers, Partitioner};
use crate::error::Result;

/// Partitions its input, and adds the resulting messages to the outgoing_messages at the end of each tick.
pub struct ExchangeWriter<I, O> {
    pub exchange_index: usize,
    pub partitioner: Box<dyn Partitioner<I, O>>,
    pub buffers: PartitionBuffers<O>,
}

impl<I: 'static, O: 'static> ExchangeWriter<I, O> {
    pub fn write_batch(&mut self, batch: &mut Batch<I>) -> Result<()> {
        self.partitioner.partition_batch(batch, &mut self.buffers)
    }
}

impl<I: 'static, O: Send + 'static> Operator for ExchangeWriter<I, O> {
    fn on_tick_end(&mut self, tick: &mut Tick) -> Result<()> {
        self.partitioner.finish_tick(&mut self.buffers);
        self.buffers.flush(self.exchange_index, &mut tick.outgoing_messages)
    }
}

/// Takes the messages of one exchange from the incoming_messages, and pushes their records to the next operator.
pub struct ExchangeReader<T> {
    pub exchange_index: usize,
    pub receiver: BatchReceiver<T>,
    pub output: OutputPort<T>,
}

impl<T: 'static> Operator for ExchangeReader<T> {
    fn on_tick_end(&mut self, tick: &mut Tick) -> Result<()> {
        let mut messages: Vec<_> = tick
            .incoming_messages
            .extract_if(.., |message| message.exchange_index() == Some(self.exchange_index))
            .collect();
        // A file's blocks are assigned to the workers in index order, so this sort restores the order of its records.
        messages.sort_by_key(|message| message.source_worker);
        for message in messages {
            self.receiver.for_each_batch(message.payload, |batch| self.output.push(batch))?;
        }
        Ok(())
    }
}
