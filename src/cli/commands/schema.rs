//! `JOB schema` prints the schema of the job's state, or checks it against the schema that another build printed.

use clap::{Command, ValueHint};

use super::flags::define_option;
use crate::cli::invocation::Invocation;
use crate::cli::output::{print_json, print_text};
use crate::error::Context;
use crate::runtime::SchemaFile;
use crate::{Error, ErrorKind, Result};

pub(super) fn define_command() -> Command {
    let check_help = "Fail unless this build can restore the checkpoints of the build that printed FILE";
    Command::new("schema")
        .about("Print the names and types of the job's state, without reading any checkpoint")
        .arg(define_option("check", "FILE", check_help).value_hint(ValueHint::FilePath))
}

pub(super) fn execute_command(invocation: &Invocation<'_>) -> Result<()> {
    let plan = invocation.load_program()?.plan()?.take_plan()?;
    let Some(path) = invocation.get_value("check") else {
        return print_json(&SchemaFile::from_plan(&plan));
    };
    let previous_schema = std::fs::read_to_string(path)
        .map_err(|error| Error::from_source(ErrorKind::Settings, error))
        .and_then(|contents| SchemaFile::parse(&contents))
        .context(|| format!("cannot read {path}"))?;
    let warnings = previous_schema
        .check_compatibility(&plan)
        .context(|| format!("cannot restore a checkpoint of the build in {path}"))?;
    for warning in warnings {
        tracing::warn!(path, "{warning}");
    }
    print_text(&format!("This build can restore the checkpoints of the build in {path}.\n"))
}
