//! `JOB check` tests access to every store, source and sink, and whether the latest checkpoint can be restored.

use clap::Command;

use super::flags::{define_format_option, is_json_requested};
use crate::admin::{self, CheckResult};
use crate::cli::invocation::Invocation;
use crate::cli::output::{print_json, print_text};
use crate::{Error, Result};

pub(super) fn define_command() -> Command {
    Command::new("check")
        .about("Test every store, input and output, and whether this build can restore the latest checkpoint")
        .arg(define_format_option())
}

pub(super) fn execute_command(invocation: &Invocation<'_>) -> Result<()> {
    let results = admin::check_job(&invocation.load_program()?.plan()?)?;
    if is_json_requested(invocation) {
        print_json(&results)?;
    } else {
        print_text(&results.iter().map(format_result).collect::<String>())?;
    }
    let failed_subjects: Vec<&str> =
        results.iter().filter(|result| result.error.is_some()).map(|result| &*result.subject).collect();
    if failed_subjects.is_empty() {
        Ok(())
    } else {
        Err(Error::io(format!("these checks failed: {}", failed_subjects.join(", "))))
    }
}

fn format_result(result: &CheckResult) -> String {
    match &result.error {
        None => format!("ok      {}\n", result.subject),
        Some(error) => format!("FAILED  {}: {}\n", result.subject, error.replace('\n', "\n        ")),
    }
}
