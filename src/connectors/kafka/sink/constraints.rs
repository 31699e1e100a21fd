//! The constraints that a topic's configuration puts on messages.
//!
//! A message that the broker would reject must not enter a checkpoint, where it could be neither published nor removed.

use std::collections::HashMap;
use std::pin::pin;
use std::sync::{Mutex, PoisonError};
use std::task::{Context, Poll, Waker};
use std::thread;
use std::time::{Duration, Instant};

use rdkafka::admin::{AdminClient, AdminOptions, ResourceSpecifier};
use rdkafka::error::{KafkaError, RDKafkaErrorCode as ErrorCode};

use crate::connectors::kafka::client::REQUEST_TIMEOUT;
use crate::connectors::kafka::client_context::{KafkaClientContext, create_client};
use crate::connectors::kafka::cluster::Cluster;
use crate::error::Result;
use crate::io::Message;

/// The batch size limit if the topic's configuration is unreadable. It is slightly below the broker's default.
const DEFAULT_MAX_BATCH_BYTES: u64 = 1_000_000;
/// The maximum size of a batch header plus a record header.
const MAX_MESSAGE_OVERHEAD_BYTES: usize = 61 + 36;
/// The maximum size of the two length fields of a message header.
const MAX_HEADER_OVERHEAD_BYTES: usize = 10;
/// Long enough that the writers of one attempt share one request, and short enough that a restart sees changes.
const CACHE_TTL: Duration = Duration::from_secs(10);
const ADMIN_POLL_INTERVAL: Duration = Duration::from_millis(2);

/// The constraints of one topic, with the time at which they were fetched.
#[derive(Default)]
pub(super) struct ConstraintsCache(Mutex<Option<(Instant, TopicConstraints)>>);

impl ConstraintsCache {
    /// Returns the cached constraints, and fetches them first if they are absent or older than `CACHE_TTL`.
    pub fn get_or_fetch(&self, cluster: &Cluster, topic: &str) -> Result<TopicConstraints> {
        let mut entry = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((fetched_at, constraints)) = &*entry
            && fetched_at.elapsed() < CACHE_TTL
        {
            return Ok(constraints.clone());
        }
        let constraints = TopicConstraints::fetch_from_broker(cluster, topic)?;
        *entry = Some((Instant::now(), constraints.clone()));
        Ok(constraints)
    }
}

/// The limits on the size, key and timestamp of the messages of one topic.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) struct TopicConstraints {
    topic: String,
    /// The maximum size of a record batch, and so of a single message.
    pub max_batch_bytes: usize,
    /// Whether the topic is compacted, in which case every message needs a key.
    is_compacted: bool,
    /// How far a timestamp may be behind the broker's clock.
    max_past_millis: i64,
    /// How far a timestamp may be ahead of the broker's clock.
    max_future_millis: i64,
}

impl TopicConstraints {
    /// Reads the configuration of `topic`. If that is denied or unsupported, this logs a warning and uses defaults.
    fn fetch_from_broker(cluster: &Cluster, topic: &str) -> Result<Self> {
        let admin: AdminClient<KafkaClientContext> = create_client(cluster, &cluster.build_config(&[])?)?;
        let options = AdminOptions::new().request_timeout(Some(REQUEST_TIMEOUT));
        let response = block_on(admin.describe_configs(&[ResourceSpecifier::Topic(topic)], &options));
        let entries = match response.and_then(|mut results| results.pop().transpose().map_err(KafkaError::AdminOp)) {
            Ok(resource) => resource.map(|resource| resource.entries).unwrap_or_default(),
            Err(KafkaError::AdminOp(ErrorCode::TopicAuthorizationFailed | ErrorCode::UnsupportedFeature)) => Vec::new(),
            Err(error) => return Err(admin.inner().context().convert_error(&format!("topic {topic}"), &error)),
        };
        let config: HashMap<_, _> = entries.into_iter().filter_map(|entry| Some((entry.name, entry.value?))).collect();
        let constraints = Self::from_config(topic, &config, cluster.get_integer_property("message.max.bytes"));
        if config.is_empty() {
            let sink = cluster.connector_name.as_str();
            tracing::warn!(
                sink,
                topic,
                "cannot read the limits of topic {topic}, so `{sink}` assumes that it accepts any message of up to {} \
                 bytes; grant the job's Kafka user `DescribeConfigs` on it",
                constraints.max_batch_bytes
            );
        }
        Ok(constraints)
    }

    /// Combines the topic's `config` with `client_max_bytes`, which is the job's `message.max.bytes` property.
    fn from_config(topic: &str, config: &HashMap<String, String>, client_max_bytes: Option<u64>) -> Self {
        let get_integer = |key: &str| config.get(key)?.parse::<i64>().ok();
        let size_limits = [get_integer("max.message.bytes").map(i64::cast_unsigned), client_max_bytes];
        let max_batch_bytes = size_limits.into_iter().flatten().min().unwrap_or(DEFAULT_MAX_BATCH_BYTES);
        let uses_log_append_time = config.get("message.timestamp.type").is_some_and(|kind| kind == "LogAppendTime");
        let get_timestamp_limit = |key: &str| {
            if uses_log_append_time {
                return i64::MAX;
            }
            // Brokers before 3.6 have a single limit for both directions.
            let limits = [get_integer(key), get_integer("message.timestamp.difference.max.ms")];
            limits.into_iter().flatten().min().unwrap_or(i64::MAX)
        };
        Self {
            topic: topic.to_owned(),
            max_batch_bytes: max_batch_bytes.try_into().unwrap_or(usize::MAX),
            is_compacted: config.get("cleanup.policy").is_some_and(|policy| policy.contains("compact")),
            max_past_millis: get_timestamp_limit("message.timestamp.before.max.ms"),
            max_future_millis: get_timestamp_limit("message.timestamp.after.max.ms"),
        }
    }

    /// Returns the reason for which the broker would reject `message` at the wall-clock time `now_millis`, if any.
    #[inline]
    pub fn validate_message(&self, message: &Message<'_>, now_millis: i64) -> Result<(), String> {
        let Self { topic, max_batch_bytes, .. } = self;
        let length = |bytes: Option<&[u8]>| bytes.map_or(0, <[u8]>::len);
        let header_bytes: usize =
            message.headers.map(|(name, value)| name.len() + length(value) + MAX_HEADER_OVERHEAD_BYTES).sum();
        let message_bytes = MAX_MESSAGE_OVERHEAD_BYTES + length(message.key) + length(message.payload) + header_bytes;
        if message_bytes > *max_batch_bytes {
            return Err(format!(
                "it takes {message_bytes} bytes and topic {topic} accepts {max_batch_bytes}; raise the topic's \
                 `max.message.bytes`, or have the job shorten or drop such records"
            ));
        }
        if self.is_compacted && message.key.is_none() {
            return Err(format!(
                "it has no key and topic {topic} is compacted; set one with the `WithMetadata` format"
            ));
        }
        match message.timestamp {
            // librdkafka would replace a timestamp of 0 with the current time.
            Some(timestamp @ ..=0) => {
                Err(format!("its timestamp {timestamp} is not after 1970; omit it, or set a positive one"))
            }
            Some(timestamp) if now_millis - timestamp > self.max_past_millis => Err(format!(
                "its timestamp {timestamp} is too old for topic {topic}; raise the topic's \
                 `message.timestamp.before.max.ms`"
            )),
            Some(timestamp) if timestamp - now_millis > self.max_future_millis => Err(format!(
                "its timestamp {timestamp} is too far ahead for topic {topic}; check that it is in milliseconds, or \
                 raise the topic's `message.timestamp.after.max.ms`"
            )),
            _ => Ok(()),
        }
    }
}

/// Polls the `future` of an admin request, which the admin client's thread completes by the request's timeout.
fn block_on<T>(future: impl Future<Output = T>) -> T {
    let mut future = pin!(future);
    loop {
        match future.as_mut().poll(&mut Context::from_waker(Waker::noop())) {
            Poll::Ready(output) => return output,
            Poll::Pending => thread::sleep(ADMIN_POLL_INTERVAL),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn build_constraints(config: &[(&str, &str)], client_max_bytes: Option<u64>) -> TopicConstraints {
        let config = config.iter().map(|(key, value)| (key.to_string(), value.to_string())).collect();
        TopicConstraints::from_config("t", &config, client_max_bytes)
    }

    #[test]
    fn uses_lower_of_topic_and_client_size_limits() {
        let config = [("max.message.bytes", "5000")];
        assert_eq!(build_constraints(&config, None).max_batch_bytes, 5000);
        assert_eq!(build_constraints(&config, Some(9000)).max_batch_bytes, 5000);
        assert_eq!(build_constraints(&config, Some(2000)).max_batch_bytes, 2000);
        assert_eq!(build_constraints(&[], Some(9_000_000)).max_batch_bytes, 9_000_000);
        assert_eq!(build_constraints(&[], None).max_batch_bytes, 1_000_000);
    }

    #[test]
    fn enforces_timestamp_limits_unless_topic_uses_log_append_time() {
        let limits = [("message.timestamp.before.max.ms", "100"), ("message.timestamp.after.max.ms", "10")];
        let is_valid = |constraints: &TopicConstraints, timestamp| {
            constraints.validate_message(&Message { timestamp: Some(timestamp), ..Message::default() }, 1000).is_ok()
        };
        let create_time = build_constraints(&limits, None);
        assert_eq!([899, 900, 1010, 1011].map(|time| is_valid(&create_time, time)), [false, true, true, false]);
        let append_time = build_constraints(&[limits[0], limits[1], ("message.timestamp.type", "LogAppendTime")], None);
        assert_eq!([0, 1, i64::MAX].map(|time| is_valid(&append_time, time)), [false, true, true]);
    }
}
