//! The paths in a checkpoint directory.
//!
//! ```text
//! markers/<run>                      the epoch marker of a run, which is never deleted
//! receipts/<run>-<n>                 the commit marker of checkpoint n
//! run-<run>/chk-<n>/_metadata        the manifest of checkpoint n
//! run-<run>/shared/<n>-<tag>_<kind>  a data file written for checkpoint n, which later checkpoints may also reference
//! ```

use super::{CheckpointId, FileRef, RunId};

pub const EPOCH_MARKER_DIRECTORY: &str = "markers";
pub const COMMIT_MARKER_DIRECTORY: &str = "receipts";
pub const MANIFEST_FILE_NAME: &str = "_metadata";

/// Returns the path of the epoch marker of `run`.
pub fn epoch_marker_path(run: RunId) -> String {
    format!("{EPOCH_MARKER_DIRECTORY}/{run}")
}

/// Returns the path of the commit marker of the checkpoint `id`.
pub fn commit_marker_path(id: CheckpointId) -> String {
    format!("{COMMIT_MARKER_DIRECTORY}/{}-{}", id.run, id.number)
}

/// Returns the path of the manifest of the checkpoint `id`.
pub fn manifest_path(id: CheckpointId) -> String {
    format!("{id}/{MANIFEST_FILE_NAME}")
}

/// Returns the path of a new data file of the checkpoint `id`.
///
/// `tag` must be unique within the checkpoint and contain no underscore. [`FileRef::kind`] returns `kind`.
pub fn data_file_path(id: CheckpointId, tag: &str, kind: &str) -> String {
    format!("run-{}/shared/{}-{tag}_{kind}", id.run, id.number)
}

impl FileRef {
    /// Returns the `kind` that was passed to [`data_file_path`].
    pub fn kind(&self) -> &str {
        self.name.split_once('_').map_or("", |(_, kind)| kind)
    }
}

/// The inverse of [`epoch_marker_path`].
pub fn parse_epoch_marker_path(path: &str) -> Option<RunId> {
    path.strip_prefix(EPOCH_MARKER_DIRECTORY)?.strip_prefix('/')?.parse().ok()
}

/// The inverse of [`commit_marker_path`].
pub fn parse_commit_marker_path(path: &str) -> Option<CheckpointId> {
    let (run, number) = path.strip_prefix(COMMIT_MARKER_DIRECTORY)?.strip_prefix('/')?.rsplit_once('-')?;
    Some(CheckpointId { run: run.parse().ok()?, number: number.parse().ok()? })
}

/// The inverse of [`manifest_path`].
pub fn parse_manifest_path(path: &str) -> Option<CheckpointId> {
    path.strip_suffix(MANIFEST_FILE_NAME)?.strip_suffix('/')?.parse().ok()
}

/// Returns the checkpoint for which the file at `path` was written, or `None` for epoch markers and unrelated files.
pub fn parse_checkpoint_id(path: &str) -> Option<CheckpointId> {
    if let Some(id) = parse_commit_marker_path(path) {
        return Some(id);
    }
    let (run, path_in_run) = path.strip_prefix("run-")?.split_once('/')?;
    let number = match path_in_run.strip_prefix("shared/") {
        Some(file_name) => file_name.split_once('-')?.0,
        None => path_in_run.strip_prefix("chk-")?.split_once('/')?.0,
    };
    Some(CheckpointId { run: run.parse().ok()?, number: number.parse().ok()? })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parses_checkpoint_id_from_all_paths_except_epoch_markers() {
        let id = CheckpointId { run: RunId { epoch: 5, random: 6, attempt: 7 }, number: 12 };
        for path in [commit_marker_path(id), manifest_path(id), data_file_path(id, "state0", "MANIFEST-000005")] {
            assert_eq!(parse_checkpoint_id(&path), Some(id), "{path}");
        }
        assert_eq!(parse_checkpoint_id(&epoch_marker_path(id.run)), None);
        assert_eq!(parse_checkpoint_id("run-notes/chk-1/x"), None);
        assert_eq!(parse_epoch_marker_path(&epoch_marker_path(id.run)), Some(id.run));
        assert_eq!(parse_manifest_path(&manifest_path(id)), Some(id));
    }
}
