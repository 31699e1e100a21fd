//! Exports settings for a Flink Jar job on Huawei's Data Lake Insight (DLI).

use std::path::Path;

use super::builder::format_export_comment;
use super::settings::build_export;
use crate::options::FlinkVersion;
use crate::restart::RestartStrategy;
use crate::settings::JobSettings;
use crate::value::{BadValue, StorageLocation};

/// DLI's value of `resume_max_num` for an unlimited number of restarts.
const UNLIMITED_RESTART_COUNT: i64 = -1;

/// The settings that are not runtime parameters, because DLI provides the store and the machines.
const SETTINGS_MANAGED_BY_DLI: [&str; 4] = ["path", "obs.endpoint", "rocksdb.dir", "rocksdb.memory"];

/// Renders the fields of DLI's job form, with their API names, followed by runtime parameters for Flink `version`.
///
/// Fails if `path` is not on OBS, which is the only store that DLI accepts, or if it contains a secret.
pub fn dli(settings: &JobSettings, version: FlinkVersion) -> Result<String, BadValue> {
    let checkpoint_path = build_checkpoint_path(settings)?;
    let restart_limit = estimate_max_restarts_per_hour(settings.restart);
    let can_restart = restart_limit != 0;
    let restore_comment = if can_restart {
        "Restore from checkpoint."
    } else {
        "Restore from checkpoint. DLI restores only when it restarts, which this job never does."
    };
    let form_fields = [
        ("restart_when_exception", can_restart.to_string(), "Auto-restart after an exception."),
        (
            "resume_max_num",
            restart_limit.to_string(),
            "The maximum number of restarts in an hour, which approximates `restart`; -1 is unlimited.",
        ),
        ("resume_checkpoint", can_restart.to_string(), restore_comment),
        (
            "checkpoint_path",
            checkpoint_path,
            "Checkpoint path. The bucket must be authorised for DLI. Do not also set a path in the job's code.",
        ),
    ];

    let title = format!(
        "The policy of {}, for a Flink Jar job on DLI. DLI runs only JARs, so it cannot run this program.",
        settings.job_id
    );
    let mut output = format_export_comment(&settings.redact(&title));
    for (name, value, comment) in form_fields {
        output += &format!("\n{}{name}: {value}\n", format_export_comment(comment));
    }

    let (major, minor) = version;
    output += "\n";
    output += &format_export_comment(&format!(
        "Runtime parameters for Flink {major}.{minor}. DLI may override some: check them in Flink's UI."
    ));
    output += &build_export(settings, version, Path::new(""))
        .render(|setting_name| !SETTINGS_MANAGED_BY_DLI.contains(&setting_name), |key, value| format!("{key}={value}"));
    Ok(output)
}

/// Returns the `bucket/prefix` for the form field `checkpoint_path`.
fn build_checkpoint_path(settings: &JobSettings) -> Result<String, BadValue> {
    // DLI restores from any checkpoint under the prefix, so no other job may write there.
    let location = settings.checkpoints.path.join(&format!("{}-dli", settings.job_id));
    let StorageLocation::Obs { bucket, prefix } = location else {
        let path = settings.redact(&settings.checkpoints.path.to_string());
        let message = format!("DLI keeps checkpoints on OBS, but `path` is `{path}` under `{}`", settings.profile);
        return Err(BadValue::new(message)
            .help("choose a profile that uses OBS with `--profile`, or give `--path obs://BUCKET/PREFIX`"));
    };
    let path = format!("{bucket}/{prefix}");
    let masked_path = settings.redact(&path);
    if masked_path != path {
        let message = format!("the checkpoint path `{masked_path}` contains a secret, which is never exported");
        return Err(
            BadValue::new(message).help("give a `--path` and a `--name` that contain no credential or password")
        );
    }
    Ok(path)
}

fn estimate_max_restarts_per_hour(strategy: RestartStrategy) -> i64 {
    match strategy {
        RestartStrategy::None => 0,
        RestartStrategy::FixedDelay { attempts, .. } => attempts.into(),
        RestartStrategy::FailureRate { failures, within, delay } => {
            let window_seconds = within.as_secs_f64() + delay.as_secs_f64() * f64::from(failures);
            // If the window is longer than an hour, all of its failures may still occur within one hour.
            let windows_per_hour = (3600.0 / window_seconds).max(1.0);
            i64::from((f64::from(failures) * windows_per_hour).ceil() as i32)
        }
        RestartStrategy::ExponentialDelay { attempts, .. } => attempts.map_or(UNLIMITED_RESTART_COUNT, i64::from),
    }
}
