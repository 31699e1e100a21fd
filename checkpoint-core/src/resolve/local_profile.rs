//! Rules that prevent a development run from accessing production resources by accident.

use std::path::Path;

use super::config_file::PROD_FILE_NAME;
use crate::key;
use crate::merge::{MergedValue, MergedValues};
use crate::options::kafka;
use crate::origin::Layer;
use crate::value::BadValue;
use crate::value::net::has_remote_host;

/// Returns a clause for an error message that names the first setting with a remote location, if there is one.
pub(super) fn describe_remote_location(values: &MergedValues) -> Option<String> {
    values
        .iter()
        .find(|value| value.has_remote_location())
        .map(|value| format!("`{}` is a remote location", value.name))
}

/// Returns a clause for an error message that names the first shared resource from `--config config.properties`.
///
/// By convention that file is production's, so this run would use the same resource as the production job.
pub(super) fn describe_production_resource(values: &MergedValues) -> Option<String> {
    let value = values.iter().find(|value| is_from_production_file(value) && is_shared_resource(value))?;
    Some(format!("`{}` comes from {}, which by its name is production's file", value.name, value.origin.location()))
}

fn is_from_production_file(value: &MergedValue) -> bool {
    let file_name = Path::new(&value.origin.source).file_name();
    value.origin.layer == Layer::ConfigFile && file_name.is_some_and(|name| name.eq_ignore_ascii_case(PROD_FILE_NAME))
}

fn is_shared_resource(value: &MergedValue) -> bool {
    // With `obs.endpoint`, the file's checkpoint paths are on OBS even if they have no scheme.
    value.has_remote_location() || is_consumer_group(value) || is_remote_cluster(value) || value.name == "obs.endpoint"
}

fn is_consumer_group(value: &MergedValue) -> bool {
    kafka::extract_property(&value.name) == Some("group.id")
}

fn is_remote_cluster(value: &MergedValue) -> bool {
    value.name == "cluster.hosts" && value.expanded.as_deref().is_none_or(has_remote_host)
}

/// Under `local`, removes an inherited remote `path`, consumer group, remote cluster or instance role, with a warning.
pub(super) fn drop_inherited_values(values: &mut MergedValues) {
    if !values.is_local_profile() {
        return;
    }
    let has_remote_cluster = values.iter().any(|value| value.is_inherited && is_remote_cluster(value));
    let may_affect_production = |value: &MergedValue| match value.name.as_str() {
        // A path whose leading reference cannot be expanded may be remote.
        "path" => value.has_remote_location() || (value.expanded.is_none() && value.raw.starts_with("${")),
        "s3.instance_role" => value.expanded.as_deref() != Some("false"),
        "cluster.hosts" | "cluster.index" | "cluster.secret" => has_remote_cluster,
        _ => is_consumer_group(value),
    };
    for value in values.remove_if(|value| value.is_inherited && may_affect_production(value)) {
        let MergedValue { name, origin, .. } = &value;
        let consequence = if name == "path" {
            "checkpoints go to `.checkpoints`"
        } else if is_consumer_group(&value) {
            "the job uses its own consumer group"
        } else {
            "set it under `local` to use it"
        };
        values.warnings.push(format!("`local` does not inherit `{name}` from the {origin}; {consequence}"));
    }
}

/// Under `local`, rejects every inherited value that has a remote location, such as an input or an output.
pub(super) fn reject_inherited_remote_locations(values: &mut MergedValues) {
    if !values.is_local_profile() {
        return;
    }
    for value in values.iter_mut().filter(|value| value.is_inherited && value.has_remote_location()) {
        let flag = key::to_flag_name(&value.name);
        let help = format!("set `{}` under `[local]` in the profile file, or pass `{flag}`", value.name);
        // This replaces any earlier error, since the value is rejected even if that error is fixed.
        value.error = Some(BadValue::new("it is a remote location, which `local` does not inherit").help(help));
    }
}

/// Removes the invalid settings of a store that the job does not use, if they were not set for this run specifically.
///
/// Such a setting comes either from another tool's environment variable or, under `local`, from an inherited reference
/// to production credentials.
pub(super) fn drop_invalid_settings_of_unused_stores(values: &mut MergedValues) {
    let used_schemes: Vec<String> =
        values.iter().flat_map(|value| &value.locations).map(|location| location.scheme.clone()).collect();
    let is_local_profile = values.is_local_profile();
    values.remove_if(|value| {
        let store = value.name.split('.').next().unwrap_or_default();
        let is_unused_store =
            matches!(store, "obs" | "s3" | "hdfs" | "kafka") && !used_schemes.iter().any(|scheme| scheme == store);
        let is_inherited_reference = is_local_profile && value.is_inherited && value.raw.contains("${");
        let is_implicit = value.origin.layer == Layer::Default || is_inherited_reference;
        value.is_built_in() && value.error.is_some() && is_unused_store && is_implicit
    });
}
