//! Tests of the macros: the input that they accept, and their compile errors for invalid input.
#![allow(clippy::unwrap_used, reason = "a failure should panic")]

mod cargo_project;
mod valid_input;

/// To update the snapshots after a message changes, run
/// `TRYBUILD=overwrite cargo test -p checkpoint-macros --test macros -- --ignored`.
#[test]
#[ignore = "builds stream-job again, and rustc's diagnostics vary between versions"]
fn reports_compile_errors_for_invalid_input() {
    trybuild::TestCases::new().compile_fail("tests/ui/*/*.rs");
}
