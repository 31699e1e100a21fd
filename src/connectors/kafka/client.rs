//! Blocking requests for topic metadata, partition offsets and consumer group offsets.

use std::thread;
use std::time::{Duration, Instant};

use rdkafka::consumer::{BaseConsumer, CommitMode, Consumer};
use rdkafka::error::{KafkaError, KafkaResult};
use rdkafka::{ClientConfig, Offset, TopicPartitionList};

use super::client_context::{KafkaClientContext, create_client};
use super::cluster::Cluster;
use super::native::{self, AclOperation, TopicDescription};
use crate::backoff::Backoff;
use crate::error::{Error, ErrorKind, Result};

/// The timeout of a request, including its retries, while the job starts.
pub(super) const REQUEST_TIMEOUT: Duration = Duration::from_secs(8);
/// The timeout of the first try. It is short, so that an authentication error is reported quickly.
const MIN_TRY_TIMEOUT: Duration = Duration::from_millis(500);
/// The delay is constant, because the timeout of each try already grows.
const RETRY_DELAY: Duration = Duration::from_millis(50);
const CLOSE_POLL_INTERVAL: Duration = Duration::from_millis(2);

/// The offset of one partition, with the metadata that was committed with it.
pub(super) struct OffsetAndMetadata {
    pub offset: i64,
    pub metadata: String,
}

/// A consumer that never joins a consumer group, although it can read and commit a group's offsets.
pub(super) struct ConsumerClient {
    pub consumer: BaseConsumer<KafkaClientContext>,
    group_id: Option<String>,
}

impl ConsumerClient {
    pub fn new(cluster: &Cluster, config: &ClientConfig) -> Result<Self> {
        Ok(Self { consumer: create_client(cluster, config)?, group_id: config.get("group.id").map(str::to_owned) })
    }

    /// Creates a client for the offsets of `group_id`.
    ///
    /// With the `isolation_level` `read_committed`, reading the offsets waits for open transactions that modify them.
    pub fn for_group(cluster: &Cluster, group_id: &str, isolation_level: &str) -> Result<Self> {
        // These two properties bound the duration of a commit, which has no timeout parameter.
        let mut config = cluster.build_config(&[("session.timeout.ms", "6000"), ("socket.timeout.ms", "10000")])?;
        config.set("group.id", group_id).set("enable.auto.commit", "false").set("isolation.level", isolation_level);
        Self::new(cluster, &config)
    }

    pub fn context(&self) -> &KafkaClientContext {
        self.consumer.context()
    }

    /// Delivers the queued log lines and errors to the client context.
    pub fn poll_events(&self) {
        // A poll handles one event, and returns `None` both for a log line and for an empty queue. Log lines have
        // priority, so an error is delivered only after all of them. `|` resets the flag on every iteration.
        while self.consumer.poll(Duration::ZERO).is_some() | self.context().take_logged_flag() {}
    }

    /// Calls `send_request` with a timeout for that try, until it succeeds, fails permanently, or `timeout` elapses.
    fn send_with_retries<T>(
        &self,
        resource: &str,
        timeout: Duration,
        mut send_request: impl FnMut(Duration) -> KafkaResult<T>,
    ) -> Result<T> {
        let started_at = Instant::now();
        let mut backoff = Backoff::new(RETRY_DELAY, RETRY_DELAY);
        loop {
            let elapsed = started_at.elapsed();
            let result = send_request(elapsed.min(timeout.saturating_sub(elapsed)).max(MIN_TRY_TIMEOUT));
            self.poll_events();
            match result.map_err(|error| self.context().convert_error(resource, &error)) {
                Ok(response) => {
                    self.context().clear_connection_error();
                    return Ok(response);
                }
                Err(error) if error.is_retryable() && started_at.elapsed() < timeout => {
                    thread::sleep(backoff.next_delay());
                }
                Err(error) => return Err(error),
            }
        }
    }

    /// Returns the number of partitions of `topic`.
    pub fn fetch_partition_count(&self, topic: &str, timeout: Duration) -> Result<i32> {
        self.send_with_retries(&format!("topic {topic}"), timeout, |try_timeout| {
            request_partition_count(self.consumer.client(), topic, try_timeout)
        })
    }

    /// Returns the id of `topic`, and the operations that its ACLs deny to the job.
    pub fn describe_topic(&self, topic: &str, timeout: Duration) -> Result<TopicDescription> {
        self.send_with_retries(&format!("topic {topic}"), timeout, |try_timeout| {
            native::describe_topic(self.consumer.client(), topic, try_timeout)
        })
    }

    /// Fails if `topic` does not exist, or if the broker reports that one of `required_operations` is denied.
    pub fn check_topic_access(&self, topic: &str, required_operations: &[AclOperation]) -> Result<()> {
        self.fetch_partition_count(topic, REQUEST_TIMEOUT)?;
        let description = self.describe_topic(topic, REQUEST_TIMEOUT)?;
        match description.denied_operations.iter().find(|operation| required_operations.contains(operation)) {
            Some(operation) => Err(Error::settings(format!(
                "no permission for topic {topic}; grant the job's Kafka user `{operation:?}` on it"
            ))),
            None => Ok(()),
        }
    }

    /// Returns the offset of each of `partitions` at `position`, which is `Beginning`, `End` or a timestamp.
    ///
    /// The offset is `None` if the partition has no message at or after the timestamp.
    pub fn fetch_offsets(
        &self,
        topic: &str,
        partitions: &[i32],
        position: Offset,
        timeout: Duration,
    ) -> Result<Vec<Option<i64>>> {
        if partitions.is_empty() {
            return Ok(Vec::new());
        }
        self.send_with_retries(&format!("topic {topic}"), timeout, |try_timeout| {
            let mut request = build_partition_list(topic, partitions);
            request.set_all_offsets(position)?;
            let response = self.consumer.offsets_for_times(request, try_timeout)?;
            Ok(extract_offsets(&response, topic, partitions)?.into_iter().map(|entry| Some(entry?.offset)).collect())
        })
    }

    /// Returns the offset of each of `partitions` at `boundary`, which is `Beginning` or `End`.
    pub fn fetch_boundary_offsets(
        &self,
        topic: &str,
        partitions: &[i32],
        boundary: Offset,
        timeout: Duration,
    ) -> Result<Vec<i64>> {
        let offsets: Option<Vec<i64>> = self.fetch_offsets(topic, partitions, boundary, timeout)?.into_iter().collect();
        offsets.ok_or_else(|| Error::io(format!("Kafka returned no offset for a partition of topic {topic}")))
    }

    /// Returns the group's committed offset for each of `partitions`.
    pub fn fetch_committed_offsets(&self, topic: &str, partitions: &[i32]) -> Result<Vec<Option<OffsetAndMetadata>>> {
        if partitions.is_empty() {
            return Ok(Vec::new());
        }
        self.send_with_retries(&self.format_group(), REQUEST_TIMEOUT, |try_timeout| {
            let response = self.consumer.committed_offsets(build_partition_list(topic, partitions), try_timeout)?;
            extract_offsets(&response, topic, partitions)
        })
    }

    /// Commits `offsets` for the group synchronously, without retries.
    pub fn commit_offsets(&self, offsets: &TopicPartitionList) -> Result<()> {
        self.send_with_retries(&self.format_group(), Duration::ZERO, |_| {
            self.consumer.commit(offsets, CommitMode::Sync)
        })
    }

    fn format_group(&self) -> String {
        format!("group {}", self.group_id.as_deref().unwrap_or_default())
    }
}

impl Drop for ConsumerClient {
    fn drop(&mut self) {
        // The `Drop` of `BaseConsumer` does the same, but polls only every 100 ms.
        if self.group_id.is_some() && self.consumer.close_queue().is_ok() {
            while !self.consumer.closed() {
                self.consumer.poll(CLOSE_POLL_INTERVAL);
            }
        }
    }
}

/// Sends one metadata request for the partition count of `topic`, which also fills the metadata cache of `client`.
pub(super) fn request_partition_count(
    client: &rdkafka::client::Client<KafkaClientContext>,
    topic: &str,
    timeout: Duration,
) -> KafkaResult<i32> {
    let metadata = client.fetch_metadata(Some(topic), timeout)?;
    let topic_metadata = metadata.topics().first().ok_or(KafkaError::NoMessageReceived)?;
    match topic_metadata.error() {
        Some(error) => Err(KafkaError::MetadataFetch(error.into())),
        None => Ok(topic_metadata.partitions().iter().map(|partition| partition.id() + 1).max().unwrap_or(0)),
    }
}

/// Adds the `offset` and `metadata` to commit for one partition to `offsets`.
pub(super) fn add_offset(
    offsets: &mut TopicPartitionList,
    topic: &str,
    partition: i32,
    offset: i64,
    metadata: &str,
) -> Result<()> {
    let mut entry = offsets.add_partition(topic, partition);
    entry.set_offset(Offset::Offset(offset)).map_err(|error| Error::from_source(ErrorKind::Io, error))?;
    entry.set_metadata(metadata);
    Ok(())
}

fn build_partition_list(topic: &str, partitions: &[i32]) -> TopicPartitionList {
    let mut list = TopicPartitionList::with_capacity(partitions.len());
    for partition in partitions {
        list.add_partition(topic, *partition);
    }
    list
}

/// Returns the offsets in `response` in the order of `partitions`. A successful response can contain failed entries.
fn extract_offsets(
    response: &TopicPartitionList,
    topic: &str,
    partitions: &[i32],
) -> KafkaResult<Vec<Option<OffsetAndMetadata>>> {
    let extract_offset = |partition: &i32| {
        let entry = response.find_partition(topic, *partition).ok_or(KafkaError::NoMessageReceived)?;
        entry.error()?;
        let Offset::Offset(offset) = entry.offset() else { return Ok(None) };
        Ok(Some(OffsetAndMetadata { offset, metadata: entry.metadata().to_owned() }))
    };
    partitions.iter().map(extract_offset).collect()
}
