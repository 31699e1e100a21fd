//! Rewrites the spellings that a job accepts and clap does not.

use checkpoint_core::{SettingsSchema, key};
use clap::{Arg, Command};

use super::definition::iterate_commands;

/// Splits `--name=value` or `--name` into the name and the value. Returns `None` for any other argument.
pub(super) fn split_flag(argument: &str) -> Option<(&str, Option<&str>)> {
    let flag = argument.strip_prefix("--").filter(|flag| !flag.is_empty())?;
    Some(flag.split_once('=').map_or((flag, None), |(name, value)| (name, Some(value))))
}

/// Returns the name of each long flag in `arguments`.
pub(super) fn iterate_flag_names(arguments: &[String]) -> impl Iterator<Item = &str> {
    let flags = arguments.iter().take_while(|argument| *argument != "--").filter_map(|argument| split_flag(argument));
    flags.map(|(name, _)| name)
}

/// Finds the flag `name` in `root` or a subcommand. Letter case is ignored, and `_` equals `-`.
pub(super) fn find_flag<'a>(root: &'a Command, name: &str) -> Option<&'a Arg> {
    let mut flags = iterate_commands(root).flat_map(Command::get_arguments);
    flags.find(|flag| flag.get_long().is_some_and(|long_name| key::keys_equal(long_name, name)))
}

/// Returns `arguments` with three changes:
///
/// - A flag gets the spelling that `root` defines: `--Min_Pause` becomes `--min-pause`.
/// - A value that starts with one dash is attached to its flag: `--key -7` becomes `--key=-7`. clap's
///   `allow_hyphen_values` would also take a following `--flag` as the value.
/// - A boolean setting directly before a command gets its implicit value: `--incremental config` becomes
///   `--incremental=true config`. clap's `subcommand_precedence_over_arg` would also break `--path checkpoints`.
pub(super) fn normalize_arguments(root: &Command, schema: &SettingsSchema, arguments: &[String]) -> Vec<String> {
    let is_dashed_value = |argument: &&String| {
        argument.starts_with('-') && !argument.starts_with("--") && !matches!(argument.as_str(), "-h" | "-V")
    };
    let mut normalized = Vec::with_capacity(arguments.len());
    let mut arguments = arguments.iter().peekable();
    while let Some(argument) = arguments.next_if(|argument| *argument != "--") {
        let Some((name, mut value)) = split_flag(argument) else {
            normalized.push(argument.clone());
            continue;
        };
        let flag = find_flag(root, name);
        if value.is_none() && flag.is_some_and(|flag| flag.get_action().takes_values()) {
            if schema.is_boolean(name) && arguments.peek().is_some_and(|next| root.find_subcommand(next).is_some()) {
                value = Some("true");
            } else {
                value = arguments.next_if(is_dashed_value).map(String::as_str);
            }
        }
        let name = flag.and_then(Arg::get_long).unwrap_or(name);
        normalized.push(value.map_or_else(|| format!("--{name}"), |value| format!("--{name}={value}")));
    }
    normalized.extend(arguments.cloned());
    normalized
}
