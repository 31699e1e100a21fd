//! Tests of `checkpoint-core` through its public API.
#![allow(clippy::unwrap_used)]

mod cluster;
mod fields;
mod files;
#[cfg(feature = "flink-files")]
mod flink;
mod kafka;
mod layers;
mod limits;
mod local_profile;
mod locations;
mod reports;
mod restarts;
mod secrets;
mod support;
mod units;
