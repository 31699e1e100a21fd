//! The `checkpoints` command. It only reads the checkpoint directory, so it is safe while the job is running.

use std::collections::{BTreeSet, HashMap};

use super::checkpoint_info::CheckpointInfo;
use super::progress_bar::create_progress_bar;
use crate::checkpoint::{CheckpointId, CheckpointStorage, FileRef, Manifest};
use crate::error::{Error, ErrorKind, Result};
use crate::runtime::open_checkpoint_storage;
use crate::stream::Job;

/// Lists the checkpoints of `job`, oldest first. If `should_verify` is set, reads every file and verifies its checksum.
///
/// # Errors
///
/// Fails if the checkpoint directory cannot be read. A corrupt checkpoint is listed with its `verification_error`.
pub fn list_checkpoints(job: &Job, should_verify: bool) -> Result<Vec<CheckpointInfo>> {
    let storage = open_checkpoint_storage(job.settings())?;
    let mut ids = BTreeSet::from_iter(storage.list_commit_markers()?);
    ids.extend(storage.list_manifests()?);
    let manifests: Vec<_> = ids.into_iter().map(|id| (id, storage.load_manifest(id))).collect();
    let file_errors = if should_verify {
        verify_files(&storage, manifests.iter().filter_map(|(_, manifest)| manifest.as_ref().ok()))
    } else {
        HashMap::new()
    };

    // A checkpoint that the latest one does not retain is about to be deleted, and may already lack some files.
    let latest = storage.find_latest_valid_manifest(|_| Ok(()))?;
    let is_obsolete = |id: CheckpointId| {
        latest.as_ref().is_some_and(|latest| id < latest.id && latest.retained.iter().all(|retained| retained.id != id))
    };
    let mut checkpoints = Vec::new();
    for (id, manifest) in manifests.iter().filter(|(id, _)| !is_obsolete(*id)) {
        let error = match manifest {
            Ok(manifest) => manifest.files().find_map(|file| file_errors.get(&*file.name)),
            Err(error) => Some(error),
        };
        if let Some(error) = error
            && error.kind() != ErrorKind::Checkpoint
        {
            return Err(error.clone());
        }
        let path = storage.checkpoint_url(*id);
        let info = match manifest {
            Ok(manifest) => CheckpointInfo::from_manifest(manifest, path),
            Err(_) => CheckpointInfo { id: *id, path, ..CheckpointInfo::default() },
        };
        checkpoints.push(CheckpointInfo { verification_error: error.map(ToString::to_string), ..info });
    }
    Ok(checkpoints)
}

/// Verifies each file of `manifests` once, even if several reference it. Returns the errors by file name.
fn verify_files<'a>(
    storage: &CheckpointStorage,
    manifests: impl Iterator<Item = &'a Manifest>,
) -> HashMap<&'a str, Error> {
    let files: HashMap<&str, &FileRef> = manifests.flat_map(Manifest::files).map(|file| (&*file.name, file)).collect();
    let progress_bar = create_progress_bar(files.values().map(|file| file.size).sum());
    let mut errors = HashMap::new();
    for (name, file) in files {
        if let Err(error) = file.verify_with_progress(&**storage.store(), |byte_count| progress_bar.inc(byte_count)) {
            errors.insert(name, error);
        }
    }
    errors
}
