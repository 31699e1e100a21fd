//! Partitioning and rolling options for an output directory, which are set on the format.

use checkpoint_core::{Size, parse_duration};

use super::csv::Csv;
use super::json::Json;
use super::lines::Lines;
use crate::io::{Encode, FileLayout, Outgoing, Rolling, TimePartitioning};

/// Adds partitioning and rolling options to a format. Outputs other than directories ignore them.
///
/// ```
/// use stream_job::connectors::{Arrange, Json};
///
/// let format = Json.partitioned_by_date().rolling("128mb", "15min");
/// ```
///
/// `impl Arrange for MyFormat {}` adds these methods to a custom format.
#[doc(alias = "FileLayoutExt")]
pub trait Arrange: Sized {
    /// Writes each record to a subdirectory such as `date=2024-01-31/`, by its event time in UTC.
    #[doc(alias = "with_bucket_assigner")]
    fn partitioned_by_date(self) -> WithFileLayout<Self> {
        WithFileLayout { format: self, option: LayoutOption::Partitioning(TimePartitioning::Date) }
    }

    /// Writes each record to a subdirectory such as `date=2024-01-31/hour=05/`, by its event time in UTC.
    fn partitioned_by_hour(self) -> WithFileLayout<Self> {
        WithFileLayout { format: self, option: LayoutOption::Partitioning(TimePartitioning::Hour) }
    }

    /// Lets a file grow across checkpoints until it reaches `size` or `age`, or until the job stops.
    #[doc(alias = "with_rolling_policy")]
    fn rolling(self, size: &str, age: &str) -> WithFileLayout<Self> {
        let policy = size
            .parse()
            .and_then(|Size(size_bytes)| Ok(Rolling { size: size_bytes, age: parse_duration(age)? }))
            .map_err(|error| format!("`rolling({size:?}, {age:?})`: {error}"));
        WithFileLayout { format: self, option: LayoutOption::Rolling(policy) }
    }
}

impl Arrange for Lines {}
impl Arrange for Csv {}
impl Arrange for Json {}
impl<F> Arrange for WithFileLayout<F> {}

/// The format `F` with one of the options of [`Arrange`].
#[derive(Debug, Clone)]
pub struct WithFileLayout<F> {
    format: F,
    option: LayoutOption,
}

#[derive(Debug, Clone)]
enum LayoutOption {
    Partitioning(TimePartitioning),
    /// The policy, or the parse error that [`Encode::layout`] returns when the job starts.
    Rolling(Result<Rolling, String>),
}

impl<T, F: Encode<T>> Encode<T> for WithFileLayout<F> {
    #[inline]
    fn encode(&self, record: &T, output: &mut Vec<u8>) -> Result<(), String> {
        self.format.encode(record, output)
    }

    fn encode_message(&self, record: &T, message: &mut Outgoing) -> Result<(), String> {
        self.format.encode_message(record, message)
    }

    fn terminator(&self) -> &[u8] {
        self.format.terminator()
    }

    fn header(&self, record: &T, output: &mut Vec<u8>) -> Result<(), String> {
        self.format.header(record, output)
    }

    fn extension(&self) -> &str {
        self.format.extension()
    }

    fn layout(&self) -> Result<FileLayout, String> {
        let mut layout = self.format.layout()?;
        match &self.option {
            LayoutOption::Partitioning(partitioning) => layout.partitioning = Some(*partitioning),
            LayoutOption::Rolling(policy) => layout.rolling = policy.clone()?,
        }
        Ok(layout)
    }
}
