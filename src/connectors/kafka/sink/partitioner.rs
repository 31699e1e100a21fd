//! Chooses partitions for messages without a key.

use std::cell::Cell;
use std::time::{Duration, Instant};

const PARTITION_COUNT_REFRESH_INTERVAL: Duration = Duration::from_secs(60);

/// Cycles through the partitions, one block of messages at a time. This is faster than librdkafka's partitioner, which
/// runs for each message.
pub(super) struct RoundRobinPartitioner {
    partition_count: Cell<i32>,
    refreshed_at: Cell<Instant>,
    last_partition: Cell<i32>,
}

impl RoundRobinPartitioner {
    /// Creates a partitioner that starts at a random partition.
    pub fn new(partition_count: i32) -> Self {
        Self {
            partition_count: Cell::new(partition_count),
            refreshed_at: Cell::new(Instant::now()),
            last_partition: Cell::new(fastrand::u16(..).into()),
        }
    }

    /// Returns the next partition, or `None` if the topic has no partitions.
    ///
    /// It calls `fetch_partition_count` periodically. If that returns `None`, new partitions are only used later.
    pub fn next_partition(&self, fetch_partition_count: impl FnOnce() -> Option<i32>) -> Option<i32> {
        let mut partition_count = self.partition_count.get();
        let mut refreshed_at = self.refreshed_at.get();
        if refreshed_at.elapsed() > PARTITION_COUNT_REFRESH_INTERVAL {
            partition_count = fetch_partition_count().unwrap_or(partition_count);
            refreshed_at = Instant::now();
        }
        let partition = (self.last_partition.get() + 1).checked_rem(partition_count)?;
        self.partition_count.set(partition_count);
        self.refreshed_at.set(refreshed_at);
        self.last_partition.set(partition);
        Some(partition)
    }
}
