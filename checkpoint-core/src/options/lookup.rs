//! Finds built-in settings by name, and suggests one for an unknown name.

use super::definitions::{JAVA_PATH_KEYS, SETTINGS};
use super::setting::Setting;
use crate::key;
use crate::value::{BadValue, format_choices};

/// Names that other tools use, each with the equivalent setting. They are suggestions only, not aliases.
const SYNONYMS: [(&str, &str); 5] = [
    ("parallelism", "workers"),
    ("threads", "workers"),
    ("dir", "path"),
    ("restart_strategy", "restart"),
    ("app_name", "name"),
];

impl Setting {
    /// Returns the setting called `name`, or the wildcard setting that matches `name`.
    pub fn find(name: &str) -> Option<&'static Self> {
        SETTINGS.iter().find(|setting| match setting.name {
            "kafka.client.*" => key::strip_key_prefix(name, "kafka.client").is_some(),
            "kafka.for.<name>.*" => {
                key::strip_key_prefix(name, "kafka.for").is_some_and(|rest| rest.trim_matches('.').contains('.'))
            }
            setting_name => key::keys_equal(setting_name, name),
        })
    }
}

/// Returns the name of the built-in setting that is equivalent to `flink_key`.
pub(crate) fn find_setting_by_flink_key(flink_key: &str) -> Option<&'static str> {
    let is_restart_key = key::strip_key_prefix(flink_key, "restart-strategy").is_some();
    let flink_key = if is_restart_key { "restart-strategy" } else { flink_key };
    SETTINGS
        .iter()
        .find(|setting| setting.flink_keys.iter().any(|(candidate, _)| key::keys_equal(candidate, flink_key)))
        .map(|setting| setting.name)
}

/// Returns the name of the built-in setting that `name` is a likely misspelling of.
pub(crate) fn find_closest_setting(name: &str) -> Option<&'static str> {
    let setting_names = SETTINGS.iter().filter(|setting| !setting.is_wildcard()).map(|setting| setting.name);
    key::find_closest_match(name, setting_names.chain(JAVA_PATH_KEYS.map(|(java_key, _)| java_key)))
}

/// Creates the error for a `name` that is neither a built-in setting nor a field of the job's config.
pub fn create_unknown_setting_error(name: &str) -> BadValue {
    let group_members: Vec<&str> = SETTINGS
        .iter()
        .map(|setting| setting.name)
        .filter(|setting_name| key::strip_key_prefix(setting_name, name).is_some())
        .collect();
    let help = if key::keys_equal(name, "profile") {
        "the profile is chosen at start-up, by `--profile` or `STREAM_JOB_PROFILE`".to_owned()
    } else if !group_members.is_empty() {
        format!("it is a group of settings: use {}", format_choices(&group_members))
    } else if let Some(suggestion) = find_closest_setting(name).or_else(|| find_setting_by_synonym(name)) {
        format!("did you mean `{suggestion}`?")
    } else if key::strip_key_prefix(name, "kafka").is_some() {
        "librdkafka's properties go under `kafka.client.` or `kafka.for.<name>.`".to_owned()
    } else {
        "use a built-in setting or a field of the job's `JobConfig`; `--help` lists them".to_owned()
    };
    BadValue::new(format_args!("unknown setting `{name}`")).help(help)
}

/// Returns the name of the setting for which `name` is a synonym, the last component, or a Flink key.
///
/// A `checkpoint.` or `checkpoint_` prefix is ignored.
fn find_setting_by_synonym(name: &str) -> Option<&'static str> {
    let normalized = name.to_ascii_lowercase().replace('-', "_");
    let unprefixed =
        ["checkpoint_", "checkpoint."].iter().find_map(|prefix| normalized.strip_prefix(prefix)).unwrap_or(&normalized);
    if let Some(&(_, setting_name)) = SYNONYMS.iter().find(|&&(synonym, _)| synonym == unprefixed) {
        return Some(setting_name);
    }
    let is_match = |setting: &&Setting| {
        setting.name == unprefixed
            || setting.name.rsplit('.').next() == Some(unprefixed)
            || setting.flink_keys.iter().any(|(flink_key, _)| key::variable_names_equal(flink_key, name))
    };
    SETTINGS.iter().find(is_match).map(|setting| setting.name)
}
