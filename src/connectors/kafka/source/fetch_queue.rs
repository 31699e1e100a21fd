//! The messages that the fetcher thread has fetched and that the worker has not read yet, by partition.

use std::collections::VecDeque;
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use crate::error::Error;
use crate::io::{MessageBatch, SplitId, SplitState};

/// The buffered messages and the offsets of one partition.
pub(super) struct PartitionQueue {
    /// The index of the topic in the source's URL.
    pub topic_index: usize,
    pub partition: i32,
    /// The next offset to fetch.
    pub fetch_offset: i64,
    /// The last known end offset of the partition, or `None` while its broker does not respond.
    pub end_offset: Option<i64>,
    /// For a bounded input, the exclusive offset at which reading stops.
    pub stop_offset: Option<i64>,
    /// Whether the broker has reported the end of the partition since the last message.
    pub has_reached_end: bool,
    /// Whether the job has paused this split.
    pub is_paused: bool,
    /// The split state that was last reported to the job.
    pub reported_state: Option<SplitState>,
    /// Each batch, with the value that `fetch_offset` had before it.
    batches: VecDeque<(i64, MessageBatch)>,
    buffered_bytes: usize,
}

impl PartitionQueue {
    pub fn new(
        topic_index: usize,
        partition: i32,
        start_offset: i64,
        end_offset: Option<i64>,
        stop_offset: Option<i64>,
    ) -> Self {
        Self {
            topic_index,
            partition,
            fetch_offset: start_offset,
            end_offset,
            stop_offset,
            has_reached_end: false,
            is_paused: false,
            reported_state: None,
            batches: VecDeque::new(),
            buffered_bytes: 0,
        }
    }

    pub fn split_id(&self) -> SplitId {
        (self.topic_index as u64) << 32 | u64::from(self.partition.cast_unsigned())
    }

    /// Appends `batch`, whose last message has the offset `next_offset - 1`.
    pub fn push_batch(&mut self, batch: MessageBatch, next_offset: i64) {
        self.buffered_bytes += batch.size_bytes();
        self.batches.push_back((self.fetch_offset, batch));
        self.fetch_offset = next_offset;
        self.has_reached_end = false;
    }

    /// Removes and returns the oldest batch.
    pub fn pop_batch(&mut self) -> Option<MessageBatch> {
        let (_, batch) = self.batches.pop_front()?;
        self.buffered_bytes -= batch.size_bytes();
        Some(batch)
    }

    /// Advances to `offset` over offsets without data, such as transaction markers, but not past `stop_offset`.
    pub fn skip_to_offset(&mut self, offset: i64) {
        self.fetch_offset = self.fetch_offset.max(offset.min(self.stop_offset.unwrap_or(i64::MAX)));
    }

    pub fn buffered_bytes(&self) -> usize {
        self.buffered_bytes
    }

    /// Returns the next offset that the job will read, which is the offset to checkpoint.
    pub fn read_offset(&self) -> i64 {
        self.batches.front().map_or(self.fetch_offset, |(start_offset, _)| *start_offset)
    }

    /// Returns the number of offsets that the job has not read, or `None` if the end offset is unknown.
    pub fn lag(&self) -> Option<u64> {
        Some((self.end_offset?.max(self.fetch_offset) - self.read_offset()).cast_unsigned())
    }

    /// Returns whether the input is bounded and everything before `stop_offset` has been fetched.
    pub fn is_fully_fetched(&self) -> bool {
        self.stop_offset.is_some_and(|stop_offset| self.fetch_offset >= stop_offset)
    }

    pub fn split_state(&self) -> SplitState {
        if !self.batches.is_empty() {
            SplitState::Backlog
        } else if self.is_fully_fetched() {
            SplitState::Stopped
        } else if self.has_reached_end && self.lag() == Some(0) {
            SplitState::CaughtUp
        } else {
            SplitState::Backlog
        }
    }
}

/// The state that the lock of a [`FetchQueue`] protects.
pub(super) struct FetchState {
    pub partitions: Vec<PartitionQueue>,
    /// The first error that ended a background thread.
    pub error: Option<Error>,
    /// Whether the reader was dropped, which tells the background threads to exit.
    is_closed: bool,
}

impl FetchState {
    pub fn find_partition(&mut self, topic_index: usize, partition: i32) -> Option<&mut PartitionQueue> {
        self.partitions.iter_mut().find(|queue| queue.topic_index == topic_index && queue.partition == partition)
    }

    /// Returns the buffered bytes of the partitions that are not paused.
    pub fn readable_bytes(&self) -> usize {
        self.partitions.iter().filter(|queue| !queue.is_paused).map(PartitionQueue::buffered_bytes).sum()
    }
}

/// The queue between a reader and its background threads. No thread holds the lock during a request to a broker.
pub(super) struct FetchQueue {
    state: Mutex<FetchState>,
    /// Wakes the fetcher thread.
    capacity_available: Condvar,
    /// Wakes the partition discovery thread.
    closed: Condvar,
}

impl FetchQueue {
    pub fn new(partitions: Vec<PartitionQueue>) -> Self {
        let state = Mutex::new(FetchState { partitions, error: None, is_closed: false });
        Self { state, capacity_available: Condvar::new(), closed: Condvar::new() }
    }

    pub fn lock(&self) -> MutexGuard<'_, FetchState> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Waits up to `timeout` for fewer than `max_bytes` to be readable. Returns `None` if the queue is closed.
    pub fn wait_for_capacity(&self, max_bytes: usize, timeout: Duration) -> Option<MutexGuard<'_, FetchState>> {
        let should_wait = |state: &mut FetchState| !state.is_closed && state.readable_bytes() >= max_bytes;
        let (state, _) = self
            .capacity_available
            .wait_timeout_while(self.lock(), timeout, should_wait)
            .unwrap_or_else(PoisonError::into_inner);
        (!state.is_closed).then_some(state)
    }

    /// Wakes the thread in [`wait_for_capacity`](Self::wait_for_capacity).
    pub fn notify_capacity_available(&self) {
        self.capacity_available.notify_one();
    }

    /// Waits up to `timeout` for the queue to be closed, and returns whether it is.
    pub fn wait_until_closed(&self, timeout: Duration) -> bool {
        let (state, _) = self
            .closed
            .wait_timeout_while(self.lock(), timeout, |state| !state.is_closed)
            .unwrap_or_else(PoisonError::into_inner);
        state.is_closed
    }

    /// Signals the background threads to exit.
    pub fn close(&self) {
        self.lock().is_closed = true;
        self.capacity_available.notify_all();
        self.closed.notify_all();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn read_offset_excludes_buffered_batches() {
        let mut queue = PartitionQueue::new(0, 0, 10, Some(31), None);
        queue.push_batch(MessageBatch::default(), 20);
        queue.push_batch(MessageBatch::default(), 30);
        queue.skip_to_offset(31);
        queue.has_reached_end = true;
        for (offset, state) in [(10, SplitState::Backlog), (20, SplitState::Backlog), (31, SplitState::CaughtUp)] {
            assert_eq!(queue.read_offset(), offset);
            assert_eq!(queue.lag(), Some(31 - offset as u64));
            assert_eq!(queue.split_state(), state);
            queue.pop_batch();
        }
        queue.end_offset = None;
        assert_eq!(queue.split_state(), SplitState::Backlog);
    }

    #[test]
    fn skip_to_offset_clamps_to_stop_offset() {
        let mut queue = PartitionQueue::new(0, 0, 0, Some(5), Some(5));
        queue.skip_to_offset(9);
        assert_eq!(queue.read_offset(), 5);
        assert_eq!(queue.split_state(), SplitState::Stopped);
    }
}
