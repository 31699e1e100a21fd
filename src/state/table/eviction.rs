//! Estimates the memory use of a table that is a cache, and evicts slots to keep it within the budget.

use std::io;

use serde::Serialize;

use super::flags::{DIRTY, EVICTING, REUSED};
use super::prefetch::{PREFETCH_DISTANCE, prefetch};
use super::slots::Table;
use crate::error::Result;
use crate::state::changes::ChangeBuffer;
use crate::state::key::{Data, Key, KeyHash};

/// The number of slots that are sampled to estimate the heap memory of a table's keys and values.
const SAMPLE_SLOT_COUNT: usize = 32;
/// The average size of a slot's entry in the hash index.
const INDEX_ENTRY_BYTES: usize = 8;
/// Sampling large values is expensive, so a sample is reused once for each multiple of this size that it encoded.
const SAMPLED_BYTES_PER_REUSE: usize = 64 << 10;
const MAX_SAMPLE_REUSE_COUNT: usize = 64;
/// Changes are written back in this many hash ranges, so that only a part of them is in memory in encoded form.
const WRITE_BACK_RANGE_COUNT: usize = 8;

impl<K: Key, V: Data> Table<K, V> {
    /// Evicts slots in the middle of a stage that reads or creates more entries than the budget allows. Slots may move.
    #[inline]
    pub(super) fn evict_if_needed(&mut self) {
        if self.slots.len() >= self.budget_check_threshold {
            self.evict_if_over_budget();
        }
    }

    #[cold]
    fn evict_if_over_budget(&mut self) {
        let Some(store) = self.backing_store.clone() else { return };
        let table_bytes = self.estimate_memory();
        let budget = store.memory_budget();
        let limit_bytes = budget.limit_bytes.get();
        if budget.used_bytes.get() > limit_bytes + limit_bytes / 4 && table_bytes > limit_bytes / 4 {
            let result = self.evict_slots();
            self.defer_error(result);
        }
    }

    /// Estimates the table's memory use in bytes, and charges it to the budget.
    pub(super) fn estimate_memory(&mut self) -> usize {
        if self.memory.remaining_reuse_count == 0 {
            self.sample_slot_size();
        } else {
            self.memory.remaining_reuse_count -= 1;
        }
        self.update_budget();
        self.memory.total_bytes
    }

    fn sample_slot_size(&mut self) {
        let slot_bytes = size_of::<(K, Option<V>)>();
        let mut heap_bytes = 0;
        let mut sample_count = 0;
        if std::mem::needs_drop::<(K, V)>() {
            let step = self.slots.len().div_ceil(SAMPLE_SLOT_COUNT).max(1);
            for slot in self.slots.iter().skip(fastrand::usize(..step)).step_by(step) {
                // Deserialized data on the heap occupies about twice its encoded size.
                heap_bytes += 2 * measure_encoded_size(slot).saturating_sub(slot_bytes / 2);
                sample_count += 1;
            }
        }
        let overhead_bytes = size_of::<KeyHash>() + size_of::<u8>() + INDEX_ENTRY_BYTES;
        self.memory.bytes_per_slot = slot_bytes + overhead_bytes + heap_bytes / sample_count.max(1);
        self.memory.remaining_reuse_count = (heap_bytes / 2 / SAMPLED_BYTES_PER_REUSE).min(MAX_SAMPLE_REUSE_COUNT);
    }

    /// Charges the table's current size to the budget, and schedules the next check for when the table has doubled or
    /// has grown by an eighth of the budget.
    fn update_budget(&mut self) {
        let slot_count = self.slots.len();
        let old_bytes = std::mem::replace(&mut self.memory.total_bytes, slot_count * self.memory.bytes_per_slot);
        if let Some(store) = &self.backing_store {
            let budget = store.memory_budget();
            budget.used_bytes.set(budget.used_bytes.get() - old_bytes + self.memory.total_bytes);
            let allowed_growth = slot_count.min(budget.limit_bytes.get() / 8 / self.memory.bytes_per_slot);
            self.budget_check_threshold = slot_count + allowed_growth + 8;
        }
    }

    /// Evicts at least half of the slots. It retains the most recently added eighth, and then the reused slots.
    pub(super) fn evict_slots(&mut self) -> Result<()> {
        self.check_deferred_error()?;
        let first_recent_slot = self.slots.len() - self.slots.len() / 8;
        let mut retainable_count = self.slots.len() / 2;
        for (slot, flags) in self.flags.iter_mut().enumerate().rev() {
            let is_hot = slot >= first_recent_slot || *flags & REUSED != 0;
            let is_retained = is_hot && retainable_count > 0 && self.slots[slot].1.is_some();
            retainable_count -= usize::from(is_retained);
            *flags = (*flags & !REUSED) | if is_retained { 0 } else { EVICTING };
        }
        self.write_back(DIRTY | EVICTING)?;
        self.is_partial = true;
        self.retain_slots(self.slots.len(), |flags, _| flags & EVICTING == 0);
        self.memory.remaining_reuse_count = 0;
        self.update_budget();
        Ok(())
    }

    /// Writes the slots that have all of `required_flags` to the backing store, and clears their `DIRTY` flag.
    pub(super) fn write_back(&mut self, required_flags: u8) -> Result<()> {
        let Some(store) = self.backing_store.clone() else { return Ok(()) };
        let mut ranges =
            self.partition_slots_by_hash(required_flags).into_iter().filter(|slots| !slots.is_empty()).peekable();
        if ranges.peek().is_none() {
            return Ok(());
        }
        store.write_changes(self.id, &mut || {
            let Some(slots) = ranges.next() else { return Ok(None) };
            let mut changes = ChangeBuffer::default();
            changes.reserve_if_empty(slots.len());
            for (position, slot) in slots.iter().enumerate() {
                prefetch(&self.slots[*slots.get(position + PREFETCH_DISTANCE).unwrap_or(slot) as usize]);
                self.encode_slot(*slot as usize, &mut changes)?;
                self.flags[*slot as usize] &= !DIRTY;
            }
            Ok(Some(changes))
        })
    }

    /// Returns the slots that have all of `required_flags`, divided into ascending hash ranges of equal width.
    fn partition_slots_by_hash(&self, required_flags: u8) -> [Vec<u32>; WRITE_BACK_RANGE_COUNT] {
        let selected_slots = || {
            (0..).zip(&self.flags).filter(|(_, flags)| **flags & required_flags == required_flags).map(|(slot, _)| slot)
        };
        let slot_hash = |slot: u32| self.hashes[slot as usize].bits();
        let (min_hash, max_hash) =
            selected_slots().map(slot_hash).fold((u32::MAX, 0), |(min, max), hash| (min.min(hash), max.max(hash)));
        let mut ranges: [Vec<u32>; WRITE_BACK_RANGE_COUNT] = Default::default();
        if let Some(hash_span) = max_hash.checked_sub(min_hash) {
            let shift = (u32::BITS - hash_span.leading_zeros()).saturating_sub(WRITE_BACK_RANGE_COUNT.ilog2());
            for slot in selected_slots() {
                ranges[((slot_hash(slot) - min_hash) >> shift) as usize].push(slot);
            }
        }
        ranges
    }
}

/// Returns the size of `value` as MessagePack, which supports every serde type. Field names are not counted, because
/// they occupy no memory in a deserialized value.
fn measure_encoded_size(value: &impl Serialize) -> usize {
    let mut counter = ByteCounter(0);
    // An encoding error is reported when the value is saved.
    let _ = rmp_serde::encode::write(&mut counter, value);
    counter.0
}

/// A writer that counts bytes and discards them.
struct ByteCounter(usize);

impl io::Write for ByteCounter {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0 += bytes.len();
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
