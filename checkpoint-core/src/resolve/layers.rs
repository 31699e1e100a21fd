//! Selects the profile and merges the entries of all layers.

use std::collections::BTreeSet;
use std::path::Path;

use super::config_file::ConfigFile;
use super::resolver::ProfileResolver;
use super::{cross_checks, defaults, java_path, local_profile};
use crate::error::{ConfigError, ConfigErrors};
use crate::files::ConfigEntry;
use crate::key;
use crate::merge::{Launch, MergedValues};
use crate::options::{DefaultValue, Setting};
use crate::origin::{Layer, Origin};
use crate::profile::{DEFAULT_TABLE, LOCAL_PROFILE, suggest_profile};
use crate::schema::SettingsSchema;
use crate::value::{BadValue, format_choices};

/// The flags and variables that select where settings come from, and are not settings themselves.
const SELECTOR_NAMES: [&str; 3] = ["profile", "config", "flink_conf"];

/// The values of all layers under the selected profile, before the job's config is read.
pub(super) struct MergedLayers {
    pub(super) values: MergedValues,
    pub(super) profile_origin: Origin,
    /// Set if no profile was selected, so that `local` is assumed.
    pub(super) implicit_profile: Option<ImplicitProfile>,
    /// Whether a settings file could not be read or parsed.
    pub(super) has_file_error: bool,
}

/// The information that is needed to reject the assumed profile `local`.
pub(super) struct ImplicitProfile {
    /// The job's profile names, formatted for the error message.
    pub(super) profile_choices: String,
    /// Why `local` must not be assumed, if a reason is known before the config is read.
    pub(super) rejection_reason: Option<String>,
}

/// Merges all layers. It fails only for an unknown profile, and stores any other error in the returned values.
pub(super) fn merge_layers(
    resolver: &ProfileResolver,
    schema: &SettingsSchema,
    launch: &Launch,
) -> Result<MergedLayers, ConfigErrors> {
    let mut errors = resolver.errors.clone();
    if let Err(error) = schema.check_reserved_names() {
        errors.push(ConfigError::without_setting(None, error));
    }
    let mut launch_entries = collect_launch_entries(schema, launch);
    let [profile_entry, config_entry, flink_conf_entry] =
        SELECTOR_NAMES.map(|name| take_selector(name, &mut launch_entries, &mut errors));
    let profile =
        profile_entry.as_ref().map_or(LOCAL_PROFILE.to_owned(), |entry| entry.value.trim().to_ascii_lowercase());
    let config_file = match config_entry {
        Some(entry) => ConfigFile::read(Path::new(&entry.value), &profile, schema, &mut errors),
        None => ConfigFile::default(),
    };

    let profile_names = collect_profile_names(resolver, &config_file);
    if !profile_names.contains(&profile.as_str()) {
        let origin = profile_entry.as_ref().map(|entry| &entry.origin);
        errors.push(ConfigError::new("profile", origin, unknown_profile_error(&profile, &profile_names)));
        return Err(ConfigErrors(errors));
    }

    let mut values = MergedValues::new(&profile);
    values.errors = errors;
    config_file.report_misspelled_tables(&resolver.profile_names(), &mut values);
    let flink_entries = match flink_conf_entry {
        Some(entry) => read_flink_entries(Path::new(&entry.value), &mut values),
        None => Vec::new(),
    };
    let has_file_error = values.errors.iter().any(|error| error.setting_name.is_empty());

    let mut apply_entry =
        |entry: &ConfigEntry, force_inherited: bool| match values.apply_entry(entry, schema, Some(launch)) {
            Some(value) => value.is_inherited |= force_inherited,
            None => report_unapplied_entry(entry, schema, &mut values),
        };
    for entry in flink_entries.iter().chain(resolver.entries_for_profile(&profile)) {
        apply_entry(entry, false);
    }
    // All profiles share the `[default]` table of `--config`, although its layer is above the profile's.
    for entry in config_file.table_entries(DEFAULT_TABLE) {
        apply_entry(entry, true);
    }
    for entry in config_file.top_level_entries.iter().chain(config_file.table_entries(&profile)).chain(&launch_entries)
    {
        apply_entry(entry, false);
    }

    let other_profiles: Vec<(&String, &Vec<ConfigEntry>)> = (resolver.entries_by_profile.iter())
        .chain(&config_file.entries_by_profile)
        .filter(|(name, _)| **name != profile && *name != DEFAULT_TABLE)
        .collect();
    check_other_profiles(&other_profiles, schema, &mut values);

    defaults::apply_constant_defaults(&mut values, schema, Some(launch));
    defaults::apply_environment_defaults(&mut values, schema, launch);
    java_path::apply_java_path(&mut values);

    // This must see the remote values that `drop_inherited_values` removes.
    let implicit_profile = profile_entry.is_none().then(|| ImplicitProfile {
        profile_choices: format_choices(&profile_names),
        rejection_reason: find_reason_to_require_profile(&other_profiles, &values, launch),
    });
    local_profile::drop_inherited_values(&mut values);

    let mut all_entries =
        resolver.all_entries().chain(config_file.all_entries()).chain(&flink_entries).chain(&launch_entries);
    cross_checks::check_combinations(&mut values, all_entries.any(cross_checks::may_select_rocksdb));

    // The two previous steps may have removed values, which then need their defaults.
    defaults::apply_constant_defaults(&mut values, schema, Some(launch));
    defaults::apply_computed_defaults(&mut values, schema, launch);

    let profile_origin = match profile_entry {
        Some(entry) => entry.origin,
        None => Origin { layer: Layer::Default, source: String::new(), line: None },
    };
    Ok(MergedLayers { values, profile_origin, implicit_profile, has_file_error })
}

/// Returns the entries of the `STREAM_JOB_` environment variables, followed by those of the flags.
fn collect_launch_entries(schema: &SettingsSchema, launch: &Launch) -> Vec<ConfigEntry> {
    let mut entries = Vec::new();
    for (variable, value) in &launch.variables {
        if let Some(suffix) = variable.strip_prefix(key::VARIABLE_PREFIX) {
            let origin = Origin { layer: Layer::Environment, source: variable.clone(), line: None };
            entries.push(ConfigEntry { key: schema.resolve_variable_name(suffix), value: value.clone(), origin });
        }
    }
    for (name, value) in &launch.flags {
        let origin = Origin { layer: Layer::Flag, source: key::to_flag_name(name), line: None };
        entries.push(ConfigEntry { key: name.clone(), value: value.clone(), origin });
    }
    entries
}

/// Removes the entries called `name` from `launch_entries`, and returns the last, unless it is an empty variable.
fn take_selector(
    name: &str,
    launch_entries: &mut Vec<ConfigEntry>,
    errors: &mut Vec<ConfigError>,
) -> Option<ConfigEntry> {
    let mut entries: Vec<ConfigEntry> =
        launch_entries.extract_if(.., |entry| key::keys_equal(&entry.key, name)).collect();
    let last = entries.pop()?;
    if entries.iter().any(|entry| entry.origin.layer == Layer::Flag) {
        errors.push(ConfigError::duplicate_setting(name, Some(&last.origin)));
    }
    if last.origin.layer == Layer::Environment && last.value.is_empty() { None } else { Some(last) }
}

/// Returns the sorted names of the profiles that the job or its `--config` file declares.
fn collect_profile_names<'a>(resolver: &'a ProfileResolver, config_file: &'a ConfigFile) -> Vec<&'a str> {
    let mut names: BTreeSet<&str> = resolver.profile_names();
    names.extend(config_file.entries_by_profile.keys().map(String::as_str).filter(|&name| name != DEFAULT_TABLE));
    names.into_iter().collect()
}

fn unknown_profile_error(profile: &str, profile_names: &[&str]) -> BadValue {
    let choices = format_choices(profile_names);
    let help = match suggest_profile(profile, profile_names.iter().copied()) {
        Some(suggestion) => format!("did you mean `{suggestion}`? Use {choices}"),
        None => format!("use {choices}"),
    };
    BadValue::new(format_args!("unknown profile `{profile}`")).help(help)
}

/// Reports unknown keys in the profiles that are not selected, and records which names those profiles set.
fn check_other_profiles(
    other_profiles: &[(&String, &Vec<ConfigEntry>)],
    schema: &SettingsSchema,
    values: &mut MergedValues,
) {
    for &(profile, entries) in other_profiles {
        for entry in entries {
            if let Some((name, _)) = schema.find_definition(&entry.key) {
                values.other_profile_by_name.insert(name, profile.clone());
            } else if !entry.is_from_properties_file() {
                report_unapplied_entry(entry, schema, values);
            }
        }
    }
}

/// Returns why the job must not assume the profile `local`. A job that Cargo started is in development, and may.
fn find_reason_to_require_profile(
    other_profiles: &[(&String, &Vec<ConfigEntry>)],
    values: &MergedValues,
    launch: &Launch,
) -> Option<String> {
    if launch.is_started_by_cargo() {
        return None;
    }
    match other_profiles.iter().find(|(_, entries)| !entries.is_empty()) {
        Some((profile, _)) => Some(format!("this job has settings for `{profile}`")),
        None => local_profile::describe_remote_location(values),
    }
}

/// Adds the error or warning, if any, for an `entry` that is blank or has an unknown key.
fn report_unapplied_entry(entry: &ConfigEntry, schema: &SettingsSchema, values: &mut MergedValues) {
    let name = &entry.key;
    let location = entry.origin.location();
    if schema.contains(name) {
        // A store's endpoint and credentials are commonly left blank. Any other blank value may be unintentional.
        let is_store_setting =
            Setting::find(name).is_some_and(|setting| matches!(setting.default, DefaultValue::EnvironmentVariables(_)));
        if !is_store_setting {
            values.warnings.push(format!("{location}: `{name}` is not applied, because it is blank"));
        }
        return;
    }

    let suggestion = schema.suggest_name(name);
    if entry.is_from_properties_file() {
        if let Some(suggestion) = suggestion {
            values
                .warnings
                .push(format!("{location}: `{name}` is not a setting, so it is ignored; did you mean `{suggestion}`?"));
        }
        return;
    }

    let mut error = schema.create_unknown_setting_error(name);
    if entry.origin.layer == Layer::Environment && suggestion.is_none() {
        let Some(selector) = key::find_closest_match(name, SELECTOR_NAMES) else {
            // Not an error, because Kubernetes derives variables such as `STREAM_JOB_PORT` from service names.
            values.warnings.push(format!("{location} is not applied: no setting has that name"));
            return;
        };
        error = error.help(format_args!("did you mean `{}`?", key::to_variable_name(selector)));
    }
    values.errors.push(ConfigError::new(name, Some(&entry.origin), error));
}

#[cfg(feature = "flink-files")]
fn read_flink_entries(path: &Path, values: &mut MergedValues) -> Vec<ConfigEntry> {
    let flink_conf = crate::flink_conf::read_flink_conf(path);
    values.warnings.extend(flink_conf.warnings);
    values.errors.extend(flink_conf.errors);
    flink_conf.entries
}

#[cfg(not(feature = "flink-files"))]
fn read_flink_entries(_path: &Path, values: &mut MergedValues) -> Vec<ConfigEntry> {
    let error = BadValue::new("this build cannot read Flink's configuration files")
        .help("enable the feature `flink-files` of `checkpoint-core`");
    values.errors.push(ConfigError::without_setting(None, error));
    Vec::new()
}
