//! Mutation fuzzing: gives each parser mutated copies of valid samples. A panic, a hang or an oversized allocation
//! fails the test.
//!
//! `FUZZ_ROUNDS` sets the number of cases for each parser, and `FUZZ_SEED` sets the random seed.

mod allocation;
mod checkpoints;
mod mutation;
mod records;
mod runner;
mod settings;

#[cfg(feature = "kafka")]
pub(crate) use runner::check_checksummed_parser;
pub(crate) use runner::{check_parser, check_text_parser};
