//! The environment variables and flags that a program was started with.

use std::collections::BTreeMap;

/// The inputs to resolution that come from outside the binary. The default has no variables, no flags and one core.
#[derive(Clone, Default)]
pub struct Launch {
    /// The environment variables.
    pub variables: BTreeMap<String, String>,
    /// The names and values of the flags: settings, config fields, `profile`, `config` and `flink_conf`.
    pub flags: Vec<(String, String)>,
    /// The number of available cores, which is the default of `workers`.
    pub core_count: usize,
    /// Whether the command runs in one process even if `cluster.hosts` is set, so that `cluster.index` is optional.
    pub is_single_process: bool,
}

impl Launch {
    /// Adds an environment variable.
    #[must_use]
    pub fn variable(mut self, name: &str, value: &str) -> Self {
        self.variables.insert(name.to_owned(), value.to_owned());
        self
    }

    /// Adds a flag. `name` does not include the leading dashes.
    #[must_use]
    pub fn flag(mut self, name: &str, value: &str) -> Self {
        self.flags.push((name.to_owned(), value.to_owned()));
        self
    }

    /// Returns the value of an environment variable, unless it is unset or empty.
    pub(crate) fn get_non_empty_variable(&self, name: &str) -> Option<&str> {
        self.variables.get(name).map(String::as_str).filter(|value| !value.is_empty())
    }

    /// Returns whether Cargo started the program. Cargo sets both variables, and a shell's start-up files set neither.
    pub(crate) fn is_started_by_cargo(&self) -> bool {
        ["CARGO", "CARGO_MANIFEST_DIR"].iter().all(|name| self.get_non_empty_variable(name).is_some())
    }
}
