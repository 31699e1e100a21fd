//! Restores a checkpoint that a different build of the job wrote.
//!
//! Here, "saved" refers to what the checkpoint contains, and "planned" to what this build declares.

mod compatibility;
mod migrations;
mod renames;
mod schema_file;
mod unmatched_names;

pub use compatibility::check_compatibility;
pub use migrations::{assign_state_ids, build_conversions, dry_run_migrations, log_state_changes};
pub use renames::apply_renames;
pub use schema_file::SchemaFile;
