//! Reads a settings file and selects the parser for its format.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use super::entry::has_extension;
use super::parsed_file::ParsedFile;
use super::{properties, toml};
use crate::error::ConfigError;
use crate::origin::{Layer, Origin};
use crate::value::BadValue;

/// The maximum size of a settings file, and of a value after its references are expanded.
pub(crate) const MAX_FILE_BYTES: usize = 1 << 20;

const BYTE_ORDER_MARK: char = '\u{feff}';

/// Reads a settings file of at most 1 MiB.
///
/// Invalid UTF-8 is replaced by U+FFFD, which is an error only if it is in a value that the job uses.
pub fn read_settings_file(path: &Path) -> Result<String, BadValue> {
    let file_name = path.display();
    let mut bytes = Vec::new();
    File::open(path).and_then(|file| file.take(MAX_FILE_BYTES as u64 + 1).read_to_end(&mut bytes)).map_err(
        |error| {
            BadValue::new(format_args!("cannot read `{file_name}`: {error}"))
                .help("check the path and the file's permissions")
        },
    )?;
    if bytes.len() > MAX_FILE_BYTES {
        Err(BadValue::new(format_args!("`{file_name}` is larger than 1 MiB")).help("check that it is a settings file"))
    } else if bytes.contains(&0) {
        Err(BadValue::new(format_args!("`{file_name}` is not UTF-8 text")).help("save it as UTF-8, not as UTF-16"))
    } else {
        Ok(String::from_utf8_lossy(&bytes).trim_start_matches(BYTE_ORDER_MARK).to_owned())
    }
}

/// Parses `contents` as TOML or as Java properties, depending on the extension of `file_name`.
pub(crate) fn parse_settings_file(file_name: &str, contents: &str, layer: Layer) -> ParsedFile {
    let contents = contents.trim_start_matches(BYTE_ORDER_MARK);
    let mut file = ParsedFile::new(file_name, layer);
    if has_extension(file_name, "toml") {
        toml::parse_toml(contents, &mut file);
    } else if has_extension(file_name, "properties") {
        properties::parse_properties(contents, &mut file);
    } else {
        let error = BadValue::new(format_args!("`{file_name}` is neither a `.toml` nor a `.properties` file"))
            .help("give the file the extension of its format; pass Flink's YAML files to `--flink-conf`");
        let origin = Origin { layer, source: file_name.to_owned(), line: None };
        file.errors.push(ConfigError::without_setting(Some(&origin), error));
    }
    file.enforce_key_limit();
    file.entries.sort_by_key(|entry| entry.origin.line);
    file
}
