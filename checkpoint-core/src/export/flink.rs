//! Exports settings as a Flink configuration file.

use std::path::Path;

use super::builder::format_export_comment;
use super::settings::build_export;
use crate::options::FlinkVersion;
use crate::settings::JobSettings;

/// Renders `settings` for the configuration file of Flink `version`, with comments on where Flink's behavior differs.
///
/// Flink does not accept relative paths, so they are resolved against `working_directory`.
pub fn flink(settings: &JobSettings, version: FlinkVersion, working_directory: &Path) -> String {
    let export = build_export(settings, version, working_directory);
    let is_standard_yaml = export.is_standard_yaml();
    let file_name = if is_standard_yaml { "config.yaml" } else { "flink-conf.yaml" };
    let (major, minor) = version;
    let title = format!("The policy of {}, for the {file_name} of Flink {major}.{minor}.", settings.job_id);
    let body = export.render(
        |_| true,
        |key, value| {
            if is_standard_yaml { format!("{key}: {}", quote_yaml_scalar(value)) } else { format!("{key}: {value}") }
        },
    );
    format!("{}\n{body}", format_export_comment(&settings.redact(&title)))
}

/// Puts `value` in single quotes, unless it is safe as a plain YAML scalar.
fn quote_yaml_scalar(value: &str) -> String {
    let is_plain_scalar = value.chars().all(|c| c.is_alphanumeric() || "/:._-".contains(c)) && !value.ends_with(':');
    if is_plain_scalar { value.to_owned() } else { format!("'{}'", value.replace('\'', "''")) }
}
