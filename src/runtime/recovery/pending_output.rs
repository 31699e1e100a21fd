//! Carries committed but unpublished output over to the checkpoint that a reset or a restore commits.

use std::collections::BTreeMap;

use crate::checkpoint::{CheckpointId, CheckpointStorage, Manifest, PendingSegment, is_rule_disabled};
use crate::error::{ErrorKind, Result};

/// Returns the pending segments of `previous`, which is the latest readable checkpoint.
///
/// Each segment is truncated at its first corrupt part, which could never be published and would fail every run.
/// A segment stays open only if a later, unreadable checkpoint may have extended and published it.
pub fn collect_unpublished_segments(
    storage: &CheckpointStorage,
    previous: Option<&Manifest>,
) -> Result<Vec<PendingSegment>> {
    let Some(previous) = previous else { return Ok(Vec::new()) };
    if is_rule_disabled!(ResetAndRestoreCarryOverOutput) {
        return Ok(Vec::new());
    }
    let has_later_commit = storage.list_commit_markers()?.pop().is_some_and(|latest_id| latest_id > previous.id);
    let mut segments = previous.pending_segments.clone();
    for segment in &mut segments {
        truncate_at_corrupt_part(storage, segment)?;
        segment.is_open &= has_later_commit;
    }
    segments.retain(|segment| !segment.parts.is_empty());
    Ok(segments)
}

fn truncate_at_corrupt_part(storage: &CheckpointStorage, segment: &mut PendingSegment) -> Result<()> {
    for (part_index, part) in segment.parts.iter().enumerate() {
        match part.verify(&**storage.store()) {
            Ok(()) => {}
            Err(error) if error.kind() == ErrorKind::Checkpoint => {
                let sink = &segment.sink;
                tracing::warn!(
                    %sink,
                    %error,
                    "discarding corrupt output of the sink `{sink}` that may be unpublished: {error}"
                );
                segment.parts.truncate(part_index);
                break;
            }
            Err(error) => return Err(error),
        }
    }
    Ok(())
}

/// Seals the open ones of `segments`, removes duplicates, and sorts them in publishing order.
///
/// It is unknown whether an open segment was published. Under its old id, a sink would skip it if any later segment is
/// published. So it gets an id in `checkpoint_id`: its output may then be repeated, but cannot be lost.
pub fn seal_and_sort_segments(
    segments: impl IntoIterator<Item = PendingSegment>,
    checkpoint_id: CheckpointId,
) -> Vec<PendingSegment> {
    let mut segments_by_id = BTreeMap::new();
    for (index, mut segment) in (0..).zip(segments) {
        if segment.is_open {
            segment.is_open = false;
            segment.id.checkpoint = checkpoint_id;
            segment.id.index = index;
        }
        segments_by_id.insert((segment.id, segment.sink.clone()), segment);
    }
    segments_by_id.into_values().collect()
}
