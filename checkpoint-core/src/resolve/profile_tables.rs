//! Groups the entries of a TOML file by profile.

use std::collections::BTreeMap;

use crate::files::{ConfigEntry, ParsedFile};
use crate::origin::Origin;

/// A top-level TOML table that declares a profile, or `[default]`.
pub(super) struct ProfileTable {
    /// The table's name, in lower case.
    pub(super) name: String,
    pub(super) origin: Origin,
    /// The entries, without the table's name in their keys.
    pub(super) entries: Vec<ConfigEntry>,
}

/// Returns the profile tables of `file`, and the entries that are in none of them.
///
/// `is_settings_group` identifies the top-level tables that are not profiles, such as `[rocksdb]`.
pub(super) fn split_profile_tables(
    file: &ParsedFile,
    is_settings_group: impl Fn(&str) -> bool,
) -> (Vec<ProfileTable>, Vec<ConfigEntry>) {
    let mut tables: BTreeMap<&str, ProfileTable> = BTreeMap::new();
    for (name, origin) in file.tables.iter().filter(|(name, _)| !is_settings_group(name)) {
        tables.insert(
            name,
            ProfileTable { name: name.to_ascii_lowercase(), origin: origin.clone(), entries: Vec::new() },
        );
    }
    let mut top_level_entries = Vec::new();
    for entry in &file.entries {
        if let Some((table_name, key)) = entry.key.split_once('.')
            && let Some(table) = tables.get_mut(table_name)
        {
            table.entries.push(ConfigEntry { key: key.to_owned(), ..entry.clone() });
        } else {
            top_level_entries.push(entry.clone());
        }
    }
    (tables.into_values().collect(), top_level_entries)
}
