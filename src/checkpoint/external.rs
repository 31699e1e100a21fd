//! Opens a checkpoint or savepoint from a user-supplied location.

use std::sync::Arc;

use checkpoint_core::{StorageLocation, StoreConfig};

use super::{Manifest, layout};
use crate::error::{Error, ErrorKind, Result};
use crate::store::{self, Store};

/// The first bytes of Flink's `_metadata` file.
const FLINK_MAGIC: [u8; 4] = [0x49, 0x60, 0x67, 0x2d];

/// A checkpoint or savepoint that may be outside of the job's checkpoint directory.
pub struct ExternalCheckpoint {
    /// The directory to which the file names in `manifest` are relative.
    pub store: Arc<dyn Store>,
    pub manifest: Manifest,
}

impl ExternalCheckpoint {
    /// Opens `location`, which is a savepoint directory, a `chk-N` directory, or the `_metadata` file in either.
    pub fn open(location: &StorageLocation, config: &StoreConfig) -> Result<Self> {
        let directory = strip_path_suffix(location, layout::MANIFEST_FILE_NAME).unwrap_or_else(|| location.clone());
        let store = store::open(&directory, config)?;
        let bytes = Manifest::read_bytes(&*store, layout::MANIFEST_FILE_NAME).map_err(|error| match error.kind() {
            ErrorKind::NotFound => Error::checkpoint(format!(
                "{directory} has no `_metadata`; pass a savepoint, or a path such as `<path>/<job id>/run-…/chk-7`"
            ))
            .with_source(error),
            _ => error,
        })?;
        if bytes.starts_with(&FLINK_MAGIC) {
            return Err(Error::checkpoint(format!(
                "{directory} is a checkpoint or savepoint of Apache Flink, whose state only Flink can read. To \
                 migrate, stop the Flink job with a savepoint, so that it commits its Kafka offsets; then run this job \
                 with `kafka.client.group.id` set to Flink's group. It starts at those offsets, with empty state"
            )));
        }
        let manifest = Manifest::decode(&bytes, &store.display_url(layout::MANIFEST_FILE_NAME))?;
        // A checkpoint's file names are relative to the checkpoint directory, and a savepoint's to its own directory.
        let store = match strip_path_suffix(&directory, &manifest.id.to_string()) {
            Some(checkpoint_directory) => store::open(&checkpoint_directory, config)?,
            None => store,
        };
        Ok(Self { store, manifest })
    }
}

/// Returns `location` without the trailing path components `suffix`, or `None` if its path does not end with them.
fn strip_path_suffix(location: &StorageLocation, suffix: &str) -> Option<StorageLocation> {
    let mut location = location.clone();
    match &mut location {
        StorageLocation::Local(path) => {
            let canonical_path = path.canonicalize().ok().filter(|path| path.ends_with(suffix))?;
            *path = canonical_path.ancestors().nth(suffix.split('/').count())?.to_owned();
        }
        StorageLocation::S3 { prefix: path, .. }
        | StorageLocation::Obs { prefix: path, .. }
        | StorageLocation::Hdfs { path, .. } => {
            let absolute_path = format!("/{path}");
            *path = absolute_path.strip_suffix(&format!("/{suffix}"))?.trim_start_matches('/').to_owned();
        }
    }
    Some(location)
}
