//! The settings of a job after all layers have been merged and validated.

use std::collections::BTreeMap;
use std::time::Duration;

use serde_core::de::DeserializeOwned;

use super::kafka::KafkaSettings;
use super::stores::StoreConfig;
use crate::deserialize::{Node, deserialize_node};
use crate::error::{ConfigError, ConfigErrors};
use crate::key;
use crate::origin::Origin;
use crate::policy::CheckpointPolicy;
use crate::restart::RestartStrategy;
use crate::value::{BadValue, Redactor, Secret, StorageLocation};

/// The validated settings of a job.
///
/// ```
/// use std::time::Duration;
/// use checkpoint_core::JobSettings;
///
/// let settings = JobSettings::for_test("orders", "checkpoints");
/// assert_eq!(settings.job_id, "orders-local");
/// assert_eq!(settings.get("interval"), Ok(Duration::from_secs(10)));
/// ```
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct JobSettings {
    /// The job name.
    pub name: String,
    /// The selected profile.
    pub profile: String,
    /// The name of the job's checkpoint directory and Kafka consumer group.
    ///
    /// It is `name` under the profile `prod`, and `<name>-<profile>` under any other.
    pub job_id: String,
    /// The checkpoint and state backend settings.
    pub checkpoints: CheckpointPolicy,
    /// The restart strategy.
    pub restart: RestartStrategy,
    /// The number of worker threads in each process, from 1 to 1024. The setting is `workers`.
    pub worker_count: usize,
    /// The endpoints and credentials of the remote stores.
    pub stores: StoreConfig,
    /// The Kafka client properties.
    pub kafka: KafkaSettings,
    /// The address of the status server.
    pub status_listen: StatusListen,
    /// Whether the status server serves all of its pages to other machines.
    pub status_public: bool,
    /// The cluster settings, or `None` if the job runs in one process.
    pub cluster: Option<ClusterConfig>,
    /// Every setting and config field that has a value, in display order and with secrets masked.
    pub resolved: Vec<ResolvedSetting>,
    /// Warnings for the operator, such as for a value that was ignored.
    pub warnings: Vec<String>,
    /// Masks the job's secrets.
    pub redactor: Redactor,
    /// The unmasked string value of every setting and config field, by name. [`get`](Self::get) reads these.
    pub raw_values: BTreeMap<String, Secret>,
    /// An error for each Windows path, which [`check_platform`](Self::check_platform) returns on other platforms.
    pub windows_path_errors: Vec<ConfigError>,
}

/// The value and origin of one setting, with secrets masked, so that it is safe to display.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ResolvedSetting {
    /// The setting name, such as `rocksdb.memory`.
    pub name: String,
    /// The value, with secrets masked.
    pub value: String,
    /// Where the value was set.
    pub origin: Origin,
}

/// The address on which the status page and the metrics are served.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub enum StatusListen {
    /// `127.0.0.1:8081`, or a free port if that one is in use.
    #[default]
    Auto,
    /// The status server is disabled.
    Off,
    /// Exactly this `host:port`, without a fallback to another port.
    Address(String),
}

/// The settings of a job that runs in several processes.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ClusterConfig {
    /// The normalized `host:port` of each of the 2 to 256 processes. All processes have the same list.
    pub hosts: Vec<String>,
    /// The index of this process in `hosts`.
    pub process_index: usize,
    /// The shared secret with which the processes authenticate each other.
    pub secret: Secret,
    /// The heartbeat timeout, after which an unresponsive process counts as failed.
    pub timeout: Duration,
}

impl JobSettings {
    /// Deserializes the value of the built-in setting or config field `name` as a `T`.
    ///
    /// Fails if `name` has no value, unless `T` is an `Option`.
    pub fn get<T: DeserializeOwned>(&self, name: &str) -> Result<T, BadValue> {
        let entries = || self.raw_values.iter().map(|(entry_name, value)| (entry_name.as_str(), value.expose()));
        let value = entries().find(|(entry_name, _)| key::keys_equal(entry_name, name)).map(|(_, value)| value);
        let subkeys: Vec<(&str, &str)> = entries()
            .filter_map(|(entry_name, value)| Some((key::strip_key_prefix(entry_name, name)?, value)))
            .collect();
        let node = Node::from_value_and_subkeys(value, &subkeys)?;
        let (result, _) = deserialize_node(&node);
        result.map_err(|error| match node {
            Node::Missing => self.missing_value_error(name),
            _ => BadValue {
                message: self.redact(&format!("`{name}`: {}", error.message)),
                help: error.help.map(|help| self.redact(&help)),
            },
        })
    }

    fn missing_value_error(&self, name: &str) -> BadValue {
        let error = BadValue::new(format_args!("`{name}` is not set"));
        match key::find_closest_match(name, self.raw_values.keys().map(String::as_str)) {
            Some(suggestion) => error.help(format_args!("did you mean `{suggestion}`?")),
            None => error.help("a job reads only built-in settings and its config's fields"),
        }
    }

    /// Fails if a location is a Windows path and the platform is not Windows. Call it before accessing any location.
    pub fn check_platform(&self) -> Result<(), ConfigErrors> {
        if cfg!(windows) || self.windows_path_errors.is_empty() {
            Ok(())
        } else {
            Err(ConfigErrors(self.windows_path_errors.clone()))
        }
    }

    /// Fails if a setting refers to a source or sink that is not in `connector_names`.
    pub fn check_connector_names(&self, connector_names: &[&str]) -> Result<(), BadValue> {
        self.kafka.check_connector_names(connector_names)
    }

    /// Returns the job's checkpoint directory, `<path>/<job id>`.
    pub fn checkpoint_directory(&self) -> StorageLocation {
        self.checkpoints.path.join(&self.job_id)
    }

    /// Returns `text` with all of the job's secrets masked.
    pub fn redact(&self, text: &str) -> String {
        self.redactor.redact(text)
    }
}
