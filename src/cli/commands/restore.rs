//! `JOB restore PATH` commits a copy of a checkpoint or savepoint as the job's latest checkpoint.

use clap::{Arg, Command, ValueHint};

use super::flags::{define_format_option, is_json_requested};
use crate::cli::invocation::Invocation;
use crate::cli::output::print_json;
use crate::{Result, admin};

pub(super) fn define_command() -> Command {
    let path = Arg::new("PATH")
        .required(true)
        .value_hint(ValueHint::AnyPath)
        .help("The path or URL of a savepoint, of a chk-N directory, or of the _metadata file in either");
    Command::new("restore")
        .about("Make the next run start from a checkpoint or savepoint, and fence a running job")
        .arg(path)
        .arg(define_format_option())
}

pub(super) fn execute_command(invocation: &Invocation<'_>) -> Result<()> {
    let location = invocation.parse_location("PATH")?;
    let checkpoint = admin::restore_job(&invocation.load_program()?.plan()?, &location)?;
    if is_json_requested(invocation) { print_json(&checkpoint) } else { Ok(()) }
}
