//! A stub for the workers, the coordinator and the uploader, which supplies checkpoints to the real commit protocol.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::io::Read;
use std::rc::Rc;
use std::time::Instant;

use super::attempt::SimulatedAttempt;
use super::job::{self, CHECKPOINT_TIMEOUT_MILLIS};
use super::record::{Record, SOURCE_NAME};
use super::store::SimulatedStore;
use super::{tasks, world};
use crate::checkpoint::{
    CheckpointId, CheckpointTrigger, FileRef, KeyGroupState, Manifest, PendingSegment, Position, StateFileFormat,
    data_file_path,
};
use crate::dataflow::{Clock, cancellation_error};
use crate::error::{Error, Result};
use crate::runtime::CoordinatorEvent;
use crate::runtime::coordinator::{CommitEnvironment, CommitRequest, NextRequest, SegmentPart};
use crate::store::Store;

/// The number of consecutive failed checkpoints that an attempt tolerates.
const TOLERABLE_FAILURE_COUNT: u32 = 6;

/// A file that a background task writes to the checkpoint directory.
#[derive(Clone)]
pub struct SimulatedUpload {
    file: FileRef,
    is_complete: Rc<Cell<bool>>,
}

/// Reads consecutive numbers, adds each to the job's state, and stages it for every sink.
pub struct SimulatedWorkers {
    attempt: Rc<SimulatedAttempt>,
    worker_count: u8,
    /// The latest checkpoint for which a snapshot was taken.
    checkpoint_id: CheckpointId,
    /// A checkpoint with this number or a higher one asks the job to stop.
    final_checkpoint_number: u64,
    next_record: Record,
    /// The files that together hold every number before `next_record`.
    state_uploads: Vec<SimulatedUpload>,
    consecutive_failure_count: Cell<u32>,
}

impl SimulatedWorkers {
    /// Reads every file of `initial_manifest`, as a real run does, and sets its source position to `next_record`.
    ///
    /// Reports a failure to the oracle unless the state holds each number before `next_record` exactly once.
    pub fn restore(
        attempt: &Rc<SimulatedAttempt>,
        initial_manifest: &mut Manifest,
        next_record: Record,
        final_checkpoint_number: u64,
    ) -> Result<Self> {
        let mut numbers = Vec::new();
        let mut state_uploads = Vec::new();
        for file in initial_manifest.key_group_states.iter().flat_map(|state| &state.files) {
            file.open(&SimulatedStore::Checkpoints)?.read_to_end(&mut numbers)?;
            state_uploads.push(SimulatedUpload { file: file.clone(), is_complete: Rc::new(Cell::new(true)) });
        }
        for part in initial_manifest.pending_segments.iter().flat_map(|segment| &segment.parts) {
            part.verify(&SimulatedStore::Checkpoints)?;
        }
        if !numbers.iter().copied().eq(0..next_record.number) {
            let message = format!("the state restored at {next_record:?} is {numbers:?}");
            world::with(|world| world.oracle.report_failure(message));
        }
        initial_manifest.sources = encode_source_positions(next_record);
        Ok(Self {
            attempt: Rc::clone(attempt),
            worker_count: fastrand::u8(1..=2),
            checkpoint_id: initial_manifest.id,
            final_checkpoint_number,
            next_record,
            state_uploads,
            consecutive_failure_count: Cell::new(0),
        })
    }

    /// Starts a task that writes `content` to the file `name`, and retries until it succeeds or the attempt ends.
    fn start_upload(&self, name: String, content: Vec<u8>) -> SimulatedUpload {
        let file = FileRef { name: name.clone(), size: content.len() as u64, checksum: crc32fast::hash(&content) };
        let upload = SimulatedUpload { file, is_complete: Rc::default() };
        let attempt = Rc::clone(&self.attempt);
        let is_complete = Rc::clone(&upload.is_complete);
        tasks::spawn(move || {
            while !attempt.is_cancelled() && !is_complete.get() {
                is_complete.set(SimulatedStore::Checkpoints.put(&name, &content).is_ok());
            }
            tasks::notify_waiters();
        });
        upload
    }

    /// Uploads an incremental snapshot of the numbers from `first_new_number` on or, at random, a full snapshot.
    fn snapshot_state(&mut self, first_new_number: u8) -> KeyGroupState {
        let first_number = if fastrand::u8(..3) == 0 { 0 } else { first_new_number };
        if first_number == 0 {
            self.state_uploads.clear();
        }
        if first_number < self.next_record.number {
            let numbers = (first_number..self.next_record.number).collect();
            self.state_uploads.push(self.start_upload(data_file_path(self.checkpoint_id, "state", "run"), numbers));
        }
        let files = self.state_uploads.iter().map(|upload| upload.file.clone()).collect();
        KeyGroupState { key_groups: 0..1, format: StateFileFormat::SortedRuns, files }
    }

    /// Uploads the output for the numbers from `first_new_number` on, in one file for each sink, writer and label.
    fn stage_output(&self, first_new_number: u8) -> (Vec<SegmentPart>, Vec<SimulatedUpload>) {
        let sinks = &self.attempt.job.plan.sinks;
        let mut buffers: BTreeMap<(usize, u8, &str), Vec<u8>> = BTreeMap::new();
        for number in first_new_number..self.next_record.number {
            let record = Record { number, ..self.next_record };
            let writer_index = record.key() % self.worker_count;
            let label = if record.key() == 0 { "zero/" } else { "" };
            for sink_index in 0..sinks.len() {
                buffers.entry((sink_index, writer_index, label)).or_default().extend(record.to_bytes());
            }
        }

        let mut parts = Vec::new();
        let mut uploads = Vec::new();
        for (file_index, ((sink_index, writer_index, label), records)) in buffers.into_iter().enumerate() {
            let name = data_file_path(self.checkpoint_id, &file_index.to_string(), "output");
            let upload = self.start_upload(name, job::encode_staged_file(&sinks[sink_index].name, records));
            let file = upload.file.clone();
            parts.push(SegmentPart { sink_index, writer_index: writer_index.into(), label: label.to_owned(), file });
            uploads.push(upload);
        }
        (parts, uploads)
    }
}

impl CommitEnvironment for SimulatedWorkers {
    type Upload = SimulatedUpload;

    fn receive_request(&mut self) -> NextRequest<SimulatedUpload> {
        tasks::sleep(fastrand::u64(..30));
        if self.attempt.is_cancelled() {
            return NextRequest::Closed;
        }
        if fastrand::u8(..10) == 0 {
            return NextRequest::Timeout;
        }
        let first_new_number = self.next_record.number;
        self.next_record.number = first_new_number.saturating_add(fastrand::u8(..=2));
        self.checkpoint_id.number += 1;
        let is_final = self.checkpoint_id.number >= self.final_checkpoint_number;
        let manifest = Manifest {
            id: self.checkpoint_id,
            trigger: if is_final { CheckpointTrigger::Stop } else { CheckpointTrigger::Interval },
            key_group_states: vec![self.snapshot_state(first_new_number)],
            sources: encode_source_positions(self.next_record),
            ..Manifest::default()
        };
        let (parts, output_uploads) = self.stage_output(first_new_number);
        // A checkpoint that was queued behind others has almost no time left.
        let remaining_millis = if fastrand::u8(..8) == 0 { 2 } else { CHECKPOINT_TIMEOUT_MILLIS };
        let deadline = world::to_instant(world::now() + remaining_millis);
        let state_uploads = self.state_uploads.clone();
        let now = self.attempt.now();
        NextRequest::Commit(Box::new(CommitRequest { manifest, parts, state_uploads, output_uploads, now, deadline }))
    }

    fn wait_for_uploads(&self, uploads: &[SimulatedUpload], deadline: Instant) -> Result<()> {
        let are_complete = || uploads.iter().all(|upload| upload.is_complete.get());
        tasks::wait_until(Some(world::to_millis(deadline)), || are_complete() || self.attempt.is_cancelled());
        if are_complete() { Ok(()) } else { Err(Error::io("an upload timed out")) }
    }

    fn notify_commit(&self, manifest: &Manifest, segments: &[PendingSegment]) {
        for (queue, sink) in self.attempt.sink_queues.iter().zip(&self.attempt.job.plan.sinks) {
            let sink_segments = segments.iter().filter(|segment| segment.sink == sink.name).cloned().collect();
            queue.commits.borrow_mut().push_back((manifest.id, sink_segments));
        }
        tasks::notify_waiters();
    }

    fn last_published_checkpoint(&self, sink_index: usize) -> Option<CheckpointId> {
        self.attempt.sink_queues[sink_index].last_published_id.get()
    }

    fn wait_for_sinks(&self, id: CheckpointId) -> Result<()> {
        let is_published = || self.attempt.sink_queues.iter().all(|queue| queue.last_published_id.get() >= Some(id));
        tasks::wait_until(None, || is_published() || self.attempt.is_cancelled());
        if is_published() { Ok(()) } else { Err(cancellation_error()) }
    }

    fn wait_for_sources(&self, _id: CheckpointId) -> Result<()> {
        Ok(())
    }

    fn record_commit(&mut self, _previous: &Manifest, _manifest: &Manifest) {
        self.consecutive_failure_count.set(0);
    }

    fn send_event(&self, event: CoordinatorEvent) {
        match event {
            CoordinatorEvent::Finished => self.attempt.set_result(Ok(())),
            CoordinatorEvent::CommitFailed { number, error } => {
                world::trace_event(format_args!("checkpoint {number} failed: {error}"));
                self.consecutive_failure_count.update(|count| count + 1);
                if self.consecutive_failure_count.get() > TOLERABLE_FAILURE_COUNT {
                    self.attempt.set_result(Err(error));
                }
            }
            _ => {}
        }
    }
}

fn encode_source_positions(next_record: Record) -> BTreeMap<String, Vec<Position>> {
    BTreeMap::from([(SOURCE_NAME.to_owned(), vec![serde_json::value::to_raw_value(&next_record).unwrap()])])
}
