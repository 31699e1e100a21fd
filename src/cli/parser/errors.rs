//! Describes usage errors without quoting any value, since a misplaced argument may be a secret.
//!
//! A message contains only names from the definition, positions, and the name of an unknown flag.

use checkpoint_core::{BadValue, SettingsSchema, key};
use clap::error::{ContextKind, ContextValue, ErrorKind};
use clap::{Arg, Command};

use super::definition::{iterate_command_arguments, iterate_commands};
use super::normalize::{find_flag, normalize_arguments, split_flag};
use super::setting_flags::SOURCES_HEADING;

/// Describes the `error` that clap reported for the normalized form of `arguments`.
///
/// `command_name` is the subcommand that clap had reached, if any.
pub(super) fn describe_parse_error(
    error: &clap::Error,
    root: &Command,
    command_name: Option<&str>,
    schema: &SettingsSchema,
    arguments: &[String],
) -> BadValue {
    let command = command_name.and_then(|name| root.find_subcommand(name)).unwrap_or(root);
    if is_unexpected_argument(error) {
        let index = find_unexpected_argument(root, schema, arguments);
        return describe_unexpected_argument(root, command, schema, arguments, index);
    }
    // For the remaining kinds, `InvalidArg` comes from the definition and looks like `--interval <DURATION>`.
    let definition = get_context_string(error, ContextKind::InvalidArg);
    let name = definition.split(' ').next().unwrap_or_default().trim_matches(['<', '>', '[', ']']);
    match error.kind() {
        ErrorKind::InvalidValue => describe_invalid_value(error, name),
        ErrorKind::TooManyValues => {
            BadValue::new(format_args!("`{name}` takes no value")).help(format_args!("write only `{name}`, or omit it"))
        }
        ErrorKind::ArgumentConflict if get_context_string(error, ContextKind::PriorArg) == definition => {
            BadValue::new(format_args!("`{name}` is given twice")).help("keep one")
        }
        ErrorKind::MissingRequiredArgument => BadValue::new("too few arguments").help(format_usage(root, command)),
        _ => BadValue::new("invalid command line").help(format_usage(root, command)),
    }
}

fn get_context_string(error: &clap::Error, kind: ContextKind) -> &str {
    if let Some(ContextValue::String(string)) = error.get(kind) { string } else { "" }
}

fn describe_invalid_value(error: &clap::Error, name: &str) -> BadValue {
    let value = get_context_string(error, ContextKind::InvalidValue);
    match error.get(ContextKind::ValidValue) {
        Some(ContextValue::Strings(choices)) if !value.is_empty() || !name.starts_with("--") => {
            describe_unknown_choice(format!("invalid value for `{name}`"), value, choices.iter().map(String::as_str))
        }
        _ => describe_missing_value(name),
    }
}

fn describe_missing_value(flag: &str) -> BadValue {
    BadValue::new(format_args!("`{flag}` needs a value")).help(format_args!("write `{flag} VALUE`"))
}

/// Returns `message` with help that lists `choices` and suggests the one closest to `value`. `value` is not quoted.
fn describe_unknown_choice<'a>(message: String, value: &str, choices: impl Iterator<Item = &'a str>) -> BadValue {
    BadValue { message, ..BadValue::unknown_choice("", value, &Vec::from_iter(choices)) }
}

fn is_unexpected_argument(error: &clap::Error) -> bool {
    matches!(error.kind(), ErrorKind::UnknownArgument | ErrorKind::InvalidSubcommand)
}

/// Returns the index of the first argument that clap does not expect. clap reports only the argument's text, so this
/// searches for the shortest prefix of `arguments` that has the error.
fn find_unexpected_argument(root: &Command, schema: &SettingsSchema, arguments: &[String]) -> usize {
    // The last argument is the result if no shorter prefix has the error.
    Vec::from_iter(1..arguments.len()).partition_point(|&length| {
        let prefix = normalize_arguments(root, schema, &arguments[..length]);
        !root.clone().try_get_matches_from(prefix).is_err_and(|error| is_unexpected_argument(&error))
    })
}

fn describe_unexpected_argument(
    root: &Command,
    command: &Command,
    schema: &SettingsSchema,
    arguments: &[String],
    index: usize,
) -> BadValue {
    let argument = arguments[index].as_str();
    let position = index + 1;
    let is_root = std::ptr::eq(root, command);
    // After `--`, an argument is positional even if it starts with a dash.
    let is_escaped = arguments[..index].iter().any(|argument| argument == "--");

    if is_root && let Some(error) = suggest_for_flink_argument(argument) {
        return error;
    }
    if !is_escaped && let Some((name, _)) = split_flag(argument) {
        // The argument may be a secret that starts with two dashes, such as a PEM key.
        if let Some(flag) = find_flag_without_value(root, schema, &arguments[..index]) {
            return describe_missing_value(&format!("--{flag}"));
        }
        if !is_plausible_flag_name(name) {
            return BadValue::new(format_args!("argument {position} is not a valid flag"))
                .help("write a flag and its value as two arguments, or as `--flag=value`");
        }
        return describe_unknown_flag(root, schema, name);
    }
    if !is_escaped && (argument.starts_with('-') || (is_root && argument.contains('='))) {
        return BadValue::new(format_args!("argument {position} is not a valid flag: a flag starts with two dashes"))
            .help("write it like `--interval 3s`");
    }
    if !is_root || is_escaped {
        return BadValue::new(format_args!("too many arguments: argument {position} is unexpected"))
            .help(format_usage(root, command));
    }
    if argument.chars().all(|c| c.is_ascii_lowercase()) {
        let command_names = root.get_subcommands().map(Command::get_name);
        return describe_unknown_choice(format!("argument {position} is not a command"), argument, command_names);
    }
    BadValue::new(format_args!("argument {position} is neither a command nor a flag"))
        .help("write the flag before its value; `--help` lists the flags")
}

/// Returns the name of the last of `arguments` if that is a flag whose required value is not attached.
fn find_flag_without_value<'a>(root: &'a Command, schema: &SettingsSchema, arguments: &[String]) -> Option<&'a str> {
    let (name, None) = split_flag(arguments.last()?)? else { return None };
    find_flag(root, name).filter(|flag| flag.get_action().takes_values() && !schema.is_boolean(name))?.get_long()
}

/// Returns whether `name` can be quoted. A name with other characters may include a value, as in `"--obs.sk KEY"`.
fn is_plausible_flag_name(name: &str) -> bool {
    name.starts_with(char::is_alphanumeric) && name.chars().all(|c| c.is_alphanumeric() || "._-".contains(c))
}

/// Explains the equivalent of `argument` if it is from Flink's command line.
fn suggest_for_flink_argument(argument: &str) -> Option<BadValue> {
    let help = match argument {
        "run" => "give no command to run the job",
        "-s" | "--fromSavepoint" => "run the command `restore PATH` once, then start the job as usual",
        "-p" => "write `--workers N`",
        _ => return None,
    };
    Some(BadValue::new(format_args!("`{argument}` is an argument of Flink's command line")).help(help))
}

fn describe_unknown_flag(root: &Command, schema: &SettingsSchema, name: &str) -> BadValue {
    let iterate_flags = |command| iterate_command_arguments(command).filter_map(Arg::get_long);
    let has_flag = |command| iterate_flags(command).any(|long_name| key::keys_equal(long_name, name));
    if let Some(command) = iterate_commands(root).find(|&command| has_flag(command)) {
        return BadValue::new(format_args!("`--{name}` belongs to another command")).help(format_usage(root, command));
    }
    let shared_flags = root
        .get_arguments()
        .filter(|flag| flag.is_global_set() || flag.get_help_heading() == Some(SOURCES_HEADING))
        .filter_map(Arg::get_long);
    match key::find_closest_match(name, iterate_commands(root).flat_map(iterate_flags).chain(shared_flags)) {
        Some(suggestion) if schema.suggest_name(name).is_none() => {
            BadValue::new(format_args!("unknown flag `--{name}`")).help(format_args!("did you mean `--{suggestion}`?"))
        }
        _ => schema.create_unknown_setting_error(name),
    }
}

/// Formats the syntax of `command` without the settings, such as `JOB reset [--delete] [--format FORMAT]`.
fn format_usage(root: &Command, command: &Command) -> String {
    let mut usage = "JOB".to_owned();
    if !std::ptr::eq(root, command) {
        usage += &format!(" {}", command.get_name());
    }
    for argument in iterate_command_arguments(command) {
        let id = argument.get_id();
        usage += &match (argument.is_positional(), argument.get_value_names()) {
            (true, _) if argument.is_required_set() => format!(" {id}"),
            (true, _) => format!(" [{id}]"),
            (false, Some([value_name, ..])) => format!(" [--{id} {value_name}]"),
            (false, _) => format!(" [--{id}]"),
        };
    }
    format!("the syntax is `{usage}`")
}
