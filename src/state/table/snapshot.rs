//! Copy-on-write snapshots, which encode a table as it was at one point in time while operators keep modifying it.
//!
//! At the start of a snapshot, the slots to encode are marked [`SNAPSHOT_PENDING`]. They are then encoded in chunks.
//! If an operator modifies a slot that is still pending, the slot is encoded immediately before the modification.

use std::ops::Range;

use super::flags::{DIRTY, IN_BACKEND, SNAPSHOT_PENDING};
use super::slots::{IncrementalSnapshot, Table};
use crate::error::{Context, Result};
use crate::state::changes::ChangeBuffer;
use crate::state::key::{Data, Key};

/// A chunk ends when it has visited this many slots, or has encoded [`MAX_CHUNK_BYTES`].
const MAX_CHUNK_SLOT_COUNT: usize = if cfg!(test) { 100 } else { 8 << 10 };
const MAX_CHUNK_BYTES: usize = 256 << 10;

/// How a table differs from the data that its backend holds.
pub struct ChangeStats {
    /// Whether a full snapshot would cost little more than an incremental one.
    pub is_mostly_changed: bool,
    /// The estimated size of the backend's entries for keys that the table still has.
    pub live_bytes: u64,
    /// The estimated size of the backend's entries for keys that were deleted.
    pub deleted_bytes: u64,
}

impl<K: Key, V: Data> Table<K, V> {
    pub(super) fn compute_change_stats(&self) -> ChangeStats {
        // Counts the slots that have `IN_BACKEND` and no other flag of `mask`.
        let count_slots = |mask: u8| {
            let count_chunk = |chunk: &[u8]| chunk.iter().map(|flags| u8::from(flags & mask == IN_BACKEND)).sum::<u8>();
            // The compiler vectorizes sums of `u8` best.
            self.flags.chunks(128).map(|chunk| u64::from(count_chunk(chunk))).sum::<u64>()
        };
        let unchanged_count = count_slots(DIRTY | IN_BACKEND);
        let average_entry_bytes = self.snapshot.value_bytes / self.snapshot.value_count.max(1);
        ChangeStats {
            is_mostly_changed: unchanged_count * 4 <= self.flags.len() as u64,
            live_bytes: count_slots(IN_BACKEND) * average_entry_bytes,
            deleted_bytes: self.snapshot.deletion_count * average_entry_bytes,
        }
    }

    /// Marks the changed slots as pending, or all slots if `is_full` is set.
    pub(super) fn begin_snapshot(&mut self, is_full: bool) {
        if is_full {
            // A full snapshot replaces all of the backend's data, so it needs no deletions.
            for flags in self.flags.iter_mut() {
                *flags = (*flags & !(DIRTY | IN_BACKEND)) | SNAPSHOT_PENDING;
            }
            self.snapshot = IncrementalSnapshot::default();
        } else {
            // `DIRTY` is 1, so the multiplication converts it to `SNAPSHOT_PENDING` without a branch.
            for flags in self.flags.iter_mut() {
                *flags = (*flags & !DIRTY) | ((*flags & DIRTY) * SNAPSHOT_PENDING);
            }
        }
        self.snapshot.remaining_slots = 0..self.flags.len();
    }

    /// Adds the early changes and the next chunk of pending slots to `changes`. Returns whether slots remain.
    pub(super) fn encode_snapshot_chunk(&mut self, changes: &mut ChangeBuffer) -> Result<bool> {
        self.check_deferred_error()?;
        changes.reserve_if_empty(self.snapshot.remaining_slots.len().min(16 * MAX_CHUNK_SLOT_COUNT));
        changes.append(&mut self.snapshot.early_changes);
        let Range { start: mut slot, end } = self.snapshot.remaining_slots;
        let chunk_end = end.min(slot + MAX_CHUNK_SLOT_COUNT);
        let size_limit = changes.size_bytes() + MAX_CHUNK_BYTES;
        while slot < chunk_end && changes.size_bytes() < size_limit {
            if self.flags[slot] & SNAPSHOT_PENDING != 0 {
                self.encode_slot(slot, changes)?;
            }
            slot += 1;
        }
        self.snapshot.remaining_slots.start = slot;
        if slot == end {
            // This frees the buffer's capacity.
            self.snapshot.early_changes = ChangeBuffer::default();
        }
        Ok(slot < end)
    }

    /// Encodes `slot` if the current snapshot still needs its old value. It must be called before any change to a slot.
    #[inline]
    pub(super) fn prepare_write(&mut self, slot: usize) {
        if self.flags[slot] & SNAPSHOT_PENDING != 0 {
            self.encode_slot_early(slot);
        }
    }

    #[inline(never)]
    fn encode_slot_early(&mut self, slot: usize) {
        let mut early_changes = std::mem::take(&mut self.snapshot.early_changes);
        let result = self.encode_slot(slot, &mut early_changes);
        self.snapshot.early_changes = early_changes;
        self.defer_error(result);
    }

    /// Adds the value or the deletion in `slot` to `changes`. A deletion is omitted if the backend lacks the key.
    #[inline]
    pub(super) fn encode_slot(&mut self, slot: usize, changes: &mut ChangeBuffer) -> Result<()> {
        let (key, value) = &self.slots[slot];
        let flags = &mut self.flags[slot];
        let size_before = changes.size_bytes();
        if value.is_some() || *flags & IN_BACKEND != 0 {
            changes
                .push(self.id, self.hashes[slot], key, value.as_ref())
                .context(|| format!("cannot save the state `{}`", self.name))?;
        }
        if value.is_some() {
            self.snapshot.record_value(changes.size_bytes() - size_before);
        } else {
            self.snapshot.deletion_count += u64::from(*flags & IN_BACKEND != 0);
            self.empty_slot_count += 1;
        }
        *flags = (*flags & !(SNAPSHOT_PENDING | IN_BACKEND)) | if value.is_some() { IN_BACKEND } else { 0 };
        Ok(())
    }
}
