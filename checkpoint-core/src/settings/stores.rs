//! The endpoints and credentials of the remote stores.

use crate::value::Secret;

/// The endpoints and credentials of the remote stores.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct StoreConfig {
    /// The settings for `obs://` locations.
    pub obs: ObsConfig,
    /// The settings for `s3://` locations.
    pub s3: S3Config,
    /// The user name for `hdfs://` locations.
    pub hdfs_user: Option<String>,
}

/// The endpoint and credentials of Huawei's Object Storage Service.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct ObsConfig {
    /// `host` or `host:port`, optionally after `http://` or `https://`. The host never starts with a bucket name.
    pub endpoint: Option<String>,
    /// The access key id. The setting is `obs.ak`.
    pub access_key: Option<Secret>,
    /// The secret access key. The setting is `obs.sk`.
    pub secret_key: Option<Secret>,
    /// The security token of temporary credentials.
    pub token: Option<Secret>,
}

/// The endpoint and credentials of Amazon S3 or an S3-compatible store.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct S3Config {
    /// `host` or `host:port`, optionally after `http://` or `https://`. `None` selects Amazon S3.
    pub endpoint: Option<String>,
    /// The region of the bucket.
    pub region: Option<String>,
    /// The access key id.
    pub access_key: Option<Secret>,
    /// The secret access key.
    pub secret_key: Option<Secret>,
    /// The session token of temporary credentials.
    pub token: Option<Secret>,
    /// Whether credentials may be fetched from the instance metadata service.
    pub use_instance_role: bool,
}
