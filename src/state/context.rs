//! The settings, storage and restored checkpoint that the state backends of one process share.

use std::ops::Range;
use std::sync::Arc;

use checkpoint_core::CheckpointPolicy;

#[cfg(feature = "rocksdb")]
use super::block_cache::SharedBlockCache;
use super::schema::Conversions;
use crate::checkpoint::{
    CheckpointId, KeyGroupState, LocalFile, StateEntry, StateFileFormat, Upload, Uploader, WorkingDirectory,
    data_file_path,
};
use crate::error::Result;
use crate::store::Store;

/// The resources for keyed state that all workers of one process share.
pub struct StateContext {
    pub policy: CheckpointPolicy,
    pub store: Arc<dyn Store>,
    pub working_directory: Arc<WorkingDirectory>,
    pub uploader: Arc<Uploader>,
    /// The tables that this build declares, with their ids.
    pub states: Vec<StateEntry>,
    /// The state files of the checkpoint to restore.
    pub restored_state: Vec<KeyGroupState>,
    /// The conversions that are applied to the entries of `restored_state` as they are read.
    pub conversions: Conversions,
    /// The number of workers that share the memory budget of the process.
    #[cfg_attr(not(feature = "rocksdb"), expect(dead_code))]
    pub local_worker_count: usize,
    #[cfg(feature = "rocksdb")]
    pub(super) block_cache: std::sync::OnceLock<SharedBlockCache>,
}

impl StateContext {
    /// Creates a context with a new working directory and no state to restore.
    pub fn new(policy: CheckpointPolicy, store: Arc<dyn Store>, local_worker_count: usize) -> Result<Self> {
        Ok(Self {
            working_directory: WorkingDirectory::create(policy.rocksdb.directory.as_deref())?,
            uploader: Uploader::start(Arc::clone(&store))?,
            policy,
            store,
            states: Vec::new(),
            restored_state: Vec::new(),
            conversions: Conversions::default(),
            local_worker_count,
            #[cfg(feature = "rocksdb")]
            block_cache: std::sync::OnceLock::new(),
        })
    }

    /// Starts uploading a state file of `key_groups`. Its name in the checkpoint ends with `name_suffix`.
    pub(super) fn upload_state_file(
        &self,
        file: LocalFile,
        checkpoint_id: CheckpointId,
        key_groups: &Range<u32>,
        name_suffix: &str,
    ) -> Arc<Upload> {
        let path = data_file_path(checkpoint_id, &format!("state{}", key_groups.start), name_suffix);
        self.uploader.enqueue_upload(file, path)
    }

    /// Returns the restored state that a backend can reuse without rewriting it. That requires exactly the same
    /// `key_groups` and `format`, and no conversions.
    pub(super) fn find_reusable_state(
        &self,
        key_groups: &Range<u32>,
        format: StateFileFormat,
    ) -> Option<&KeyGroupState> {
        if !self.conversions.0.is_empty() {
            return None;
        }
        self.restored_state.iter().find(|state| state.key_groups == *key_groups && state.format == format)
    }

    /// Copies the files of `state` to the working directory, and verifies their checksums.
    pub(super) fn fetch_state_files(&self, state: &KeyGroupState) -> Result<Vec<Arc<Upload>>> {
        let mut files = Vec::new();
        for file_ref in &state.files {
            let local_file = self.working_directory.fetch_file(&*self.store, file_ref)?;
            files.push(Upload::already_uploaded(file_ref.clone(), local_file));
        }
        Ok(files)
    }
}
