//! The fields of a table, and the operations that add, find and remove its slots.

use std::ops::Range;
use std::rc::Rc;

use super::allocator::{HugePageAllocator, HugePageVec};
use super::backing_store::BackingStore;
use super::flags::IN_BACKEND;
use super::index::HashIndex;
use crate::error::{Error, Result};
use crate::state::changes::ChangeBuffer;
use crate::state::key::{Data, Key, KeyHash};

/// A table with fewer slots is not compacted.
const MIN_COMPACTION_SLOT_COUNT: usize = if cfg!(test) { 64 } else { 1 << 14 };

/// A hash map from keys to values. Every call takes the key's hash, which `key_by` has already computed.
///
/// Each entry occupies a *slot*, that is, one index of the parallel arrays `slots`, `hashes` and `flags`. Slots are in
/// insertion order, so hot keys share cache lines, and the hash index stays small.
pub struct Table<K, V> {
    pub(super) name: String,
    pub(super) id: u16,
    pub(super) index: HashIndex,
    /// The value is `None` if the key was deleted, or if the backing store does not have it.
    pub(super) slots: HugePageVec<(K, Option<V>)>,
    pub(super) hashes: HugePageVec<KeyHash>,
    pub(super) flags: HugePageVec<u8>,
    /// The slot count at which the empty slots are removed next.
    pub(super) compaction_threshold: usize,
    /// The number of slots that were found empty during encoding, since the last compaction.
    pub(super) empty_slot_count: usize,
    pub(super) snapshot: IncrementalSnapshot,
    /// Set if the table is a cache.
    pub(super) backing_store: Option<Rc<dyn BackingStore>>,
    /// Whether some entries exist only in the backing store.
    pub(super) is_partial: bool,
    pub(super) memory: MemoryEstimate,
    /// The slot count at which the memory budget is checked next.
    pub(super) budget_check_threshold: usize,
    /// The first error of an operation that cannot return one.
    deferred_error: Option<Error>,
}

/// The progress of a table's current snapshot, and statistics on the data that its backend holds.
#[derive(Default)]
pub struct IncrementalSnapshot {
    /// The slots that the snapshot has not visited yet. Slots must not move while this range is non-empty.
    pub remaining_slots: Range<usize>,
    /// The slots that were encoded early, because they were modified before the snapshot reached them.
    pub early_changes: ChangeBuffer,
    /// The number of values that were restored or encoded since the last full snapshot began.
    pub value_count: u64,
    /// The total encoded size of those values.
    pub value_bytes: u64,
    /// The number of deletions that were encoded in the same period.
    pub deletion_count: u64,
}

impl IncrementalSnapshot {
    #[inline]
    pub fn record_value(&mut self, size_bytes: usize) {
        self.value_count += 1;
        self.value_bytes += size_bytes as u64;
    }
}

/// The estimated memory use of a table.
#[derive(Default)]
pub struct MemoryEstimate {
    /// The amount that is currently charged to the memory budget.
    pub total_bytes: usize,
    pub bytes_per_slot: usize,
    /// The number of further estimates that reuse `bytes_per_slot` without sampling.
    pub remaining_reuse_count: usize,
}

impl<K: Key, V: Data> Table<K, V> {
    /// Creates an empty table without a backing store.
    pub fn new(name: String, id: u16) -> Self {
        Self {
            name,
            id,
            index: HashIndex::default(),
            slots: HugePageVec::new_in(HugePageAllocator),
            hashes: HugePageVec::new_in(HugePageAllocator),
            flags: HugePageVec::new_in(HugePageAllocator),
            compaction_threshold: 0,
            empty_slot_count: 0,
            snapshot: IncrementalSnapshot::default(),
            backing_store: None,
            is_partial: false,
            memory: MemoryEstimate::default(),
            budget_check_threshold: usize::MAX,
            deferred_error: None,
        }
    }

    #[inline(always)]
    pub(super) fn find_slot(&self, hash: KeyHash, key: &K) -> Option<usize> {
        self.index.find_slot(hash, |slot| self.slots[slot].0 == *key)
    }

    /// Adds a slot without a value, and returns its index.
    #[inline]
    pub(super) fn push_slot(&mut self, hash: KeyHash, key: K, flags: u8) -> usize {
        let slot = self.slots.len();
        if slot == self.index.capacity() {
            self.rebuild_index(2 * slot);
        }
        self.slots.push((key, None));
        self.hashes.push(hash);
        self.flags.push(flags);
        self.index.insert(hash, slot);
        slot
    }

    #[inline(never)]
    pub(super) fn rebuild_index(&mut self, capacity: usize) {
        // The old index is freed first, so that both are never in memory at once.
        self.index = HashIndex::default();
        self.index = HashIndex::from_hashes(&self.hashes, capacity);
    }

    /// Removes the slots that have no value and no pending deletion, if enough new or empty slots justify the pass.
    pub(super) fn compact_if_due(&mut self) {
        let slot_count = self.slots.len();
        let is_due = slot_count >= self.compaction_threshold || self.empty_slot_count * 2 > slot_count;
        if is_due && slot_count >= MIN_COMPACTION_SLOT_COUNT && self.snapshot.remaining_slots.is_empty() {
            self.retain_slots(0, |flags, has_value| has_value || flags & IN_BACKEND != 0);
            self.compaction_threshold = 2 * self.slots.len();
        }
    }

    /// Keeps the slots that satisfy `predicate`, in order, with capacity for at least `min_capacity` slots. `predicate`
    /// receives a slot's flags and whether the slot has a value.
    pub(super) fn retain_slots(&mut self, min_capacity: usize, predicate: impl Fn(u8, bool) -> bool) {
        self.empty_slot_count = 0;
        let old_count = self.slots.len();
        let is_retained = |table: &Self, slot: usize| predicate(table.flags[slot], table.slots[slot].1.is_some());
        let Some(first_removed) = (0..old_count).find(|slot| !is_retained(self, *slot)) else { return };
        let mut retained_count = first_removed;
        for slot in first_removed + 1..old_count {
            if is_retained(self, slot) {
                self.slots.swap(retained_count, slot);
                self.hashes[retained_count] = self.hashes[slot];
                self.flags[retained_count] = self.flags[slot];
                retained_count += 1;
            }
        }
        self.slots.truncate(retained_count);
        self.hashes.truncate(retained_count);
        self.flags.truncate(retained_count);
        let capacity = min_capacity.max(old_count.min(MIN_COMPACTION_SLOT_COUNT.max(2 * retained_count)));
        if self.slots.capacity() > capacity + capacity / 2 {
            self.slots.shrink_to(capacity);
            self.hashes.shrink_to(capacity);
            self.flags.shrink_to(capacity);
        }
        self.rebuild_index(capacity + capacity / 4);
    }

    /// Records the error of an operation that cannot return one. The table loses no value, and the stage fails at its
    /// end.
    pub(super) fn defer_error(&mut self, result: Result<()>) {
        if let Err(error) = result {
            self.deferred_error.get_or_insert(error);
        }
    }

    pub(super) fn check_deferred_error(&self) -> Result<()> {
        self.deferred_error.clone().map_or(Ok(()), Err)
    }
}
