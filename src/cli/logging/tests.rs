use std::fs::{self, File};
use std::path::Path;

use checkpoint_core::Redactor;
use serde_json::{Value, json};
use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::layer::SubscriberExt;
use tracing_subscriber::{Layer, Registry};

use super::json::JsonLayer;
use super::register_secrets;
use super::text::{self, TextOptions};

/// Contains characters that both JSON and `Debug` escape.
const SECRET: &str = "hidden\"\\secret";
const NUMERIC_SECRET: u64 = 4_815_162_342;

/// Calls `log_events` with the layer that `create_layer` builds for a log file, and returns the file's contents.
fn capture_log<L: Layer<Registry> + Send + Sync>(create_layer: impl FnOnce(&Path) -> L, log_events: fn()) -> String {
    let mut redactor = Redactor::default();
    redactor.add_secret(SECRET);
    redactor.add_secret(&NUMERIC_SECRET.to_string());
    register_secrets(&redactor);

    let file = tempfile::NamedTempFile::new().unwrap();
    tracing::subscriber::with_default(tracing_subscriber::registry().with(create_layer(file.path())), log_events);
    fs::read_to_string(file).unwrap()
}

fn create_file_opener(path: &Path) -> impl Fn() -> File + Clone + use<> {
    let path = path.to_owned();
    move || File::options().append(true).open(&path).unwrap()
}

/// Returns the lines of the text log without their timestamps.
fn capture_text_lines(log_events: fn()) -> Vec<String> {
    let filter = Targets::new().with_default(Level::INFO);
    let options = TextOptions { show_target: false, use_color: false };
    let log = capture_log(|path| text::create_layer(create_file_opener(path), filter, options), log_events);
    log.lines().map(|line| line.split_once(' ').unwrap().1.trim_start().to_owned()).collect()
}

/// Returns the only event of the JSON log without its timestamp.
fn capture_json_event(log_event: fn()) -> Value {
    let log = capture_log(|path| JsonLayer::new(create_file_opener(path)), log_event);
    let mut event: Value = serde_json::from_str(&log).unwrap();
    let timestamp = event.as_object_mut().unwrap().remove("timestamp").unwrap();
    assert!(timestamp.as_str().unwrap().ends_with('Z'), "{log}");
    event
}

#[test]
fn omits_fields_of_internal_events_from_text_log() {
    let lines = capture_text_lines(|| {
        tracing::info!(sink = "totals", attempt = 2, "published");
        tracing::debug!("filtered out");
        tracing::warn!(target: "stream_job_example", order_id = 7, "refunded");
        tracing::debug!(target: "stream_job_example", "filtered out");
    });
    assert_eq!(lines, ["INFO published", "WARN refunded order_id=7"]);
}

#[test]
fn redacts_secrets_and_escapes_control_sequences_in_text_log() {
    let lines = capture_text_lines(|| {
        tracing::info!(error = SECRET, "\x1b[2J {SECRET}");
        tracing::info!(target: "orders", token = SECRET, "login");
    });
    assert_eq!(lines, [r"INFO \x1b[2J ******", r#"INFO login token="******""#]);
}

#[test]
fn writes_each_field_as_json_key() {
    let event = capture_json_event(|| {
        tracing::warn!(
            checkpoint_id = %"run-1/chk-2", sink = "totals", attempt = 3_u32, offset = -1, ratio = 0.5, is_final = true,
            level = 7, "published"
        );
    });
    let expected = json!({
        "level": "WARN", "target": module_path!(), "message": "published", "checkpoint_id": "run-1/chk-2",
        "sink": "totals", "attempt": 3, "offset": -1, "ratio": 0.5, "is_final": true, "field_level": 7,
    });
    assert_eq!(event, expected);
}

#[test]
fn redacts_secrets_in_json_fields() {
    let event = capture_json_event(|| {
        let error: &dyn std::error::Error = &std::io::Error::other(format!("rejected {SECRET}"));
        tracing::error!(
            string = SECRET, displayed = %SECRET, debugged = ?Some(SECRET), number = NUMERIC_SECRET, error,
            "with {SECRET}"
        );
    });
    let expected = json!({
        "level": "ERROR", "target": module_path!(), "message": "with ******", "string": "******", "displayed": "******",
        "debugged": "Some(\"******\")", "number": "******", "error": "rejected ******",
    });
    assert_eq!(event, expected);
}
