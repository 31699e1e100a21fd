//! The client properties of one source or sink.

use std::sync::Arc;

use checkpoint_core::JobSettings;
use checkpoint_core::options::kafka::{EXPIRED_MARKER_PROPERTY, is_reserved_property, validate_property};
use rdkafka::ClientConfig;
use rdkafka::config::RDKafkaLogLevel;

use crate::error::{Error, Result};
use crate::io::ConnectorContext;

/// Canonical property names and their librdkafka aliases. Setting either one must override a default.
const PROPERTY_ALIASES: [(&str, &str); 2] =
    [("linger.ms", "queue.buffering.max.ms"), ("max.partition.fetch.bytes", "fetch.message.max.bytes")];

const COMMON_DEFAULTS: [(&str, &str); 5] = [
    ("allow.auto.create.topics", "false"),
    ("socket.keepalive.enable", "true"),
    // A new client waits for half of this between its first two connections, and a starting job creates many clients.
    ("reconnect.backoff.ms", "20"),
    ("reconnect.backoff.max.ms", "2000"),
    // The broker rejects a transaction that immediately follows another, and the producer retries after this delay.
    ("retry.backoff.ms", "10"),
];

/// The brokers of one source or sink, and the settings that configure its clients.
#[derive(Clone)]
pub(super) struct Cluster {
    /// The comma-separated bootstrap servers.
    pub brokers: String,
    /// The name of the source or sink in settings and messages.
    pub connector_name: String,
    /// The name in a sink's transactional id, which is its original name for segments from before a rename.
    pub transactional_name: String,
    pub settings: Arc<JobSettings>,
}

impl Cluster {
    pub fn new(brokers: &str, context: &ConnectorContext) -> Self {
        Self {
            brokers: brokers.to_owned(),
            connector_name: context.settings_name().to_owned(),
            transactional_name: context.name.clone(),
            settings: Arc::clone(&context.settings),
        }
    }

    /// Returns the value that the job's settings specify for the property `key`.
    pub fn get_property(&self, key: &str) -> Option<String> {
        let properties = self.settings.kafka.resolve_properties(&self.connector_name);
        properties.into_iter().find(|(name, _)| name == key).map(|(_, value)| value)
    }

    /// Returns the property `key` as an integer. A malformed value is `None` here, and librdkafka rejects it.
    pub fn get_integer_property(&self, key: &str) -> Option<u64> {
        self.get_property(key)?.trim().parse().ok()
    }

    /// Builds a configuration without `group.id`, in which the job's properties override `defaults`.
    pub fn build_config(&self, defaults: &[(&str, &str)]) -> Result<ClientConfig> {
        let mut config = ClientConfig::new();
        config.set("bootstrap.servers", &self.brokers).set("client.id", &self.settings.job_id);
        for (key, value) in COMMON_DEFAULTS.iter().chain(defaults) {
            config.set(*key, *value);
        }
        for (key, value) in self.settings.kafka.resolve_properties(&self.connector_name) {
            // The property is validated again, because a program can modify its settings after they are resolved.
            let value = validate_property(&key, &value).map_err(|error| {
                Error::settings(format!("invalid `{key}` of `{}`: {error}", self.connector_name)).with_source(error)
            })?;
            if !is_reserved_property(&key) {
                config.set(to_canonical_key(&key), value);
            }
        }
        config.remove("group.id").remove(EXPIRED_MARKER_PROPERTY);
        let level = if config.get("debug").is_some() { RDKafkaLogLevel::Debug } else { RDKafkaLogLevel::Warning };
        config.set_log_level(level);
        Ok(config)
    }
}

fn to_canonical_key(key: &str) -> &str {
    PROPERTY_ALIASES.iter().find(|(_, alias)| *alias == key).map_or(key, |(canonical_key, _)| canonical_key)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn create_cluster_with_property(key: &str, value: &str) -> Cluster {
        let mut settings = JobSettings::for_test("job", "unused");
        settings.kafka.client_properties.insert(key.into(), value.into());
        Cluster {
            brokers: "127.0.0.1:1".into(),
            connector_name: "in".into(),
            transactional_name: "in".into(),
            settings: Arc::new(settings),
        }
    }

    #[test]
    fn overrides_default_by_canonical_name_or_alias() {
        for key in ["linger.ms", "queue.buffering.max.ms"] {
            let config = create_cluster_with_property(key, "77").build_config(&[("linger.ms", "5")]).unwrap();
            assert_eq!(config.get("linger.ms"), Some("77"));
            assert_eq!(config.get("queue.buffering.max.ms"), None);
        }
    }

    #[test]
    fn rejects_property_that_breaks_delivery_guarantee() {
        let error = create_cluster_with_property("auto.offset.reset", "latest").build_config(&[]).unwrap_err();
        assert!(error.to_string().contains("?start="), "{error}");
        assert!(create_cluster_with_property("enable.auto.commit", "true").build_config(&[]).is_err());
        assert!(create_cluster_with_property("enable.auto.commit", "False").build_config(&[]).is_ok());
    }
}
