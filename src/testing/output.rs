//! The records that the sinks of a job under test have received.

use std::collections::BTreeMap;

use crate::dataflow::CapturedBatch;

/// The captured output of every sink, by sink name.
pub type CapturedOutputs = BTreeMap<String, CapturedOutput>;

/// The batches that one sink has received, over all runs.
#[derive(Default)]
pub struct CapturedOutput {
    pub batches: Vec<CapturedBatch>,
    /// The number of leading `batches` that are committed.
    pub committed_count: usize,
    /// The number of leading `batches` that `Harness::new_output` has returned.
    pub returned_count: usize,
}

impl CapturedOutput {
    pub fn commit(&mut self) {
        self.committed_count = self.batches.len();
    }

    pub fn discard_uncommitted(&mut self) {
        self.batches.truncate(self.committed_count);
        self.returned_count = self.returned_count.min(self.committed_count);
    }
}
