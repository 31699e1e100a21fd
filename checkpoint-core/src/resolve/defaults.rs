//! Applies default values to the settings that no layer sets.

use std::time::Duration;

use crate::merge::{Launch, MergedValues};
use crate::options::{DefaultValue, MAX_DURATION, MAX_WORKER_COUNT, SETTINGS};
use crate::schema::SettingsSchema;
use crate::value::format_duration;
use crate::value::reference::escape_references;

/// The default checkpoint timeout, as a multiple of the checkpoint interval.
const DEFAULT_TIMEOUT_INTERVAL_COUNT: u32 = 10;
const MIN_DEFAULT_TIMEOUT: Duration = Duration::from_secs(30);

/// Applies the constant defaults of built-in settings and config fields.
pub(super) fn apply_constant_defaults(values: &mut MergedValues, schema: &SettingsSchema, launch: Option<&Launch>) {
    for setting in SETTINGS {
        if let DefaultValue::Constant(default) = setting.default {
            values.apply_default(setting.name, default, "", schema, launch);
        }
    }
    for (name, field) in schema.fields() {
        if let Some(default) = field.default {
            values.apply_default(name, default, "", schema, launch);
        }
    }
}

/// Applies the defaults from the stores' standard environment variables, such as `AWS_REGION`.
pub(super) fn apply_environment_defaults(values: &mut MergedValues, schema: &SettingsSchema, launch: &Launch) {
    // Collected first, so that `has_credentials` does not see the credentials that this function applies.
    let mut defaults = Vec::new();
    for setting in SETTINGS {
        let DefaultValue::EnvironmentVariables(variables) = setting.default else {
            continue;
        };
        // A session token from the environment is not valid with an access key from another layer.
        if setting.name.strip_suffix("token").is_some_and(|store_prefix| has_credentials(values, store_prefix)) {
            continue;
        }
        if let Some((variable, value)) =
            variables.iter().find_map(|&variable| Some((variable, launch.get_non_empty_variable(variable)?)))
        {
            defaults.push((setting.name, escape_references(value), variable));
        }
    }
    for (name, default, variable) in defaults {
        values.apply_default(name, &default, variable, schema, Some(launch));
    }
}

/// Returns whether an access key or a secret key is set under `store_prefix`, such as `s3.`.
fn has_credentials(values: &MergedValues, store_prefix: &str) -> bool {
    values
        .iter()
        .any(|value| value.is_secret && value.name.starts_with(store_prefix) && !value.name.ends_with(".token"))
}

/// Applies the defaults that depend on the machine, the profile or other settings.
pub(super) fn apply_computed_defaults(values: &mut MergedValues, schema: &SettingsSchema, launch: &Launch) {
    let interval = values.get_duration("interval");
    let is_local_profile = values.is_local_profile();
    let mut apply_default = |name: &str, default: &str, source: &str| {
        values.apply_default(name, default, source, schema, Some(launch));
    };

    apply_default("workers", &launch.core_count.clamp(1, MAX_WORKER_COUNT).to_string(), "the cores available");
    if let Some(interval) = interval {
        let timeout = (interval * DEFAULT_TIMEOUT_INTERVAL_COUNT).clamp(MIN_DEFAULT_TIMEOUT, MAX_DURATION);
        apply_default("timeout", &format_duration(timeout), "from interval");
    }
    if is_local_profile {
        apply_default("path", ".checkpoints", "under local");
        apply_default("restart", "none", "under local");
    } else {
        apply_default("restart", "fixed_delay", "");
    }
}
