//! The librdkafka properties of the sink's producers.

use rdkafka::ClientConfig;

use super::topic::SinkTopic;
use crate::error::Result;

const PRODUCER_DEFAULTS: [(&str, &str); 3] = [
    // This maps keys to the same partitions as the Java client.
    ("partitioner", "murmur2_random"),
    ("queue.buffering.max.messages", "50000"),
    ("queue.buffering.max.kbytes", "16384"),
];
const NON_TRANSACTIONAL_DEFAULTS: [(&str, &str); 1] = [("linger.ms", "5")];
const TRANSACTIONAL_DEFAULTS: [(&str, &str); 2] = [
    // librdkafka has one batch per partition in flight, and busy-waits once the next batch's linger time has elapsed.
    // Messages are invisible until the commit anyway, so batches are sent only when they are full or flushed. The value
    // must be below the minimum `transaction.timeout.ms`.
    ("linger.ms", "900"),
    // Without an open connection, the coordinator lookup is delayed by half a second.
    ("enable.sparse.connections", "false"),
];
/// The default `batch.size`, unless the topic's limit is lower.
const DEFAULT_BATCH_BYTES: usize = 1_000_000;
/// The highest `message.max.bytes` that librdkafka accepts. The writer has already enforced the topic's limit.
const MAX_MESSAGE_BYTES: usize = 1_000_000_000;
/// The bounds of the default `message.timeout.ms` of a non-transactional producer.
const MIN_MESSAGE_TIMEOUT_MILLIS: u128 = 30_000;
const MAX_MESSAGE_TIMEOUT_MILLIS: u128 = 300_000;

/// Builds the configuration of an idempotent producer for `topic`, which is transactional if it has an id.
pub(super) fn build_producer_config(topic: &SinkTopic, transactional_id: Option<&str>) -> Result<ClientConfig> {
    let max_batch_bytes = topic.get_constraints()?.max_batch_bytes;
    let mode_defaults =
        if transactional_id.is_some() { &TRANSACTIONAL_DEFAULTS[..] } else { &NON_TRANSACTIONAL_DEFAULTS };
    let mut config = topic.cluster.build_config(&[&PRODUCER_DEFAULTS, mode_defaults].concat())?;
    let get_size = |key: &str| config.get(key).and_then(|value| value.trim().parse::<usize>().ok());
    let batch_bytes = get_size("batch.size").unwrap_or(DEFAULT_BATCH_BYTES).min(max_batch_bytes);
    // A message that is larger than the queue could never be enqueued.
    let queue_kilobytes = get_size("queue.buffering.max.kbytes").unwrap_or(0).max(max_batch_bytes.div_ceil(1024));
    config
        .set("batch.size", batch_bytes.to_string())
        .set("queue.buffering.max.kbytes", queue_kilobytes.to_string())
        .set("message.max.bytes", MAX_MESSAGE_BYTES.to_string())
        .set("enable.idempotence", "true");
    // With delivery reports, messages are freed by the thread that allocated them instead of the busier broker thread.
    // Only the publisher uses that, because a worker polls for reports too rarely.
    config.set("delivery.report.only.error", transactional_id.is_none().to_string());
    if let Some(id) = transactional_id {
        config.set("transactional.id", id);
    } else if config.get("message.timeout.ms").is_none() && config.get("delivery.timeout.ms").is_none() {
        // A worker blocks until these messages are delivered, which should not take longer than a checkpoint may.
        let checkpoint_timeout_millis = topic.cluster.settings.checkpoints.timeout.as_millis();
        let timeout_millis = checkpoint_timeout_millis.clamp(MIN_MESSAGE_TIMEOUT_MILLIS, MAX_MESSAGE_TIMEOUT_MILLIS);
        config.set("message.timeout.ms", timeout_millis.to_string());
    }
    Ok(config)
}
