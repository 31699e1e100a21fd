//! Collects the workers' acknowledgements of one checkpoint.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Instant;

use super::backlog::{BacklogGuard, OutputBacklog};
use crate::checkpoint::{CheckpointId, KeyGroupState, Position, Upload, Uploader, WatermarkState, data_file_path};
use crate::dataflow::{OperatorSnapshot, StagedPart};
use crate::runtime::messages::{CheckpointAck, SegmentPart, WorkerPositions};
use crate::state::KeyGroupFiles;

/// A checkpoint that has started and is not committed yet.
pub struct PendingCheckpoint {
    pub number: u64,
    /// The checkpoint fails if its uploads are not complete by this time.
    pub deadline: Instant,
    /// Whether the job stops after this checkpoint.
    pub is_final: bool,
    /// One entry for each worker that has acknowledged the checkpoint.
    pub key_group_states: Vec<KeyGroupState>,
    /// By source name.
    pub positions: BTreeMap<String, Vec<Position>>,
    pub watermarks: BTreeMap<String, WatermarkState>,
    pub segment_parts: Vec<SegmentPart>,
    pub uploads: PendingUploads,
    pub backlog_guards: Vec<BacklogGuard>,
}

impl PendingCheckpoint {
    pub fn new(number: u64, deadline: Instant, is_final: bool) -> Self {
        Self {
            number,
            deadline,
            is_final,
            key_group_states: Vec::new(),
            positions: BTreeMap::new(),
            watermarks: BTreeMap::new(),
            segment_parts: Vec::new(),
            uploads: PendingUploads::default(),
            backlog_guards: Vec::new(),
        }
    }

    /// Returns how many workers have acknowledged the checkpoint.
    pub fn ack_count(&self) -> usize {
        self.key_group_states.len()
    }

    /// Adds one worker's `ack`. For a worker of a follower `uploads` is empty, since a follower uploads first.
    pub fn add_ack(&mut self, ack: CheckpointAck, uploads: PendingUploads, backlog: &Arc<OutputBacklog>) {
        // An entry of 0 bytes matters too: its age shows how long this checkpoint has been blocking later output.
        let output_bytes = ack.segment_parts.iter().map(|part| part.file.size).sum();
        self.backlog_guards.push(backlog.add_entry(output_bytes));
        self.key_group_states.push(ack.key_group_state);
        merge_positions(&mut self.positions, ack.positions);
        self.segment_parts.extend(ack.segment_parts);
        self.uploads.state.extend(uploads.state);
        self.uploads.output.extend(uploads.output);
    }
}

/// The uploads that this process has started for a checkpoint.
#[derive(Default)]
pub struct PendingUploads {
    pub state: Vec<Arc<Upload>>,
    pub output: Vec<Arc<Upload>>,
}

/// Starts uploading the sink output in a worker's `snapshot`. The uploads of `state_files` have already started.
///
/// Returns the worker's acknowledgement, and the uploads of all files that it references.
pub fn start_uploads(
    uploader: &Uploader,
    checkpoint_id: CheckpointId,
    snapshot: OperatorSnapshot,
    state_files: KeyGroupFiles,
) -> (CheckpointAck, PendingUploads) {
    let mut segment_parts = Vec::new();
    let mut output_uploads = Vec::new();
    for (part_index, staged_part) in snapshot.staged_parts.into_iter().enumerate() {
        let StagedPart { sink_index, writer_index, label, file } = staged_part;
        let path = data_file_path(checkpoint_id, &format!("{writer_index}-{part_index}"), "output");
        let upload = uploader.enqueue_upload(file, path);
        let file = upload.file.clone();
        segment_parts.push(SegmentPart { sink_index, writer_index: writer_index as u32, label, file });
        output_uploads.push(upload);
    }
    let key_group_state = state_files.to_manifest_entry();
    let ack = CheckpointAck { key_group_state, positions: snapshot.positions, segment_parts };
    (ack, PendingUploads { state: state_files.files, output: output_uploads })
}

/// Appends `worker_positions` to the positions of the same sources in `positions_by_source`.
pub fn merge_positions(positions_by_source: &mut BTreeMap<String, Vec<Position>>, worker_positions: WorkerPositions) {
    for (source_name, positions) in worker_positions {
        positions_by_source.entry(source_name).or_default().extend(positions);
    }
}
