//! The Kafka source.
//!
//! Each worker has its own consumer and a static assignment of partitions. Offsets are restored from the checkpoint,
//! never from the consumer group.

mod assignment;
mod consumer_group;
mod fetch_queue;
mod fetcher;
mod partition_discovery;
mod position;
mod reader;
mod start_offsets;

use checkpoint_core::KafkaInput;

use self::assignment::PartitionAssignment;
use self::consumer_group::ConsumerGroup;
pub use self::position::KafkaPosition;
pub use self::reader::KafkaReader;
use super::cluster::Cluster;
use super::native::AclOperation;
use crate::error::Result;
use crate::io::{ConnectorContext, RawBatch, Source};

/// A source of the undecoded messages of one or more Kafka topics.
pub struct KafkaSource {
    input: KafkaInput,
    with_headers: bool,
    group: ConsumerGroup,
}

impl KafkaSource {
    /// Creates a source for `input`. Parsing headers is costly, so messages have them only if `with_headers` is set.
    pub fn new(input: KafkaInput, with_headers: bool) -> Self {
        Self { input, with_headers, group: ConsumerGroup::default() }
    }

    fn to_cluster(&self, context: &ConnectorContext) -> Cluster {
        Cluster::new(&self.input.brokers, context)
    }
}

impl Source for KafkaSource {
    type Record = RawBatch;
    type Position = KafkaPosition;
    type Reader = KafkaReader;

    fn open(&self, context: &ConnectorContext, mut positions: Vec<KafkaPosition>) -> Result<KafkaReader> {
        let assignment = PartitionAssignment::connect(&self.input, self.with_headers, context)?;
        let partitions = start_offsets::create_partition_queues(&assignment, &self.group, &positions)?;
        // Worker 0 keeps the positions of topics that were removed from the URL, so that they resume if added back.
        positions.retain(|position| context.worker == 0 && !self.input.topics.contains(&position.topic));
        KafkaReader::start(assignment, partitions, positions)
    }

    fn committed(&self, context: &ConnectorContext, mut positions: Vec<KafkaPosition>) -> Result<()> {
        positions.retain(|position| self.input.topics.contains(&position.topic));
        self.group.commit_positions(&self.to_cluster(context), &positions)
    }

    fn find_previous_run(&self, context: &ConnectorContext) -> Result<Option<String>> {
        self.group.find_commit_of_job(&self.to_cluster(context), &self.input.topics)
    }

    fn check(&self, context: &ConnectorContext) -> Result<()> {
        let client = self.group.get_or_create_client(&self.to_cluster(context))?;
        for topic in &self.input.topics {
            client.check_topic_access(topic, &[AclOperation::Read])?;
        }
        // This checks the permission to read the group's offsets.
        self.find_previous_run(context)?;
        Ok(())
    }
}
