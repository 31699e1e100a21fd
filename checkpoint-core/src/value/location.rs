//! The location of a file or directory on the local file system, in an object store or on HDFS.

use std::fmt::{self, Display};
use std::path::PathBuf;
use std::str::FromStr;

use super::bad_value::BadValue;
use super::requirements::LocationRequirements;
use super::{net, url};

/// The location of a file or directory. Remote prefixes and paths have no leading or trailing slash.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum StorageLocation {
    /// A plain path or a `file:` URL.
    Local(PathBuf),
    /// `s3://bucket/prefix`.
    S3 {
        /// The bucket name.
        bucket: String,
        /// The object key or key prefix.
        prefix: String,
    },
    /// `obs://bucket/prefix`, on Huawei's Object Storage Service.
    Obs {
        /// The bucket name.
        bucket: String,
        /// The object key or key prefix.
        prefix: String,
    },
    /// `hdfs://host:port/path`.
    Hdfs {
        /// `host`, `host:port` or a name service. It is empty for `hdfs:///path`, which uses Hadoop's `fs.defaultFS`.
        authority: String,
        /// The path, relative to the root directory.
        path: String,
    },
}

impl StorageLocation {
    /// Returns the location of `name` in this directory.
    #[must_use]
    pub fn join(&self, name: &str) -> Self {
        let mut joined = self.clone();
        match &mut joined {
            Self::Local(path) => path.push(name),
            Self::S3 { prefix, .. } | Self::Obs { prefix, .. } | Self::Hdfs { path: prefix, .. } => {
                *prefix = format!("{prefix}/{}", name.trim_matches('/')).trim_matches('/').to_owned();
            }
        }
        joined
    }

    /// Returns whether the location is outside the local file system.
    pub fn is_remote(&self) -> bool {
        LocationRequirements::from_location(&self.to_string()).is_remote
    }

    /// Returns whether the location is a local path that starts with a drive letter or with `\\server\share`.
    pub fn is_windows_path(&self) -> bool {
        matches!(self, Self::Local(path) if url::is_windows_path(&path.to_string_lossy()))
    }

    /// Returns the Cargo feature of `stream-job` that is needed to access the location, if any.
    pub fn required_feature(&self) -> Option<&'static str> {
        LocationRequirements::from_location(&self.to_string()).find_required_feature().map(|(feature, _)| feature)
    }

    /// Parses a path or URL. The error for an unknown scheme lists `schemes` as the choices.
    pub(super) fn parse(input: &str, schemes: &[&str]) -> Result<Self, BadValue> {
        let input = input.trim();
        let Some((scheme, after_scheme)) = url::split_scheme(input, schemes)? else {
            return Ok(Self::Local(input.into()));
        };
        if scheme == "file" {
            return url::parse_file_url_path(after_scheme).map(Self::Local);
        }
        let (authority, path) = after_scheme.split_once('/').unwrap_or((after_scheme, ""));
        let path = normalize_remote_path(path)?;
        match scheme.as_str() {
            "s3" => {
                net::validate_bucket_name(authority)?;
                Ok(Self::S3 { bucket: authority.to_owned(), prefix: path })
            }
            "obs" => {
                net::validate_bucket_name(authority)?;
                Ok(Self::Obs { bucket: authority.to_owned(), prefix: path })
            }
            _ => {
                if !authority.is_empty() {
                    net::parse_server_address(authority)?;
                }
                Ok(Self::Hdfs { authority: authority.to_owned(), path })
            }
        }
    }
}

/// Removes empty and `.` components from the path of a remote URL.
fn normalize_remote_path(path: &str) -> Result<String, BadValue> {
    let components: Vec<&str> = path.split('/').filter(|component| !matches!(*component, "" | ".")).collect();
    if components.contains(&"..") {
        Err(url::parent_component_error())
    } else if path.contains(['?', '#', '\\']) {
        Err(BadValue::new(r"the URL's path contains `?`, `#` or `\`")
            .help("separate directories with `/`, and give store options as separate settings"))
    } else {
        Ok(components.join("/"))
    }
}

impl FromStr for StorageLocation {
    type Err = BadValue;

    fn from_str(input: &str) -> Result<Self, BadValue> {
        Self::parse(input, url::STORAGE_SCHEMES)
    }
}

impl Display for StorageLocation {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (scheme, authority, path) = match self {
            Self::Local(path) => return path.display().fmt(formatter),
            Self::S3 { bucket, prefix } => ("s3", bucket, prefix),
            Self::Obs { bucket, prefix } => ("obs", bucket, prefix),
            Self::Hdfs { authority, path } => ("hdfs", authority, path),
        };
        let separator = if path.is_empty() { "" } else { "/" };
        // The parser trims trailing whitespace, so a slash must follow it for the location to round-trip.
        let suffix = if path.ends_with(char::is_whitespace) { "/" } else { "" };
        write!(formatter, "{scheme}://{authority}{separator}{path}{suffix}")
    }
}
