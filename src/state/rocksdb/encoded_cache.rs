//! The second-level cache of one table, which holds encoded entries in hash order.
//!
//! The cache is complete for the *resident range*, the hashes below a bound: a key in that range that is missing from
//! the cache is missing from the database too. Above the range, the cache only buffers dirty entries until a flush.

use std::ops::Range;

use super::cache_block::{BlockCursor, CacheBlock, CacheEntry};
use crate::error::Result;
use crate::state::table::{LookupVisitor, prefetch};

/// A larger block is split.
const MAX_BLOCK_BYTES: usize = 640;
/// The number of lookups whose cache misses overlap.
const LOOKUP_BATCH_KEY_COUNT: usize = 32;
const CACHE_LINE_BYTES: usize = 64;

/// The exclusive upper bound of all hashes. With this resident bound, the cache holds the whole table.
pub const HASH_SPACE_END: u64 = 1 << 32;

/// The encoded entries of one table that are in memory.
pub struct EncodedCache {
    /// The lowest hash that each block may hold. The first is 0.
    start_hashes: Vec<u32>,
    blocks: Vec<CacheBlock>,
    /// The exclusive end of the resident range.
    resident_bound: u64,
}

/// The memory use of a cache.
#[derive(Clone, Copy)]
pub struct CacheSize {
    /// The size of the blocks in the resident range.
    pub resident_bytes: usize,
    /// The size of the blocks above the resident range.
    pub buffered_bytes: usize,
}

/// The number of entries that were passed to [`EncodedCache::merge_entries`].
#[derive(Clone, Copy, Default)]
pub struct MergeCounts {
    pub entry_count: usize,
    /// The number of those entries that are above the resident range.
    pub buffered_count: usize,
}

impl EncodedCache {
    pub fn new(resident_bound: u64) -> Self {
        Self { start_hashes: vec![0], blocks: vec![CacheBlock::default()], resident_bound }
    }

    pub fn resident_bound(&self) -> u64 {
        self.resident_bound
    }

    pub fn is_dirty(&self) -> bool {
        self.blocks.iter().any(|block| block.is_dirty)
    }

    pub fn compute_size(&self) -> CacheSize {
        let sum_sizes = |blocks: &[CacheBlock]| blocks.iter().map(CacheBlock::size_bytes).sum();
        let (resident, buffered) = self.blocks.split_at(self.count_resident_blocks());
        CacheSize { resident_bytes: sum_sizes(resident), buffered_bytes: sum_sizes(buffered) }
    }

    fn count_resident_blocks(&self) -> usize {
        self.start_hashes.partition_point(|start_hash| u64::from(*start_hash) < self.resident_bound)
    }

    /// Returns the index of the block whose range contains `hash`.
    #[inline]
    fn find_block(&self, hash: u32) -> usize {
        self.start_hashes.partition_point(|start_hash| *start_hash <= hash) - 1
    }

    #[inline]
    fn iter_block(&self, block_index: usize) -> BlockCursor<'_> {
        BlockCursor { start_hash: self.start_hashes[block_index], remaining: &self.blocks[block_index].bytes }
    }

    #[inline]
    fn prefetch_block(&self, block_index: usize) {
        if let Some(block) = self.blocks.get(block_index) {
            block.bytes.iter().take(MAX_BLOCK_BYTES).step_by(CACHE_LINE_BYTES).for_each(|byte| prefetch(byte));
        }
    }

    /// Calls `on_found` for each of `storage_keys` that has a cached value. Returns the indexes of the keys that must
    /// be looked up in the database.
    pub fn multi_get(&self, storage_keys: &[&[u8]], on_found: &mut LookupVisitor<'_>) -> Result<Vec<usize>> {
        let mut missed_indexes = Vec::new();
        let mut block_indexes = [0; LOOKUP_BATCH_KEY_COUNT];
        for (batch_index, batch) in storage_keys.chunks(LOOKUP_BATCH_KEY_COUNT).enumerate() {
            let targets = || batch.iter().map(|storage_key| CacheEntry::from_storage_key(storage_key, None, false));
            for (block_index, target) in block_indexes.iter_mut().zip(targets()) {
                *block_index = self.find_block(target.hash);
                prefetch(&self.blocks[*block_index]);
            }
            for block_index in &block_indexes[..batch.len()] {
                self.prefetch_block(*block_index);
            }
            let key_indexes = batch_index * LOOKUP_BATCH_KEY_COUNT..;
            for (key_index, (block_index, target)) in key_indexes.zip(block_indexes.iter().zip(targets())) {
                match self.iter_block(*block_index).seek(&target) {
                    Some(CacheEntry { value: Some(value), .. }) => on_found(key_index, value)?,
                    None if u64::from(target.hash) >= self.resident_bound => missed_indexes.push(key_index),
                    _ => {}
                }
            }
        }
        Ok(missed_indexes)
    }

    /// Returns the entries from the storage key `start_key` on, in order.
    pub fn iter_from(&self, start_key: &[u8]) -> impl Iterator<Item = CacheEntry<'_>> {
        let target = CacheEntry::from_storage_key(start_key, None, false);
        let first_index = self.find_block(target.hash);
        let mut first_block = self.iter_block(first_index);
        first_block.seek(&target);
        first_block.chain((first_index + 1..self.blocks.len()).flat_map(|index| self.iter_block(index)))
    }

    /// Returns the dirty entries, in order.
    pub fn iter_dirty(&self) -> impl Iterator<Item = CacheEntry<'_>> {
        (0..self.blocks.len())
            .filter(|index| self.blocks[*index].is_dirty)
            .inspect(|index| self.prefetch_block(index + 2))
            .flat_map(|index| self.iter_block(index))
            .filter(|entry| entry.is_dirty)
    }

    /// Inserts sorted `entries`. A dirty entry replaces a cached entry with the same key, and a clean one does not.
    pub fn merge_entries<'a>(&mut self, entries: impl Iterator<Item = CacheEntry<'a>>) -> MergeCounts {
        let mut entries = entries.peekable();
        let mut counts = MergeCounts::default();
        let mut merged_bytes = Vec::new();
        let mut new_blocks = Vec::new();
        let mut index = 0;
        while let Some(hash) = entries.peek().map(|entry| entry.hash) {
            // Changes are usually so dense that the next one is in the next block, which avoids a binary search.
            if self.start_hashes.get(index + 1).is_some_and(|start_hash| *start_hash <= hash) {
                let skips_blocks = self.start_hashes.get(index + 2).is_some_and(|start_hash| *start_hash <= hash);
                index = if skips_blocks { self.find_block(hash) } else { index + 1 };
            }
            self.prefetch_block(index + 3);
            let end_hash = self.start_hashes.get(index + 1).map_or(HASH_SPACE_END, |next| u64::from(*next));
            let mut cached = self.iter_block(index);
            let start_hash = cached.start_hash;
            let mut is_dirty = self.blocks[index].is_dirty;
            merged_bytes.clear();
            while let Some(entry) = entries.next_if(|entry| u64::from(entry.hash) < end_hash) {
                let uncopied = cached.remaining;
                let is_buffered = u64::from(entry.hash) >= self.resident_bound;
                let is_cached = cached.seek(&entry).is_some();
                merged_bytes.extend_from_slice(&uncopied[..uncopied.len() - cached.remaining.len()]);
                counts.entry_count += 1;
                counts.buffered_count += usize::from(is_buffered);
                // In the resident range, a key that is not cached does not exist, so it needs no tombstone.
                let is_inserted = if is_cached { entry.is_dirty } else { entry.value.is_some() || is_buffered };
                if is_inserted {
                    entry.append_to_block(start_hash, &mut merged_bytes);
                    is_dirty |= entry.is_dirty;
                    if is_cached {
                        cached.next();
                    }
                }
            }
            merged_bytes.extend_from_slice(cached.remaining);
            let block_length = if merged_bytes.len() > MAX_BLOCK_BYTES {
                split_block(start_hash, &merged_bytes, &mut new_blocks)
            } else {
                merged_bytes.len()
            };
            self.blocks[index].set_bytes(&merged_bytes[..block_length]);
            self.blocks[index].is_dirty = is_dirty;
        }
        self.insert_blocks(new_blocks);
        counts
    }

    /// Inserts `new_blocks`, which are sorted by their start hashes, in one backward pass.
    fn insert_blocks(&mut self, mut new_blocks: Vec<(u32, CacheBlock)>) {
        let mut unmoved_count = self.blocks.len();
        let total_count = unmoved_count + new_blocks.len();
        self.start_hashes.resize(total_count, 0);
        self.blocks.resize_with(total_count, CacheBlock::default);
        while let Some((start_hash, block)) = new_blocks.pop() {
            while self.start_hashes[unmoved_count - 1] > start_hash {
                unmoved_count -= 1;
                self.start_hashes.swap(unmoved_count, unmoved_count + new_blocks.len() + 1);
                self.blocks.swap(unmoved_count, unmoved_count + new_blocks.len() + 1);
            }
            let index = unmoved_count + new_blocks.len();
            self.start_hashes[index] = start_hash;
            self.blocks[index] = block;
        }
    }

    /// Marks all entries as clean after a flush, and removes tombstones and entries above the resident range.
    pub fn mark_flushed(&mut self) {
        let resident_bound = self.resident_bound;
        let is_retained = |entry: &CacheEntry<'_>| entry.value.is_some() && u64::from(entry.hash) < resident_bound;
        for index in 0..self.blocks.len() {
            if self.blocks[index].is_dirty {
                self.prefetch_block(index + 2);
                self.blocks[index].retain(self.start_hashes[index], true, is_retained);
            }
        }
        self.remove_empty_blocks(0..self.blocks.len());
    }

    /// Shrinks the resident range by blocks of at least `excess_bytes` in total. Their clean entries are freed
    /// immediately, and their dirty entries by [`mark_flushed`](Self::mark_flushed).
    pub fn shrink_resident_range(&mut self, mut excess_bytes: usize) {
        let resident_count = self.count_resident_blocks();
        let mut index = resident_count;
        while index > 0 && excess_bytes > 0 {
            index -= 1;
            excess_bytes = excess_bytes.saturating_sub(self.blocks[index].size_bytes());
            self.resident_bound = self.start_hashes[index].into();
            self.blocks[index].retain(self.start_hashes[index], false, |entry| entry.is_dirty);
        }
        self.remove_empty_blocks(index..resident_count);
    }

    /// Extends the resident range to `new_bound`. `entries` must include all database entries in the added range.
    pub fn extend_resident_range<'a>(&mut self, entries: impl Iterator<Item = CacheEntry<'a>>, new_bound: u64) {
        self.merge_entries(entries.take_while(|entry| u64::from(entry.hash) < new_bound));
        self.resident_bound = new_bound;
    }

    /// Removes the empty blocks in `index_range`, except block 0. The preceding block inherits their hash ranges.
    fn remove_empty_blocks(&mut self, index_range: Range<usize>) {
        let first_index = index_range.start.max(1);
        let mut retained_count = first_index;
        for index in first_index..self.blocks.len() {
            if !index_range.contains(&index) || !self.blocks[index].bytes.is_empty() {
                self.start_hashes.swap(retained_count, index);
                self.blocks.swap(retained_count, index);
                retained_count += 1;
            }
        }
        self.start_hashes.truncate(retained_count);
        self.blocks.truncate(retained_count);
    }
}

/// Splits the oversized block `bytes`. Returns the length of the first part, and appends the other parts, with their
/// start hashes, to `new_blocks`.
fn split_block(start_hash: u32, bytes: &[u8], new_blocks: &mut Vec<(u32, CacheBlock)>) -> usize {
    let mut cursor = BlockCursor { start_hash, remaining: bytes };
    let mut last_hash = None;
    while !is_split_point(bytes.len() - cursor.remaining.len(), &cursor, last_hash) {
        last_hash = cursor.next().map(|entry| entry.hash);
    }
    let first_length = bytes.len() - cursor.remaining.len();
    let mut part_bytes = Vec::new();
    while let Some(part_start_hash) = cursor.peek_hash() {
        let mut is_dirty = false;
        part_bytes.clear();
        while !is_split_point(part_bytes.len(), &cursor, last_hash)
            && let Some(entry) = cursor.next()
        {
            entry.append_to_block(part_start_hash, &mut part_bytes);
            last_hash = Some(entry.hash);
            is_dirty |= entry.is_dirty;
        }
        new_blocks.push((part_start_hash, CacheBlock { bytes: part_bytes[..].into(), is_dirty }));
    }
    first_length
}

/// Returns whether a part of `part_length` bytes ends at `cursor`. Entries with equal hashes stay in one part, and a
/// split produces no tiny parts.
fn is_split_point(part_length: usize, cursor: &BlockCursor<'_>, last_hash: Option<u32>) -> bool {
    let are_both_parts_large = part_length >= MAX_BLOCK_BYTES / 2 && cursor.remaining.len() >= MAX_BLOCK_BYTES / 4;
    cursor.remaining.is_empty() || (are_both_parts_large && cursor.peek_hash() != last_hash)
}
