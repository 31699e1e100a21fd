//! `JOB savepoint DIR` copies the latest checkpoint to a self-contained directory.

use clap::{Arg, Command, ValueHint};
use indicatif::HumanBytes;

use super::flags::{define_format_option, is_json_requested};
use crate::cli::invocation::Invocation;
use crate::cli::output::print_json;
use crate::{Result, admin};

pub(super) fn define_command() -> Command {
    let directory =
        Arg::new("DIR").required(true).value_hint(ValueHint::DirPath).help("The path or URL of an empty directory");
    Command::new("savepoint")
        .about("Copy the latest checkpoint to a self-contained directory")
        .arg(directory)
        .arg(define_format_option())
}

pub(super) fn execute_command(invocation: &Invocation<'_>) -> Result<()> {
    let location = invocation.parse_location("DIR")?;
    let savepoint = admin::create_savepoint(&invocation.load_program()?.plan()?, &location)?;
    tracing::info!(
        checkpoint_id = %savepoint.id,
        path = %savepoint.path,
        size_bytes = savepoint.size_bytes,
        "saved {} ({}) in {}",
        savepoint.id,
        HumanBytes(savepoint.size_bytes),
        savepoint.path,
    );
    if is_json_requested(invocation) { print_json(&savepoint) } else { Ok(()) }
}
