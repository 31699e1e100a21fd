//! The locations that sources read from and that sinks write to.

use std::fmt::{self, Display};
use std::str::FromStr;

use super::bad_value::BadValue;
use super::kafka_url::{KafkaInput, KafkaOutput};
use super::location::StorageLocation;
use super::url::{CONNECTOR_SCHEMES, split_scheme};

/// The location that a source reads from.
///
/// ```
/// # use checkpoint_core::Input;
/// assert!(matches!("s3://my-bucket/orders".parse(), Ok(Input::Files(_))));
/// assert!(matches!("kafka://broker:9092/orders".parse(), Ok(Input::Kafka(_))));
/// ```
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Input {
    /// One file, or every file in a directory.
    Files(StorageLocation),
    /// Kafka topics, written as `kafka://brokers/topic`.
    Kafka(KafkaInput),
}

/// The location that a sink writes to.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Output {
    /// Standard output, written as `stdout` or `-`.
    Stdout,
    /// No destination, written as `discard`. The sink drops every record.
    Discard,
    /// Files in a directory.
    Files(StorageLocation),
    /// A Kafka topic, written as `kafka://brokers/topic`.
    Kafka(KafkaOutput),
}

/// Returns the part of `input` after `kafka://`, or `None` if `input` is a path or has another supported scheme.
fn strip_kafka_scheme(input: &str) -> Result<Option<&str>, BadValue> {
    match split_scheme(input.trim(), CONNECTOR_SCHEMES)? {
        Some((scheme, after_scheme)) if scheme == "kafka" => Ok(Some(after_scheme)),
        _ => Ok(None),
    }
}

impl FromStr for Input {
    type Err = BadValue;

    fn from_str(input: &str) -> Result<Self, BadValue> {
        match strip_kafka_scheme(input)? {
            Some(after_scheme) => KafkaInput::parse(after_scheme).map(Self::Kafka),
            None => StorageLocation::parse(input, CONNECTOR_SCHEMES).map(Self::Files),
        }
    }
}

impl FromStr for Output {
    type Err = BadValue;

    fn from_str(input: &str) -> Result<Self, BadValue> {
        if let Some(after_scheme) = strip_kafka_scheme(input)? {
            return KafkaOutput::parse(after_scheme).map(Self::Kafka);
        }
        match input.trim().to_ascii_lowercase().as_str() {
            "stdout" | "-" => Ok(Self::Stdout),
            "discard" => Ok(Self::Discard),
            _ => StorageLocation::parse(input, CONNECTOR_SCHEMES).map(Self::Files),
        }
    }
}

impl Display for Input {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Files(location) => location.fmt(formatter),
            Self::Kafka(kafka) => kafka.fmt(formatter),
        }
    }
}

impl Display for Output {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Stdout => formatter.write_str("stdout"),
            Self::Discard => formatter.write_str("discard"),
            Self::Files(location) => location.fmt(formatter),
            Self::Kafka(kafka) => kafka.fmt(formatter),
        }
    }
}
