//! A blocking interface to directories of immutable files on a local disk, S3, OBS or HDFS.

#[cfg(feature = "hdfs")]
mod hdfs;
mod interface;
mod local;
mod names;
#[cfg(any(feature = "s3", feature = "hdfs"))]
mod remote;
#[cfg(feature = "s3")]
mod s3;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use checkpoint_core::{StorageLocation, StoreConfig};
pub use interface::{ObjectMeta, Store};
pub use local::LocalStore;

use crate::error::{Context, Result};

/// Opens the store at `location`. It sends no request and creates nothing until it is used.
pub fn open(location: &StorageLocation, config: &StoreConfig) -> Result<Arc<dyn Store>> {
    create_store(location, config).context(|| format!("cannot use {location}"))
}

#[cfg_attr(not(any(feature = "s3", feature = "hdfs")), expect(unused_variables))]
fn create_store(location: &StorageLocation, config: &StoreConfig) -> Result<Arc<dyn Store>> {
    Ok(match location {
        StorageLocation::Local(root) => Arc::new(LocalStore::new(root)),
        #[cfg(feature = "s3")]
        StorageLocation::S3 { bucket, prefix } => Arc::new(s3::S3Store::for_s3(bucket, prefix, &config.s3)?),
        #[cfg(feature = "s3")]
        StorageLocation::Obs { bucket, prefix } => Arc::new(s3::S3Store::for_obs(bucket, prefix, &config.obs)?),
        #[cfg(feature = "hdfs")]
        StorageLocation::Hdfs { authority, path } => {
            Arc::new(hdfs::HdfsStore::new(authority, path, config.hdfs_user.as_deref())?)
        }
        #[cfg(not(all(feature = "s3", feature = "hdfs")))]
        _ => {
            let feature = location.required_feature().unwrap_or("full");
            return Err(crate::Error::settings(format_args!(
                "it needs the `{feature}` feature; run `cargo add stream-job --features {feature}` and build again"
            )));
        }
    })
}
