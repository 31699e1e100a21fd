//! Tracks output that is part of a checkpoint but not yet committed or published. A large backlog pauses the sources.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

/// A backlog up to this size never causes back-pressure.
pub const BACKPRESSURE_THRESHOLD_BYTES: u64 = 16 << 20;

/// The output that waits for the checkpoint store or for a sink.
#[derive(Default)]
pub struct OutputBacklog {
    /// By entry id. A later entry has a higher id.
    entries: Mutex<BTreeMap<u64, BacklogEntry>>,
}

struct BacklogEntry {
    added_at: Instant,
    size_bytes: u64,
}

/// Removes its entry from the backlog when it is dropped.
pub struct BacklogGuard {
    backlog: Arc<OutputBacklog>,
    entry_id: u64,
}

impl OutputBacklog {
    /// Adds `size_bytes` to the backlog until the returned guard is dropped.
    pub fn add_entry(self: &Arc<Self>, size_bytes: u64) -> BacklogGuard {
        let mut entries = self.entries.lock();
        let entry_id = entries.last_key_value().map_or(0, |(last_id, _)| last_id + 1);
        entries.insert(entry_id, BacklogEntry { added_at: Instant::now(), size_bytes });
        BacklogGuard { backlog: Arc::clone(self), entry_id }
    }

    /// Returns whether the oldest entry is older than `max_age`, and the backlog together with `staged_bytes` of later
    /// output exceeds [`BACKPRESSURE_THRESHOLD_BYTES`].
    pub fn exceeds_limits(&self, max_age: Duration, staged_bytes: u64) -> bool {
        let entries = self.entries.lock();
        entries.values().next().is_some_and(|oldest| oldest.added_at.elapsed() > max_age)
            && entries.values().map(|entry| entry.size_bytes).sum::<u64>() + staged_bytes > BACKPRESSURE_THRESHOLD_BYTES
    }
}

impl Drop for BacklogGuard {
    fn drop(&mut self) {
        self.backlog.entries.lock().remove(&self.entry_id);
    }
}
