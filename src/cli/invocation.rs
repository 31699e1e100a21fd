//! The parsed command line that a command receives.

use std::ffi::OsString;
use std::num::NonZero;

use checkpoint_core::{BadValue, ConfigError, Launch, StorageLocation};
use clap::ArgMatches;

use super::logging;
use super::program::{Loaded, Program};
use crate::{Error, Result};

/// The function that executes a command.
pub(super) type ExecuteFn = fn(&Invocation<'_>) -> Result<()>;

/// A program and the arguments of one of its commands.
pub(super) struct Invocation<'a> {
    pub(super) program: &'a Program,
    /// The command's flags and positional arguments.
    pub(super) matches: ArgMatches,
    /// The names and values of the flags that the resolver reads, in command-line order.
    pub(super) setting_flags: Vec<(String, String)>,
}

impl Invocation<'_> {
    /// Returns the value of the command's argument `id`, if it is present.
    pub(super) fn get_value(&self, id: &str) -> Option<&str> {
        self.matches.get_one::<String>(id).map(String::as_str)
    }

    /// Returns whether the command's flag `id`, which takes no value, is present.
    pub(super) fn has_flag(&self, id: &str) -> bool {
        self.matches.get_flag(id)
    }

    /// Parses the command's required argument `id` as a path or URL.
    pub(super) fn parse_location(&self, id: &str) -> Result<StorageLocation> {
        self.get_value(id).unwrap_or_default().parse().map_err(to_usage_error)
    }

    /// Resolves the settings for a command that runs in one process, and so does not require `cluster.index`.
    pub(super) fn load_program(&self) -> Result<Loaded> {
        self.load_launch(&Launch { is_single_process: true, ..self.build_launch() })
    }

    /// Resolves the settings for running the job, possibly as one process of a cluster.
    pub(super) fn load_program_for_run(&self) -> Result<Loaded> {
        self.load_launch(&self.build_launch())
    }

    fn build_launch(&self) -> Launch {
        let to_string = |string: OsString| string.to_string_lossy().into_owned();
        Launch {
            variables: std::env::vars_os().map(|(name, value)| (to_string(name), to_string(value))).collect(),
            flags: self.setting_flags.clone(),
            core_count: std::thread::available_parallelism().map_or(1, NonZero::get),
            is_single_process: false,
        }
    }

    /// Resolves the settings, registers their secrets for redaction, and logs the resolver's warnings.
    fn load_launch(&self, launch: &Launch) -> Result<Loaded> {
        let loaded = self.program.load(launch)?;
        logging::register_secrets(&loaded.settings.redactor);
        for warning in &loaded.settings.warnings {
            tracing::warn!("{warning}");
        }
        Ok(loaded)
    }
}

/// Converts `error` to an error that has exit code 2 and the layout of the resolver's errors.
pub(super) fn to_usage_error(error: BadValue) -> Error {
    Error::settings(ConfigError::new("", None, error))
}
