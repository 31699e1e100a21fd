//! The error type of a running job.

use std::fmt::{self, Display};
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::sync::Arc;

/// A result whose error is this crate's [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// The category of an [`Error`], which decides whether the job restarts and which exit code it returns.
#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The settings, the command line or the dataflow are invalid. The job exits with code 2 and does not restart.
    Settings,
    /// An input is invalid. The job does not restart.
    Input,
    /// A checkpoint is missing, corrupt or incompatible. The job does not restart.
    Checkpoint,
    /// A file or object does not exist. The restart strategy applies.
    NotFound,
    /// A disk, store or broker failed. The restart strategy applies.
    Io,
    /// The job's own code returned an error or panicked. The restart strategy applies.
    Job,
    /// A newer run owns the checkpoint directory. The job exits with code 3 and does not restart.
    Fenced,
}

/// A failure of a job. Its message names the cause, the position and a remedy.
///
/// The message is complete, so printing the error alone loses nothing. [`source`](std::error::Error::source) returns
/// the underlying error, if there is one, for code that needs its type. It is not sent between processes.
///
/// ```
/// use std::error::Error as _;
/// use stream_job::{Error, ErrorKind};
///
/// let error = Error::from(std::io::Error::other("the disk is full")).context("publishing `totals`");
/// assert_eq!(error.to_string(), "publishing `totals`: the disk is full");
/// assert!(error.kind() == ErrorKind::Io && error.is_retryable());
/// assert!(error.source().is_some_and(|source| source.is::<std::io::Error>()));
/// ```
#[derive(Debug, Clone, serde::Serialize, serde::Deserialize)]
pub struct Error(
    // Boxed, so that the `Result` which operators return for each record fits in a register.
    Box<ErrorDetails>,
);

#[derive(Debug, Clone, serde::Serialize, serde::Deserialize)]
struct ErrorDetails {
    kind: ErrorKind,
    message: String,
    #[serde(skip)]
    source: Option<Arc<dyn std::error::Error + Send + Sync>>,
}

// The source is only ever read, so a panic cannot leave it half changed.
impl UnwindSafe for Error {}
impl RefUnwindSafe for Error {}

impl Error {
    /// Creates an error of the given `kind`.
    #[cold]
    pub fn new(kind: ErrorKind, message: impl Display) -> Self {
        Self(Box::new(ErrorDetails { kind, message: message.to_string(), source: None }))
    }

    /// Creates an error of the given `kind` that has the message of `source`, and `source` as its underlying error.
    pub fn from_source(kind: ErrorKind, source: impl Into<Box<dyn std::error::Error + Send + Sync>>) -> Self {
        let source = source.into();
        Self::new(kind, &source).with_source(source)
    }

    /// Creates an error of kind [`ErrorKind::Settings`].
    pub fn settings(message: impl Display) -> Self {
        Self::new(ErrorKind::Settings, message)
    }

    /// Creates an error of kind [`ErrorKind::Input`].
    pub fn input(message: impl Display) -> Self {
        Self::new(ErrorKind::Input, message)
    }

    /// Creates an error of kind [`ErrorKind::Checkpoint`].
    pub fn checkpoint(message: impl Display) -> Self {
        Self::new(ErrorKind::Checkpoint, message)
    }

    /// Creates an error of kind [`ErrorKind::Io`].
    pub fn io(message: impl Display) -> Self {
        Self::new(ErrorKind::Io, message)
    }

    /// Creates an error of kind [`ErrorKind::Job`].
    pub fn job(message: impl Display) -> Self {
        Self::new(ErrorKind::Job, message)
    }

    /// Returns the category of the error.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// Sets the underlying error that [`source`](std::error::Error::source) returns. The message stays the same.
    #[must_use]
    pub fn with_source(mut self, source: impl Into<Box<dyn std::error::Error + Send + Sync>>) -> Self {
        self.0.source = Some(source.into().into());
        self
    }

    /// Replaces the message, and keeps the kind and the source.
    #[must_use]
    pub(crate) fn map_message(mut self, rewrite: impl FnOnce(&str) -> String) -> Self {
        self.0.message = rewrite(&self.0.message);
        self
    }

    /// Prefixes the message with the `operation` that failed.
    #[must_use]
    pub fn context(self, operation: impl Display) -> Self {
        self.map_message(|message| format!("{operation}: {message}"))
    }

    /// Returns whether the restart strategy applies to this error.
    pub fn is_retryable(&self) -> bool {
        matches!(self.kind(), ErrorKind::NotFound | ErrorKind::Io | ErrorKind::Job)
    }

    /// Discards a retryable error. A check that only ends a wait early uses this, so that an outage does not fail it.
    pub(crate) fn ignore_if_retryable(self) -> Result<()> {
        if self.is_retryable() { Ok(()) } else { Err(self) }
    }
}

impl Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.0.message)
    }
}

impl std::error::Error for Error {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        self.0.source.as_deref().map(|source| source as _)
    }
}

impl From<std::io::Error> for Error {
    fn from(error: std::io::Error) -> Self {
        // This crate's readers and writers wrap their errors in `std::io::Error`.
        match error.downcast::<Self>() {
            Ok(wrapped) => wrapped,
            Err(error) if error.kind() == std::io::ErrorKind::NotFound => Self::from_source(ErrorKind::NotFound, error),
            Err(error) => Self::from_source(ErrorKind::Io, error),
        }
    }
}

impl From<Error> for std::io::Error {
    fn from(error: Error) -> Self {
        Self::other(error)
    }
}

/// Adds [`Error::context`] to results.
pub(crate) trait Context<T> {
    /// Converts the error to an [`Error`], and prefixes its message with what `describe_operation` returns.
    fn context<D: Display>(self, describe_operation: impl FnOnce() -> D) -> Result<T>;
}

impl<T, E: Into<Error>> Context<T> for Result<T, E> {
    fn context<D: Display>(self, describe_operation: impl FnOnce() -> D) -> Result<T> {
        self.map_err(|error| error.into().context(describe_operation()))
    }
}
