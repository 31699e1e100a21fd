//! Derives `path` from `fs.checkpoint.path` or `rocksdb.checkpoint.path`, the keys that Java jobs use.

use crate::merge::{MergedValue, MergedValues};
use crate::options::{JAVA_PATH_KEYS, ValueType};
use crate::origin::Layer;
use crate::policy::Backend;
use crate::schema::Definition;
use crate::value::BadValue;
use crate::value::obs::ObsHost;
use crate::value::requirements::LocationRequirements;

/// Removes the Java keys, and makes the one for the selected backend the value of `path`.
///
/// A `path` from the same or a higher layer takes precedence.
pub(super) fn apply_java_path(values: &mut MergedValues) {
    let backend: Option<Backend> = values.get_parsed("backend");
    let java_paths = values.remove_if(|value| matches!(value.definition, Definition::JavaPath(_)));
    let Some(backend) = backend else {
        return;
    };
    let (mut applicable, ignored): (Vec<_>, Vec<_>) = java_paths
        .into_iter()
        .partition(|value| matches!(value.definition, Definition::JavaPath(key_backend) if key_backend == backend));
    let Some(mut java_path) = applicable.pop() else {
        if let Some(ignored) = ignored.first() {
            warn_about_other_backend(values, ignored, backend);
        }
        return;
    };
    if values.get("path").is_some_and(|path| path.origin.layer >= java_path.origin.layer) {
        return;
    }

    let is_unambiguous = java_path.raw.trim().to_ascii_lowercase().starts_with("file:")
        || java_path.has_remote_location()
        || java_path.has_windows_path();
    if !is_unambiguous
        && !values.is_local_profile()
        && let Some(endpoint) = values.get("obs.endpoint")
    {
        convert_to_obs_url(&mut java_path, endpoint);
    }
    java_path.name = "path".to_owned();
    values.insert(java_path);
}

fn warn_about_other_backend(values: &mut MergedValues, ignored: &MergedValue, backend: Backend) {
    if let Some((expected_key, _)) = JAVA_PATH_KEYS.iter().find(|&&(_, key_backend)| key_backend == backend) {
        let warning = format!(
            "{}: `{}` is not applied, because the backend is `{backend}`, whose key is `{expected_key}`",
            ignored.origin.location(),
            ignored.name
        );
        values.warnings.push(warning.clone());
        values.ignored_java_path_warning = Some(warning);
    }
}

/// Interprets `java_path`, which has no scheme, as a prefix in the bucket that the OBS `endpoint` starts with.
fn convert_to_obs_url(java_path: &mut MergedValue, endpoint: &MergedValue) {
    let Some(expanded) = java_path.expanded.take() else {
        return;
    };
    java_path.locations = vec![LocationRequirements::from_location("obs://")];
    let prefix = expanded.trim_start_matches('/');
    let name = &java_path.name;
    let help = format!("write `obs://BUCKET/{prefix}`, or `file:///{prefix}` for a local directory");

    // An endpoint from `OBS_ENDPOINT` or a Flink file may be intended for other programs, and may change between runs.
    if endpoint.origin.layer <= Layer::FlinkConf {
        let message = format!(
            "`{name}` has no scheme and `obs.endpoint` comes from {}, so it could be on OBS or on this machine",
            endpoint.origin.location()
        );
        java_path.reject(BadValue::new(message).help(help));
        return;
    }
    // If the endpoint is invalid or not expanded yet, the path remains unknown too.
    let Some(endpoint) = &endpoint.expanded else {
        return;
    };
    let (Some(bucket), _) = split_bucket_from_endpoint(endpoint) else {
        let message = format!("`{name}` is on OBS because `obs.endpoint` is set, but the endpoint has no bucket name");
        java_path.reject(BadValue::new(message).help(help));
        return;
    };
    match ValueType::CheckpointPath.validate(&format!("obs://{bucket}/{prefix}")) {
        Ok(url) => java_path.expanded = Some(url),
        Err(error) => java_path.reject(error),
    }
}

/// Splits `[SCHEME://][BUCKET.]obs.REGION.DOMAIN` into the bucket name and the endpoint without it.
pub(super) fn split_bucket_from_endpoint(endpoint: &str) -> (Option<&str>, String) {
    let (scheme_prefix, host) = endpoint.split_at(endpoint.find("://").map_or(0, |index| index + "://".len()));
    let host = ObsHost::parse(host);
    (host.bucket, format!("{scheme_prefix}{}", host.endpoint))
}
