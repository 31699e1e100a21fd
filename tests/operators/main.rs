//! Tests of the operators in the single-threaded test harness.
#![allow(clippy::unwrap_used, reason = "a failure should panic")]

mod errors;
mod harness;
mod joins;
mod lookup;
mod process;
mod process_end_of_input;
mod round_trip;
mod state;
mod stateless;
mod support;
mod upgrades;
mod windows;
