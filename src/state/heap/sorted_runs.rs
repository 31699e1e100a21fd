//! The sorted runs of one worker. Each checkpoint adds a sorted run of changes, and may compact older ones into it.

use std::ops::Range;
use std::sync::Arc;

use super::merge::merge_runs;
use super::sorted_run_file::SortedRunWriter;
use crate::checkpoint::{CheckpointId, LocalFile, StateFileFormat, Upload};
use crate::error::Result;
use crate::state::backend::KeyGroupFiles;
use crate::state::changes::ChangeBuffer;
use crate::state::context::StateContext;
use crate::state::table::EntryVisitor;

/// With more sorted runs than this, the latest ones are compacted.
const MAX_RUN_COUNT: usize = 8;
/// The limit while uploads are running. It is higher, because a compaction would make those uploads useless.
const MAX_RUN_COUNT_WHILE_UPLOADING: usize = 32;

/// The state files of one worker, which the snapshot writer thread owns.
pub struct SortedRuns {
    context: Arc<StateContext>,
    key_groups: Range<u32>,
    /// The sorted runs, oldest first. Each keeps its local copy, so that a compaction never waits for the store.
    runs: Vec<Arc<Upload>>,
    /// The changes of the next checkpoint, as sorted runs with disjoint keys.
    spill_files: Vec<LocalFile>,
}

impl SortedRuns {
    /// Continues from the restored `runs`, which are ordered oldest first.
    pub fn new(context: Arc<StateContext>, key_groups: Range<u32>, runs: Vec<Arc<Upload>>) -> Self {
        Self { context, key_groups, runs, spill_files: Vec::new() }
    }

    /// Sorts a part of the next checkpoint's changes, and writes it to a spill file.
    pub fn spill_changes(&mut self, changes: &mut ChangeBuffer) -> Result<()> {
        let mut writer = SortedRunWriter::new(&self.context.working_directory);
        for (storage_key, value) in changes.iter_sorted() {
            writer.push(storage_key, value)?;
        }
        self.spill_files.extend(writer.finish()?);
        Ok(())
    }

    /// Merges the spill files into a sorted run, starts its upload, and returns all files of the checkpoint. If
    /// `is_full` is set, the spill files contain the whole state and replace all earlier sorted runs.
    pub fn create_checkpoint(&mut self, checkpoint_id: CheckpointId, is_full: bool) -> Result<KeyGroupFiles> {
        if is_full {
            self.runs.clear();
        }
        if let Some(file) = self.compact_spill_files()? {
            self.runs.push(self.context.upload_state_file(file, checkpoint_id, &self.key_groups, "run"));
        }
        Ok(KeyGroupFiles {
            key_groups: self.key_groups.clone(),
            format: StateFileFormat::SortedRuns,
            files: self.runs.clone(),
        })
    }

    /// Merges the spill files, and the sorted runs that are due for compaction, into one file. Returns `None` if the
    /// result has no entries.
    fn compact_spill_files(&mut self) -> Result<Option<LocalFile>> {
        let mut spill_files = std::mem::take(&mut self.spill_files);
        if spill_files.is_empty() {
            return Ok(None);
        }
        let spilled_bytes = spill_files.iter().map(LocalFile::size).sum();
        let run_sizes: Vec<u64> = self.runs.iter().map(|run| run.file.size).chain([spilled_bytes]).collect();
        let first_index = select_compaction_start(&run_sizes, self.runs.iter().all(|run| run.is_complete()));
        let compacted_runs = self.runs.split_off(first_index);
        if compacted_runs.is_empty() && spill_files.len() == 1 {
            return Ok(spill_files.pop());
        }
        let mut writer = SortedRunWriter::new(&self.context.working_directory);
        merge_runs(compacted_runs.iter().map(|run| &run.local_file).chain(&spill_files), |storage_key, value| {
            // A tombstone is needed only if an older sorted run remains, which may have the key.
            if value.is_some() || first_index > 0 { writer.push(storage_key, value) } else { Ok(()) }
        })?;
        writer.finish()
    }
}

/// Returns the index of the oldest sorted run to compact with all later ones. `run_sizes` is ordered oldest first.
///
/// The sizes stay spaced by powers of two, so each byte is rewritten a logarithmic number of times, and the total size
/// is at most twice that of the oldest sorted run.
fn select_compaction_start(run_sizes: &[u64], is_all_uploaded: bool) -> usize {
    let size_after = |index: usize| run_sizes[index + 1..].iter().sum::<u64>();
    let last_index = run_sizes.len() - 1;
    let max_run_count = if is_all_uploaded { MAX_RUN_COUNT } else { MAX_RUN_COUNT_WHILE_UPLOADING };
    if is_all_uploaded && size_after(0) >= run_sizes[0] {
        0
    } else if run_sizes.len() > max_run_count {
        (1..last_index).find(|index| run_sizes[*index] <= size_after(*index)).unwrap_or(last_index - 1)
    } else {
        last_index
    }
}

/// Visits the latest value of every key in `runs`, in key order. Deleted keys are skipped.
pub fn for_each_entry(runs: &[Arc<Upload>], visit: &mut EntryVisitor<'_>) -> Result<()> {
    merge_runs(runs.iter().map(|run| &run.local_file), |storage_key, value| match value {
        Some(value) => visit(storage_key, value),
        None => Ok(()),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bounds_write_amplification_for_small_changes_to_large_state() {
        let mut run_sizes = vec![1_000_000];
        let mut written_bytes = 0;
        for _ in 0..10_000 {
            run_sizes.push(10);
            let first_index = select_compaction_start(&run_sizes, true);
            let compacted_bytes: u64 = run_sizes.split_off(first_index).iter().sum();
            run_sizes.push(compacted_bytes);
            written_bytes += compacted_bytes;
            assert!(run_sizes.len() <= MAX_RUN_COUNT);
        }
        assert!(written_bytes < 30 * 100_000, "{written_bytes}");
    }
}
