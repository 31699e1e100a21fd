//! `JOB checkpoints` lists the job's checkpoints.

use chrono::DateTime;
use clap::Command;
use indicatif::HumanBytes;

use super::flags::{define_format_option, define_switch, is_json_requested};
use crate::admin::{self, CheckpointInfo};
use crate::cli::invocation::Invocation;
use crate::cli::output::{print_json, print_text};
use crate::{Error, Result};

pub(super) fn define_command() -> Command {
    Command::new("checkpoints")
        .about("List the checkpoints, oldest first")
        .arg(define_switch("verify", "Read every file and verify its checksum"))
        .arg(define_format_option())
}

pub(super) fn execute_command(invocation: &Invocation<'_>) -> Result<()> {
    let verify_checksums = invocation.has_flag("verify");
    let job = invocation.load_program()?.plan()?;
    let checkpoints = admin::list_checkpoints(&job, verify_checksums)?;
    if is_json_requested(invocation) {
        print_json(&checkpoints)?;
    } else {
        print_text(&checkpoints.iter().map(format_checkpoint).collect::<String>())?;
    }

    let checkpoint_count = checkpoints.len();
    let corrupt_count = checkpoints.iter().filter(|checkpoint| checkpoint.verification_error.is_some()).count();
    if corrupt_count > 0 {
        return Err(Error::checkpoint(format!("{corrupt_count} of {checkpoint_count} checkpoints are corrupt")));
    }
    if checkpoints.is_empty() {
        let path = job.settings().checkpoint_directory();
        tracing::info!(%path, "{path} contains no checkpoint");
    } else if verify_checksums {
        tracing::info!(checkpoint_count, "every file of {checkpoint_count} checkpoints is intact");
    }
    Ok(())
}

fn format_checkpoint(checkpoint: &CheckpointInfo) -> String {
    let created_at = checkpoint.created_at.and_then(DateTime::from_timestamp_millis);
    let created_at = created_at.map(|time| time.format("%Y-%m-%dT%H:%M:%SZ").to_string()).unwrap_or_default();
    let trigger = checkpoint.trigger.as_deref().unwrap_or_default();
    let size = HumanBytes(checkpoint.size_bytes).to_string();
    let error = checkpoint.verification_error.as_ref().map(|error| format!("  CORRUPT: {error}")).unwrap_or_default();
    format!("{created_at:20}  {trigger:8}  {size:>10}  {}{error}\n", checkpoint.path)
}
