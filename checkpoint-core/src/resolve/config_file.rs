//! Reads the file or directory that `--config` names.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use super::profile_tables::split_profile_tables;
use crate::error::ConfigError;
use crate::files::{ConfigEntry, ParsedFile, parse_settings_file, read_settings_file};
use crate::key;
use crate::merge::MergedValues;
use crate::origin::Layer;
use crate::profile::{DEFAULT_TABLE, LOCAL_PROFILE, PROD_PROFILE, suggest_profile, validate_profile_name};
use crate::schema::SettingsSchema;
use crate::value::BadValue;

/// The file of the profile `local` in a `--config` directory.
const LOCAL_FILE_NAME: &str = "localConfig.properties";
/// The file of the profile `prod` in a `--config` directory.
pub(super) const PROD_FILE_NAME: &str = "config.properties";

/// The entries of the `--config` file or directory.
#[derive(Default)]
pub(super) struct ConfigFile {
    /// The entries outside any profile's table, which apply to whichever profile is selected.
    pub(super) top_level_entries: Vec<ConfigEntry>,
    /// The entries of each profile and of the `default` table.
    pub(super) entries_by_profile: BTreeMap<String, Vec<ConfigEntry>>,
}

impl ConfigFile {
    /// Reads the file or directory at `path`, and appends any errors to `errors`.
    pub(super) fn read(
        path: &Path,
        selected_profile: &str,
        schema: &SettingsSchema,
        errors: &mut Vec<ConfigError>,
    ) -> Self {
        let mut config = Self::default();
        if !path.is_dir() {
            config.read_file(path, None, schema, errors);
            return config;
        }
        let files: Vec<(&str, PathBuf)> = [(LOCAL_PROFILE, LOCAL_FILE_NAME), (PROD_PROFILE, PROD_FILE_NAME)]
            .into_iter()
            .map(|(profile, file_name)| (profile, path.join(file_name)))
            .filter(|(_, file_path)| file_path.exists())
            .collect();
        if !files.iter().any(|&(profile, _)| profile == selected_profile) {
            let message =
                format!("the directory `{}` has no file for the profile `{selected_profile}`", path.display());
            let help = format!(
                "in a directory, `local` reads `{LOCAL_FILE_NAME}` and `prod` reads `{PROD_FILE_NAME}`; \
                 or name one file"
            );
            errors.push(ConfigError::without_setting(None, BadValue::new(message).help(help)));
        }
        for (profile, file_path) in files {
            config.read_file(&file_path, Some(profile), schema, errors);
        }
        config
    }

    /// Adds the entries of one file. If `profile` is given, the file's top-level entries belong to that profile.
    fn read_file(
        &mut self,
        path: &Path,
        profile: Option<&str>,
        schema: &SettingsSchema,
        errors: &mut Vec<ConfigError>,
    ) {
        let file = match read_settings_file(path) {
            Ok(contents) => parse_settings_file(&path.display().to_string(), &contents, Layer::ConfigFile),
            Err(error) => {
                errors.push(ConfigError::without_setting(None, error));
                return;
            }
        };
        let (tables, top_level_entries) = split_profile_tables(&file, |table| is_settings_group(table, &file, schema));
        errors.extend(file.errors);
        match profile {
            Some(profile) => self.entries_by_profile.entry(profile.to_owned()).or_default().extend(top_level_entries),
            None => self.top_level_entries = top_level_entries,
        }
        for table in tables {
            match validate_profile_name(&table.name) {
                Ok(()) => self.entries_by_profile.entry(table.name).or_default().extend(table.entries),
                Err(error) => errors.push(ConfigError::without_setting(Some(&table.origin), error)),
            }
        }
    }

    /// Returns the entries of the table `name`, which is a profile or `default`.
    pub(super) fn table_entries(&self, name: &str) -> &[ConfigEntry] {
        self.entries_by_profile.get(name).map_or(&[], Vec::as_slice)
    }

    pub(super) fn all_entries(&self) -> impl Iterator<Item = &ConfigEntry> {
        self.top_level_entries.iter().chain(self.entries_by_profile.values().flatten())
    }

    /// Reports each table whose name is a likely misspelling of one of `declared_profiles`.
    ///
    /// It is an error if the selected profile is the one that was misspelled, and otherwise a warning.
    pub(super) fn report_misspelled_tables(&self, declared_profiles: &BTreeSet<&str>, values: &mut MergedValues) {
        // If the selected profile exists only in this file, as `prod-eu` might, the file's names are intentional.
        if !declared_profiles.contains(values.profile.as_str()) {
            return;
        }
        for (name, entries) in &self.entries_by_profile {
            if !declared_profiles.contains(name.as_str())
                && let Some(suggestion) = suggest_profile(name, declared_profiles.iter().copied())
                && let Some(ConfigEntry { origin, .. }) = entries.first()
            {
                let message = format!("the table `[{name}]` defines a separate profile, so it is not applied");
                let question = format!("did you mean `[{suggestion}]`?");
                if suggestion == values.profile && !self.entries_by_profile.contains_key(suggestion) {
                    let help = format!("{question} If not, pass `--profile {name}`, or add an empty `[{suggestion}]`");
                    values.errors.push(ConfigError::new(name, Some(origin), BadValue::new(message).help(help)));
                } else {
                    values.warnings.push(format!("{}: {message}; {question}", origin.location()));
                }
            }
        }
    }
}

/// Returns whether the top-level `table` of `file` is a group of settings, such as `[rocksdb]`, and not a profile.
fn is_settings_group(table: &str, file: &ParsedFile, schema: &SettingsSchema) -> bool {
    if [LOCAL_PROFILE, PROD_PROFILE, DEFAULT_TABLE].iter().any(|profile| key::keys_equal(profile, table)) {
        return false;
    }
    if schema.is_name_or_group(table) {
        return true;
    }
    // A profile's table would contain settings. So `rocksbd.memory` is a misspelled group, not the profile `rocksbd`.
    let mut keys = file.entries.iter().filter_map(|entry| key::strip_key_prefix(&entry.key, table)).peekable();
    keys.peek().is_some() && !keys.any(|key| schema.contains(key) || schema.suggest_name(key).is_some())
}
