//! The Kafka client properties of a job.

use std::collections::BTreeMap;
use std::fmt::{self, Debug};

use crate::key;
use crate::value::BadValue;

/// The librdkafka properties of a job's sources and sinks.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct KafkaSettings {
    /// The properties for all sources and sinks: `kafka.client.*`, without that prefix.
    pub client_properties: BTreeMap<String, String>,
    /// The properties of individual sources and sinks: `kafka.for.<name>.*`, by name and without that prefix.
    pub connector_properties: BTreeMap<String, BTreeMap<String, String>>,
}

impl KafkaSettings {
    /// Returns the properties of the source or sink `connector_name`, whose own values override the shared ones.
    ///
    /// The values may be secrets.
    pub fn resolve_properties(&self, connector_name: &str) -> Vec<(String, String)> {
        let mut properties = self.client_properties.clone();
        for (name, overrides) in &self.connector_properties {
            if key::keys_equal(name, connector_name) {
                properties.extend(overrides.clone());
            }
        }
        properties.into_iter().collect()
    }

    /// Fails if the name in a `kafka.for.<name>` is not one of `connector_names`, the job's sources and sinks.
    pub(super) fn check_connector_names(&self, connector_names: &[&str]) -> Result<(), BadValue> {
        for name in self.connector_properties.keys() {
            if !connector_names.iter().any(|connector_name| key::keys_equal(name, connector_name)) {
                let error = BadValue::unknown_choice("source or sink", name, connector_names);
                return Err(BadValue { message: format!("invalid `kafka.for.{name}`: {}", error.message), ..error });
            }
        }
        Ok(())
    }
}

impl Debug for KafkaSettings {
    /// Omits the values, which may be secrets.
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("KafkaSettings")
            .field("client_properties", &self.client_properties.keys())
            .field("connector_properties", &self.connector_properties.keys())
            .finish()
    }
}
