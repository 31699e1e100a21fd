//! The record of how much a sink has published, which is committed in the same transaction as the messages.
//!
//! It is stored as the metadata of an offset for partition 0 of the topic, in a group that only this sink uses.

use std::fmt::{self, Display};

use rdkafka::TopicPartitionList;
use rdkafka::consumer::Consumer;

use super::producer::{Producer, TransactionOutcome};
use super::topic::SinkTopic;
use crate::connectors::kafka::client::{ConsumerClient, add_offset};
use crate::error::{Error, Result};
use crate::io::SegmentId;

const MARKER_PARTITION: i32 = 0;

/// States that all segments before `segment`, and the first `published_bytes` of `segment`, are published.
///
/// It is stored as `<segment>+<published_bytes>`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct CommitMarker {
    pub segment: SegmentId,
    pub published_bytes: u64,
}

impl CommitMarker {
    fn parse(metadata: &str) -> Option<Self> {
        let (segment, published_bytes) = metadata.split_once('+')?;
        Some(Self { segment: segment.parse().ok()?, published_bytes: published_bytes.parse().ok()? })
    }
}

impl Display for CommitMarker {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}+{}", self.segment, self.published_bytes)
    }
}

/// A client for the consumer group that stores the commit marker of one sink.
pub(super) struct CommitMarkerStore {
    client: ConsumerClient,
    topic: String,
}

impl CommitMarkerStore {
    /// Opens a store whose reads wait for pending transactions, so they are final once the producer is initialized.
    pub fn open(topic: &SinkTopic) -> Result<Self> {
        Self::with_isolation_level(topic, "read_committed")
    }

    /// Returns the last committed marker. This neither fences a running job nor waits for a crashed job's transaction.
    pub fn peek_marker(topic: &SinkTopic) -> Result<Option<CommitMarker>> {
        Self::with_isolation_level(topic, "read_uncommitted")?.read_marker()
    }

    fn with_isolation_level(topic: &SinkTopic, isolation_level: &str) -> Result<Self> {
        let client = ConsumerClient::for_group(&topic.cluster, &topic.transactional_id(), isolation_level)?;
        Ok(Self { client, topic: topic.name.clone() })
    }

    /// Returns the marker, or `None` if there is none or another application has overwritten it.
    pub fn read_marker(&self) -> Result<Option<CommitMarker>> {
        let commit = self.client.fetch_committed_offsets(&self.topic, &[MARKER_PARTITION])?.pop().flatten();
        Ok(commit.and_then(|commit| CommitMarker::parse(&commit.metadata)))
    }

    /// Commits the open transaction of `producer` atomically with `marker`.
    pub fn commit_with_marker(&self, producer: &Producer, marker: CommitMarker) -> Result<()> {
        self.end_transaction(producer, &marker.to_string(), TransactionOutcome::Commit)
    }

    /// Aborts an empty transaction on the group, which discards all pending offsets of the same transactional id.
    pub fn abort_pending_offsets(&self, producer: &Producer) -> Result<()> {
        producer.begin_transaction()?;
        self.end_transaction(producer, "", TransactionOutcome::Abort)
    }

    fn end_transaction(&self, producer: &Producer, metadata: &str, outcome: TransactionOutcome) -> Result<()> {
        self.client.poll_events();
        let mut offsets = TopicPartitionList::with_capacity(1);
        add_offset(&mut offsets, &self.topic, MARKER_PARTITION, 0, metadata)?;
        let Some(group) = self.client.consumer.group_metadata() else {
            return Err(Error::io("the client for the commit marker has no `group.id`"));
        };
        producer.end_transaction(offsets, group, outcome)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fuzz_commit_markers() {
        crate::fuzz::check_text_parser(&["1700000000000-0000beef-002-000000017-003-000001+4096"], |metadata| {
            let Some(marker) = CommitMarker::parse(metadata) else { return false };
            assert_eq!(CommitMarker::parse(&marker.to_string()), Some(marker));
            true
        });
    }
}
