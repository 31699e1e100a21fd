//! Flag definitions that several commands use.

use clap::{Arg, ArgAction};

use crate::cli::invocation::Invocation;

/// Defines the flag `--name`, which takes no value.
pub(super) fn define_switch(name: &'static str, help: &'static str) -> Arg {
    Arg::new(name).long(name).action(ArgAction::SetTrue).help(help)
}

/// Defines the flag `--name VALUE_NAME`.
pub(super) fn define_option(name: &'static str, value_name: &'static str, help: &'static str) -> Arg {
    Arg::new(name).long(name).value_name(value_name).help(help)
}

/// Defines `--format text|json`.
pub(super) fn define_format_option() -> Arg {
    define_option("format", "FORMAT", "The output format").value_parser(["text", "json"]).ignore_case(true)
}

/// Returns whether the command line has `--format json`.
pub(super) fn is_json_requested(invocation: &Invocation<'_>) -> bool {
    invocation.get_value("format").is_some_and(|format| format.eq_ignore_ascii_case("json"))
}
