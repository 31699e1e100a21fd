//! The error for an input or output whose Cargo feature is disabled.

use std::fmt::Display;

use crate::error::Error;

/// Creates the error for a Kafka `url` in a build without the `kafka` feature.
pub(super) fn missing_kafka_feature_error(url: &dyn Display) -> Error {
    Error::settings(format_args!(
        "{url} needs the `kafka` feature: run `cargo add stream-job --features kafka` and build again"
    ))
}
