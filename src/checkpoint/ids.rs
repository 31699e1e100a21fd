//! The ids of runs, checkpoints and segments. A greater id supersedes a smaller one.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::error::Error;

/// Identifies one attempt of one run of a job. It is formatted as `<epoch>-<random>-<attempt>`.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct RunId {
    /// The fencing epoch: greater than that of every earlier run, and at least the wall-clock time in milliseconds.
    pub epoch: u64,
    /// Distinguishes two processes that chose the same epoch.
    pub random: u32,
    /// The number of times that the process has restarted the job.
    pub attempt: u32,
}

/// Identifies a checkpoint. It is formatted as `run-<run>/chk-<number>`.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct CheckpointId {
    /// The run that took the checkpoint.
    pub run: RunId,
    /// The sequence number within the run. Checkpoint 0 holds the state from which the run started.
    pub number: u64,
}

/// Identifies a segment of a sink's output. It is formatted as `<run>-<number>-<writer>-<index>`, a valid file name.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct SegmentId {
    /// The checkpoint that completed the segment.
    pub checkpoint: CheckpointId,
    /// The index of the worker that wrote the segment.
    pub writer: u32,
    /// The index among the segments of the same writer and checkpoint.
    pub index: u64,
}

impl fmt::Display for RunId {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{:013}-{:08x}-{:03}", self.epoch, self.random, self.attempt)
    }
}

impl fmt::Display for CheckpointId {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "run-{}/chk-{}", self.run, self.number)
    }
}

impl fmt::Display for SegmentId {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        // The numbers are zero-padded, so that output files sort by name in the order in which they were written.
        let CheckpointId { run, number } = self.checkpoint;
        write!(formatter, "{run}-{number:09}-{:03}-{:06}", self.writer, self.index)
    }
}

impl RunId {
    fn parse(string: &str) -> Option<Self> {
        let (epoch, rest) = string.split_once('-')?;
        let (random, attempt) = rest.split_once('-')?;
        let random = u32::from_str_radix(random, 16).ok()?;
        Some(Self { epoch: epoch.parse().ok()?, random, attempt: attempt.parse().ok()? })
    }
}

impl CheckpointId {
    fn parse(string: &str) -> Option<Self> {
        let (run, number) = string.strip_prefix("run-")?.split_once("/chk-")?;
        Some(Self { run: RunId::parse(run)?, number: number.parse().ok()? })
    }
}

impl SegmentId {
    fn parse(string: &str) -> Option<Self> {
        let mut parts = string.rsplitn(4, '-');
        let index = parts.next()?.parse().ok()?;
        let writer = parts.next()?.parse().ok()?;
        let number = parts.next()?.parse().ok()?;
        let run = RunId::parse(parts.next()?)?;
        Some(Self { checkpoint: CheckpointId { run, number }, writer, index })
    }
}

/// Implements the string conversions through which serde stores an id.
macro_rules! impl_string_conversions {
    ($id:ty, $description:literal) => {
        impl FromStr for $id {
            type Err = Error;

            fn from_str(string: &str) -> Result<Self, Error> {
                Self::parse(string)
                    .ok_or_else(|| Error::checkpoint(format!("{string:?} is not a valid {} id", $description)))
            }
        }

        impl TryFrom<String> for $id {
            type Error = Error;

            fn try_from(string: String) -> Result<Self, Error> {
                string.parse()
            }
        }

        impl From<$id> for String {
            fn from(id: $id) -> Self {
                id.to_string()
            }
        }
    };
}

impl_string_conversions!(RunId, "run");
impl_string_conversions!(CheckpointId, "checkpoint");
impl_string_conversions!(SegmentId, "segment");

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn round_trips_ids_through_strings() {
        let run = RunId { epoch: 1_700_000_000_000, random: 0xbeef, attempt: 2 };
        let segment = SegmentId { checkpoint: CheckpointId { run, number: 17 }, writer: 3, index: 1 };
        assert_eq!(segment.checkpoint.to_string(), "run-1700000000000-0000beef-002/chk-17");
        assert_eq!(segment.to_string(), "1700000000000-0000beef-002-000000017-003-000001");
        assert_eq!(segment.to_string().parse::<SegmentId>().unwrap(), segment);
        assert_eq!(segment.checkpoint.to_string().parse::<CheckpointId>().unwrap(), segment.checkpoint);
        assert!("run-1/chk-2".parse::<CheckpointId>().is_err());
    }
}
