//! Converts a job's settings into Flink's keys and values.

use std::path::Path;
use std::time::Duration;

use super::builder::{ExportBuilder, format_flink_duration};
use super::restart::add_restart_strategy;
use crate::options::{FlinkVersion, Setting};
use crate::origin::Layer;
use crate::policy::{Backend, CheckpointPolicy, CheckpointingMode};
use crate::settings::JobSettings;
use crate::value::{Size, StorageLocation};

/// Converts `settings` for Flink `version`. Relative paths are resolved against `working_directory`.
pub(super) fn build_export(settings: &JobSettings, version: FlinkVersion, working_directory: &Path) -> ExportBuilder {
    let mut export = ExportBuilder::new(version);
    add_backend_and_mode(&mut export, &settings.checkpoints);
    add_checkpoint_timing(&mut export, &settings.checkpoints);
    add_checkpoint_storage(&mut export, settings, working_directory);
    add_checkpoint_retention(&mut export, &settings.checkpoints);
    add_restart_strategy(&mut export, settings.restart);
    if settings.checkpoints.backend == Backend::RocksDb {
        add_rocksdb_options(&mut export, settings, working_directory);
    }
    add_unsupported_settings_comment(&mut export, settings);
    export
}

fn add_backend_and_mode(export: &mut ExportBuilder, policy: &CheckpointPolicy) {
    let backend = match policy.backend {
        Backend::RocksDb => "rocksdb",
        Backend::Fs if export.version < (1, 13) => "filesystem",
        Backend::Fs => "hashmap",
    };
    export.add_setting("backend", backend);

    if policy.incremental && policy.backend == Backend::Fs {
        export.add_comment("incremental", "Flink ignores the next key on this backend: each checkpoint is a full one.");
    }
    export.add_setting("incremental", policy.incremental);

    let mode_comment = match policy.mode {
        CheckpointingMode::ExactlyOnce => {
            "In Flink this covers state only. A Kafka sink must ask for exactly-once in the job's code."
        }
        CheckpointingMode::AtLeastOnce => {
            "In Flink this also lets state count a record twice. Here only output can repeat."
        }
    };
    export.add_comment("mode", mode_comment);
    export.add_setting("mode", to_java_constant(policy.mode));
}

fn add_checkpoint_timing(export: &mut ExportBuilder, policy: &CheckpointPolicy) {
    let (recommended_intervals, description) = match policy.backend {
        Backend::Fs => (Duration::from_secs(10)..=Duration::from_secs(60), "10 to 60 s with state in memory"),
        Backend::RocksDb => (Duration::from_mins(1)..=Duration::from_mins(30), "1 to 30 min on RocksDB"),
    };
    if !recommended_intervals.contains(&policy.interval) {
        let comment = format!("This interval is outside the recommended range for Flink, {description}.");
        export.add_comment("interval", comment);
    }
    export.add_setting("interval", format_flink_duration(policy.interval));
    export.add_setting("timeout", format_flink_duration(policy.timeout));
    export.add_setting("min_pause", format_flink_duration(policy.min_pause));
    export.add_setting("max_concurrent", policy.max_concurrent);
    if export.version == (1, 10) {
        export.add_comment("tolerable_failures", "This release does not count a timeout as a failed checkpoint.");
    }
    export.add_setting("tolerable_failures", policy.tolerable_failures);
}

fn add_checkpoint_storage(export: &mut ExportBuilder, settings: &JobSettings, working_directory: &Path) {
    let url = match &settings.checkpoints.path {
        StorageLocation::Local(path) => {
            format!("file:///{}", to_absolute_path(path, working_directory).trim_start_matches('/'))
        }
        remote => remote.to_string(),
    };
    export
        .add_comment("path", "Flink creates its own subdirectory here. Neither engine reads the other's checkpoints.");
    add_string_setting(export, settings, "path", &url);

    let (endpoint_setting, endpoint, credential_settings) = match settings.checkpoints.path {
        StorageLocation::Obs { .. } => ("obs.endpoint", &settings.stores.obs.endpoint, ["obs.ak", "obs.sk"]),
        StorageLocation::S3 { .. } => ("s3.endpoint", &settings.stores.s3.endpoint, ["s3.access_key", "s3.secret_key"]),
        StorageLocation::Local(_) | StorageLocation::Hdfs { .. } => return,
    };
    let [access_key, secret_key] = credential_settings.map(|name| export.find_flink_key(name).unwrap_or(name));
    let comment = format!(
        "Flink needs this store's file system plugin. Secrets are never exported: \
         add `{access_key}` and `{secret_key}`."
    );
    export.add_comment(endpoint_setting, comment);
    if let Some(endpoint) = endpoint {
        add_string_setting(export, settings, endpoint_setting, endpoint);
    }
}

fn add_checkpoint_retention(export: &mut ExportBuilder, policy: &CheckpointPolicy) {
    export.add_comment("keep", "Flink reads the next key from the cluster's configuration, not from a job's.");
    export.add_setting("keep", policy.retained_count);
    export.add_comment(
        "keep",
        "Flink still deletes the checkpoints of a job that finishes, and a new submission resumes only from a \
         checkpoint that you name.",
    );
    export.add_entry("keep", "execution.checkpointing.externalized-checkpoint-retention", "RETAIN_ON_CANCELLATION");
}

fn add_rocksdb_options(export: &mut ExportBuilder, settings: &JobSettings, working_directory: &Path) {
    let options = &settings.checkpoints.rocksdb;
    export.add_setting("rocksdb.preset", to_java_constant(options.preset));
    export.add_setting("rocksdb.log_size", Size(options.log_size_bytes));
    export.add_setting("rocksdb.log_count", options.log_count);
    if let Some(directory) = &options.directory {
        let directory = to_absolute_path(directory, working_directory);
        // Flink splits this value at commas and at the platform's path separator.
        if directory.contains(',') || (directory.starts_with('/') && directory.contains(':')) {
            let comment = "`rocksdb.dir` is omitted, because Flink would read it as a list of directories.";
            export.add_comment("rocksdb.dir", comment);
        } else {
            add_string_setting(export, settings, "rocksdb.dir", &directory);
        }
    }
    // Only a comment, because a TaskManager fails to start if its managed memory does not fit in its total memory.
    let comment = format!(
        "`rocksdb.memory` has no equivalent: Flink gives RocksDB its managed memory. For the same budget, set \
         `taskmanager.memory.managed.size` to {} and include that in the TaskManager's total memory.",
        Size(options.memory_bytes)
    );
    export.add_comment("rocksdb.memory", comment);
}

/// Lists the built-in settings that the job sets and that have no Flink key.
///
/// `keep_before_change` is always listed, because its default also has an effect.
fn add_unsupported_settings_comment(export: &mut ExportBuilder, settings: &JobSettings) {
    let mut names = vec!["keep_before_change"];
    for resolved in settings.resolved.iter().filter(|resolved| resolved.origin.layer != Layer::Default) {
        if let Some(setting) = Setting::find(&resolved.name)
            && setting.flink_keys.is_empty()
            && !matches!(setting.name, "name" | "rocksdb.memory")
            && !names.contains(&setting.name)
        {
            names.push(setting.name);
        }
    }
    let comment = format!("No equivalent in Flink's checkpoint and restart settings: `{}`.", names.join("`, `"));
    export.add_comment("", comment);
}

/// Adds a user-supplied string, or a comment if the string contains a secret or cannot be represented in Flink's file.
fn add_string_setting(export: &mut ExportBuilder, settings: &JobSettings, setting_name: &'static str, value: &str) {
    let reason = if settings.redact(value) != value {
        "it contains a secret"
    } else if value.contains(char::is_control) || (value.contains('#') && !export.is_standard_yaml()) {
        "it contains a character that Flink's file cannot represent"
    } else {
        export.add_setting(setting_name, value);
        return;
    };
    let flink_key = export.find_flink_key(setting_name).unwrap_or(setting_name);
    let comment = format!("Set `{flink_key}` yourself: `{setting_name}` is omitted, because {reason}.");
    export.add_comment(setting_name, comment);
}

/// Resolves `path` against `working_directory`. A Windows path is already absolute, and gets forward slashes.
fn to_absolute_path(path: &Path, working_directory: &Path) -> String {
    if StorageLocation::Local(path.to_owned()).is_windows_path() {
        path.display().to_string().replace('\\', "/")
    } else {
        working_directory.join(path).display().to_string()
    }
}

/// Converts a choice such as `exactly-once` into the name of its Java enum constant, `EXACTLY_ONCE`.
fn to_java_constant(choice: impl ToString) -> String {
    choice.to_string().to_ascii_uppercase().replace('-', "_")
}
