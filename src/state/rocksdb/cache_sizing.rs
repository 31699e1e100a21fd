//! Divides the memory of a worker's encoded caches between resident entries and buffered changes.

use std::collections::BTreeMap;

use super::encoded_cache::{CacheSize, MergeCounts};

/// The memory limits of all encoded caches of a worker together.
#[derive(Clone, Copy)]
pub struct CacheLimits {
    pub total_bytes: usize,
    /// The limit for the resident ranges. The remainder buffers changes.
    pub resident_bytes: usize,
}

/// The current sizes of a worker's encoded caches, and statistics on the recent writes to them.
#[derive(Default)]
pub struct CacheSizing {
    /// The size of each cache, by table id.
    sizes: BTreeMap<u16, CacheSize>,
    /// A decaying maximum of the memory that one write has added. The next write is expected to add as much.
    expected_growth_bytes: usize,
    /// The number of recently written entries. Older writes decay by half with each new write.
    recent_writes: MergeCounts,
    /// A decaying maximum of the size of the buffered changes at the time of a flush.
    buffered_bytes_at_flush: usize,
}

impl CacheSizing {
    pub fn set_size(&mut self, table_id: u16, size: CacheSize) {
        self.sizes.insert(table_id, size);
    }

    pub fn total_bytes(&self) -> usize {
        self.sizes.values().map(|size| size.resident_bytes + size.buffered_bytes).sum()
    }

    pub fn resident_bytes(&self) -> usize {
        self.sizes.values().map(|size| size.resident_bytes).sum()
    }

    pub fn expected_growth_bytes(&self) -> usize {
        self.expected_growth_bytes
    }

    /// Returns the id of the table with the largest resident range in bytes.
    pub fn find_largest_cache(&self) -> Option<u16> {
        self.sizes.iter().max_by_key(|(_, size)| size.resident_bytes).map(|(table_id, _)| *table_id)
    }

    /// Records a write of `counts` entries, before which the caches had a total size of `previous_total_bytes`.
    pub fn record_write(&mut self, previous_total_bytes: usize, counts: MergeCounts) {
        let growth_bytes = self.total_bytes().saturating_sub(previous_total_bytes);
        self.expected_growth_bytes = growth_bytes.max(self.expected_growth_bytes / 2);
        self.recent_writes = MergeCounts {
            entry_count: self.recent_writes.entry_count / 2 + counts.entry_count,
            buffered_count: self.recent_writes.buffered_count / 2 + counts.buffered_count,
        };
    }

    /// Records that a flush starts.
    pub fn record_flush(&mut self) {
        let buffered_bytes = self.total_bytes() - self.resident_bytes();
        let decayed_bytes = self.buffered_bytes_at_flush - self.buffered_bytes_at_flush / 4;
        self.buffered_bytes_at_flush = buffered_bytes.max(decayed_bytes);
    }

    /// Divides `total_bytes` between the resident ranges and the buffered changes.
    ///
    /// If all writes are above the resident ranges, the buffer may use half of the memory, so that flushes produce
    /// large files. It is never much larger than what has accumulated between recent flushes, because every checkpoint
    /// flushes it.
    pub fn compute_limits(&self, total_bytes: usize) -> CacheLimits {
        // The fraction of writes that were buffered, in units of 1/64.
        let buffered_fraction = 64 * self.recent_writes.buffered_count / self.recent_writes.entry_count.max(1);
        let max_buffer_bytes = total_bytes / 2 / 64 * buffered_fraction;
        let needed_buffer_bytes = self.buffered_bytes_at_flush + self.buffered_bytes_at_flush / 4;
        let buffer_bytes = max_buffer_bytes.min(needed_buffer_bytes) + self.expected_growth_bytes;
        CacheLimits { total_bytes, resident_bytes: total_bytes.saturating_sub(buffer_bytes).max(total_bytes / 4) }
    }

    /// Returns by how much the resident ranges can grow within `limits`, if `reserved_bytes` of the total stay free.
    pub fn compute_free_bytes(&self, limits: CacheLimits, reserved_bytes: usize) -> usize {
        let free_resident_bytes = limits.resident_bytes.saturating_sub(self.resident_bytes());
        free_resident_bytes.min(limits.total_bytes.saturating_sub(self.total_bytes() + reserved_bytes))
    }
}
