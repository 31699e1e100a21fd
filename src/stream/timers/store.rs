//! Stores pending timers: in memory in firing order, and in keyed state for checkpoints.

use std::collections::BTreeMap;

use super::drain::DrainLimit;
use super::timer::TimerKey;
use crate::error::Result;
use crate::state::{Key, KeyHash, SharedTable};

/// The pending timers of one operator on one worker, in one time domain.
pub struct TimerStore<K> {
    /// The record key of each timer, in firing order. All lookups use this map.
    queue: BTreeMap<TimerKey, K>,
    /// The checkpointed set of `(key, time)` pairs. It is read only to rebuild `queue` after a restore.
    table: SharedTable<(K, i64), ()>,
    /// Set once the input has ended.
    drain_limit: Option<DrainLimit>,
}

impl<K: Key> TimerStore<K> {
    pub fn new(table: SharedTable<(K, i64), ()>) -> Self {
        Self { queue: BTreeMap::new(), table, drain_limit: None }
    }

    /// Adds the timers that were restored from a checkpoint to the queue.
    pub fn load_restored_timers(&mut self) -> Result<()> {
        self.table.borrow().for_each_restored(|entry_hash, (key, time), ()| {
            // `for_part` is its own inverse, so this recovers the hash of `key`.
            let hash = entry_hash.for_part(*time as u64);
            if let Some(timer_key) = find_unused_timer_key(&self.queue, *time, hash, key) {
                self.queue.insert(timer_key, key.clone());
            }
        })
    }

    /// Registers a timer for `key` at `time`, unless it already exists.
    ///
    /// A timer that the drain limit rejects is checkpointed but not queued, so it stays pending for a later run.
    pub fn register_timer(&mut self, time: i64, hash: KeyHash, key: &K) {
        let Some(timer_key) = find_unused_timer_key(&self.queue, time, hash, key) else { return };
        let key = self.write_table_entry(time, hash, key.clone(), Some(()));
        if self.drain_limit.as_mut().is_none_or(|limit| limit.try_add_timer(timer_key)) {
            self.queue.insert(timer_key, key);
        }
    }

    /// Deletes the timer for `key` at `time`, if it exists.
    pub fn delete_timer(&mut self, time: i64, hash: KeyHash, key: &K) {
        let candidates = TimerKey::collision_range(time, hash);
        let removed = self.queue.extract_if(candidates, |_, candidate| candidate == key).next();
        if let Some((_, key)) = removed {
            self.write_table_entry(time, hash, key, None);
        } else if self.drain_limit.is_some() {
            // A timer that the drain limit rejected exists only in the table.
            self.write_table_entry(time, hash, key.clone(), None);
        }
    }

    /// Inserts (`Some`) or removes (`None`) a timer in the table. Returns `key`, so that the caller need not clone it.
    fn write_table_entry(&self, time: i64, hash: KeyHash, key: K, value: Option<()>) -> K {
        let table_key = (key, time);
        self.table.borrow_mut().set(hash.for_part(time as u64), &table_key, value);
        table_key.0
    }

    /// Returns the hash and the key of each timer at or before `current_time`, in firing order.
    pub fn iter_due_keys(&self, current_time: i64) -> impl Iterator<Item = (KeyHash, &K)> {
        self.queue
            .iter()
            .take_while(move |(timer_key, _)| timer_key.time <= current_time)
            .map(|(timer_key, key)| (timer_key.hash, key))
    }

    /// Removes and returns the earliest timer if it satisfies `predicate`.
    pub fn pop_first_if(&mut self, predicate: impl FnOnce(TimerKey) -> bool) -> Option<(TimerKey, K)> {
        let (timer_key, key) = self.queue.first_entry().filter(|entry| predicate(*entry.key()))?.remove_entry();
        if let Some(limit) = &mut self.drain_limit {
            limit.set_firing_timer(timer_key);
        }
        Some((timer_key, self.write_table_entry(timer_key.time, timer_key.hash, key, None)))
    }

    /// Returns the time of the earliest timer.
    pub fn next_time(&self) -> Option<i64> {
        self.queue.first_key_value().map(|(timer_key, _)| timer_key.time)
    }

    /// Starts to limit new timers, because the input has ended. `max_timestamp` is the input's maximum timestamp.
    pub fn start_drain(&mut self, max_timestamp: i64) {
        self.drain_limit = Some(DrainLimit::new(max_timestamp));
    }

    /// Returns the number of timers that do not fire in this run because they exceeded the drain limit.
    pub fn rejected_count(&self) -> u64 {
        self.drain_limit.as_ref().map_or(0, DrainLimit::rejected_count)
    }
}

/// Returns an unused timer key for `key` at `time`, or `None` if `queue` already contains that timer.
fn find_unused_timer_key<K: Key>(queue: &BTreeMap<TimerKey, K>, time: i64, hash: KeyHash, key: &K) -> Option<TimerKey> {
    let mut collision_index = 0;
    for (timer_key, candidate) in queue.range(TimerKey::collision_range(time, hash)) {
        if candidate == key {
            return None;
        }
        collision_index = timer_key.collision_index + 1;
    }
    Some(TimerKey { time, hash, collision_index })
}
