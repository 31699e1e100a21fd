//! `JOB reset` makes the next run start without state.

use clap::Command;

use super::flags::{define_format_option, define_switch, is_json_requested};
use crate::cli::invocation::Invocation;
use crate::cli::output::print_json;
use crate::{Result, admin};

pub(super) fn define_command() -> Command {
    Command::new("reset")
        .about("Make the next run start without state, and fence a running job")
        .arg(define_switch("delete", "Also delete the existing checkpoints"))
        .arg(define_format_option())
}

pub(super) fn execute_command(invocation: &Invocation<'_>) -> Result<()> {
    let checkpoint = admin::reset_job(&invocation.load_program()?.plan()?, invocation.has_flag("delete"))?;
    if is_json_requested(invocation) { print_json(&checkpoint) } else { Ok(()) }
}
