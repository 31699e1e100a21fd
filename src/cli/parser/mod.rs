//! Parses the command line with clap.
//!
//! The flags depend on the job's config type, so the clap definition is built at run time. clap's error messages quote
//! arguments, which may be secrets, so [`errors`] replaces them.

mod definition;
mod errors;
mod normalize;
mod parse;
mod setting_flags;
#[cfg(test)]
mod tests;

pub(super) use parse::{Action, parse_arguments};
