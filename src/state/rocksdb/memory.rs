//! Divides the `rocksdb.memory` setting among the tables, the encoded caches and RocksDB's block cache.

use std::sync::Arc;

use crate::state::block_cache::SharedBlockCache;
use crate::state::context::StateContext;

/// The percentage that is reserved for the deserialized values in the tables.
const TABLE_MEMORY_PERCENT: u64 = 10;
/// The percentage for the encoded caches and the block cache together. The remainder is for writing and compacting
/// files.
pub const CACHE_MEMORY_PERCENT: u64 = 82;
/// The percentage that is reserved for the block cache. It is a part of [`CACHE_MEMORY_PERCENT`].
const MIN_BLOCK_CACHE_PERCENT: u64 = 2;
/// The memory that a worker needs for sorting changes and for file I/O, even with a small budget.
const WORKING_MEMORY_BYTES: usize = 7 << 20;

/// Returns the block cache of the process, and creates it on first use.
pub fn get_block_cache(context: &StateContext) -> &SharedBlockCache {
    context.block_cache.get_or_init(|| {
        SharedBlockCache::new(compute_worker_bytes(context, MIN_BLOCK_CACHE_PERCENT) * context.local_worker_count)
    })
}

/// Returns one worker's part of `percent` of the memory budget.
pub fn compute_worker_bytes(context: &StateContext, percent: u64) -> usize {
    let process_bytes = usize::try_from(context.policy.rocksdb.memory_bytes / 100 * percent).unwrap_or(usize::MAX);
    process_bytes / context.local_worker_count
}

/// One worker's memory for its encoded caches and for RocksDB's index and filter blocks.
pub struct MemoryQuota {
    context: Arc<StateContext>,
    /// The capacity that this worker has added to the shared block cache.
    block_cache_bytes: usize,
}

impl MemoryQuota {
    pub fn new(context: &Arc<StateContext>) -> Self {
        Self { context: Arc::clone(context), block_cache_bytes: 0 }
    }

    /// Returns the memory budget of the worker's tables: their reserved part, plus up to the same amount from
    /// `unused_cache_bytes`. The encoded caches have priority, because they hold more entries in each byte, and a miss
    /// there is far more expensive.
    pub fn compute_table_budget(&self, unused_cache_bytes: usize) -> usize {
        let reserved_bytes = compute_worker_bytes(&self.context, TABLE_MEMORY_PERCENT);
        reserved_bytes + reserved_bytes.min(unused_cache_bytes)
    }

    /// Assigns `index_bytes` to the block cache, up to two thirds of the quota. Returns the remainder, which is the
    /// limit for the encoded caches.
    pub fn reserve_index_memory(&mut self, index_bytes: usize) -> usize {
        let quota_bytes = compute_worker_bytes(&self.context, CACHE_MEMORY_PERCENT - MIN_BLOCK_CACHE_PERCENT);
        let available_bytes = quota_bytes - WORKING_MEMORY_BYTES.min(quota_bytes / 3);
        let block_cache_bytes = index_bytes.min(available_bytes / 3 * 2);
        if block_cache_bytes != self.block_cache_bytes {
            get_block_cache(&self.context).adjust_capacity(self.block_cache_bytes, block_cache_bytes);
            self.block_cache_bytes = block_cache_bytes;
        }
        available_bytes - block_cache_bytes
    }
}
