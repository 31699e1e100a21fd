//! An in-memory index of timers.

use std::collections::BTreeMap;

use crate::state::KeyHash;

/// The keys that have a timer, ordered by the timer's time.
///
/// The queue is not checkpointed. Keyed state records which timers exist, and the operator rebuilds the queue from
/// that state when it starts. Entries are never cancelled, so the operator must ignore a key that has nothing due.
pub struct TimerQueue<K> {
    keys_by_time: BTreeMap<i64, Vec<(KeyHash, K)>>,
}

impl<K> Default for TimerQueue<K> {
    fn default() -> Self {
        Self { keys_by_time: BTreeMap::new() }
    }
}

impl<K> TimerQueue<K> {
    /// Adds a timer for `key` at `time`.
    pub fn insert(&mut self, time: i64, hash: KeyHash, key: K) {
        self.keys_by_time.entry(time).or_default().push((hash, key));
    }

    /// Returns the time of the earliest timer.
    pub fn next_time(&self) -> Option<i64> {
        self.keys_by_time.first_key_value().map(|(time, _)| *time)
    }

    /// Removes and returns the earliest time and its keys, if that time is at most `now`.
    pub fn take_due(&mut self, now: i64) -> Option<(i64, Vec<(KeyHash, K)>)> {
        self.keys_by_time.first_entry().filter(|entry| *entry.key() <= now).map(|entry| entry.remove_entry())
    }
}
