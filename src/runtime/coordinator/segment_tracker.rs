//! Groups staged sink output into segments, and tracks each segment until it is published.
//!
//! A segment is open while checkpoints add parts to it, sealed once the sink's rolling policy completes it, and
//! committed once a manifest that lists it as sealed is committed. Only committed segments are published.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Instant;

use crate::checkpoint::{CheckpointId, FileRef, PendingSegment, SegmentId, is_rule_disabled};
use crate::dataflow::Plan;
use crate::io::Rolling;
use crate::runtime::messages::SegmentPart;

/// A segment with this many parts is sealed regardless of the rolling policy, since every manifest lists all its parts.
const MAX_SEGMENT_PART_COUNT: usize = 1000;

/// The unpublished segments of all sinks.
pub struct SegmentTracker {
    plan: Arc<Plan>,
    open: BTreeMap<OpenSegmentKey, OpenSegment>,
    sealed: Vec<PendingSegment>,
    committed: Vec<PendingSegment>,
}

/// Each sink writer has at most one open segment for each label.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct OpenSegmentKey {
    sink_index: usize,
    writer_index: u32,
    label: String,
}

struct OpenSegment {
    opened_at: Instant,
    parts: Vec<FileRef>,
}

impl OpenSegment {
    fn should_seal(&self, policy: Rolling, now: Instant) -> bool {
        let size_bytes: u64 = self.parts.iter().map(|part| part.size).sum();
        size_bytes >= policy.size || now - self.opened_at >= policy.age || self.parts.len() >= MAX_SEGMENT_PART_COUNT
    }
}

impl SegmentTracker {
    pub fn new(plan: Arc<Plan>) -> Self {
        Self { plan, open: BTreeMap::new(), sealed: Vec::new(), committed: Vec::new() }
    }

    /// Adds the `parts` of `checkpoint_id`, seals the segments that are complete (or all, if `seal_all` is set), and
    /// returns all segments that the checkpoint's manifest must list.
    ///
    /// An open segment is listed as if the next checkpoint had sealed it, so a run that restores this checkpoint can
    /// publish every listed segment. With an id of this checkpoint, the segment could sort before a segment of another
    /// writer that is published in the meantime. A sink with one commit marker for all writers would then skip it as
    /// already published.
    pub fn add_parts(
        &mut self,
        checkpoint_id: CheckpointId,
        parts: &[SegmentPart],
        seal_all: bool,
        now: Instant,
    ) -> Vec<PendingSegment> {
        if is_rule_disabled!(FailedCheckpointOutputIsCarriedOver) {
            self.sealed.clear();
        }
        for SegmentPart { sink_index, writer_index, label, file } in parts {
            let key = OpenSegmentKey { sink_index: *sink_index, writer_index: *writer_index, label: label.clone() };
            let segment = self.open.entry(key).or_insert_with(|| OpenSegment { opened_at: now, parts: Vec::new() });
            segment.parts.push(file.clone());
        }
        let sinks = &self.plan.sinks;
        let should_seal = |key: &OpenSegmentKey, segment: &mut OpenSegment| {
            seal_all || segment.should_seal(sinks[key.sink_index].sink.rolling_policy(), now)
        };
        let newly_sealed: Vec<_> = self.open.extract_if(.., should_seal).collect();

        // The last segment index that was assigned, by sink index and writer index.
        let mut last_indexes: BTreeMap<(usize, u32), u64> = BTreeMap::new();
        let mut build_pending_segment = |key: &OpenSegmentKey, segment: &OpenSegment, is_open: bool| {
            let sink = &sinks[key.sink_index];
            let last_index = last_indexes.entry((key.sink_index, key.writer_index));
            let index = *last_index.and_modify(|index| *index += 1).or_default();
            let checkpoint = CheckpointId { number: checkpoint_id.number + u64::from(is_open), ..checkpoint_id };
            PendingSegment {
                sink: sink.name.clone(),
                format: sink.sink.segment_format().to_owned(),
                is_open,
                original_sink: None,
                id: SegmentId { checkpoint, writer: key.writer_index, index },
                label: key.label.clone(),
                parts: segment.parts.clone(),
            }
        };
        self.sealed.extend(newly_sealed.iter().map(|(key, segment)| build_pending_segment(key, segment, false)));
        let open_segments = self.open.iter().map(|(key, segment)| build_pending_segment(key, segment, true));
        self.committed.iter().chain(&self.sealed).cloned().chain(open_segments).collect()
    }

    /// Marks the sealed segments as committed, and returns them for publishing. Call this after committing a manifest
    /// that lists them.
    pub fn commit_sealed(&mut self) -> Vec<PendingSegment> {
        if !is_rule_disabled!(ManifestListsUnpublished) {
            self.committed.extend_from_slice(&self.sealed);
        }
        std::mem::take(&mut self.sealed)
    }

    /// Stops tracking the segments of `sink_name` that were sealed by checkpoints up to and including `published_id`.
    pub fn remove_published(&mut self, sink_name: &str, published_id: CheckpointId) {
        self.committed.retain(|segment| segment.sink != sink_name || segment.id.checkpoint > published_id);
    }
}

#[cfg(test)]
mod tests {
    use checkpoint_core::JobSettings;

    use super::*;
    use crate::connectors::{Arrange, Lines};
    use crate::stream::Job;

    fn create_part(writer_index: u32, size: u64) -> SegmentPart {
        let file = FileRef { name: String::new(), size, checksum: 0 };
        SegmentPart { sink_index: 0, writer_index, label: String::new(), file }
    }

    #[test]
    fn orders_open_segment_after_sealed_segments_of_other_writers() {
        let job = Job::new(Arc::new(JobSettings::for_test("t", "t")));
        let input = "in".parse().unwrap();
        let output = "out".parse().unwrap();
        job.source("lines", &input, Lines).sink("copy", &output, Lines.rolling("10b", "1h"));
        let mut tracker = SegmentTracker::new(Arc::new(job.take_plan().unwrap()));

        let parts = [create_part(0, 1), create_part(1, 10)];
        let segments = tracker.add_parts(CheckpointId::default(), &parts, false, Instant::now());

        let [sealed, open] = &segments[..] else { panic!("{segments:?}") };
        assert!(!sealed.is_open && open.is_open && sealed.id < open.id, "{segments:?}");
    }
}
