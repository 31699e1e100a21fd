//! The values of all settings under one profile, with the errors and warnings found so far.

use std::collections::BTreeMap;
use std::str::FromStr;
use std::time::Duration;

use super::launch::Launch;
use super::merged_value::MergedValue;
use crate::error::ConfigError;
use crate::files::ConfigEntry;
use crate::key;
use crate::origin::{Layer, Origin};
use crate::profile::LOCAL_PROFILE;
use crate::schema::{Definition, SettingsSchema};
use crate::value::{BadValue, Redactor, parse_duration};

/// The value of each name under one profile. Entries must be applied in ascending order of precedence.
#[derive(Default)]
pub(crate) struct MergedValues {
    pub(crate) profile: String,
    by_name: BTreeMap<String, MergedValue>,
    /// Maps a name to another profile that sets it. The error for a missing value mentions that profile.
    pub(crate) other_profile_by_name: BTreeMap<String, String>,
    /// Says that a Java path key was ignored because it is for the other backend. The error for a missing `path`
    /// repeats it.
    pub(crate) ignored_java_path_warning: Option<String>,
    pub(crate) redactor: Redactor,
    /// The errors that are not stored in a [`MergedValue`].
    pub(crate) errors: Vec<ConfigError>,
    pub(crate) warnings: Vec<String>,
}

impl MergedValues {
    pub(crate) fn new(profile: &str) -> Self {
        Self { profile: profile.to_owned(), ..Self::default() }
    }

    pub(crate) fn is_local_profile(&self) -> bool {
        self.profile == LOCAL_PROFILE
    }

    /// Stores the value of `entry`, replacing any earlier value of the same name, and returns the stored value.
    ///
    /// Returns `None` if the key is unknown, or if the entry is a blank built-in setting in a `.properties` file.
    pub(crate) fn apply_entry(
        &mut self,
        entry: &ConfigEntry,
        schema: &SettingsSchema,
        launch: Option<&Launch>,
    ) -> Option<&mut MergedValue> {
        let (name, definition) = schema.find_definition(&entry.key)?;
        // By convention, a blank value in a `.properties` file means that the key is not set.
        if entry.is_from_properties_file() && entry.value.is_empty() && !matches!(definition, Definition::Field { .. })
        {
            return None;
        }
        let value = MergedValue::from_entry(entry, name.clone(), definition, launch, &mut self.redactor);
        let is_duplicate = self.get(&name).is_some_and(|previous| {
            previous.origin.layer == entry.origin.layer && previous.is_inherited == value.is_inherited
        });
        // As in Java, a `.properties` file may repeat a key, and the last value applies.
        if is_duplicate && !entry.is_from_properties_file() {
            self.errors.push(ConfigError::duplicate_setting(&name, Some(&entry.origin)));
        }
        Some(self.by_name.entry(name).insert_entry(value).into_mut())
    }

    /// Sets `name` to `default` unless it has a value. `source` says what the default is derived from, or is empty.
    pub(crate) fn apply_default(
        &mut self,
        name: &str,
        default: &str,
        source: &str,
        schema: &SettingsSchema,
        launch: Option<&Launch>,
    ) {
        if !self.contains(name) {
            let origin = Origin { layer: Layer::Default, source: source.to_owned(), line: None };
            self.apply_entry(&ConfigEntry { key: name.to_owned(), value: default.to_owned(), origin }, schema, launch);
        }
    }

    /// Returns whether `name` has a value, which may be invalid.
    pub(crate) fn contains(&self, name: &str) -> bool {
        self.by_name.contains_key(name)
    }

    pub(crate) fn get(&self, name: &str) -> Option<&MergedValue> {
        self.by_name.get(name)
    }

    pub(crate) fn get_mut(&mut self, name: &str) -> Option<&mut MergedValue> {
        self.by_name.get_mut(name)
    }

    /// Returns the expanded value of `name`, or `None` if it is missing, invalid or not expanded.
    pub(crate) fn get_str(&self, name: &str) -> Option<&str> {
        self.get(name)?.expanded.as_deref()
    }

    /// Returns the expanded value of `name`, parsed with `FromStr`.
    pub(crate) fn get_parsed<T: FromStr>(&self, name: &str) -> Option<T> {
        self.get_str(name)?.parse().ok()
    }

    /// Returns the expanded value of `name`, parsed as a duration.
    pub(crate) fn get_duration(&self, name: &str) -> Option<Duration> {
        parse_duration(self.get_str(name)?).ok()
    }

    pub(crate) fn insert(&mut self, value: MergedValue) {
        self.by_name.insert(value.name.clone(), value);
    }

    pub(crate) fn remove(&mut self, name: &str) -> Option<MergedValue> {
        self.by_name.remove(name)
    }

    /// Removes and returns the values for which `predicate` returns true.
    pub(crate) fn remove_if(&mut self, predicate: impl Fn(&MergedValue) -> bool) -> Vec<MergedValue> {
        self.by_name.extract_if(.., |_, value| predicate(value)).map(|(_, value)| value).collect()
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = &MergedValue> {
        self.by_name.values()
    }

    pub(crate) fn iter_mut(&mut self) -> impl Iterator<Item = &mut MergedValue> {
        self.by_name.values_mut()
    }

    /// Returns `errors`, followed by the errors of each value. See [`MergedValue::collect_errors`].
    pub(crate) fn collect_errors(&self, enabled_features: &[&str]) -> Vec<ConfigError> {
        let value_errors = self.iter().flat_map(|value| value.collect_errors(enabled_features));
        self.errors.iter().cloned().chain(value_errors).collect()
    }

    /// Creates the error for the required setting `name`. The message includes the first line of `description`.
    pub(crate) fn missing_value_error(&self, name: &str, description: &str, is_secret: bool) -> ConfigError {
        let mut message = format!("`{name}` is not set under the profile `{}`", self.profile);
        if let Some(summary) = description.lines().next() {
            message += &format!(" ({})", summary.trim_end_matches('.'));
        }
        let variable = key::to_variable_name(name);
        let mut help = if is_secret {
            format!(
                "set it in `{variable}`, in a `--config` file, or in that profile as a reference such as \
                 `${{file:PATH}}`"
            )
        } else {
            format!("set it in that profile or in `{variable}`, or pass `{}`", key::to_flag_name(name))
        };
        if let Some(other_profile) = self.other_profile_by_name.get(name) {
            help += &format!(". `{other_profile}` sets it, but a profile does not inherit from another profile");
        }
        ConfigError::new(name, None, BadValue::new(message).help(help))
    }
}
