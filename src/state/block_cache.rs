//! RocksDB's block cache, which the databases of all workers in a process share.

use parking_lot::Mutex;
use rocksdb::Cache;

/// An LRU block cache whose capacity each worker adjusts by its own contribution.
pub struct SharedBlockCache {
    pub cache: Cache,
    capacity_bytes: Mutex<usize>,
}

impl SharedBlockCache {
    pub fn new(capacity_bytes: usize) -> Self {
        Self { cache: Cache::new_lru_cache(capacity_bytes), capacity_bytes: Mutex::new(capacity_bytes) }
    }

    /// Changes one worker's contribution to the capacity from `old_bytes` to `new_bytes`.
    pub fn adjust_capacity(&self, old_bytes: usize, new_bytes: usize) {
        let mut capacity_bytes = self.capacity_bytes.lock();
        *capacity_bytes = *capacity_bytes - old_bytes + new_bytes;
        self.cache.clone().set_capacity(*capacity_bytes);
    }
}
