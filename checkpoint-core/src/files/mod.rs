//! Reads and parses settings files into flat lists of entries.
//!
//! No error message in this module quotes a line of a file, because the line could contain a secret.

mod entry;
pub(crate) mod nesting;
mod parsed_file;
mod properties;
mod read;
pub(crate) mod toml;
#[cfg(feature = "flink-files")]
pub(crate) mod yaml;

pub use entry::ConfigEntry;
pub(crate) use parsed_file::ParsedFile;
pub use read::read_settings_file;
pub(crate) use read::{MAX_FILE_BYTES, parse_settings_file};

pub use self::toml::quote_toml_string;
