//! Tests against real servers. Run them with `scripts/test`, or inside `scripts/services`.

#![allow(clippy::unwrap_used, reason = "a failure should panic")]

mod files;
#[path = "../jobs/support/mod.rs"]
mod job_support;
mod kafka;
mod stores;
mod support;
