//! End-to-end tests that run jobs as child processes on the local file system.
#![allow(clippy::unwrap_used, reason = "a failure should panic")]

mod checkpoints;
mod cluster;
mod command_line;
mod commands;
mod crashes;
mod deployment;
mod examples;
mod export;
mod failures;
mod files;
mod layers;
mod limits;
mod manual;
mod power_loss;
mod profiles;
mod status;
mod status_tools;
mod support;
mod time;
mod upgrades;
