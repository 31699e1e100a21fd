//! The methods with which operators read and write single keys and batches of keys.

use super::flags::{DIRTY, IN_BACKEND, mark_accessed};
use super::prefetch::prefetch;
use super::slots::Table;
use crate::error::Result;
use crate::state::key::{Data, Key, KeyHash};
use crate::text::as_heap_str;

/// Up to this size, a table stays in the CPU caches, so prefetching its slots gains nothing.
const MAX_CPU_CACHED_SLOT_COUNT: usize = 1 << 17;
/// Up to this size, a table's hash index stays in a core's private cache, so prefetching its buckets gains nothing.
const MAX_CORE_CACHED_SLOT_COUNT: usize = 1 << 13;

/// The position of a key in its table, as returned by [`Table::locate_slots`].
#[derive(Clone, Copy)]
pub struct SlotIndex(u32);

impl<K: Key, V: Data> Table<K, V> {
    /// Returns the value of `key` for reading, setting or removing, and marks it as changed.
    #[inline]
    pub fn entry(&mut self, hash: KeyHash, key: &K) -> Result<&mut Option<V>> {
        let slot = match self.find_slot(hash, key) {
            Some(slot) => slot,
            None => self.load_missing_key(hash, key)?,
        };
        self.prepare_write(slot);
        Ok(self.entry_at(SlotIndex(slot as u32)))
    }

    /// Returns the value of `key`.
    #[inline]
    pub fn get(&mut self, hash: KeyHash, key: &K) -> Result<Option<&V>> {
        let slot = match self.find_slot(hash, key) {
            Some(slot) => slot,
            None if self.is_partial => self.load_missing_key(hash, key)?,
            None => return Ok(None),
        };
        self.flags[slot] = mark_accessed(self.flags[slot]);
        Ok(self.slots[slot].1.as_ref())
    }

    /// Sets or deletes the value of `key` without reading from the backing store.
    #[inline]
    pub fn set(&mut self, hash: KeyHash, key: &K, value: Option<V>) {
        let slot = self.find_slot(hash, key).unwrap_or_else(|| {
            self.evict_if_needed();
            self.push_slot(hash, key.clone(), if self.is_partial { IN_BACKEND } else { 0 })
        });
        self.prepare_write(slot);
        self.flags[slot] |= DIRTY;
        self.slots[slot].1 = value;
    }

    /// Prefetches `keys` before a batch is processed. If the table is partial, the missing keys are loaded with one
    /// batched read from the backing store. Otherwise their slots are prefetched into the CPU cache.
    #[inline]
    pub fn prefetch<'a>(&mut self, keys: impl Iterator<Item = (KeyHash, &'a K)>) -> Result<()> {
        self.evict_if_needed();
        if !self.is_partial {
            if self.slots.len() > MAX_CPU_CACHED_SLOT_COUNT {
                for (hash, _) in keys {
                    self.probe_slot(hash);
                }
            }
            return Ok(());
        }
        let first_new_slot = self.slots.len();
        for (hash, key) in keys {
            self.find_or_push_slot(hash, key);
        }
        self.load_slots_from(first_new_slot)
    }

    /// Prefetches `keys`, and fills `slot_indexes` with the slot of each key, for [`entry_at`](Self::entry_at).
    ///
    /// The lookups run in separate tight loops, so that their cache misses overlap. The indexes are valid until any
    /// other method of the table is called or the stage ends.
    #[inline]
    pub fn locate_slots<'a>(
        &mut self,
        keys: impl Iterator<Item = (KeyHash, &'a K)> + Clone,
        slot_indexes: &mut Vec<SlotIndex>,
    ) -> Result<()> {
        self.evict_if_needed();
        let first_new_slot = self.slots.len();
        slot_indexes.clear();
        if first_new_slot > MAX_CORE_CACHED_SLOT_COUNT {
            for (hash, _) in keys.clone() {
                self.index.prefetch_bucket(hash);
            }
        }
        slot_indexes.extend(keys.clone().map(|(hash, _)| self.probe_slot(hash)));
        // Comparing heap-allocated keys would cause one more cache miss for each key.
        if keys.clone().next().is_some_and(|(_, key)| as_heap_str(key).is_some()) {
            for slot in slot_indexes.iter() {
                if let Some(string) = self.slots.get(slot.0 as usize).and_then(|(key, _)| as_heap_str(key)) {
                    prefetch(string.as_ptr().cast::<[u8; 48]>());
                }
            }
        }
        for (slot, (hash, key)) in slot_indexes.iter_mut().zip(keys) {
            if self.slots.get(slot.0 as usize).is_none_or(|(slot_key, _)| slot_key != key) {
                *slot = self.find_or_push_slot(hash, key);
            }
        }
        if !self.snapshot.remaining_slots.is_empty() {
            for slot in slot_indexes.iter() {
                self.prepare_write(slot.0 as usize);
            }
        }
        self.load_slots_from(first_new_slot)
    }

    /// Returns the value in `slot` for reading, setting or removing, and marks it as changed.
    #[inline]
    pub fn entry_at(&mut self, slot: SlotIndex) -> &mut Option<V> {
        let flags = &mut self.flags[slot.0 as usize];
        *flags = mark_accessed(*flags) | DIRTY;
        &mut self.slots[slot.0 as usize].1
    }

    /// Returns the probable slot of `hash` without comparing keys, and prefetches that slot. The caller must verify it.
    #[inline(always)]
    fn probe_slot(&self, hash: KeyHash) -> SlotIndex {
        let slot = self.index.probe_slot(hash);
        prefetch(self.slots.as_ptr().wrapping_add(slot as usize));
        prefetch(self.flags.as_ptr().wrapping_add(slot as usize));
        SlotIndex(slot)
    }

    #[inline(never)]
    fn find_or_push_slot(&mut self, hash: KeyHash, key: &K) -> SlotIndex {
        SlotIndex(self.find_slot(hash, key).unwrap_or_else(|| self.push_slot(hash, key.clone(), 0)) as u32)
    }

    /// Adds a slot for `key`, loads its value from the backing store if there is one, and returns the slot's index.
    #[inline(never)]
    fn load_missing_key(&mut self, hash: KeyHash, key: &K) -> Result<usize> {
        self.evict_if_needed();
        let slot = self.push_slot(hash, key.clone(), 0);
        self.load_slots_from(slot)?;
        Ok(slot)
    }
}
