//! Read access to a job's checkpoint directory.

use std::sync::Arc;

use super::{CheckpointId, Manifest, RunId, is_rule_disabled, layout};
use crate::error::{Error, ErrorKind, Result};
use crate::store::Store;
use crate::time::now_millis;

/// The limit on listing and loading the latest manifest. A running job may delete a manifest between the two steps.
const MAX_LOAD_TRY_COUNT: usize = 100;

/// A job's checkpoint directory, `<path>/<job id>/`.
#[derive(Clone)]
pub struct CheckpointStorage {
    store: Arc<dyn Store>,
    clock: fn() -> i64,
}

impl CheckpointStorage {
    /// Wraps a `store` whose root is the checkpoint directory.
    pub fn new(store: Arc<dyn Store>) -> Self {
        Self { store, clock: now_millis }
    }

    /// Replaces the wall clock.
    #[cfg(test)]
    pub fn with_clock(self, clock: fn() -> i64) -> Self {
        Self { clock, ..self }
    }

    /// Returns the wall-clock time for epochs and manifests, in milliseconds since the Unix epoch.
    pub(super) fn now_millis(&self) -> i64 {
        (self.clock)()
    }

    /// Returns the underlying store.
    pub fn store(&self) -> &Arc<dyn Store> {
        &self.store
    }

    /// Returns the path or URL of the checkpoint `id`.
    pub fn checkpoint_url(&self, id: CheckpointId) -> String {
        self.store.display_url(&id.to_string())
    }

    /// Returns the latest run that has an epoch marker.
    pub fn find_latest_run(&self) -> Result<Option<RunId>> {
        self.find_latest_epoch_marker("")
    }

    /// Returns the latest run whose epoch marker sorts after that of `run`. The listing skips earlier markers.
    pub(super) fn find_latest_run_after(&self, run: RunId) -> Result<Option<RunId>> {
        self.find_latest_epoch_marker(&layout::epoch_marker_path(run))
    }

    fn find_latest_epoch_marker(&self, start_after: &str) -> Result<Option<RunId>> {
        let paths = self.store.list_names_after(layout::EPOCH_MARKER_DIRECTORY, start_after)?;
        Ok(paths.iter().filter_map(|path| layout::parse_epoch_marker_path(path)).max())
    }

    /// Returns whether `run` has used this checkpoint directory.
    pub fn has_epoch_marker(&self, run: RunId) -> Result<bool> {
        Ok(self.store.head(&layout::epoch_marker_path(run))?.is_some())
    }

    /// Lists the checkpoints that have a commit marker, oldest first.
    pub fn list_commit_markers(&self) -> Result<Vec<CheckpointId>> {
        self.list_checkpoint_ids(layout::COMMIT_MARKER_DIRECTORY, layout::parse_commit_marker_path)
    }

    /// Lists the checkpoints that have a manifest, oldest first.
    pub fn list_manifests(&self) -> Result<Vec<CheckpointId>> {
        self.list_checkpoint_ids("", layout::parse_manifest_path)
    }

    fn list_checkpoint_ids(
        &self,
        directory: &str,
        parse_path: fn(&str) -> Option<CheckpointId>,
    ) -> Result<Vec<CheckpointId>> {
        let mut ids: Vec<_> = self.store.list(directory)?.iter().filter_map(|file| parse_path(&file.name)).collect();
        ids.sort();
        Ok(ids)
    }

    /// Loads the manifest of the checkpoint `id`. A missing or corrupt manifest is an [`ErrorKind::Checkpoint`].
    pub fn load_manifest(&self, id: CheckpointId) -> Result<Manifest> {
        let path = layout::manifest_path(id);
        let url = self.store.display_url(&path);
        let bytes = Manifest::read_bytes(&*self.store, &path).map_err(|error| match error.kind() {
            ErrorKind::NotFound => Error::checkpoint(format!("{url} is missing")).with_source(error),
            _ => error,
        })?;
        let manifest = Manifest::decode(&bytes, &url)?;
        if manifest.id != id {
            return Err(Error::checkpoint(format!("{url} is a copy of the manifest of {}", manifest.id)));
        }
        Ok(manifest)
    }

    /// Loads the latest manifest. If it is missing or corrupt, this fails instead of falling back to an older one.
    pub fn load_latest_manifest(&self) -> Result<Option<Manifest>> {
        let mut try_count = 0;
        let mut last_failed_id = None;
        loop {
            try_count += 1;
            // A commit marker is written after its manifest. Listing the commit markers first therefore guarantees that
            // a marker without a manifest means a lost checkpoint.
            let committed_id =
                self.list_commit_markers()?.pop().filter(|_| !is_rule_disabled!(CommitMarkerDetectsLoss));
            let Some(id) = committed_id.max(self.list_manifests()?.pop()) else { return Ok(None) };
            match self.load_manifest(id) {
                Err(error)
                    if error.kind() == ErrorKind::Checkpoint
                        && last_failed_id != Some(id)
                        && try_count < MAX_LOAD_TRY_COUNT =>
                {
                    last_failed_id = Some(id);
                }
                result => return result.map(Some),
            }
        }
    }

    /// Returns the latest manifest that is readable and that `validate` accepts.
    pub fn find_latest_valid_manifest(&self, validate: impl Fn(&Manifest) -> Result<()>) -> Result<Option<Manifest>> {
        for id in self.list_manifests()?.into_iter().rev() {
            match self.load_manifest(id).and_then(|manifest| validate(&manifest).map(|()| manifest)) {
                Err(error) if error.kind() == ErrorKind::Checkpoint => {}
                result => return result.map(Some),
            }
        }
        Ok(None)
    }

    /// Verifies the size and checksum of every file that `manifest` references.
    pub fn verify_files(&self, manifest: &Manifest) -> Result<()> {
        manifest.files().try_for_each(|file| file.verify(&*self.store))
    }
}
