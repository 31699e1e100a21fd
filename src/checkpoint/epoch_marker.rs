//! The file that a run writes when it starts, which fences all earlier runs.

use checkpoint_core::JobSettings;
use serde::{Deserialize, Serialize};

use super::{CheckpointStorage, RunId, layout};
use crate::error::{Context, Error, ErrorKind, Result};

/// The content of an epoch marker. Fencing depends only on the marker's path; the content is informational.
#[derive(Serialize, Deserialize)]
pub(super) struct EpochMarker {
    #[serde(rename = "name")]
    pub job_name: String,
    pub profile: String,
    pub host: String,
    #[serde(rename = "process")]
    pub process_id: u32,
}

impl EpochMarker {
    /// Describes the current process.
    pub fn new(settings: &JobSettings) -> Self {
        Self {
            job_name: settings.name.clone(),
            profile: settings.profile.clone(),
            host: gethostname::gethostname().to_string_lossy().into_owned(),
            process_id: std::process::id(),
        }
    }

    /// Reads the epoch marker of `run`. Returns `None` if its content is malformed.
    pub fn read_from(storage: &CheckpointStorage, run: RunId) -> Result<Option<Self>> {
        let content = storage.store().get(&layout::epoch_marker_path(run))?;
        Ok(serde_json::from_slice(&content).ok())
    }

    /// Writes `self` as the epoch marker of `run`.
    pub fn write_to(&self, storage: &CheckpointStorage, run: RunId) -> Result<()> {
        let content = serde_json::to_vec(self).map_err(|error| Error::from_source(ErrorKind::Job, error))?;
        storage
            .store()
            .put(&layout::epoch_marker_path(run), &content)
            .context(|| "cannot write to the checkpoint directory (set `path` to use another)")
    }
}
