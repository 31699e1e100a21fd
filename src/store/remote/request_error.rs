//! The error of a single request to a remote store, classified for the retry logic.

use std::error::Error;
use std::fmt;
use std::sync::Arc;

pub(crate) type RequestResult<T> = Result<T, RequestError>;

/// A failed request. Its message and source are not redacted yet.
#[derive(Debug, Clone)]
pub(crate) enum RequestError {
    /// The file does not exist.
    NotFound,
    /// The requested offset is at or beyond the end of the file.
    OffsetOutOfRange,
    /// A retry may succeed.
    Transient(ErrorDetails),
    /// The settings, credentials or permissions are wrong.
    Rejected(ErrorDetails),
    /// Any other error, which is not retried.
    Permanent(ErrorDetails),
}

/// The message for the user, and the client library's error.
#[derive(Debug, Clone)]
pub(crate) struct ErrorDetails {
    message: String,
    source: Option<Arc<dyn Error + Send + Sync>>,
}

impl RequestError {
    pub(crate) fn transient(message: impl Into<String>) -> Self {
        Self::Transient(ErrorDetails { message: message.into(), source: None })
    }

    pub(crate) fn rejected(message: impl Into<String>) -> Self {
        Self::Rejected(ErrorDetails { message: message.into(), source: None })
    }

    pub(crate) fn permanent(message: impl Into<String>) -> Self {
        Self::Permanent(ErrorDetails { message: message.into(), source: None })
    }

    /// Attaches the client library's error to a variant that has details.
    pub(crate) fn with_source(mut self, source: impl Error + Send + Sync + 'static) -> Self {
        if let Self::Transient(details) | Self::Rejected(details) | Self::Permanent(details) = &mut self {
            details.source = Some(Arc::new(source));
        }
        self
    }

    fn details(&self) -> Option<&ErrorDetails> {
        match self {
            Self::NotFound | Self::OffsetOutOfRange => None,
            Self::Transient(details) | Self::Rejected(details) | Self::Permanent(details) => Some(details),
        }
    }
}

impl fmt::Display for RequestError {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::NotFound => "there is no such file",
            Self::OffsetOutOfRange => "the file is shorter than expected",
            Self::Transient(details) | Self::Rejected(details) | Self::Permanent(details) => &details.message,
        })
    }
}

impl Error for RequestError {
    fn source(&self) -> Option<&(dyn Error + 'static)> {
        Some(self.details()?.source.as_deref()?)
    }
}
