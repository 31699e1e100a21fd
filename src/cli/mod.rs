//! The command line that every job has.

mod commands;
mod entry_point;
mod invocation;
mod logging;
mod output;
mod parser;
mod program;

pub use program::{FEATURES, IsJob, Loaded, Outcome, Program};
