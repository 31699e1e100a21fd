//! The process-wide set of secrets that must not appear in logs.

use std::io::{self, Write};
use std::sync::OnceLock;

use checkpoint_core::Redactor;

static REDACTOR: OnceLock<Redactor> = OnceLock::new();

/// Redacts the secrets of `redactor` from all later log output. Only the first call has an effect.
pub(in crate::cli) fn register_secrets(redactor: &Redactor) {
    REDACTOR.get_or_init(|| redactor.clone());
}

pub(super) fn redact_secrets(message: &str) -> String {
    REDACTOR.get().map_or_else(|| message.to_owned(), |redactor| redactor.redact(message))
}

/// Redacts secrets from each write. A message must be passed in a single write, or a secret could span two writes and
/// not be recognized.
pub(super) struct RedactingWriter<W>(pub(super) W);

impl<W: Write> Write for RedactingWriter<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.write_all(redact_secrets(&String::from_utf8_lossy(bytes)).as_bytes())?;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}
