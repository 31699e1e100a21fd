//! A key and its unparsed value.

use std::fmt::{self, Debug};
use std::path::Path;

use crate::origin::Origin;

/// A key and its unparsed value, from a file, the attribute, an environment variable or a flag.
#[derive(Clone, PartialEq, Eq)]
pub struct ConfigEntry {
    /// The name of the setting, as it was written.
    pub key: String,
    /// The value, with its `${...}` references unexpanded. A list or table is in TOML's inline syntax.
    pub value: String,
    /// Where the entry was written.
    pub origin: Origin,
}

impl ConfigEntry {
    /// Returns whether the entry is from a `.properties` file.
    ///
    /// Such a file is often shared with other programs, so an unknown key in it is not an error.
    pub fn is_from_properties_file(&self) -> bool {
        has_extension(&self.origin.source, "properties")
    }
}

impl Debug for ConfigEntry {
    /// Omits the value, which may be a secret.
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("ConfigEntry")
            .field("key", &self.key)
            .field("origin", &self.origin)
            .finish_non_exhaustive()
    }
}

pub(super) fn has_extension(file_name: &str, extension: &str) -> bool {
    Path::new(file_name).extension().is_some_and(|actual| actual.eq_ignore_ascii_case(extension))
}
