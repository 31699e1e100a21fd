//! Reads and decodes the entries of a table's backing store.

use std::rc::Rc;

use super::backing_store::BackingStore;
use super::flags::IN_BACKEND;
use super::slots::Table;
use crate::error::{Error, Result};
use crate::state::key::{self, Data, Key, KeyHash};

/// The assumed average size of a storage key, for reserving capacity.
const TYPICAL_KEY_BYTES: usize = 32;

impl<K: Key, V: Data> Table<K, V> {
    /// Returns the backing store if it may have entries that are not in memory.
    #[inline]
    pub(super) fn backing_store_if_partial(&self) -> Option<&Rc<dyn BackingStore>> {
        self.backing_store.as_ref().filter(|_| self.is_partial)
    }

    /// Calls `read` with the value of `key`, without caching a value that is read from the backing store. Use it for
    /// scans over many values, which would otherwise evict the hot entries.
    pub fn peek<R>(&self, hash: KeyHash, key: &K, read: impl FnOnce(Option<&V>) -> R) -> Result<R> {
        if let Some(slot) = self.find_slot(hash, key) {
            return Ok(read(self.slots[slot].1.as_ref()));
        }
        let mut value = None;
        if let Some(store) = self.backing_store_if_partial() {
            let mut storage_key = Vec::new();
            key::write_storage_key(self.id, hash, key, &mut storage_key)?;
            store.multi_get(self.id, &[&storage_key], &mut |_, encoded_value| {
                value = Some(self.decode_value(encoded_value)?);
                Ok(())
            })?;
        }
        Ok(read(value.as_ref()))
    }

    /// Visits every restored entry. An operator may call it only at its start, before it changes any entry.
    pub fn for_each_restored(&self, mut visit: impl FnMut(KeyHash, &K, &V)) -> Result<()> {
        let Some(store) = self.backing_store_if_partial() else {
            for (hash, (key, value)) in self.hashes.iter().zip(&self.slots) {
                if let Some(value) = value {
                    visit(*hash, key, value);
                }
            }
            return Ok(());
        };
        store.scan(self.id, &[], usize::MAX, &mut |storage_key, encoded_value| {
            let (_, hash, encoded_key) = key::split_storage_key(storage_key)?;
            visit(hash, &self.decode_key(encoded_key)?, &self.decode_value(encoded_value)?);
            Ok(())
        })?;
        Ok(())
    }

    /// Loads the values of all slots from `first_slot` on, with one batched read from the backing store.
    pub(super) fn load_slots_from(&mut self, first_slot: usize) -> Result<()> {
        let store = match self.backing_store_if_partial() {
            Some(store) if first_slot < self.slots.len() => Rc::clone(store),
            _ => return Ok(()),
        };
        let key_count = self.slots.len() - first_slot;
        let mut key_bytes = Vec::with_capacity(TYPICAL_KEY_BYTES * key_count);
        let mut key_ranges = Vec::with_capacity(key_count);
        for slot in first_slot..self.slots.len() {
            let start = key_bytes.len();
            key::write_storage_key(self.id, self.hashes[slot], &self.slots[slot].0, &mut key_bytes)?;
            key_ranges.push(start..key_bytes.len());
        }
        let storage_keys: Vec<&[u8]> = key_ranges.into_iter().map(|range| &key_bytes[range]).collect();
        store.multi_get(self.id, &storage_keys, &mut |key_index, encoded_value| {
            let slot = first_slot + key_index;
            self.slots[slot].1 = Some(self.decode_value(encoded_value)?);
            self.flags[slot] |= IN_BACKEND;
            Ok(())
        })
    }

    pub(super) fn decode_value(&self, encoded_value: &[u8]) -> Result<V> {
        rmp_serde::from_slice(encoded_value).map_err(|error| self.decode_error::<V>("value", &error).with_source(error))
    }

    pub(super) fn decode_key(&self, encoded_key: &[u8]) -> Result<K> {
        match postcard::take_from_bytes(encoded_key) {
            Ok((key, [])) => Ok(key),
            Ok(_) => Err(self.decode_error::<K>("key", &"it has trailing bytes")),
            Err(error) => Err(self.decode_error::<K>("key", &error).with_source(error)),
        }
    }

    /// Returns the error for a stored `part`, "key" or "value", that is not a valid `T`.
    fn decode_error<T>(&self, part: &str, reason: &dyn std::fmt::Display) -> Error {
        let expected_type = std::any::type_name::<T>();
        Error::checkpoint(format!("a stored {part} of the state `{}` is not a `{expected_type}`: {reason}", self.name))
    }
}
