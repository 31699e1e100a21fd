//! `JOB config` prints each setting with its origin, or exports the settings for Flink.

use checkpoint_core::options::FlinkVersion;
use checkpoint_core::{BadValue, JobSettings, ResolvedSetting, export, report};
use clap::Command;

use super::flags::{define_format_option, define_option, define_switch};
use crate::Result;
use crate::cli::invocation::{Invocation, to_usage_error};
use crate::cli::output::print_text;

/// A cell with more characters does not widen its column in the text format.
const MAX_COLUMN_WIDTH_CHARS: usize = 40;

pub(super) fn define_command() -> Command {
    Command::new("config")
        .about("Print each setting with its origin")
        .arg(define_format_option().value_parser(["text", "json", "flink", "dli"]))
        .arg(define_option("flink-version", "VERSION", "The Flink version of a flink or dli export: 1.10 to 2.x"))
        .arg(define_switch("template", "Print a commented profile file instead"))
}

pub(super) fn execute_command(invocation: &Invocation<'_>) -> Result<()> {
    let format = invocation.get_value("format").map(str::to_ascii_lowercase);
    if invocation.get_value("flink-version").is_some() && !matches!(format.as_deref(), Some("flink" | "dli")) {
        let error = BadValue::new("`--flink-version` applies only to the formats `flink` and `dli`");
        return Err(to_usage_error(error.help("add `--format flink`")));
    }
    if invocation.has_flag("template") {
        if format.is_some() {
            return Err(to_usage_error(BadValue::new("`--template` always prints TOML").help("remove `--format`")));
        }
        let program = invocation.program;
        return print_text(&report::render_profile_template(program.resolver.name(), program.schema()));
    }

    let settings = invocation.load_program()?.settings;
    print_text(&match format.as_deref() {
        Some("json") => format_as_json(&settings),
        Some("flink") => export_for_flink(&settings, invocation).map_err(to_usage_error)?,
        Some("dli") => export_for_dli(&settings, invocation).map_err(to_usage_error)?,
        _ => format_as_text(&settings),
    })
}

fn parse_flink_version(invocation: &Invocation<'_>, default: FlinkVersion) -> Result<FlinkVersion, BadValue> {
    invocation.get_value("flink-version").map_or(Ok(default), export::parse_flink_version)
}

fn export_for_flink(settings: &JobSettings, invocation: &Invocation<'_>) -> Result<String, BadValue> {
    let current_directory = std::env::current_dir()
        .map_err(|error| BadValue::new(format_args!("cannot determine the current directory: {error}")))?;
    Ok(export::flink(settings, parse_flink_version(invocation, export::DEFAULT_FLINK_VERSION)?, &current_directory))
}

fn export_for_dli(settings: &JobSettings, invocation: &Invocation<'_>) -> Result<String, BadValue> {
    export::dli(settings, parse_flink_version(invocation, export::DEFAULT_DLI_FLINK_VERSION)?)
}

fn format_as_text(settings: &JobSettings) -> String {
    let name_width = measure_column(settings.resolved.iter().map(|setting| &*setting.name));
    let value_width = measure_column(settings.resolved.iter().map(|setting| &*setting.value));
    let mut table = String::new();
    for ResolvedSetting { name, value, origin } in &settings.resolved {
        let name = escape_control_characters(name);
        let value = escape_control_characters(value);
        table += &format!("{name:name_width$}  {value:value_width$}  {origin}\n");
    }
    let directory = settings.redact(&settings.checkpoint_directory().to_string());
    format!("{table}\nThe job id is {}, and its checkpoints are in {directory}\n", settings.job_id)
}

fn measure_column<'a>(cells: impl Iterator<Item = &'a str>) -> usize {
    cells.map(|cell| cell.chars().count()).filter(|&width| width <= MAX_COLUMN_WIDTH_CHARS).max().unwrap_or(0)
}

fn escape_control_characters(cell: &str) -> String {
    cell.chars().map(|c| if c.is_control() { c.escape_debug().to_string() } else { c.to_string() }).collect()
}

fn format_as_json(settings: &JobSettings) -> String {
    let entries = settings.resolved.iter().map(|setting| {
        (setting.name.clone(), serde_json::json!({ "value": setting.value, "origin": setting.origin.to_string() }))
    });
    format!("{:#}\n", serde_json::Value::Object(entries.collect()))
}
