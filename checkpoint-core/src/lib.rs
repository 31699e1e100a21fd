#![doc = include_str!("../README.md")]

mod deserialize;
mod error;
#[cfg(feature = "flink-files")]
pub mod export;
mod files;
#[cfg(feature = "flink-files")]
mod flink_conf;
mod job_config;
pub mod key;
mod merge;
pub mod options;
mod origin;
mod policy;
mod profile;
pub mod report;
mod resolve;
mod restart;
mod schema;
mod settings;
mod value;

pub use error::{ConfigError, ConfigErrors};
pub use files::ConfigEntry;
pub use job_config::{ConfigReader, JobConfig};
pub use merge::Launch;
pub use origin::{Layer, Origin};
pub use policy::{Backend, CheckpointPolicy, CheckpointingMode, RocksDbOptions, RocksDbPreset};
pub use resolve::{CheckpointConfigurator, ProfileResolver, SettingValue};
pub use restart::{RestartStrategy, Restarts};
pub use schema::{Field, FieldKind, FieldRange, SettingsSchema};
pub use settings::{
    ClusterConfig, JobSettings, KafkaSettings, ObsConfig, ResolvedSetting, S3Config, StatusListen, StoreConfig,
};
pub use value::net::is_loopback;
pub use value::{
    BadValue, Input, KafkaInput, KafkaOutput, KafkaStart, Output, Redactor, Secret, Size, StorageLocation,
    format_duration, parse_duration,
};

/// Items for the macros, the code that they generate and `stream-job`. They are not part of the public API.
#[doc(hidden)]
pub mod __private {
    pub use crate::files::{quote_toml_string, read_settings_file};
    pub use crate::job_config::{ConfigReader, JobConfig, ProbeFallback, TypeProbe};
    pub use crate::schema::{
        ConstCheck, ConstString, Field, FieldKind, FieldRange, LiteralValue, filter_properties_entry,
        find_reserved_name, has_feature,
    };
    pub use crate::value::obs::ObsHost;
    pub use crate::value::requirements::FEATURES;
}
