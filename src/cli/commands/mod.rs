//! The commands, one in each file. To add a command, write its `define_command` and `execute_command` functions and
//! list them in [`SUBCOMMANDS`].

mod check;
mod checkpoints;
mod config;
mod flags;
mod reset;
mod restore;
pub(super) mod run;
mod savepoint;
mod schema;
mod state;

use super::invocation::ExecuteFn;

/// Returns the name, the description and the arguments of a command.
type DefineFn = fn() -> clap::Command;

/// The commands that have a name, in the order of `--help`. A command line without one executes [`run`].
pub(super) const SUBCOMMANDS: [(DefineFn, ExecuteFn); 8] = [
    (config::define_command, config::execute_command),
    (check::define_command, check::execute_command),
    (checkpoints::define_command, checkpoints::execute_command),
    (savepoint::define_command, savepoint::execute_command),
    (schema::define_command, schema::execute_command),
    (restore::define_command, restore::execute_command),
    (reset::define_command, reset::execute_command),
    (state::define_command, state::execute_command),
];
