//! Writes the results of commands to standard output.

use std::io::{self, Write};

use serde::Serialize;

use crate::{Error, ErrorKind, Result};

/// Writes `text` to standard output. A pipe that the reader has closed, as `head` does, is not an error.
pub(super) fn print_text(text: &str) -> Result<()> {
    let mut stdout = io::stdout().lock();
    match stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            Err(Error::from(error).context("writing to standard output"))
        }
        _ => Ok(()),
    }
}

/// Writes `value` to standard output as indented JSON.
pub(super) fn print_json(value: &impl Serialize) -> Result<()> {
    let json = serde_json::to_string_pretty(value).map_err(|error| Error::from_source(ErrorKind::Job, error))?;
    print_text(&(json + "\n"))
}
