//! Mutation switches for the commit protocol.
//!
//! A test disables one rule at a time, to prove that the simulation detects the violation. Outside of tests,
//! `is_rule_disabled!` expands to `false`.

#[cfg(test)]
use std::cell::Cell;

/// Returns whether a test has disabled the named `ProtocolRule` on this thread.
#[cfg(test)]
macro_rules! is_rule_disabled {
    ($rule:ident) => {
        $crate::checkpoint::ProtocolRule::$rule.is_disabled()
    };
}
#[cfg(not(test))]
macro_rules! is_rule_disabled {
    ($rule:ident) => {
        false
    };
}
pub(crate) use is_rule_disabled;

#[cfg(test)]
thread_local! {
    static DISABLED_RULE: Cell<Option<ProtocolRule>> = const { Cell::new(None) };
}

/// An invariant of the commit protocol that a test can disable.
#[cfg(test)]
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[cfg_attr(not(feature = "kafka"), expect(dead_code))]
pub enum ProtocolRule {
    /// A new run's epoch is greater than that of every epoch marker and manifest.
    EpochExceedsExistingEpochs,
    /// A new run's epoch is at least the wall-clock time in milliseconds.
    EpochIsAtLeastClock,
    /// A restart within a process increments the attempt and keeps the epoch.
    RestartKeepsEpoch,
    /// Garbage collection never deletes an epoch marker.
    EpochMarkersAreRetained,
    /// Recovery fails if the latest commit marker has no manifest.
    CommitMarkerDetectsLoss,
    /// A run commits the restored state as checkpoint 0 before it publishes or deletes anything.
    InitialCheckpointIsCommitted,
    /// Every file is uploaded before the manifest that references it is written.
    FilesPrecedeManifest,
    /// The next checkpoint includes the segments of a failed checkpoint.
    FailedCheckpointOutputIsCarriedOver,
    /// The next checkpoint waits for the uploads that a failed checkpoint left incomplete.
    FailedUploadsAreAwaited,
    /// A commit lists the epoch markers after it writes the manifest and before it writes the commit marker.
    FenceCheckPrecedesCommitMarker,
    /// A segment is published only after its checkpoint is committed.
    CommitPrecedesPublishing,
    /// An error in a fenced run is reported as `ErrorKind::Fenced`.
    ErrorTriggersFenceCheck,
    /// Garbage collection skips the files of retained checkpoints.
    GarbageCollectionSkipsRetained,
    /// Garbage collection skips the files of the committed checkpoint and of later ones.
    GarbageCollectionSkipsNewer,
    /// A reset or restore keeps the unpublished segments of the latest checkpoint.
    ResetAndRestoreCarryOverOutput,
    /// A restore copies the files that it references into the checkpoint directory.
    RestoreCopiesFiles,
    /// A savepoint copies only a checkpoint that has a commit marker.
    SavepointRequiresCommitMarker,
    /// A savepoint writes its manifest after all other files.
    SavepointWritesManifestLast,
    /// A savepoint retries with the latest checkpoint if garbage collection deletes a file during the copy.
    SavepointRetriesWithLatest,
    /// A segment keeps its id across restarts.
    SegmentIdIsStable,
    /// A manifest lists every segment that is not known to be published.
    ManifestListsUnpublished,
    /// Segments are published in ascending id order.
    SegmentsArePublishedInOrder,
    /// The file sink reads its commit markers to skip published segments.
    FileCommitMarkerIsRead,
    /// Initializing a transactional id fences the previous Kafka producer.
    KafkaTransactionalIdFences,
    /// The Kafka sink reads its commit marker to skip published segments.
    KafkaCommitMarkerIsRead,
    /// Recovery fails if an output contains a segment that is newer than the latest checkpoint.
    OutputAheadOfCheckpointFails,
}

#[cfg(test)]
impl ProtocolRule {
    /// Disables `rule` on this thread, and enables all other rules.
    pub fn set_disabled(rule: Option<Self>) {
        DISABLED_RULE.set(rule);
    }

    /// Returns whether this rule is disabled on this thread.
    pub fn is_disabled(self) -> bool {
        DISABLED_RULE.get() == Some(self)
    }
}
