//! The JSON log format: one object per line, with `timestamp`, `level`, `target`, `message` and each field of the event.
//!
//! Each value is redacted before it is serialized, because JSON escaping would change some secrets so that the redactor
//! no longer recognizes them.

use std::fmt::{Debug, Display};
use std::io::Write;

use chrono::{DateTime, SecondsFormat};
use serde_json::{Map, Value};
use tracing::field::{Field, Visit};
use tracing::{Event, Level, Subscriber};
use tracing_subscriber::layer::{Context, Layer};

use super::redaction::redact_secrets;
use crate::time::now_millis;

/// The keys that describe the event itself. A field with one of these names gets the prefix `field_`.
const RESERVED_KEYS: [&str; 3] = ["timestamp", "level", "target"];

/// Writes each event to a writer from `make_writer`.
pub(super) struct JsonLayer<F> {
    make_writer: F,
}

impl<F> JsonLayer<F> {
    pub(super) fn new(make_writer: F) -> Self {
        Self { make_writer }
    }
}

impl<S: Subscriber, W: Write, F: Fn() -> W + 'static> Layer<S> for JsonLayer<F> {
    fn on_event(&self, event: &Event<'_>, _: Context<'_, S>) {
        let mut record = LogRecord::default();
        event.record(&mut record);
        record.write_line((self.make_writer)(), *event.metadata().level(), event.metadata().target());
    }
}

/// Writes `message` as an event of level `ERROR`, regardless of the log filter.
pub(super) fn write_error(writer: impl Write, message: &str) {
    let mut record = LogRecord::default();
    record.insert_string("message", message);
    record.write_line(writer, Level::ERROR, "stream_job");
}

#[derive(Default)]
struct LogRecord(Map<String, Value>);

impl LogRecord {
    fn insert_value(&mut self, name: &str, value: Value) {
        let key = if RESERVED_KEYS.contains(&name) { format!("field_{name}") } else { name.to_owned() };
        self.0.insert(key, value);
    }

    fn insert_string(&mut self, name: &str, value: &str) {
        self.insert_value(name, redact_secrets(value).into());
    }

    /// Inserts a number or boolean. It becomes a redacted string if its text contains a secret.
    fn insert_scalar(&mut self, name: &str, value: impl Display + Into<Value>) {
        let original = value.to_string();
        let redacted = redact_secrets(&original);
        self.insert_value(name, if redacted == original { value.into() } else { redacted.into() });
    }

    fn write_line(mut self, mut writer: impl Write, level: Level, target: &str) {
        let now = DateTime::from_timestamp_millis(now_millis()).unwrap_or_default();
        self.0.insert("timestamp".to_owned(), now.to_rfc3339_opts(SecondsFormat::Millis, true).into());
        self.0.insert("level".to_owned(), redact_secrets(level.as_str()).into());
        self.0.insert("target".to_owned(), redact_secrets(target).into());
        // A failure to write the log cannot be reported anywhere.
        let _ = writer.write_all(format!("{}\n", Value::Object(self.0)).as_bytes());
    }
}

impl Visit for LogRecord {
    fn record_debug(&mut self, field: &Field, value: &dyn Debug) {
        self.insert_string(field.name(), &format!("{value:?}"));
    }

    fn record_str(&mut self, field: &Field, value: &str) {
        self.insert_string(field.name(), value);
    }

    fn record_i64(&mut self, field: &Field, value: i64) {
        self.insert_scalar(field.name(), value);
    }

    fn record_u64(&mut self, field: &Field, value: u64) {
        self.insert_scalar(field.name(), value);
    }

    fn record_f64(&mut self, field: &Field, value: f64) {
        // JSON has no number for infinity or NaN.
        if value.is_finite() { self.insert_scalar(field.name(), value) } else { self.record_debug(field, &value) }
    }

    fn record_bool(&mut self, field: &Field, value: bool) {
        self.insert_scalar(field.name(), value);
    }
}
