//! Determines what access to a location requires: a network, a Cargo feature or Windows.

use super::bad_value::BadValue;
use super::{net, url};

/// The Cargo features of `stream-job` that a setting can require.
pub const FEATURES: &[&str] = &["rocksdb", "kafka", "s3", "hdfs"];

/// What access to a location requires.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(crate) struct LocationRequirements {
    /// `s3`, `obs`, `hdfs` or `kafka`, which is also the prefix of the related settings. Empty for any other location.
    pub(crate) scheme: String,
    /// Whether the location is a URL other than `file:` or Kafka on a loopback address.
    pub(crate) is_remote: bool,
    pub(crate) is_windows_path: bool,
}

impl LocationRequirements {
    /// Classifies a path or URL by its syntax only, so `location` may be invalid or contain unexpanded references.
    pub(crate) fn from_location(location: &str) -> Self {
        let location = location.trim();
        match url::split_scheme(location, url::CONNECTOR_SCHEMES) {
            Ok(None) => Self { is_windows_path: url::is_windows_path(location), ..Self::default() },
            Ok(Some((scheme, after_scheme))) if scheme == "file" => {
                let path = url::parse_file_url_path(after_scheme).unwrap_or_default();
                Self { is_windows_path: url::is_windows_path(&path.to_string_lossy()), ..Self::default() }
            }
            Ok(Some((scheme, after_scheme))) => {
                let is_remote = scheme != "kafka" || net::has_remote_host(url::extract_authority(after_scheme));
                Self { scheme, is_remote, is_windows_path: false }
            }
            Err(_) => Self { is_remote: location.contains("://"), ..Self::default() },
        }
    }

    /// Returns the Cargo feature that the location requires, and the error to report if that feature is disabled.
    pub(crate) fn find_required_feature(&self) -> Option<(&'static str, BadValue)> {
        // OBS is accessed through its S3-compatible API.
        let name = if self.scheme == "obs" { "s3" } else { &self.scheme };
        let feature = *FEATURES.iter().find(|&&feature| feature == name)?;
        Some((feature, missing_feature_error(&format!("{}://", self.scheme), feature)))
    }
}

/// Creates the error for a `value`, such as `s3://` or `rocksdb`, that requires the disabled Cargo `feature`.
pub(crate) fn missing_feature_error(value: &str, feature: &str) -> BadValue {
    BadValue::new(format_args!("`{value}` needs the Cargo feature `{feature}`, which is off"))
        .help(format_args!("add `features = [\"{feature}\"]` to the `stream-job` dependency in Cargo.toml"))
}
