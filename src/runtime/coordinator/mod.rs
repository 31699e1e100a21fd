//! Takes the checkpoints of a running job and publishes their output.
//!
//! The [`Coordinator`] runs on the main thread, starts checkpoints and collects the workers' acknowledgements. The
//! [`Committer`] thread writes the manifests. After each commit, one thread per sink publishes that sink's segments,
//! and one more thread notifies the sources.

mod backlog;
mod commit_notifier;
mod commit_protocol;
mod committer;
mod event_loop;
mod pending_checkpoint;
mod publish_loop;
mod schedule;
mod segment_tracker;

pub use committer::Committer;
pub use event_loop::Coordinator;
pub use pending_checkpoint::{PendingUploads, merge_positions, start_uploads};
// The simulation runs the commit protocol and the publish loop without threads.
#[cfg(test)]
pub use {
    super::messages::SegmentPart,
    commit_protocol::{CommitEnvironment, CommitProtocol, CommitRequest, NextRequest},
    publish_loop::PublishLoop,
};
