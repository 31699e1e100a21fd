//! The worker thread's side of the `fs` backend, which encodes snapshots.

use std::ops::Range;
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use super::sorted_runs::{SortedRuns, for_each_entry};
use crate::checkpoint::{CheckpointId, StateFileFormat};
use crate::error::Result;
use crate::state::backend::{ReadRestoredFn, SnapshotCallback, StateBackend, complete_snapshot};
use crate::state::changes::ChangeBuffer;
use crate::state::context::StateContext;
use crate::state::key;
use crate::state::snapshot_writer::SnapshotWriterThread;
use crate::state::table::Tables;

/// The minimum size at which a buffer is passed to the writer thread.
const MIN_SPILL_BYTES: usize = if cfg!(test) { 16 << 10 } else { 4 << 20 };
/// A buffer must also reach the size of all earlier buffers divided by this, so that the number of spill files grows
/// only logarithmically.
const SPILL_GROWTH_DIVISOR: usize = 32;
/// How long a worker sleeps, and so frees its core, while the writer thread is busy.
const WRITER_POLL_INTERVAL: Duration = Duration::from_micros(500);

/// The backend that keeps all entries in memory.
pub struct HeapBackend {
    context: Arc<StateContext>,
    writer: SnapshotWriterThread<SortedRuns>,
    /// Set if the sorted runs do not contain the restored entries.
    needs_full_snapshot: bool,
    pending_snapshot: Option<PendingSnapshot>,
}

/// A snapshot that the worker is still encoding.
struct PendingSnapshot {
    checkpoint_id: CheckpointId,
    on_complete: SnapshotCallback,
    /// Whether the snapshot has all entries, and not only the changed ones.
    is_full: bool,
    buffer: ChangeBuffer,
    spilled_bytes: usize,
    /// The channel through which the writer thread returns empty buffers for reuse.
    recycle_sender: mpsc::Sender<ChangeBuffer>,
    recycle_receiver: mpsc::Receiver<ChangeBuffer>,
}

impl HeapBackend {
    /// Fills `tables` with the restored entries of `key_groups`, and starts the writer thread.
    pub fn restore(
        context: &Arc<StateContext>,
        key_groups: Range<u32>,
        tables: &Tables,
        read_restored: ReadRestoredFn,
    ) -> Result<Self> {
        let mut restore_entry = |storage_key: &[u8], encoded_value: &[u8]| {
            let (table_id, hash, encoded_key) = key::split_storage_key(storage_key)?;
            match tables.get(&table_id) {
                Some(table) => table.borrow_mut().restore_entry(hash, encoded_key, encoded_value),
                None => Ok(()),
            }
        };
        let reusable_state = context.find_reusable_state(&key_groups, StateFileFormat::SortedRuns);
        let mut run_files = Vec::new();
        if let Some(state) = reusable_state {
            run_files = context.fetch_state_files(state)?;
            for_each_entry(&run_files, &mut restore_entry)?;
        } else {
            read_restored(context, &key_groups, &mut restore_entry)?;
        }
        for table in tables.values() {
            table.borrow_mut().finish_restore();
        }
        Ok(Self {
            context: Arc::clone(context),
            writer: SnapshotWriterThread::spawn(SortedRuns::new(Arc::clone(context), key_groups, run_files))?,
            needs_full_snapshot: reusable_state.is_none(),
            pending_snapshot: None,
        })
    }

    /// Returns whether a full snapshot costs little more than an incremental one, or frees more than it writes.
    fn is_full_snapshot_worthwhile(&self, tables: &Tables) -> bool {
        let table_stats: Vec<_> = tables.values().map(|table| table.borrow().compute_change_stats()).collect();
        let live_bytes: u64 = table_stats.iter().map(|stats| stats.live_bytes).sum();
        let deleted_bytes: u64 = table_stats.iter().map(|stats| stats.deleted_bytes).sum();
        let is_mostly_changed = table_stats.iter().all(|stats| stats.is_mostly_changed);
        // A full snapshot would make the uploads that are still running useless.
        self.context.uploader.is_idle() && (is_mostly_changed || deleted_bytes > live_bytes)
    }
}

impl StateBackend for HeapBackend {
    fn check_writer(&mut self) -> Result<()> {
        self.writer.check_running()
    }

    fn begin_checkpoint(
        &mut self,
        tables: &Tables,
        checkpoint_id: CheckpointId,
        on_complete: SnapshotCallback,
    ) -> Result<()> {
        let is_full = std::mem::take(&mut self.needs_full_snapshot)
            || !self.context.policy.incremental
            || self.is_full_snapshot_worthwhile(tables);
        for table in tables.values() {
            table.borrow_mut().begin_snapshot(is_full);
        }
        let (recycle_sender, recycle_receiver) = mpsc::channel();
        self.pending_snapshot = Some(PendingSnapshot {
            checkpoint_id,
            on_complete,
            is_full,
            buffer: ChangeBuffer::default(),
            spilled_bytes: 0,
            recycle_sender,
            recycle_receiver,
        });
        Ok(())
    }

    fn continue_snapshot(&mut self, tables: &Tables, deadline: Instant) -> Result<bool> {
        let Some(snapshot) = &mut self.pending_snapshot else { return Ok(false) };
        for table in tables.values() {
            loop {
                if !snapshot.is_buffer_full() {
                    if !table.borrow_mut().encode_snapshot_chunk(&mut snapshot.buffer)? {
                        break;
                    }
                } else if self.writer.is_busy() {
                    self.writer.check_running()?;
                    std::thread::sleep(WRITER_POLL_INTERVAL);
                } else {
                    snapshot.spill_buffer(&mut self.writer)?;
                }
                if Instant::now() >= deadline {
                    return Ok(true);
                }
            }
        }
        if let Some(snapshot) = self.pending_snapshot.take() {
            snapshot.finish(&mut self.writer)?;
        }
        Ok(false)
    }
}

impl PendingSnapshot {
    fn is_buffer_full(&self) -> bool {
        self.buffer.size_bytes() >= MIN_SPILL_BYTES.max(self.spilled_bytes / SPILL_GROWTH_DIVISOR)
    }

    /// Passes the buffer to `writer`, and continues with a recycled or new buffer.
    fn spill_buffer(&mut self, writer: &mut SnapshotWriterThread<SortedRuns>) -> Result<()> {
        let mut buffer = std::mem::replace(&mut self.buffer, self.recycle_receiver.try_recv().unwrap_or_default());
        self.spilled_bytes += buffer.size_bytes();
        let recycle_sender = self.recycle_sender.clone();
        writer.submit_task(move |sorted_runs| {
            sorted_runs.spill_changes(&mut buffer)?;
            buffer.clear();
            // The send fails if the worker has already finished encoding.
            let _ = recycle_sender.send(buffer);
            Ok(())
        })
    }

    /// Passes the last buffer to `writer`, which then completes the snapshot.
    fn finish(self, writer: &mut SnapshotWriterThread<SortedRuns>) -> Result<()> {
        let Self { checkpoint_id, on_complete, is_full, mut buffer, recycle_receiver, .. } = self;
        // This frees the recycled buffers, and those that the writer thread has yet to return.
        drop(recycle_receiver);
        writer.submit_task(move |sorted_runs| {
            let spill_result = sorted_runs.spill_changes(&mut buffer);
            // The buffer is freed before the merge allocates its own.
            drop(buffer);
            let result = spill_result.and_then(|()| sorted_runs.create_checkpoint(checkpoint_id, is_full));
            complete_snapshot(on_complete, result)
        })
    }
}
