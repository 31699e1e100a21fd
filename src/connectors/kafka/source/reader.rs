//! The part of the source that runs on the worker thread. It only reads from the fetch queue, and performs no I/O.

use std::panic::{self, AssertUnwindSafe};
use std::sync::Arc;
use std::thread::{self, JoinHandle};

use super::KafkaPosition;
use super::assignment::PartitionAssignment;
use super::fetch_queue::{FetchQueue, PartitionQueue};
use super::fetcher::{MAX_READ_AHEAD_BYTES, run_fetch_loop};
use super::partition_discovery::run_discovery_loop;
use crate::error::{Error, Result};
use crate::io::{RawBatch, SourceOutput, SourceReader, SplitState, Supply};

/// A call of `read` emits batches until their total size reaches this.
const TARGET_READ_BYTES: usize = 192 << 10;

/// Reads the partitions that are assigned to one worker.
pub struct KafkaReader {
    assignment: Arc<PartitionAssignment>,
    queue: Arc<FetchQueue>,
    threads: Vec<JoinHandle<()>>,
    /// The restored positions of topics that are no longer in the source's URL.
    inactive_positions: Vec<KafkaPosition>,
    /// The index of the partition queue that was visited last.
    round_robin_index: usize,
    /// The sum of the read offsets at the last progress update.
    reported_offset_sum: i64,
}

impl KafkaReader {
    /// Starts the fetcher thread and, for an unbounded input, the partition discovery thread.
    pub(super) fn start(
        assignment: PartitionAssignment,
        partitions: Vec<PartitionQueue>,
        inactive_positions: Vec<KafkaPosition>,
    ) -> Result<Self> {
        let reported_offset_sum = partitions.iter().map(PartitionQueue::read_offset).sum();
        let mut reader = Self {
            assignment: Arc::new(assignment),
            queue: Arc::new(FetchQueue::new(partitions)),
            threads: Vec::new(),
            inactive_positions,
            round_robin_index: 0,
            reported_offset_sum,
        };
        reader.spawn_thread("kafka-fetch", run_fetch_loop)?;
        if !reader.assignment.input.until_end {
            reader.spawn_thread("kafka-discovery", run_discovery_loop)?;
        }
        Ok(reader)
    }

    /// Spawns a thread that calls `run_loop`. If that fails or panics, the next `read` returns the error.
    fn spawn_thread(
        &mut self,
        name: &'static str,
        run_loop: fn(&PartitionAssignment, &FetchQueue) -> Result<()>,
    ) -> Result<()> {
        let assignment = Arc::clone(&self.assignment);
        let queue = Arc::clone(&self.queue);
        let thread = thread::Builder::new().name(name.into()).spawn(move || {
            let result = panic::catch_unwind(AssertUnwindSafe(|| run_loop(&assignment, &queue)))
                .unwrap_or_else(|_| Err(Error::io(format!("the thread {name} panicked"))));
            if let Err(error) = result {
                queue.lock().error.get_or_insert(error);
                assignment.context.waker.wake();
            }
        })?;
        self.threads.push(thread);
        Ok(())
    }
}

impl SourceReader for KafkaReader {
    type Record = RawBatch;
    type Position = KafkaPosition;

    fn read(&mut self, output: &mut SourceOutput<RawBatch>) -> Result<Supply> {
        let mut state = self.queue.lock();
        if let Some(error) = &state.error {
            return Err(error.clone());
        }
        let readable_bytes_before = state.readable_bytes();
        for queue in &mut state.partitions {
            queue.is_paused = output.is_paused(queue.split_id());
        }

        let partition_count = state.partitions.len();
        let mut emitted_bytes = 0;
        let mut consecutive_skip_count = 0;
        while emitted_bytes < TARGET_READ_BYTES && consecutive_skip_count < partition_count {
            self.round_robin_index = (self.round_robin_index + 1) % partition_count;
            let queue = &mut state.partitions[self.round_robin_index];
            if !queue.is_paused
                && let Some(batch) = queue.pop_batch()
            {
                emitted_bytes += batch.size_bytes();
                consecutive_skip_count = 0;
                output.push(queue.split_id(), RawBatch::Messages(batch));
            } else {
                consecutive_skip_count += 1;
            }
        }
        for queue in &mut state.partitions {
            let split_state = queue.split_state();
            if queue.reported_state.replace(split_state) != Some(split_state) {
                let split_name = self.assignment.format_partition(queue.topic_index, queue.partition);
                output.set_split(queue.split_id(), split_name, split_state);
            }
        }

        // The fetcher is woken only when the queue drops to half of its capacity, so that it wakes less often.
        let readable_bytes = state.readable_bytes();
        if (readable_bytes..readable_bytes_before).contains(&(MAX_READ_AHEAD_BYTES / 2)) {
            self.queue.notify_capacity_available();
        }
        if self.assignment.input.until_end {
            let offset_sum: i64 = state.partitions.iter().map(PartitionQueue::read_offset).sum();
            self.assignment.context.progress.advance((offset_sum - self.reported_offset_sum).max(0).cast_unsigned());
            self.reported_offset_sum = offset_sum;
            if state.partitions.iter().all(|queue| queue.split_state() == SplitState::Stopped) {
                return Ok(Supply::Ended);
            }
        }
        Ok(if readable_bytes > 0 { Supply::More } else { Supply::Waiting })
    }

    fn positions(&mut self) -> Result<Vec<KafkaPosition>> {
        let to_position = |queue: &PartitionQueue| {
            let topic = &self.assignment.topics[queue.topic_index];
            KafkaPosition {
                topic: topic.name.clone(),
                partition: queue.partition,
                offset: queue.read_offset(),
                topic_id: topic.id.clone(),
            }
        };
        Ok(self
            .queue
            .lock()
            .partitions
            .iter()
            .map(to_position)
            .chain(self.inactive_positions.iter().cloned())
            .collect())
    }

    fn lag(&self) -> Option<u64> {
        self.queue.lock().partitions.iter().map(PartitionQueue::lag).sum()
    }
}

impl Drop for KafkaReader {
    fn drop(&mut self) {
        self.queue.close();
        for thread in self.threads.drain(..) {
            // Joining cannot fail, because each thread catches its panics.
            let _ = thread.join();
        }
    }
}
