//! Buffers for the output that a sink writer produces between two checkpoints.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use crate::checkpoint::{LocalFile, LocalFileWriter, WorkingDirectory};
use crate::error::Result;

/// The buffers are spilled to files when their total size exceeds this value for each label.
const SPILL_THRESHOLD_BYTES_PER_LABEL: usize = 256 << 10;
/// The upper bound of the spill threshold, for a writer that uses many labels.
const MAX_SPILL_THRESHOLD_BYTES: usize = 32 * SPILL_THRESHOLD_BYTES_PER_LABEL;
/// The total capacity that the buffers retain after a spill.
const MAX_RETAINED_CAPACITY_BYTES: usize = 2 * MAX_SPILL_THRESHOLD_BYTES;

/// The pre-commit buffer of one [`SinkWriter`](super::SinkWriter): the bytes that it has produced since the previous
/// checkpoint.
#[doc(alias = "PreCommitBuffer")]
pub struct Staging {
    working_directory: Arc<WorkingDirectory>,
    buffers_by_label: BTreeMap<String, SpillableBuffer>,
}

impl Staging {
    pub(crate) fn new(working_directory: Arc<WorkingDirectory>) -> Self {
        Self { working_directory, buffers_by_label: BTreeMap::new() }
    }

    /// Returns the buffer for `label`. Append only complete records to it. Bytes with different labels become different
    /// segments; most sinks use only the empty label.
    pub fn buffer(&mut self, label: &str) -> &mut Vec<u8> {
        &mut self.buffers_by_label.entry(label.to_owned()).or_default().bytes
    }

    /// Spills all buffers to files if they exceed the threshold. Calling this between writes bounds their memory.
    pub(crate) fn spill_if_needed(&mut self) -> Result<()> {
        let label_count = self.buffers_by_label.len();
        let buffered_bytes: usize = self.buffers_by_label.values().map(|buffer| buffer.bytes.len()).sum();
        if buffered_bytes > SPILL_THRESHOLD_BYTES_PER_LABEL.saturating_mul(label_count).min(MAX_SPILL_THRESHOLD_BYTES) {
            for buffer in self.buffers_by_label.values_mut() {
                buffer.spill(&self.working_directory)?;
                buffer.bytes.shrink_to(MAX_RETAINED_CAPACITY_BYTES / label_count);
            }
        }
        Ok(())
    }

    /// Removes all staged bytes, and returns them as one file for each label that has any.
    pub(crate) fn take_files(&mut self) -> Result<Vec<(String, LocalFile)>> {
        let mut files = Vec::new();
        for (label, mut buffer) in std::mem::take(&mut self.buffers_by_label) {
            buffer.spill(&self.working_directory)?;
            if let Some(spill_file) = buffer.spill_file {
                files.push((label, spill_file.finish()));
            }
        }
        let total_bytes = files.iter().map(|(_, file)| file.size()).sum();
        self.working_directory.staged_bytes.fetch_sub(total_bytes, Ordering::Relaxed);
        Ok(files)
    }
}

/// The staged output of one label: the contents of `spill_file`, followed by `bytes`.
#[derive(Default)]
struct SpillableBuffer {
    bytes: Vec<u8>,
    spill_file: Option<LocalFileWriter>,
}

impl SpillableBuffer {
    fn spill(&mut self, working_directory: &Arc<WorkingDirectory>) -> Result<()> {
        if !self.bytes.is_empty() {
            self.spill_file.get_or_insert_with(|| working_directory.create_file()).append(&self.bytes)?;
            working_directory.staged_bytes.fetch_add(self.bytes.len() as u64, Ordering::Relaxed);
            self.bytes.clear();
        }
        Ok(())
    }
}
