//! The resolved settings of a job.

mod job_settings;
mod kafka;
mod stores;

pub use job_settings::{ClusterConfig, JobSettings, ResolvedSetting, StatusListen};
pub use kafka::KafkaSettings;
pub use stores::{ObsConfig, S3Config, StoreConfig};
