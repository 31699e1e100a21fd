//! The Kafka sink.
//!
//! In exactly-once mode, messages are staged in the checkpoint and sent to Kafka only after it is committed. So no
//! transaction stays open across a checkpoint, and a transaction that times out is retried without data loss.

pub(crate) mod block;
pub(crate) mod broker;
pub(super) mod commit_marker;
mod constraints;
mod partitioner;
mod producer;
mod producer_config;
mod publisher;
mod topic;
mod writer;

use std::sync::Arc;

use checkpoint_core::KafkaOutput;

use self::broker::Broker;
use self::commit_marker::CommitMarkerStore;
use self::constraints::ConstraintsCache;
use self::producer::Producer;
use self::publisher::KafkaPublisher;
use self::topic::SinkTopic;
use self::writer::KafkaWriter;
use super::client::ConsumerClient;
use super::cluster::Cluster;
use super::native::AclOperation;
use crate::error::Result;
use crate::io::{ConnectorContext, Encode, Publisher, Sink, SinkWriter};

/// A sink that writes each record as one message of a Kafka topic.
pub struct KafkaSink<F> {
    output: KafkaOutput,
    format: Arc<F>,
    constraints_cache: Arc<ConstraintsCache>,
}

impl<F> KafkaSink<F> {
    /// Creates a sink that encodes records with `format` and writes them to `output`.
    pub fn new(output: KafkaOutput, format: impl Into<Arc<F>>) -> Self {
        Self { output, format: format.into(), constraints_cache: Arc::default() }
    }

    /// Creates the sink's publisher, which sends its transactions to `broker`.
    pub(crate) fn create_publisher(
        &self,
        broker: impl Broker + 'static,
        context: &ConnectorContext,
    ) -> Result<Box<dyn Publisher>> {
        Ok(Box::new(KafkaPublisher::new(self.to_sink_topic(context), Box::new(broker), context)?))
    }

    fn to_sink_topic(&self, context: &ConnectorContext) -> SinkTopic {
        SinkTopic {
            cluster: Cluster::new(&self.output.brokers, context),
            name: self.output.topic.clone(),
            constraints_cache: Arc::clone(&self.constraints_cache),
        }
    }
}

impl<T, F: Encode<T>> Sink<T> for KafkaSink<F> {
    fn writer(&self, context: &ConnectorContext) -> Result<Box<dyn SinkWriter<T>>> {
        let topic = self.to_sink_topic(context);
        let producer = if topic.is_exactly_once() { None } else { Some(Producer::connect_non_transactional(&topic)?) };
        Ok(Box::new(KafkaWriter::new(Arc::clone(&self.format), topic.get_constraints()?, producer, &context.name)))
    }

    fn publisher(&self, context: &ConnectorContext) -> Result<Option<Box<dyn Publisher>>> {
        // At-least-once mode also needs a publisher, for the segments of a checkpoint from exactly-once mode.
        self.create_publisher(self.to_sink_topic(context), context).map(Some)
    }

    fn check(&self, context: &ConnectorContext) -> Result<()> {
        let topic = self.to_sink_topic(context);
        let client = ConsumerClient::new(&topic.cluster, &topic.cluster.build_config(&[])?)?;
        if !topic.is_exactly_once() {
            return client.check_topic_access(&topic.name, &[AclOperation::Write]);
        }
        // The commit marker is stored as an offset, and committing an offset requires `Read` on its topic.
        client.check_topic_access(&topic.name, &[AclOperation::Write, AclOperation::Read])?;
        CommitMarkerStore::peek_marker(&topic)?;
        // The check has a separate transactional id, so that it does not fence a running job.
        Producer::connect_transactional(&topic, &format!("{}:check", topic.transactional_id()))?;
        Ok(())
    }
}
