//! How the file sink divides its output into directories and files.

use super::sink::Rolling;

/// The layout of an output directory. Other outputs ignore it.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct FileLayout {
    /// How records are assigned to subdirectories by event time. With `None`, there are no subdirectories.
    pub partitioning: Option<TimePartitioning>,
    /// The rolling policy, which decides when a file is complete.
    pub rolling: Rolling,
}

/// The interval of event time, in UTC, that one subdirectory of the output covers.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
#[doc(alias = "BucketAssigner")]
pub enum TimePartitioning {
    /// One directory for each day, such as `date=2024-01-31/`.
    Date,
    /// One directory for each hour, such as `date=2024-01-31/hour=05/`.
    Hour,
}
