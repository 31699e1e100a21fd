//! Creates, writes and reads the topics of a test.

use std::time::{Duration, Instant};

use rdkafka::admin::{AdminOptions, NewPartitions, NewTopic, TopicReplication};
use rdkafka::consumer::{BaseConsumer, CommitMode, Consumer};
use rdkafka::error::KafkaError;
use rdkafka::message::OwnedMessage;
use rdkafka::producer::{BaseProducer, BaseRecord, Producer};
use rdkafka::{Message, Offset, TopicPartitionList};

use super::broker::{
    BROKER_TIMEOUT, block_on, build_client_config, create_admin_client, flush_producer, generate_unique_name,
};
use crate::job_support::{sort_lines, wait_until};
use crate::support::get_service_variable;

const OFFSET_REQUEST_TIMEOUT: Duration = Duration::from_secs(2);

pub struct Topic {
    pub name: String,
    pub partition_count: i32,
    /// Queries end offsets, which include the records of open transactions.
    read_uncommitted_client: BaseConsumer,
    /// Queries last stable offsets.
    read_committed_client: BaseConsumer,
}

fn create_consumer(group_id: &str, isolation_level: &str) -> BaseConsumer {
    let mut config = build_client_config();
    config.set("group.id", group_id).set("isolation.level", isolation_level).set("enable.auto.commit", "false");
    config.set("enable.partition.eof", "true").set("fetch.wait.max.ms", "10").set("fetch.queue.backoff.ms", "5");
    config.create().unwrap()
}

fn create_offset_client(isolation_level: &str) -> BaseConsumer {
    build_client_config().set("isolation.level", isolation_level).create().unwrap()
}

impl Topic {
    /// Creates a topic with a unique name.
    pub fn new(partition_count: i32) -> Self {
        Self::with_config(partition_count, &[])
    }

    pub fn with_config(partition_count: i32, topic_config: &[(&str, &str)]) -> Self {
        Self::with_name(&generate_unique_name("topic"), partition_count, topic_config)
    }

    pub fn with_name(name: &str, partition_count: i32, topic_config: &[(&str, &str)]) -> Self {
        let mut request = NewTopic::new(name, partition_count, TopicReplication::Fixed(1));
        for (key, value) in topic_config {
            request = request.set(key, value);
        }
        let topic = Self {
            name: name.to_owned(),
            partition_count,
            read_uncommitted_client: create_offset_client("read_uncommitted"),
            read_committed_client: create_offset_client("read_committed"),
        };
        block_on(create_admin_client().create_topics([&request], &AdminOptions::new())).unwrap().remove(0).unwrap();
        topic.wait_for_leaders();
        topic
    }

    /// Deletes the topic and creates an empty one with the same name.
    pub fn recreate_topic(&mut self) {
        block_on(create_admin_client().delete_topics(&[&self.name], &AdminOptions::new())).unwrap().remove(0).unwrap();
        *self = Self::with_name(&self.name, self.partition_count, &[]);
    }

    pub fn increase_partition_count(&mut self, partition_count: i32) {
        let request = NewPartitions::new(&self.name, partition_count as usize);
        block_on(create_admin_client().create_partitions([&request], &AdminOptions::new())).unwrap().remove(0).unwrap();
        self.partition_count = partition_count;
        self.wait_for_leaders();
    }

    pub fn delete_records_before(&self, partition: i32, offset: i64) {
        let mut offsets = TopicPartitionList::new();
        offsets.add_partition_offset(&self.name, partition, Offset::Offset(offset)).unwrap();
        let results = block_on(create_admin_client().delete_records(&offsets, &AdminOptions::new())).unwrap();
        results.elements()[0].error().unwrap();
    }

    /// Returns the `kafka://` URL of the topic, followed by `suffix`, which is usually a query string.
    pub fn format_url(&self, suffix: &str) -> String {
        format!("kafka://{}/{}{suffix}", get_service_variable("TEST_KAFKA"), self.name)
    }

    /// Fetches the offset after the last record of each partition.
    pub fn fetch_end_offsets(&self) -> Vec<i64> {
        self.fetch_high_offsets(&self.read_uncommitted_client)
    }

    /// Fetches the last stable offset of each partition: the start of its first open transaction, or its end offset.
    pub fn fetch_stable_offsets(&self) -> Vec<i64> {
        self.fetch_high_offsets(&self.read_committed_client)
    }

    pub fn has_open_transaction(&self) -> bool {
        let end_offsets = self.fetch_end_offsets();
        let stable_offsets = self.fetch_stable_offsets();
        stable_offsets.iter().zip(&end_offsets).any(|(stable_offset, end_offset)| stable_offset < end_offset)
    }

    pub fn wait_for_transactions(&self) {
        wait_until("no transaction is open", || !self.has_open_transaction());
    }

    fn wait_for_leaders(&self) {
        self.fetch_end_offsets();
    }

    /// Fetches the highest offset that `client` may read in each partition. Retries until every partition has a leader.
    fn fetch_high_offsets(&self, client: &BaseConsumer) -> Vec<i64> {
        let mut offsets = None;
        wait_until("every partition has a leader", || {
            let metadata = client.fetch_metadata(Some(&self.name), OFFSET_REQUEST_TIMEOUT);
            if metadata.is_ok_and(|metadata| metadata.topics()[0].partitions().len() == self.partition_count as usize) {
                let fetch_offset =
                    |partition| Some(client.fetch_watermarks(&self.name, partition, OFFSET_REQUEST_TIMEOUT).ok()?.1);
                offsets = (0..self.partition_count).map(fetch_offset).collect();
            }
            offsets.is_some()
        });
        offsets.unwrap()
    }

    pub fn build_record<'a>(&'a self, partition: i32, value: &'a [u8]) -> BaseRecord<'a, [u8], [u8]> {
        BaseRecord::to(&self.name).partition(partition).payload(value)
    }

    /// Sends `records` through a producer with `producer_config`, and asserts that the broker has appended them all.
    pub fn send_records<'a>(
        &self,
        producer_config: &[(&str, &str)],
        records: impl IntoIterator<Item = BaseRecord<'a, [u8], [u8]>>,
    ) {
        let mut config = build_client_config();
        config.set("enable.idempotence", "true").set("queue.buffering.max.messages", "0");
        config.extend(producer_config.iter().map(|(key, value)| (key.to_string(), value.to_string())));
        let producer: BaseProducer = config.create().unwrap();
        let previous_offset_sum: i64 = self.fetch_end_offsets().iter().sum();
        producer.client().fetch_metadata(Some(&self.name), BROKER_TIMEOUT).unwrap();
        let mut record_count = 0;
        for record in records {
            producer.send(record).map_err(|(error, _)| error).unwrap();
            record_count += 1;
        }
        flush_producer(&producer);
        assert_eq!(self.fetch_end_offsets().iter().sum::<i64>() - previous_offset_sum, record_count);
    }

    pub fn send_to_partition(&self, partition: i32, values: &[String]) {
        self.send_records(&[], values.iter().map(|value| self.build_record(partition, value.as_bytes())));
    }

    /// Sends `values` to the partitions in round-robin order.
    pub fn send_values(&self, values: &[String]) {
        let assignments = values.iter().zip((0..self.partition_count).cycle());
        self.send_records(&[], assignments.map(|(value, partition)| self.build_record(partition, value.as_bytes())));
    }

    /// Reads all committed messages, in offset order within each partition.
    pub fn read_messages(&self) -> Vec<OwnedMessage> {
        let consumer = create_consumer("reader", "read_committed");
        let mut assignment = self.build_partition_list();
        assignment.set_all_offsets(Offset::Offset(0)).unwrap();
        consumer.fetch_metadata(Some(&self.name), BROKER_TIMEOUT).unwrap();
        consumer.assign(&assignment).unwrap();
        let mut messages = Vec::new();
        let mut remaining_partitions: Vec<_> = (0..self.partition_count).collect();
        let started_at = Instant::now();
        while !remaining_partitions.is_empty() {
            assert!(started_at.elapsed() < BROKER_TIMEOUT, "timed out reading the topic {}", self.name);
            match consumer.poll(Duration::from_millis(100)) {
                Some(Ok(message)) => messages.push(message.detach()),
                Some(Err(KafkaError::PartitionEOF(finished_partition))) => {
                    remaining_partitions.retain(|partition| *partition != finished_partition);
                }
                _ => {}
            }
        }
        messages
    }

    /// Waits until at least `min_count` messages are committed, and returns all committed values in ascending order.
    pub fn wait_for_values(&self, min_count: usize) -> Vec<String> {
        let mut messages = Vec::new();
        wait_until(&format!("the topic has {min_count} committed messages"), || {
            messages = self.read_messages();
            messages.len() >= min_count
        });
        sort_lines(messages.iter().map(|message| String::from_utf8(message.payload().unwrap().to_vec()).unwrap()))
    }

    /// Fetches the offset that the consumer group `group_id` has committed for each partition.
    pub fn fetch_committed_offsets(&self, group_id: &str) -> Vec<Option<i64>> {
        let consumer = create_consumer(group_id, "read_uncommitted");
        let offsets = consumer.committed_offsets(self.build_partition_list(), BROKER_TIMEOUT).unwrap();
        offsets.elements().iter().map(|entry| entry.offset().to_raw().filter(|offset| *offset >= 0)).collect()
    }

    /// Commits `offset` for the consumer group `group_id`, as another application would.
    pub fn commit_offset(&self, group_id: &str, partition: i32, offset: i64) {
        let consumer = create_consumer(group_id, "read_committed");
        let mut offsets = TopicPartitionList::new();
        offsets.add_partition_offset(&self.name, partition, Offset::Offset(offset)).unwrap();
        wait_until("the offset commit succeeds", || consumer.commit(&offsets, CommitMode::Sync).is_ok());
    }

    fn build_partition_list(&self) -> TopicPartitionList {
        let mut partitions = TopicPartitionList::new();
        partitions.add_partition_range(&self.name, 0, self.partition_count - 1);
        partitions
    }
}
