//! The output of the file parsers.

use super::entry::ConfigEntry;
use crate::error::ConfigError;
use crate::origin::{Layer, Origin};
use crate::value::BadValue;

/// The maximum number of keys in a file. Some checks take time quadratic in this number.
const MAX_KEY_COUNT: usize = 10_000;

/// The entries and syntax errors of one settings file.
#[derive(Debug)]
pub(crate) struct ParsedFile {
    file_name: String,
    layer: Layer,
    pub(crate) entries: Vec<ConfigEntry>,
    /// The name and origin of each top-level table of a TOML file, including the empty tables.
    pub(crate) tables: Vec<(String, Origin)>,
    pub(crate) errors: Vec<ConfigError>,
}

impl ParsedFile {
    pub(crate) fn new(file_name: &str, layer: Layer) -> Self {
        Self { file_name: file_name.to_owned(), layer, entries: Vec::new(), tables: Vec::new(), errors: Vec::new() }
    }

    /// Replaces everything that was parsed with one error if the file has more than [`MAX_KEY_COUNT`] keys.
    pub(crate) fn enforce_key_limit(&mut self) {
        let key_count = self.entries.len() + self.tables.len();
        if key_count > MAX_KEY_COUNT {
            let error = BadValue::new(format_args!("`{}` has {key_count} keys", self.file_name))
                .help(format_args!("use at most {MAX_KEY_COUNT}; a job can read a large table as an input"));
            self.entries.clear();
            self.tables.clear();
            self.errors = vec![ConfigError::without_setting(None, error)];
        }
    }

    pub(crate) fn origin_at(&self, line_number: usize) -> Origin {
        Origin { layer: self.layer, source: self.file_name.clone(), line: u32::try_from(line_number).ok() }
    }

    pub(super) fn add_entry(&mut self, line_number: usize, key: String, value: String) {
        self.entries.push(ConfigEntry { key, value, origin: self.origin_at(line_number) });
    }

    pub(super) fn add_error(&mut self, line_number: usize, error: BadValue) {
        self.errors.push(ConfigError::without_setting(Some(&self.origin_at(line_number)), error));
    }
}
