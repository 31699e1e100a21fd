//! Deletes the files that no retained checkpoint references.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use super::{CheckpointId, CheckpointStorage, CheckpointTrigger, Manifest, is_rule_disabled, layout};
use crate::error::{ErrorKind, Result};

/// The maximum number of checkpoints between two listings of the entire checkpoint directory.
const FULL_SCAN_CHECKPOINT_COUNT: u64 = 100;

/// The garbage collection state of one attempt.
#[derive(Default)]
pub(super) struct GarbageCollector {
    /// The paths that each retained checkpoint references. Checkpoints of earlier attempts are loaded on demand.
    referenced_paths: BTreeMap<CheckpointId, Vec<String>>,
    /// The checkpoint number of the previous collection, or `None` if that collection failed.
    last_collected_number: Option<u64>,
}

impl GarbageCollector {
    /// Records the paths that the newly committed `manifest` references.
    pub fn register_checkpoint(&mut self, manifest: &Manifest) {
        self.referenced_paths.insert(manifest.id, collect_paths(manifest));
    }

    /// Deletes the files that are older than `committed` and that none of its retained checkpoints references.
    pub fn delete_unreferenced_files(&mut self, storage: &CheckpointStorage, committed: &Manifest) -> Result<()> {
        let number = committed.id.number;
        let last_collected_number = self.last_collected_number.take();
        let is_expired = |id: &CheckpointId| committed.retained.iter().all(|retained| retained.id != *id);
        let mut candidates: BTreeSet<String> =
            self.referenced_paths.extract_if(.., |id, _| is_expired(id)).flat_map(|(_, paths)| paths).collect();
        self.load_retained_checkpoints(storage, committed)?;

        // A full scan becomes slower with every restart, which adds an epoch marker. It is needed only for orphaned
        // files, which only failures and other runs leave behind.
        let store = storage.store();
        let is_consecutive = committed.trigger == CheckpointTrigger::Interval
            && last_collected_number.is_some_and(|last_number| last_number + 1 == number);
        if !is_consecutive || number.is_multiple_of(FULL_SCAN_CHECKPOINT_COUNT) {
            candidates = store.list("")?.into_iter().map(|file| file.name).collect();
        }

        let referenced: HashSet<&String> = if is_rule_disabled!(GarbageCollectionSkipsRetained) {
            HashSet::new()
        } else {
            self.referenced_paths.values().flatten().collect()
        };
        let is_older = |path: &str| match layout::parse_checkpoint_id(path) {
            Some(id) => id < committed.id || is_rule_disabled!(GarbageCollectionSkipsNewer),
            None => is_rule_disabled!(EpochMarkersAreRetained),
        };
        let (manifest_paths, other_paths): (Vec<_>, Vec<_>) = candidates
            .into_iter()
            .filter(|path| is_older(path) && !referenced.contains(path))
            .partition(|path| layout::parse_manifest_path(path).is_some());
        // Manifests are deleted first, so that an interruption leaves no manifest that references a missing file.
        store.delete(&manifest_paths)?;
        store.delete(&other_paths)?;
        self.last_collected_number = Some(number);
        Ok(())
    }

    /// Loads the paths of the retained checkpoints that this attempt did not commit. An unreadable one has no paths.
    fn load_retained_checkpoints(&mut self, storage: &CheckpointStorage, committed: &Manifest) -> Result<()> {
        for retained in &committed.retained {
            if self.referenced_paths.contains_key(&retained.id) {
                continue;
            }
            let paths = match storage.load_manifest(retained.id) {
                Ok(manifest) => collect_paths(&manifest),
                Err(error) if error.kind() == ErrorKind::Checkpoint => Vec::new(),
                Err(error) => return Err(error),
            };
            self.referenced_paths.insert(retained.id, paths);
        }
        Ok(())
    }
}

/// Returns the paths of a checkpoint's data files, manifest and commit marker.
fn collect_paths(manifest: &Manifest) -> Vec<String> {
    let metadata_paths = [layout::manifest_path(manifest.id), layout::commit_marker_path(manifest.id)];
    manifest.files().map(|file| file.name.clone()).chain(metadata_paths).collect()
}
