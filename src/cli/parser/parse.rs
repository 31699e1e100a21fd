//! Turns a command line into the action that it requests.

use std::ffi::OsString;
use std::path::Path;

use checkpoint_core::BadValue;
use clap::{ArgMatches, Command};
use clap_complete::Shell;

use super::definition::{COMPLETIONS_COMMAND, HELP_COMMAND, define_command_line};
use super::errors::describe_parse_error;
use super::normalize::{iterate_flag_names, normalize_arguments};
use super::setting_flags::{collect_setting_flags, define_open_ended_flags, define_setting_flags};
use crate::cli::commands::{SUBCOMMANDS, run};
use crate::cli::invocation::{ExecuteFn, Invocation, to_usage_error};
use crate::cli::program::Program;
use crate::{Error, Result};

/// What a command line requests.
pub(in crate::cli) enum Action<'a> {
    /// Print help, the version or a completion script. None of these needs valid settings.
    Print(String),
    Execute(ExecuteFn, Invocation<'a>),
}

/// Parses `command_line`, whose first item is the path of the executable.
pub(in crate::cli) fn parse_arguments(
    program: &Program,
    command_line: impl IntoIterator<Item = OsString>,
) -> Result<Action<'_>> {
    let mut command_line = command_line.into_iter();
    let executable_path = command_line.next().unwrap_or_default();
    let executable_name = Path::new(&executable_path).file_name().map_or("JOB".into(), |name| name.to_string_lossy());
    let arguments: Vec<String> = command_line
        .map(OsString::into_string)
        .collect::<Result<_, _>>()
        .map_err(|_| Error::settings("an argument is not valid UTF-8"))?;

    let schema = program.schema();
    let mut setting_flags = define_setting_flags(schema);
    setting_flags.extend(define_open_ended_flags(schema, &setting_flags, iterate_flag_names(&arguments)));
    let mut root = define_command_line(program, &executable_name, &setting_flags);
    let normalized = normalize_arguments(&root, schema, &arguments);

    // These two flags take precedence over any error in the other arguments.
    let has_flag = |names: [&str; 2]| {
        normalized.iter().take_while(|argument| *argument != "--").any(|argument| names.contains(&argument.as_str()))
    };
    if has_flag(["--help", "-h"]) {
        let command_name = find_command_name(&root, &normalized);
        return Ok(Action::Print(render_help(&mut root, command_name.as_deref())));
    }
    if has_flag(["--version", "-V"]) {
        return Ok(Action::Print(format_version(program)));
    }

    let mut root_matches = root.clone().try_get_matches_from(&normalized).map_err(|error| {
        let command_name = find_command_name(&root, &normalized);
        to_usage_error(describe_parse_error(&error, &root, command_name.as_deref(), schema, &arguments))
    })?;
    let mut setting_values = collect_setting_flags(&root_matches);
    let Some((command_name, matches)) = root_matches.remove_subcommand() else {
        let invocation = Invocation { program, matches: root_matches, setting_flags: setting_values };
        return Ok(Action::Execute(run::execute_command, invocation));
    };
    reject_run_flags(&root_matches, &command_name)?;
    setting_values.extend(collect_setting_flags(&matches));

    if command_name == HELP_COMMAND {
        return Ok(Action::Print(render_help(&mut root, matches.get_one::<String>("COMMAND").map(String::as_str))));
    }
    if command_name == COMPLETIONS_COMMAND {
        let shell = *matches.get_one::<Shell>("SHELL").expect("clap enforces required arguments");
        return Ok(Action::Print(generate_completions(program, &executable_name, shell)));
    }
    let (_, execute) = SUBCOMMANDS
        .into_iter()
        .find(|(define_command, _)| define_command().get_name() == command_name)
        .expect("clap accepts only defined commands");
    Ok(Action::Execute(execute, Invocation { program, matches, setting_flags: setting_values }))
}

/// Returns the name of the command in `arguments`, even if the arguments after it are invalid.
fn find_command_name(root: &Command, arguments: &[String]) -> Option<String> {
    let matches = root.clone().ignore_errors(true).try_get_matches_from(arguments).ok()?;
    matches.subcommand_name().map(str::to_owned)
}

/// Rejects a flag that applies only to running the job and precedes the command `command_name`.
fn reject_run_flags(root_matches: &ArgMatches, command_name: &str) -> Result<()> {
    let Some(flag) = run::define_flags().into_iter().find(|flag| root_matches.get_flag(flag.get_id().as_str())) else {
        return Ok(());
    };
    let error = BadValue::new(format_args!("`{command_name}` does not take `--{}`", flag.get_id()));
    Err(to_usage_error(error.help("remove the flag")))
}

/// Renders the help of the command `command_name`, or of the whole program if that is `None`.
fn render_help(root: &mut Command, command_name: Option<&str>) -> String {
    // Building the root gives each command its usage line, which starts with the executable's name.
    root.build();
    match command_name.and_then(|name| root.find_subcommand_mut(name)) {
        Some(command) => command.render_help().to_string(),
        None => root.render_help().to_string(),
    }
}

fn format_version(program: &Program) -> String {
    let job_version = format!("{} {}", program.resolver.name(), program.version);
    format!("{} (stream-job {})\n", job_version.trim_end(), env!("CARGO_PKG_VERSION"))
}

fn generate_completions(program: &Program, executable_name: &str, shell: Shell) -> String {
    // clap_complete panics on a name that contains a space.
    let executable_name = executable_name.replace(' ', "_");
    // Open-ended flags are omitted: a name such as `kafka.for.<name>.*` is a syntax error in a shell script.
    let mut root = define_command_line(program, &executable_name, &define_setting_flags(program.schema()));
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut root, executable_name, &mut script);
    String::from_utf8_lossy(&script).into_owned()
}
