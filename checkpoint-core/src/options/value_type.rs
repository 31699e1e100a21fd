//! The types of the built-in settings.

use std::time::Duration;

use super::{cluster, validators};
use crate::policy::{Backend, CheckpointingMode, RocksDbPreset};
use crate::restart::RestartStrategy;
use crate::value::{BadValue, Size, scalar};

/// The type of a built-in setting. It determines how the value is validated, and whether it is masked as a secret.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum ValueType {
    /// `true` or `false`.
    Bool,
    /// An integer in an inclusive range.
    Integer {
        /// The minimum value.
        min: i32,
        /// The maximum value.
        max: i32,
    },
    /// A duration of at most 100 years.
    Duration {
        /// The minimum value.
        min: Duration,
    },
    /// A number of bytes.
    Size {
        /// The minimum value.
        min: Size,
    },
    /// Any string.
    String,
    /// A string that is not empty after trimming.
    NonEmptyString,
    /// A non-empty secret.
    Secret,
    /// A job name, which must be a valid directory name on every platform.
    JobName,
    /// A [`Backend`].
    Backend,
    /// A [`CheckpointingMode`].
    CheckpointingMode,
    /// A [`RocksDbPreset`].
    RocksDbPreset,
    /// A [`RestartStrategy`].
    RestartStrategy,
    /// A local or remote directory, without `..`.
    CheckpointPath,
    /// A directory on the local file system.
    LocalDirectory,
    /// The HTTP or HTTPS endpoint of an object store.
    Endpoint,
    /// A `host:port` to listen on, `auto` or `off`.
    ListenAddress,
    /// A list of distinct `host:port` addresses.
    ClusterHosts,
    /// A secret of at least 16 characters.
    ClusterSecret,
}

impl ValueType {
    /// Returns the placeholder for the value in `--help`, such as `DURATION`. It is for display only.
    pub const fn label(self) -> &'static str {
        match self {
            Self::Bool => "BOOL",
            Self::Integer { .. } => "NUMBER",
            Self::Duration { .. } => "DURATION",
            Self::Size { .. } => "SIZE",
            Self::String | Self::NonEmptyString => "TEXT",
            Self::Secret | Self::ClusterSecret => "SECRET",
            Self::JobName => "NAME",
            Self::Backend => "BACKEND",
            Self::CheckpointingMode => "MODE",
            Self::RocksDbPreset => "PRESET",
            Self::RestartStrategy => "STRATEGY",
            Self::CheckpointPath => "LOCATION",
            Self::LocalDirectory => "DIRECTORY",
            Self::Endpoint => "ENDPOINT",
            Self::ListenAddress => "ADDRESS",
            Self::ClusterHosts => "ADDRESSES",
        }
    }

    /// Returns whether values of this type are masked in all output, and rejected in flags and in the binary.
    pub const fn is_secret(self) -> bool {
        matches!(self, Self::Secret | Self::ClusterSecret)
    }

    /// Returns whether the type is boolean, so that its flag needs no value.
    pub const fn is_boolean(self) -> bool {
        matches!(self, Self::Bool)
    }

    pub(crate) const fn is_location(self) -> bool {
        matches!(self, Self::CheckpointPath | Self::LocalDirectory)
    }

    /// Validates `input` and returns its canonical form.
    pub fn validate(self, input: &str) -> Result<String, BadValue> {
        match self {
            Self::Bool => Ok(scalar::parse_bool(input)?.to_string()),
            Self::Integer { min, max } => Ok(scalar::parse_integer(input, min..=max)?.to_string()),
            Self::Duration { min } => validators::validate_duration(input, min),
            Self::Size { min } => validators::validate_size(input, min),
            Self::String => Ok(input.to_owned()),
            Self::NonEmptyString => validators::validate_non_empty(input.trim()),
            Self::Secret => validators::validate_non_empty(input),
            Self::JobName => validators::validate_job_name(input),
            Self::Backend => Ok(input.parse::<Backend>()?.to_string()),
            Self::CheckpointingMode => Ok(input.parse::<CheckpointingMode>()?.to_string()),
            Self::RocksDbPreset => Ok(input.parse::<RocksDbPreset>()?.to_string()),
            Self::RestartStrategy => Ok(input.parse::<RestartStrategy>()?.to_string()),
            Self::CheckpointPath => validators::validate_checkpoint_path(input),
            Self::LocalDirectory => validators::validate_local_directory(input),
            Self::Endpoint => validators::validate_endpoint(input),
            Self::ListenAddress => validators::validate_listen_address(input),
            Self::ClusterHosts => cluster::validate_hosts(input),
            Self::ClusterSecret => cluster::validate_secret(input),
        }
    }
}
