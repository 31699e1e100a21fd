//! Tests against real Flink. They need Java and Maven: run them with `scripts/test`, or with
//! `cargo test --test flink -- --ignored`.
#![allow(clippy::unwrap_used)]

mod export;
mod jvm;
mod oracle;
mod rest_api;
#[path = "../jobs/support/mod.rs"]
mod support;
mod units;
