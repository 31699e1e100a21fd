//! Validates the constraints that involve more than one setting.

use std::cmp::Ordering;
use std::path::Path;

use crate::error::ConfigError;
use crate::files::ConfigEntry;
use crate::key;
use crate::merge::MergedValues;
use crate::origin::Layer;
use crate::policy::Backend;
use crate::value::BadValue;
use crate::value::reference::has_reference;

/// The maximum number of workers in all processes. It is the number of key groups, since each worker must own one.
const MAX_TOTAL_WORKER_COUNT: usize = 1 << 16;

/// Returns whether `entry` sets `backend` to anything but `fs`, which includes an unexpanded reference.
pub(super) fn may_select_rocksdb(entry: &ConfigEntry) -> bool {
    key::keys_equal(&entry.key, "backend") && entry.value.parse() != Ok(Backend::Fs)
}

/// Runs the checks that are possible both at compile time and at start-up.
///
/// `may_use_rocksdb` is whether any profile or layer may select the `rocksdb` backend.
pub(super) fn check_combinations(values: &mut MergedValues, may_use_rocksdb: bool) {
    check_against_interval(values, "timeout", Ordering::Less, "raise `timeout`, or leave it out");
    check_against_interval(values, "min_pause", Ordering::Greater, "shorten `min_pause`, or raise `interval`");
    reject_relative_path(values);
    if !may_use_rocksdb {
        reject_rocksdb_settings(values);
    }
}

/// Rejects the duration `name` if comparing it with `interval` gives `invalid_ordering`.
fn check_against_interval(values: &mut MergedValues, name: &str, invalid_ordering: Ordering, help: &str) {
    let (Some(duration), Some(interval)) = (values.get_str(name), values.get_str("interval")) else {
        return;
    };
    if values.get_duration(name).cmp(&values.get_duration("interval")) != invalid_ordering {
        return;
    }
    let comparison = if invalid_ordering.is_lt() { "shorter" } else { "longer" };
    let is_set_by_profile = values.get("interval").is_some_and(|interval| interval.origin.layer == Layer::Profile);
    let qualifier = if is_set_by_profile { format!(" under `{}`", values.profile) } else { String::new() };
    let message = format!("`{duration}` is {comparison} than the interval{qualifier}, `{interval}`");

    let Some(mut value) = values.remove(name) else {
        return;
    };
    // Flink allows this combination, and the job's author may not control the cluster's file.
    if value.origin.layer == Layer::FlinkConf {
        values.warnings.push(format!("{}: `{name}` is not applied, because {message}", value.origin.location()));
    } else {
        value.reject(BadValue::new(message).help(help));
        values.insert(value);
    }
}

/// Rejects a relative checkpoint path under any profile but `local`.
fn reject_relative_path(values: &mut MergedValues) {
    if values.is_local_profile() {
        return;
    }
    let profile = values.profile.clone();
    if let Some(path) = values.get_mut("path")
        && !path.has_remote_location()
        && !path.has_windows_path()
        && let Some(expanded) = &path.expanded
        && !Path::new(expanded).has_root()
    {
        let displayed_path = if has_reference(&path.raw) { &path.raw } else { expanded };
        let message = format!("`{displayed_path}` is relative, which only the `local` profile allows");
        path.reject(BadValue::new(message).help(format_args!(
            "under `{profile}`, a start from another working directory would find no checkpoint; use an absolute path \
             or a URL, or set this one under `[local]`"
        )));
    }
}

/// Rejects the `rocksdb.*` settings, except the defaults and those from a Flink file.
fn reject_rocksdb_settings(values: &mut MergedValues) {
    for value in values.iter_mut() {
        if value.is_built_in() && value.name.starts_with("rocksdb.") && value.origin.layer > Layer::FlinkConf {
            value.reject(
                BadValue::new("it has no effect, because every profile of this job uses the `fs` backend")
                    .help("set `backend` to `rocksdb`, or remove it"),
            );
        }
    }
}

/// Runs the checks that are possible only at start-up, because the deployment usually provides these settings.
pub(super) fn check_deployment_settings(values: &mut MergedValues) {
    if !values.contains("path") {
        let mut missing_path = values.missing_value_error("path", "The checkpoint directory", false);
        if let Some(warning) = &values.ignored_java_path_warning {
            missing_path.error.message += &format!("; {warning}");
        }
        values.errors.push(missing_path);
    }

    if let Some(hosts) = values.get_str("cluster.hosts") {
        let process_count = hosts.split(',').count();
        check_process_index(values, process_count);
        check_cluster_secret(values, process_count);
        check_total_worker_count(values, process_count);
    } else if !values.contains("cluster.hosts")
        && let Some(index) = values.get("cluster.index")
    {
        let error = BadValue::new("`cluster.hosts` is not set").help("list the processes, or remove `cluster.index`");
        values.errors.push(ConfigError::invalid_value("cluster.index", Some(&index.origin), error));
    }
}

fn check_process_index(values: &mut MergedValues, process_count: usize) {
    if !values.contains("cluster.index") {
        let description = "The index of this process in `cluster.hosts`, from 0";
        values.errors.push(values.missing_value_error("cluster.index", description, false));
    } else if let Some(process_index) = values.get_parsed::<usize>("cluster.index")
        && process_index >= process_count
        && let Some(value) = values.get_mut("cluster.index")
    {
        let message = format!("`{process_index}` is out of range, because `cluster.hosts` has length {process_count}");
        value.reject(BadValue::new(message).help(format_args!("use an index from 0 to {}", process_count - 1)));
    }
}

fn check_cluster_secret(values: &mut MergedValues, process_count: usize) {
    if process_count > 1 && !values.contains("cluster.secret") {
        let description = "Every process needs the same secret; `openssl rand -hex 32` generates one";
        values.errors.push(values.missing_value_error("cluster.secret", description, true));
    }
}

fn check_total_worker_count(values: &mut MergedValues, process_count: usize) {
    if let Some(worker_count) = values.get_parsed::<usize>("workers")
        && worker_count * process_count > MAX_TOTAL_WORKER_COUNT
        && let Some(value) = values.get_mut("workers")
    {
        let message = format!(
            "{worker_count} workers in each of {process_count} processes are more than the {MAX_TOTAL_WORKER_COUNT} \
             that a job can have"
        );
        value.reject(
            BadValue::new(message).help(format_args!("use at most {}", MAX_TOTAL_WORKER_COUNT / process_count)),
        );
    }
}
