//! The builder that collects the settings which a job declares in its code.

use std::collections::{BTreeMap, BTreeSet};

use super::configurator::CheckpointConfigurator;
use super::profile_tables::split_profile_tables;
use super::setting_value::{SettingValue, create_entry_at_caller};
use crate::error::ConfigError;
use crate::files::{ConfigEntry, parse_settings_file};
use crate::key;
use crate::options::SETTINGS;
use crate::origin::{Layer, Origin};
use crate::profile::{DEFAULT_TABLE, LOCAL_PROFILE, PROD_PROFILE, validate_profile_name};
use crate::restart::RestartStrategy;
use crate::value::BadValue;
use crate::value::requirements::FEATURES;

/// The settings and profiles that a job declares in its code. `#[stream_job]` expands to calls of this builder.
///
/// The builder methods never fail. [`resolve`](Self::resolve) reports all errors together.
///
/// ```
/// use checkpoint_core::{Launch, ProfileResolver};
///
/// let resolver = ProfileResolver::new("orders").profiles("job.toml", "[prod]\nintervall = '3s'");
/// let errors = resolver.resolve::<()>(&Launch::default().flag("profile", "prod")).unwrap_err();
/// assert!(errors.to_string().contains("job.toml:2\n  help: did you mean `interval`?"));
/// assert!(errors.to_string().contains("`path` is not set under the profile `prod`"));
/// ```
#[derive(Debug, Clone)]
pub struct ProfileResolver {
    /// The entries of [`Layer::Attribute`]. The first is always `name`.
    pub(super) attribute_entries: Vec<ConfigEntry>,
    /// The entries of each profile and of the `default` table.
    pub(super) entries_by_profile: BTreeMap<String, Vec<ConfigEntry>>,
    pub(super) enabled_features: &'static [&'static str],
    /// The errors that the builder methods found.
    pub(super) errors: Vec<ConfigError>,
}

impl ProfileResolver {
    /// Creates a resolver for the job `name`, in which every other setting has its default value.
    #[track_caller]
    pub fn new(name: &str) -> Self {
        Self {
            attribute_entries: vec![create_entry_at_caller(Layer::Attribute, "name", name)],
            entries_by_profile: BTreeMap::new(),
            enabled_features: FEATURES,
            errors: Vec::new(),
        }
    }

    /// Sets the built-in setting or config field `name` for every profile, as an argument of the attribute does.
    #[must_use]
    #[track_caller]
    pub fn set(mut self, name: &str, value: impl SettingValue) -> Self {
        self.attribute_entries.push(create_entry_at_caller(Layer::Attribute, name, value));
        self
    }

    /// Adds the settings of `configurator` for every profile.
    #[must_use]
    pub fn checkpoints(mut self, configurator: CheckpointConfigurator) -> Self {
        self.attribute_entries.extend(configurator.entries);
        self
    }

    /// Sets `restart` for every profile.
    #[must_use]
    #[track_caller]
    pub fn restart(self, strategy: RestartStrategy) -> Self {
        self.set("restart", strategy)
    }

    /// Sets `name` in one `profile`, or in the `default` table.
    #[must_use]
    #[track_caller]
    pub fn set_in(mut self, profile: &str, name: &str, value: impl SettingValue) -> Self {
        self.add_profile_entries(profile, None, vec![create_entry_at_caller(Layer::Profile, name, value)]);
        self
    }

    /// Adds the `contents` of a TOML file that has one table for each profile. Error messages use `file_name`.
    #[must_use]
    pub fn profiles(mut self, file_name: &str, contents: &str) -> Self {
        let file = parse_settings_file(file_name, contents, Layer::Profile);
        let is_settings_group =
            |table: &str| SETTINGS.iter().any(|setting| key::strip_key_prefix(setting.name, table).is_some());
        let (tables, top_level_entries) = split_profile_tables(&file, is_settings_group);
        self.errors.extend(file.errors);
        for table in tables {
            self.add_profile_entries(&table.name, Some(&table.origin), table.entries);
        }
        for entry in top_level_entries {
            let help = if entry.is_from_properties_file() {
                format!("a `.properties` file holds one profile: write `profiles(local = \"{file_name}\")`")
            } else {
                "put it under `[default]`, `[local]` or `[prod]`".to_owned()
            };
            let error = BadValue::new(format_args!("`{}` belongs to no profile", entry.key)).help(help);
            self.errors.push(ConfigError::new(&entry.key, Some(&entry.origin), error));
            // A `.properties` file has no tables, so every further entry would repeat this error.
            if entry.is_from_properties_file() {
                break;
            }
        }
        self
    }

    /// Adds the `contents` of a TOML or `.properties` file to one `profile`.
    ///
    /// The extension of `file_name` determines the format.
    #[must_use]
    pub fn profile(mut self, profile: &str, file_name: &str, contents: &str) -> Self {
        let file = parse_settings_file(file_name, contents, Layer::Profile);
        self.errors.extend(file.errors);
        let origin = Origin { layer: Layer::Profile, source: file_name.to_owned(), line: None };
        self.add_profile_entries(profile, Some(&origin), file.entries);
        self
    }

    /// Adds already parsed `(line, name, value)` entries to one `profile`, and skips those with an empty name.
    ///
    /// The attribute uses this method, so that the binary does not contain the entire file.
    #[must_use]
    pub fn profile_entries(mut self, profile: &str, file_name: &str, entries: &[(u32, &str, &str)]) -> Self {
        let entries = entries.iter().filter(|(_, name, _)| !name.is_empty()).map(|&(line, name, value)| ConfigEntry {
            key: name.to_owned(),
            value: value.to_owned(),
            origin: Origin { layer: Layer::Profile, source: file_name.to_owned(), line: Some(line) },
        });
        self.add_profile_entries(profile, None, entries.collect());
        self
    }

    /// Sets which of the Cargo features `rocksdb`, `kafka`, `s3` and `hdfs` are enabled. By default, all are.
    ///
    /// A value that requires any other of these features is an error.
    #[must_use]
    pub fn features(self, enabled_features: &'static [&'static str]) -> Self {
        Self { enabled_features, ..self }
    }

    /// Appends `entries` to `profile`. `origin` is where an invalid profile name is reported.
    fn add_profile_entries(&mut self, profile: &str, origin: Option<&Origin>, mut entries: Vec<ConfigEntry>) {
        let profile = profile.to_ascii_lowercase();
        if let Err(error) = validate_profile_name(&profile) {
            self.errors.push(ConfigError::without_setting(origin, error));
            return;
        }
        if profile == DEFAULT_TABLE {
            for entry in &mut entries {
                entry.origin.layer = Layer::DefaultTable;
            }
        }
        self.entries_by_profile.entry(profile).or_default().extend(entries);
    }

    /// Returns the job name that was passed to [`new`](Self::new).
    pub fn name(&self) -> &str {
        &self.attribute_entries[0].value
    }

    /// Returns the entries of each declared profile and of the `default` table.
    pub fn declared_profiles(&self) -> &BTreeMap<String, Vec<ConfigEntry>> {
        &self.entries_by_profile
    }

    /// Returns the names of the job's profiles, which always include `local` and `prod`.
    pub fn profile_names(&self) -> BTreeSet<&str> {
        let declared = self.entries_by_profile.keys().map(String::as_str).filter(|&name| name != DEFAULT_TABLE);
        declared.chain([LOCAL_PROFILE, PROD_PROFILE]).collect()
    }

    /// Returns the entries of the `default` table, the attribute and `profile`, in ascending order of precedence.
    pub(super) fn entries_for_profile<'a>(&'a self, profile: &str) -> impl Iterator<Item = &'a ConfigEntry> + use<'a> {
        let default_entries = self.entries_by_profile.get(DEFAULT_TABLE).into_iter().flatten();
        let profile_entries = self.entries_by_profile.get(profile).into_iter().flatten();
        default_entries.chain(&self.attribute_entries).chain(profile_entries)
    }

    /// Returns the entries of the attribute, the `default` table and all profiles.
    pub(super) fn all_entries(&self) -> impl Iterator<Item = &ConfigEntry> {
        self.attribute_entries.iter().chain(self.entries_by_profile.values().flatten())
    }
}
