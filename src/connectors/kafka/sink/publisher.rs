//! Publishes segments exactly once, with one transactional id for the entire sink.
//!
//! Only the producer that has last initialized that id can advance the commit marker, and each producer reads the
//! marker after initializing the id. So every publisher, even that of a fenced run, resumes exactly where the last
//! committed transaction ended.

use std::io::{BufReader, Read};
use std::time::{Duration, Instant};

use checkpoint_core::options::kafka::{EXPIRED_MARKER_PROPERTY, ExpiredMarkerPolicy};

use super::block::SegmentBlockReader;
use super::broker::{Broker, TransactionalProducer};
use super::commit_marker::CommitMarker;
use super::topic::SinkTopic;
use crate::error::{Error, ErrorKind, Result};
use crate::io::{CheckpointId, ConnectorContext, Publisher, Segment};
use crate::time::now_millis;

const MAX_TRANSACTION_BYTES: u64 = 32 << 20;
/// The marker is committed again at this interval, because Kafka expires unchanged offsets, by default after 7 days.
const MARKER_REFRESH_INTERVAL: Duration = Duration::from_secs(600);
/// The shortest offset retention that is assumed: one day, the default of brokers before 2.0.
const MIN_OFFSET_RETENTION_MILLIS: i64 = 86_400_000;

pub(super) struct KafkaPublisher {
    topic: SinkTopic,
    broker: Box<dyn Broker>,
    context: ConnectorContext,
    expired_marker_policy: ExpiredMarkerPolicy,
    /// It is dropped after any error. The next producer determines the outcome of the transaction from the marker.
    producer: Option<Box<dyn TransactionalProducer>>,
    /// The highest marker that is known to be committed. It stays valid if the marker's group is deleted.
    marker: Option<CommitMarker>,
    last_commit_at: Option<Instant>,
    /// The size limit of the next transaction. It shrinks after a failure, in case the transaction timed out.
    transaction_limit_bytes: u64,
}

impl KafkaPublisher {
    pub fn new(topic: SinkTopic, broker: Box<dyn Broker>, context: &ConnectorContext) -> Result<Self> {
        let expired_marker_policy = match topic.cluster.get_property(EXPIRED_MARKER_PROPERTY) {
            Some(value) => value.parse::<ExpiredMarkerPolicy>().map_err(|error| {
                Error::from_source(ErrorKind::Settings, error)
                    .context(format_args!("invalid `{EXPIRED_MARKER_PROPERTY}`"))
            })?,
            None => ExpiredMarkerPolicy::default(),
        };
        Ok(Self {
            topic,
            broker,
            context: context.clone(),
            expired_marker_policy,
            producer: None,
            marker: None,
            last_commit_at: None,
            transaction_limit_bytes: MAX_TRANSACTION_BYTES,
        })
    }

    /// Calls `operation` with the current producer or a new one, and keeps the producer only if it succeeds.
    fn run_with_producer(
        &mut self,
        operation: impl FnOnce(&mut Self, &dyn TransactionalProducer) -> Result<()>,
    ) -> Result<()> {
        let producer = match self.producer.take() {
            Some(producer) => producer,
            None => self.init_producer().map_err(|error| Error::from_source(ErrorKind::Io, error))?,
        };
        if let Some(marker) = self.marker {
            self.context.check_not_fenced(marker.segment)?;
        }
        operation(self, &*producer)?;
        self.producer = Some(producer);
        Ok(())
    }

    fn init_producer(&mut self) -> Result<Box<dyn TransactionalProducer>> {
        let producer = self.broker.init_transactions()?;
        self.marker = self.marker.max(producer.read_commit_marker()?);
        Ok(producer)
    }

    fn is_published(&self, segment: &Segment) -> bool {
        self.marker >= Some(CommitMarker { segment: segment.id(), published_bytes: segment.size() })
    }

    /// Publishes the blocks of `segment` that come after the commit marker, in one or more transactions.
    fn publish_remaining_blocks(&mut self, producer: &dyn TransactionalProducer, segment: &Segment) -> Result<()> {
        if self.is_published(segment) {
            return Ok(());
        }
        let published_bytes = match self.marker {
            Some(marker) if marker.segment == segment.id() => marker.published_bytes,
            _ => 0,
        };
        let mut blocks = SegmentBlockReader::new(BufReader::new(segment.open()), segment.size());
        while blocks.end_offset <= published_bytes {
            blocks.read_next_block()?;
        }
        // For an old segment, a missing marker is ambiguous: the segment may be unpublished, or the marker expired.
        if self.marker.is_none() && now_millis() - blocks.staged_at > MIN_OFFSET_RETENTION_MILLIS {
            match self.expired_marker_policy {
                ExpiredMarkerPolicy::Stop => return Err(self.expired_marker_error()),
                ExpiredMarkerPolicy::Publish => {}
                ExpiredMarkerPolicy::Skip => {
                    let sink = self.topic.cluster.connector_name.as_str();
                    let segment_id = segment.id();
                    tracing::warn!(sink, %segment_id, "`{sink}` skips segment {segment_id}, assuming it is published");
                    return Ok(());
                }
            }
        }
        loop {
            if let Err(error) = self.run_transaction(producer, segment, &mut blocks) {
                self.transaction_limit_bytes /= 4;
                return Err(error);
            }
            self.transaction_limit_bytes = (self.transaction_limit_bytes * 2 + 1).min(MAX_TRANSACTION_BYTES);
            if blocks.is_at_end() {
                return Ok(());
            }
            blocks.read_next_block()?;
        }
    }

    /// Publishes the current block, and further blocks up to the size limit or a quarter of the transaction timeout.
    fn run_transaction(
        &mut self,
        producer: &dyn TransactionalProducer,
        segment: &Segment,
        blocks: &mut SegmentBlockReader<impl Read>,
    ) -> Result<()> {
        let timeout = producer.begin_transaction()?;
        let started_at = Instant::now();
        let limit_offset = blocks.end_offset + self.transaction_limit_bytes;
        producer.send_frames(&blocks.frames)?;
        while !blocks.is_at_end() && blocks.end_offset < limit_offset && started_at.elapsed() < timeout / 4 {
            blocks.read_next_block()?;
            producer.send_frames(&blocks.frames)?;
        }
        self.commit_transaction(producer, CommitMarker { segment: segment.id(), published_bytes: blocks.end_offset })
    }

    fn commit_transaction(&mut self, producer: &dyn TransactionalProducer, marker: CommitMarker) -> Result<()> {
        producer.commit_transaction(marker)?;
        self.marker = Some(marker);
        self.last_commit_at = Some(Instant::now());
        Ok(())
    }

    /// Commits the current marker again. A non-transactional commit from a fenced run could move the marker backwards.
    fn refresh_marker(&mut self, producer: &dyn TransactionalProducer) -> Result<()> {
        let Some(marker) = self.marker else { return Ok(()) };
        producer.begin_transaction()?;
        self.commit_transaction(producer, marker)
    }

    fn expired_marker_error(&self) -> Error {
        let sink = &self.topic.cluster.connector_name;
        Error::input(format!(
            "the checkpoint contains output of `{sink}` that is over a day old, and it is unknown whether it was \
             published, since the commit marker in the Kafka group {} has expired; inspect the end of topic {}, then \
             set `kafka.for.{sink}.{EXPIRED_MARKER_PROPERTY}` to `publish` or to `skip`",
            self.topic.transactional_id(),
            self.topic.name
        ))
    }
}

impl Publisher for KafkaPublisher {
    fn publish(&mut self, segment: &Segment) -> Result<()> {
        self.run_with_producer(|publisher, producer| publisher.publish_remaining_blocks(producer, segment))
    }

    fn newest_published(&mut self) -> Result<Option<CheckpointId>> {
        match self.broker.peek_commit_marker() {
            // In at-least-once mode, the job needs no permission for the marker's group.
            Err(error) if !self.topic.is_exactly_once() && !error.is_retryable() => Ok(None),
            result => Ok(result?.map(|marker| marker.segment.checkpoint)),
        }
    }

    fn notify_checkpoint_complete(&mut self, _checkpoint_id: CheckpointId) -> Result<()> {
        let is_marker_recent = self.last_commit_at.is_some_and(|time| time.elapsed() < MARKER_REFRESH_INTERVAL);
        if !self.topic.is_exactly_once() || is_marker_recent {
            return Ok(());
        }
        self.run_with_producer(Self::refresh_marker)
    }
}
