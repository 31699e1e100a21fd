//! Builds the clap definition of a program's command line.

use clap::{Arg, ArgAction, Command, value_parser};
use clap_complete::Shell;

use super::setting_flags::{SOURCES_HEADING, is_setting_flag};
use crate::cli::commands::{SUBCOMMANDS, run};
use crate::cli::program::Program;

pub(super) const HELP_COMMAND: &str = "help";
pub(super) const COMPLETIONS_COMMAND: &str = "completions";

const MAX_HELP_WIDTH_CHARS: usize = 120;

/// Defines the root command, which runs the job, and its subcommands. Each of them accepts `setting_flags`.
///
/// The definition parses arguments that do not include the executable's path.
pub(super) fn define_command_line(program: &Program, executable_name: &str, setting_flags: &[Arg]) -> Command {
    let about = if program.about.is_empty() { "a stream job" } else { program.about };
    let profile_names = Vec::from_iter(program.resolver.profile_names()).join(", ");
    let subcommands = define_subcommands().into_iter().map(|command| {
        add_setting_flags(command, setting_flags).after_help(format!(
            "This command also takes the job's settings as flags. `{executable_name} --help` lists them."
        ))
    });
    Command::new(executable_name.to_owned())
        .no_binary_name(true)
        .max_term_width(MAX_HELP_WIDTH_CHARS)
        .disable_help_subcommand(true)
        .disable_help_flag(true)
        .about(format!(
            "{}: {about}\n\nWithout a command, the job runs from its latest checkpoint.",
            program.resolver.name()
        ))
        .after_help(format!(
            "Profiles: {profile_names}\n\n\
             Every setting is also an environment variable: --rocksdb.log-size is STREAM_JOB_ROCKSDB_LOG_SIZE.\n\
             No flag takes a secret, only a reference to one: '${{VARIABLE}}' or '${{file:PATH}}'.\n\
             RUST_LOG sets the log level.\n\
             Exit codes: 0 finished or stopped, 1 failed, 2 invalid settings or usage, 3 fenced by a newer run."
        ))
        .args(run::define_flags())
        .args([
            define_global_switch("help", 'h', "Print help"),
            define_global_switch("version", 'V', "Print the version"),
        ])
        .args(setting_flags)
        .subcommands(subcommands)
}

/// Defines `--help` or `--version` as an ordinary flag. With clap's own actions, a mistyped flag such as `-host` would
/// print help and exit with code 0.
fn define_global_switch(name: &'static str, short_name: char, help: &'static str) -> Arg {
    Arg::new(name).long(name).short(short_name).help(help).action(ArgAction::SetTrue).global(true).exclusive(true)
}

fn define_subcommands() -> Vec<Command> {
    let mut commands: Vec<Command> = SUBCOMMANDS.iter().map(|(define_command, _)| define_command()).collect();
    let shell = Arg::new("SHELL").required(true).value_parser(value_parser!(Shell)).help("The shell");
    commands.push(Command::new(COMPLETIONS_COMMAND).about("Print a completion script for a shell").arg(shell));

    let mut names: Vec<String> = commands.iter().map(|command| command.get_name().to_owned()).collect();
    names.push(HELP_COMMAND.to_owned());
    let command_name = Arg::new("COMMAND").value_parser(names).help("The command to describe");
    commands.push(Command::new(HELP_COMMAND).about("Print the help of the job or of a command").arg(command_name));
    commands
}

/// Adds `setting_flags` to a subcommand. Its help lists only the flags that select the sources of settings.
///
/// They are not clap's global flags, for two reasons. A global flag after the command would silently override the same
/// flag before it. And a config field may have the name of a command's flag, such as `format`: the name then refers to
/// the field before the command, and to the command's flag after it.
fn add_setting_flags(mut command: Command, setting_flags: &[Arg]) -> Command {
    let command_flags: Vec<String> = command.get_arguments().filter_map(Arg::get_long).map(str::to_owned).collect();
    for flag in setting_flags {
        if !command_flags.iter().any(|name| flag.get_long() == Some(name)) {
            command = command.arg(flag.clone().hide(flag.get_help_heading() != Some(SOURCES_HEADING)));
        }
    }
    command
}

/// Returns the flags and positional arguments of `command` that are neither settings nor global.
pub(super) fn iterate_command_arguments(command: &Command) -> impl Iterator<Item = &Arg> {
    command.get_arguments().filter(|argument| !is_setting_flag(argument.get_id()) && !argument.is_global_set())
}

/// Returns `root`, followed by its subcommands.
pub(super) fn iterate_commands(root: &Command) -> impl Iterator<Item = &Command> {
    std::iter::once(root).chain(root.get_subcommands())
}
