//! Detects that a newer run has taken ownership of the checkpoint directory.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use super::epoch_marker::EpochMarker;
use super::{CheckpointStorage, RunId, is_rule_disabled};
use crate::error::{Error, ErrorKind, Result};

/// Checks whether one attempt of a run still owns the checkpoint directory.
#[derive(Clone)]
pub struct Fence {
    storage: CheckpointStorage,
    run_id: RunId,
    /// The latest attempt of this process. A listing can miss it, since attempts above 999 do not sort by name.
    latest_attempt: Arc<AtomicU32>,
}

impl Fence {
    /// Creates the fence of `run_id`.
    pub fn new(storage: &CheckpointStorage, run_id: RunId) -> Self {
        Self { storage: storage.clone(), run_id, latest_attempt: Arc::default() }
    }

    /// Returns the checkpoint directory.
    pub fn storage(&self) -> &CheckpointStorage {
        &self.storage
    }

    pub(super) fn run_id(&self) -> RunId {
        self.run_id
    }

    /// Fails with [`ErrorKind::Fenced`] if a newer run has written an epoch marker.
    ///
    /// A later attempt of the same run also counts, so that a blocked thread of an earlier attempt cannot resume work.
    pub fn check_not_fenced(&self) -> Result<()> {
        let listed_run = self.storage.find_latest_run_after(self.run_id)?;
        let local_run = RunId { attempt: self.latest_attempt.load(Ordering::SeqCst), ..self.run_id };
        let latest_run = listed_run.map_or(local_run, |run| run.max(local_run));
        if latest_run <= self.run_id {
            return Ok(());
        }
        let process = match EpochMarker::read_from(&self.storage, latest_run) {
            Ok(Some(marker)) => format!(" (process {} on {})", marker.process_id, marker.host),
            Ok(None) | Err(_) => String::new(),
        };
        Err(Error::new(
            ErrorKind::Fenced,
            format!("replaced by the newer run {latest_run}{process}; this run is fenced and can no longer commit"),
        ))
    }

    /// Returns a fence that ignores later attempts of the same run, and so fails only for another run.
    pub fn for_process(&self) -> Self {
        Self { run_id: RunId { attempt: u32::MAX, ..self.run_id }, ..self.clone() }
    }

    /// Fences the earlier attempts of this run, and returns the fence of `attempt`.
    pub(super) fn advance_to_attempt(&self, attempt: u32) -> Self {
        self.latest_attempt.fetch_max(attempt, Ordering::SeqCst);
        Self { run_id: RunId { attempt, ..self.run_id }, ..self.clone() }
    }

    /// Returns a `Fenced` error instead of `error` if a newer run has taken ownership, since that is the root cause.
    pub fn map_error_if_fenced(&self, error: Error) -> Error {
        match self.check_not_fenced() {
            Err(fenced) if fenced.kind() == ErrorKind::Fenced && !is_rule_disabled!(ErrorTriggersFenceCheck) => fenced,
            _ => error,
        }
    }
}
