//! The batches of records that operators pass to each other.

use serde::{Deserialize, Serialize};

use crate::io::SplitId;

/// The target size of a batch. It is small enough for a batch to stay in a core's private cache.
pub const BATCH_RECORD_COUNT: usize = 256;

/// A file or partition of one of the plan's sources.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Split {
    pub source_index: usize,
    pub id: SplitId,
}

/// Records with their timestamps and their split.
#[derive(Clone)]
pub struct Batch<T> {
    pub records: Vec<T>,
    /// The event time of each record. Empty if the stream has no timestamps.
    pub timestamps: Vec<i64>,
    /// The split that all records were read from. `None` after a `key_by`, which mixes splits.
    pub split: Option<Split>,
}

impl<T> Default for Batch<T> {
    fn default() -> Self {
        Self { records: Vec::new(), timestamps: Vec::new(), split: None }
    }
}

impl<T> Batch<T> {
    /// Takes the timestamps and the split of `input`, for an operator that emits one record for each input record.
    pub fn take_metadata<I>(&mut self, input: &mut Batch<I>) {
        std::mem::swap(&mut self.timestamps, &mut input.timestamps);
        self.split = input.split;
    }

    /// Removes all records and timestamps, and keeps the capacity.
    pub fn clear(&mut self) {
        self.records.clear();
        self.timestamps.clear();
    }
}
