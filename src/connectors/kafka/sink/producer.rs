//! Sends framed messages to a topic, in order.

use std::sync::{Arc, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use rdkafka::TopicPartitionList;
use rdkafka::consumer::ConsumerGroupMetadata;
use rdkafka::error::{KafkaError, KafkaResult, RDKafkaErrorCode as ErrorCode};
use rdkafka::message::{Header, OwnedHeaders};
use rdkafka::producer::{BaseProducer, BaseRecord, Producer as _};

use super::partitioner::RoundRobinPartitioner;
use super::producer_config::build_producer_config;
use super::topic::SinkTopic;
use crate::connectors::kafka::client::{REQUEST_TIMEOUT, request_partition_count};
use crate::connectors::kafka::client_context::{KafkaClientContext, create_client};
use crate::connectors::kafka::native;
use crate::error::{Error, ErrorKind, Result};
use crate::io::{Message, frame};

/// librdkafka's default for `transaction.timeout.ms`.
const DEFAULT_TRANSACTION_TIMEOUT: Duration = Duration::from_secs(60);
/// The timeout for committing or aborting a transaction, after all of its messages are delivered.
const COMMIT_TIMEOUT: Duration = Duration::from_secs(15);
/// A transaction fails if no message is delivered for this long. After a broker restart, librdkafka may never find the
/// coordinator again, whereas a new producer finds it immediately.
const STALL_TIMEOUT: Duration = Duration::from_secs(15);
const PARTITION_COUNT_REFRESH_TIMEOUT: Duration = Duration::from_secs(1);
/// The interval at which a full or draining queue is polled.
const POLL_INTERVAL: Duration = Duration::from_millis(1);
/// The time for which librdkafka's events are polled before an error is reported.
const ERROR_POLL_TIMEOUT: Duration = Duration::from_millis(5);
/// While the queue is stalled, only one of this many polls flushes it, because flushing busy-waits.
const POLL_COUNT_PER_FLUSH: u32 = 4;
/// The maximum number of messages that one call passes to librdkafka.
const MAX_ENQUEUE_MESSAGE_COUNT: usize = 512;

/// How a transaction ends.
#[derive(Clone, Copy)]
pub(super) enum TransactionOutcome {
    Commit,
    Abort,
}

/// A producer for one topic. It must be dropped after any error, because it may have sent only some of its messages.
pub(super) struct Producer {
    inner: Arc<BaseProducer<KafkaClientContext>>,
    topic: String,
    partitioner: RoundRobinPartitioner,
    is_transactional: bool,
    transaction_timeout: Duration,
}

impl Producer {
    /// Connects a producer whose messages are visible as soon as they are delivered.
    pub fn connect_non_transactional(topic: &SinkTopic) -> Result<Self> {
        Self::connect(topic, None)
    }

    /// Connects and initializes `transactional_id`, which fences the previous producer and completes its transaction.
    pub fn connect_transactional(topic: &SinkTopic, transactional_id: &str) -> Result<Self> {
        let producer = Self::connect(topic, Some(transactional_id))?;
        if let Err(error) = producer.inner.init_transactions(2 * REQUEST_TIMEOUT) {
            return Err(poll_and_convert_error(
                &producer.inner,
                &format!("transactional id {transactional_id}"),
                &error,
            ));
        }
        Ok(producer)
    }

    fn connect(topic: &SinkTopic, transactional_id: Option<&str>) -> Result<Self> {
        let config = build_producer_config(topic, transactional_id)?;
        let inner: BaseProducer<KafkaClientContext> = create_client(&topic.cluster, &config)?;
        // Without this request, librdkafka takes up to a second to connect and to fetch the topic's metadata.
        let partition_count = request_partition_count(inner.client(), &topic.name, REQUEST_TIMEOUT)
            .map_err(|error| poll_and_convert_error(&inner, &format!("topic {}", topic.name), &error))?;
        let timeout_millis = topic.cluster.get_integer_property("transaction.timeout.ms");
        Ok(Self {
            inner: Arc::new(inner),
            topic: topic.name.clone(),
            partitioner: RoundRobinPartitioner::new(partition_count),
            is_transactional: transactional_id.is_some(),
            transaction_timeout: timeout_millis.map_or(DEFAULT_TRANSACTION_TIMEOUT, Duration::from_millis),
        })
    }

    /// Returns the time after which the broker aborts an open transaction.
    pub fn transaction_timeout(&self) -> Duration {
        self.transaction_timeout
    }

    /// Enqueues the messages in `frames`, and blocks while the queue is full. Those without a key go to one partition.
    pub fn send_frames(&self, mut frames: &[u8]) -> Result<()> {
        let mut messages = Vec::with_capacity(MAX_ENQUEUE_MESSAGE_COUNT);
        let keyless_partition = self.partitioner.next_partition(|| {
            request_partition_count(self.inner.client(), &self.topic, PARTITION_COUNT_REFRESH_TIMEOUT).ok()
        });
        let is_same_chunk = |left: &Message<'_>, right: &Message<'_>| {
            is_batchable(left) == is_batchable(right) && left.key.is_some() == right.key.is_some()
        };
        loop {
            messages.clear();
            messages.extend(std::iter::from_fn(|| frame::read_message(&mut frames)).take(MAX_ENQUEUE_MESSAGE_COUNT));
            if messages.is_empty() {
                return self.check_deliveries();
            }
            for chunk in messages.chunk_by(is_same_chunk) {
                let partition = if chunk[0].key.is_none() { keyless_partition } else { None };
                self.enqueue_messages(chunk, partition)?;
            }
        }
    }

    /// Enqueues `messages`, which must be non-empty and either all batchable or all not batchable.
    fn enqueue_messages(&self, mut messages: &[Message<'_>], partition: Option<i32>) -> Result<()> {
        loop {
            let result = if is_batchable(&messages[0]) {
                native::enqueue_batch(self.inner.client(), &self.topic, partition, messages)
            } else {
                self.enqueue_individually(messages, partition)
            };
            let enqueued_count = result.map_err(|error| self.to_retryable_error(&error))?;
            messages = &messages[enqueued_count..];
            if messages.is_empty() {
                return Ok(());
            }
            self.wait_for_delivery()?;
        }
    }

    /// Enqueues `messages` one at a time until the queue is full, and returns the number of enqueued messages.
    fn enqueue_individually(&self, messages: &[Message<'_>], partition: Option<i32>) -> KafkaResult<usize> {
        for (index, message) in messages.iter().enumerate() {
            let add_header = |headers: OwnedHeaders, (key, value)| headers.insert(Header::<&[u8]> { key, value });
            let headers = (!message.headers.is_empty()).then(|| message.headers.fold(OwnedHeaders::new(), add_header));
            let Message { key, payload, timestamp, .. } = *message;
            let record = BaseRecord { partition, key, payload, timestamp, headers, ..BaseRecord::to(&self.topic) };
            match self.inner.send(record) {
                Ok(()) => {}
                Err((KafkaError::MessageProduction(ErrorCode::QueueFull), _)) => return Ok(index),
                Err((error, _)) => return Err(error),
            }
        }
        Ok(messages.len())
    }

    /// Blocks until the number of undelivered messages decreases or is zero.
    fn wait_for_delivery(&self) -> Result<()> {
        let initial_count = self.inner.in_flight_count();
        let started_at = Instant::now();
        let mut poll_count = 0;
        loop {
            self.check_deliveries()?;
            if initial_count == 0 || self.inner.in_flight_count() < initial_count {
                return Ok(());
            }
            if self.is_transactional && started_at.elapsed() > STALL_TIMEOUT {
                return Err(self.to_retryable_error(&KafkaError::Global(ErrorCode::OperationTimedOut)));
            }
            poll_count += 1;
            // The queue may be stalled because all of its batches are too small to be sent before `linger.ms`.
            if poll_count % POLL_COUNT_PER_FLUSH == 0 {
                native::flush_without_linger(self.inner.client(), POLL_INTERVAL);
            } else {
                thread::sleep(POLL_INTERVAL);
            }
        }
    }

    /// Blocks until every message is delivered, or one fails or reaches its delivery timeout.
    pub fn flush(&self) -> Result<()> {
        // `rdkafka`'s blocking `flush` polls only every 100 ms.
        while self.inner.flush(Duration::ZERO).is_err() {
            native::flush_without_linger(self.inner.client(), POLL_INTERVAL);
            self.wait_for_delivery()?;
        }
        self.check_deliveries()
    }

    pub fn begin_transaction(&self) -> Result<()> {
        self.inner.begin_transaction().map_err(|error| self.to_retryable_error(&error))
    }

    /// Flushes the open transaction, adds `offsets` for `group` to it, and commits or aborts it.
    pub fn end_transaction(
        &self,
        offsets: TopicPartitionList,
        group: ConsumerGroupMetadata,
        outcome: TransactionOutcome,
    ) -> Result<()> {
        self.flush()?;
        // This runs on a separate thread, because `send_offsets_to_transaction` can block forever despite its timeout:
        // after a broker restart, librdkafka may never look up the group coordinator again. The next producer fences
        // one that is blocked.
        let producer = Arc::clone(&self.inner);
        let (sender, receiver) = mpsc::channel();
        thread::Builder::new().name("kafka-commit".into()).spawn(move || {
            let result =
                producer.send_offsets_to_transaction(&offsets, &group, COMMIT_TIMEOUT).and_then(|()| match outcome {
                    TransactionOutcome::Commit => producer.commit_transaction(COMMIT_TIMEOUT),
                    TransactionOutcome::Abort => producer.abort_transaction(COMMIT_TIMEOUT),
                });
            // The reference is released first, so that the caller holds the last one once it has the result.
            drop(producer);
            let _ = sender.send(result);
        })?;
        let result =
            receiver.recv_timeout(COMMIT_TIMEOUT).unwrap_or(Err(KafkaError::Global(ErrorCode::OperationTimedOut)));
        result.map_err(|error| self.to_retryable_error(&error))?;
        self.inner.context().clear_connection_error();
        Ok(())
    }

    /// Processes the pending delivery reports, and fails if any delivery has failed.
    fn check_deliveries(&self) -> Result<()> {
        // Each poll processes the report of at most one batch.
        loop {
            let previous_count = self.inner.in_flight_count();
            self.inner.poll(Duration::ZERO);
            if self.inner.in_flight_count() >= previous_count {
                break;
            }
        }
        match self.inner.context().first_delivery_error() {
            Some(error) => Err(self.to_retryable_error(&error)),
            None => Ok(()),
        }
    }

    /// Converts an `error` that occurred while sending. Such errors are always retryable.
    fn to_retryable_error(&self, error: &KafkaError) -> Error {
        self.inner.poll(ERROR_POLL_TIMEOUT);
        // After a delivery has failed, other calls only report that the producer is in an invalid state.
        let delivery_error = self.inner.context().first_delivery_error();
        let root_cause = delivery_error.as_ref().unwrap_or(error);
        let converted = poll_and_convert_error(&self.inner, &format!("topic {}", self.topic), root_cause);
        let error = Error::from_source(ErrorKind::Io, converted);
        match self.inner.client().fatal_error() {
            Some((_, reason)) => error.map_message(|message| format!("{message} ({reason})")),
            None => error,
        }
    }
}

/// Converts `error`, after polling `producer` so that its context has received any connection error.
fn poll_and_convert_error(producer: &BaseProducer<KafkaClientContext>, resource: &str, error: &KafkaError) -> Error {
    producer.poll(ERROR_POLL_TIMEOUT);
    producer.context().convert_error(resource, error)
}

/// Returns whether librdkafka's batch API supports all fields of `message`.
fn is_batchable(message: &Message<'_>) -> bool {
    message.timestamp.is_none() && message.headers.is_empty()
}
