//! Writes logs, panic messages and the final error to standard error, as text or JSON, with secrets redacted.

mod json;
mod redaction;
mod setup;
#[cfg(test)]
mod tests;
mod text;

pub(super) use redaction::register_secrets;
pub(super) use setup::{init_logging, print_fatal_error};
