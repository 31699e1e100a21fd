//! Scans a whole table incrementally: first its slots, and then its backing store.

use super::slots::Table;
use crate::error::Result;
use crate::state::key::{self, Data, Key, KeyHash};

/// The position of a scan.
pub enum ScanCursor {
    /// The slots below this index have not been visited. The scan runs downward, so that it skips no slot when a
    /// compaction moves slots to lower indexes.
    Memory(usize),
    /// The entries of the backing store from this storage key on have not been visited.
    BackingStore(Vec<u8>),
    Finished,
}

impl ScanCursor {
    /// The cursor of a new scan.
    pub const START: Self = Self::Memory(usize::MAX);
}

impl<K: Key, V: Data> Table<K, V> {
    /// Advances `cursor` by up to `limit` entries, and returns the keys whose values satisfy `predicate`.
    ///
    /// A value in the backing store may be stale, so the caller must read each key again before it acts on the value.
    pub fn scan_keys(
        &self,
        cursor: &mut ScanCursor,
        limit: usize,
        predicate: impl Fn(&V) -> bool,
    ) -> Result<Vec<(KeyHash, K)>> {
        let mut matching_keys = Vec::new();
        *cursor = match (&*cursor, self.backing_store_if_partial()) {
            (ScanCursor::Memory(end), store) => {
                let end = self.slots.len().min(*end);
                let start = end.saturating_sub(limit);
                let matching_slots = (start..end).filter(|slot| self.slots[*slot].1.as_ref().is_some_and(&predicate));
                matching_keys.extend(matching_slots.map(|slot| (self.hashes[slot], self.slots[slot].0.clone())));
                match (start, store) {
                    (0, None) => ScanCursor::Finished,
                    (0, Some(_)) => ScanCursor::BackingStore(Vec::new()),
                    _ => ScanCursor::Memory(start),
                }
            }
            (ScanCursor::BackingStore(start_key), Some(store)) => {
                let next_key = store.scan(self.id, start_key, limit, &mut |storage_key, encoded_value| {
                    if predicate(&self.decode_value(encoded_value)?) {
                        let (_, hash, encoded_key) = key::split_storage_key(storage_key)?;
                        matching_keys.push((hash, self.decode_key(encoded_key)?));
                    }
                    Ok(())
                })?;
                next_key.map_or(ScanCursor::Finished, ScanCursor::BackingStore)
            }
            _ => ScanCursor::Finished,
        };
        Ok(matching_keys)
    }
}
