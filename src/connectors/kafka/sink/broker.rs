//! The publisher's interface to Kafka. The simulation implements it with a fake broker.

use std::time::Duration;

use super::commit_marker::{CommitMarker, CommitMarkerStore};
use super::producer::Producer;
use super::topic::SinkTopic;
use crate::error::Result;

/// Access to the topic and the commit marker of one sink.
pub trait Broker: Send {
    /// Initializes the sink's transactional id, which fences the previous producer and completes its transaction.
    fn init_transactions(&self) -> Result<Box<dyn TransactionalProducer>>;

    /// Returns the last committed marker without fencing any producer.
    fn peek_commit_marker(&self) -> Result<Option<CommitMarker>>;
}

/// A producer that has initialized the sink's transactional id.
pub trait TransactionalProducer: Send {
    /// Returns the last committed marker.
    fn read_commit_marker(&self) -> Result<Option<CommitMarker>>;

    /// Begins a transaction, and returns the timeout after which the broker aborts it.
    fn begin_transaction(&self) -> Result<Duration>;

    /// Adds the framed messages in `frames` to the open transaction.
    fn send_frames(&self, frames: &[u8]) -> Result<()>;

    /// Commits the open transaction atomically with `marker`.
    fn commit_transaction(&self, marker: CommitMarker) -> Result<()>;
}

impl Broker for SinkTopic {
    fn init_transactions(&self) -> Result<Box<dyn TransactionalProducer>> {
        let marker_store = CommitMarkerStore::open(self)?;
        let producer = Producer::connect_transactional(self, &self.transactional_id())?;
        Ok(Box::new(KafkaTransactionalProducer {
            producer,
            marker_store,
            sink_name: self.cluster.connector_name.clone(),
        }))
    }

    fn peek_commit_marker(&self) -> Result<Option<CommitMarker>> {
        CommitMarkerStore::peek_marker(self)
    }
}

struct KafkaTransactionalProducer {
    producer: Producer,
    marker_store: CommitMarkerStore,
    sink_name: String,
}

impl TransactionalProducer for KafkaTransactionalProducer {
    fn read_commit_marker(&self) -> Result<Option<CommitMarker>> {
        // A broker that crashes during a transaction can leave the marker's offset pending forever, and reads then time
        // out. Initializing the transactional id has completed all committed transactions, so aborting is safe.
        self.marker_store.read_marker().or_else(|error| {
            if !error.is_retryable() || self.marker_store.abort_pending_offsets(&self.producer).is_err() {
                return Err(error);
            }
            tracing::warn!(
                sink = %self.sink_name,
                %error,
                "aborted the pending offsets of an earlier Kafka transaction, after: {error}"
            );
            self.marker_store.read_marker()
        })
    }

    fn begin_transaction(&self) -> Result<Duration> {
        self.producer.begin_transaction()?;
        Ok(self.producer.transaction_timeout())
    }

    fn send_frames(&self, frames: &[u8]) -> Result<()> {
        self.producer.send_frames(frames)
    }

    fn commit_transaction(&self, marker: CommitMarker) -> Result<()> {
        self.marker_store.commit_with_marker(&self.producer, marker)
    }
}
