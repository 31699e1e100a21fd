//! The consumer of one worker, and the partitions that are assigned to it.

use checkpoint_core::KafkaInput;

use crate::connectors::kafka::client::{ConsumerClient, REQUEST_TIMEOUT};
use crate::connectors::kafka::cluster::Cluster;
use crate::error::Result;
use crate::io::ConnectorContext;

const CONSUMER_DEFAULTS: [(&str, &str); 6] = [
    ("check.crcs", "true"),
    // Detecting the end of a partition, and resuming a paused one, both wait for the pending fetch request.
    ("fetch.wait.max.ms", "100"),
    // By default, librdkafka stops fetching for a second each time that its queue is full.
    ("fetch.queue.backoff.ms", "2"),
    // A message has about 400 bytes of overhead in librdkafka's queue, so most buffering is left to `FetchQueue`.
    ("queued.min.messages", "20000"),
    ("max.partition.fetch.bytes", "262144"),
    ("fetch.max.bytes", "4194304"),
];

/// The metadata of an input topic at the time when the reader was opened.
pub(super) struct TopicMetadata {
    pub name: String,
    pub id: Option<String>,
    pub partition_count: i32,
}

/// The immutable state that a reader shares with its background threads.
pub(super) struct PartitionAssignment {
    pub input: KafkaInput,
    pub with_headers: bool,
    pub context: ConnectorContext,
    pub cluster: Cluster,
    pub client: ConsumerClient,
    /// The topics in the order of `input.topics`. A topic index refers to this order.
    pub topics: Vec<TopicMetadata>,
}

impl PartitionAssignment {
    /// Creates the worker's consumer, and fetches the metadata of the topics of `input`.
    pub fn connect(input: &KafkaInput, with_headers: bool, context: &ConnectorContext) -> Result<Self> {
        let cluster = Cluster::new(&input.brokers, context);
        let mut config = cluster.build_config(&CONSUMER_DEFAULTS)?;
        config.set("auto.offset.reset", "error").set("enable.partition.eof", "true");
        // librdkafka rejects a `message.max.bytes` above `fetch.max.bytes`, and receives larger messages without it.
        config.remove("message.max.bytes");
        let client = ConsumerClient::new(&cluster, &config)?;
        let mut topics = Vec::new();
        for name in &input.topics {
            let partition_count = client.fetch_partition_count(name, REQUEST_TIMEOUT)?;
            let id = client.describe_topic(name, REQUEST_TIMEOUT)?.id;
            topics.push(TopicMetadata { name: name.clone(), id, partition_count });
        }
        Ok(Self { input: input.clone(), with_headers, context: context.clone(), cluster, client, topics })
    }

    /// Returns this worker's partitions of a topic. Increasing `partition_count` never reassigns a partition.
    pub fn select_partitions(&self, topic_index: usize, partition_count: i32) -> Vec<i32> {
        let ConnectorContext { worker: worker_index, workers: worker_count, .. } = self.context;
        (0..partition_count)
            .filter(|partition| (topic_index + *partition as usize) % worker_count == worker_index)
            .collect()
    }

    /// Returns the name of a partition for messages and metrics.
    pub fn format_partition(&self, topic_index: usize, partition: i32) -> String {
        format!("topic {}, partition {partition}", self.topics[topic_index].name)
    }

    /// Logs the `offset` at which reading a partition starts, and the `origin` of that offset.
    pub fn log_start_offset(&self, topic_index: usize, partition: i32, offset: i64, origin: &str) {
        let source = self.context.name.as_str();
        let topic = self.topics[topic_index].name.as_str();
        let partition_name = self.format_partition(topic_index, partition);
        tracing::info!(
            source,
            topic,
            partition,
            offset,
            "`{source}` reads {partition_name} from offset {offset} ({origin})"
        );
    }
}
