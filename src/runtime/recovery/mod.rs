//! Selects and validates the checkpoint that a run starts from.
//!
//! A run never silently starts empty or from an older checkpoint. It fails instead, and the error names the commands
//! with which the user can do so explicitly.

mod latest_checkpoint;
mod pending_output;
mod preflight;
mod recovery_hint;
mod reset;
pub mod upgrade;

pub use latest_checkpoint::{check_no_lost_checkpoints, load_latest_checkpoint, with_latest_checkpoint};
pub use pending_output::{collect_unpublished_segments, seal_and_sort_segments};
pub use preflight::{check_connectors, check_storage_and_connectors, run_preflight_checks, validate_latest_checkpoint};
pub use recovery_hint::add_recovery_hint;
pub use reset::{ResetMode, reset_storage};
