//! The error type of the CSV serializer and deserializers.

use std::fmt::{self, Display};

/// An error in reading or writing one row. It is boxed, which keeps each `Result` on the hot path small.
#[derive(Debug)]
pub(super) struct CsvError(Box<CsvErrorKind>);

#[derive(Debug)]
enum CsvErrorKind {
    MissingColumn(&'static str),
    Other(String),
}

impl CsvError {
    #[cold]
    pub fn new(message: impl Display) -> Self {
        Self(Box::new(CsvErrorKind::Other(message.to_string())))
    }

    /// Returns whether the record type requires a column that the header does not have.
    pub fn is_missing_column(&self) -> bool {
        matches!(*self.0, CsvErrorKind::MissingColumn(_))
    }
}

impl Display for CsvError {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &*self.0 {
            CsvErrorKind::MissingColumn(name) => write!(formatter, "the header has no column `{name}`"),
            CsvErrorKind::Other(message) => formatter.write_str(message),
        }
    }
}

impl std::error::Error for CsvError {}

impl serde::ser::Error for CsvError {
    fn custom<M: Display>(message: M) -> Self {
        Self::new(message)
    }
}

impl serde::de::Error for CsvError {
    fn custom<M: Display>(message: M) -> Self {
        Self::new(message)
    }

    fn missing_field(field: &'static str) -> Self {
        Self(Box::new(CsvErrorKind::MissingColumn(field)))
    }
}
