//! A simulated Kafka broker with fault injection, against which the real Kafka publisher runs its transactions.

use std::cell::RefCell;
use std::time::Duration;

use checkpoint_core::KafkaOutput;

use super::faults;
use super::record::KAFKA_SINK_NAME;
use crate::checkpoint::ProtocolRule;
use crate::connectors::Lines;
use crate::connectors::kafka::broker::{Broker, TransactionalProducer};
use crate::connectors::kafka::{CommitMarker, KafkaSink, block};
use crate::error::{Error, Result};
use crate::io::{ConnectorContext, Publisher};

/// Creates the real Kafka publisher, connected to the simulated broker.
pub fn create_publisher(context: &ConnectorContext) -> Result<Box<dyn Publisher>> {
    let output = KafkaOutput { brokers: String::new(), topic: "simulated".to_owned() };
    KafkaSink::<Lines>::new(output, Lines).create_publisher(SimulatedBroker, context)
}

/// Encodes `records` as the Kafka sink's writer would stage them.
pub fn encode_staged_block(records: &[u8]) -> Vec<u8> {
    let mut buffer = Vec::new();
    // The publisher compares this timestamp with the real clock. With the maximum, the commit marker never expires.
    block::write_block(records, i64::MAX, &mut buffer);
    buffer
}

struct SimulatedBroker;

impl Broker for SimulatedBroker {
    fn init_transactions(&self) -> Result<Box<dyn TransactionalProducer>> {
        let epoch = faults::send_write(format_args!("initialize the transactional id"), |world| {
            world.topic.producer_epoch += 1;
            Ok(world.topic.producer_epoch)
        })?;
        Ok(Box::new(SimulatedProducer { epoch, uncommitted_records: RefCell::default() }))
    }

    fn peek_commit_marker(&self) -> Result<Option<CommitMarker>> {
        faults::send_read(format_args!("read the Kafka commit marker"), |world| Ok(world.topic.commit_marker))
    }
}

struct SimulatedProducer {
    epoch: u64,
    uncommitted_records: RefCell<Vec<u8>>,
}

impl TransactionalProducer for SimulatedProducer {
    fn read_commit_marker(&self) -> Result<Option<CommitMarker>> {
        Ok(SimulatedBroker.peek_commit_marker()?.filter(|_| !ProtocolRule::KafkaCommitMarkerIsRead.is_disabled()))
    }

    fn begin_transaction(&self) -> Result<Duration> {
        // With a time limit of zero, each block of a segment is committed in a separate transaction.
        Ok(if fastrand::bool() { Duration::ZERO } else { Duration::MAX })
    }

    fn send_frames(&self, frames: &[u8]) -> Result<()> {
        self.uncommitted_records.borrow_mut().extend_from_slice(frames);
        Ok(())
    }

    fn commit_transaction(&self, marker: CommitMarker) -> Result<()> {
        let epoch = self.epoch;
        let records = self.uncommitted_records.take();
        faults::send_write(format_args!("commit a transaction with the marker {marker}"), move |world| {
            if epoch != world.topic.producer_epoch && !ProtocolRule::KafkaTransactionalIdFences.is_disabled() {
                return Err(Error::io("the producer is fenced"));
            }
            world.topic.commit_marker = Some(marker);
            world.oracle.on_records_published(KAFKA_SINK_NAME, &records);
            Ok(())
        })
    }
}
