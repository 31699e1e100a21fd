//! The description of a checkpoint that commands print.

use serde::Serialize;

use crate::checkpoint::{CheckpointId, Manifest};

/// A checkpoint or savepoint. The serialized names are the documented keys of `--format json`.
#[derive(Debug, Clone, Default, Serialize)]
pub struct CheckpointInfo {
    pub id: CheckpointId,
    /// The location to pass to the `restore` command.
    pub path: String,
    /// When the checkpoint was committed, in milliseconds since the Unix epoch. `None` if its manifest is unreadable.
    #[serde(rename = "created")]
    pub created_at: Option<i64>,
    /// One of `start`, `interval`, `stop`, `reset` and `restore`. `None` if the manifest is unreadable.
    #[serde(rename = "cause")]
    pub trigger: Option<String>,
    /// The size of all files that the checkpoint references, including those that it shares with other checkpoints.
    #[serde(rename = "bytes")]
    pub size_bytes: u64,
    /// The error that shows the checkpoint to be corrupt, if one was found.
    #[serde(rename = "damage")]
    pub verification_error: Option<String>,
}

impl CheckpointInfo {
    pub(super) fn from_manifest(manifest: &Manifest, path: String) -> Self {
        Self {
            id: manifest.id,
            path,
            created_at: Some(manifest.created_at),
            trigger: Some(format!("{:?}", manifest.trigger).to_lowercase()),
            size_bytes: manifest.size_bytes(),
            verification_error: None,
        }
    }
}
