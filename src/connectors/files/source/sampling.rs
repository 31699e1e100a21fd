//! Selects the files from which a few records are read out of order.
//!
//! An unread file holds back the watermark until the job has seen one of its timestamps. The job requests samples of
//! such files through [`SourceOutput::take_splits_to_sample`](crate::io::SourceOutput::take_splits_to_sample).

use std::collections::HashSet;

use super::rotation_names::{derive_base_names, derive_original_names};
use super::split::FileSplit;
use crate::io::SplitId;

/// The job requests another sample if it filtered out all records of the previous one. That sample is this many times
/// larger than the consumed prefix.
const SAMPLE_GROWTH_FACTOR: usize = 8;

/// Sets [`FileSplit::needs_sample`] on those of the `requested_ids` that can be sampled, and clears it on all other
/// `splits`. `pending_indexes` are the indexes of the splits that wait to be read.
pub(super) fn mark_splits_to_sample(
    splits: &mut [FileSplit],
    pending_indexes: impl Iterator<Item = usize>,
    requested_ids: &HashSet<SplitId>,
    block_bytes: usize,
) {
    let original_names: HashSet<String> =
        pending_indexes.flat_map(|index| derive_original_names(&splits[index].position.name)).collect();
    for split in splits {
        // After the first block, reopening a compressed file for each sample would be too expensive.
        let is_within_first_block = split.position.consumed.length < block_bytes as u64;
        // A rotated file, such as `app.log.1`, must be read before its successor `app.log`.
        let has_pending_rotation = derive_base_names(&split.position.name).any(|name| original_names.contains(name));
        split.needs_sample = requested_ids.contains(&split.id) && is_within_first_block && !has_pending_rotation;
    }
}

/// Returns the target size of the next sample of `split`. For a size of 0, the sample consists of the bytes that were
/// buffered when the file was opened, or of one record if that is longer.
pub(super) fn compute_sample_bytes(split: &FileSplit, block_bytes: usize) -> usize {
    (SAMPLE_GROWTH_FACTOR * split.position.consumed.length as usize).min(block_bytes)
}
