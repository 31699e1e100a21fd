//! The operations behind the commands that inspect a job or manage its checkpoints without running it.

mod check;
mod checkpoint_info;
mod dump_state;
mod list_checkpoints;
mod progress_bar;
mod reset;
mod restore;
mod savepoint;

pub use check::{CheckResult, check_job};
pub use checkpoint_info::CheckpointInfo;
pub use dump_state::dump_state;
pub use list_checkpoints::list_checkpoints;
pub use reset::reset_job;
#[cfg(test)]
pub use restore::restore_checkpoint;
pub use restore::restore_job;
pub use savepoint::create_savepoint;
