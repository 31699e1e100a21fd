//! A buffer of encoded changes, which a table passes to its backend.

use serde::Serialize;

use super::key::{self, Key, KeyHash};
use crate::error::{Error, Result};
use crate::serialization::{SerializationFormat, nesting, write_message_pack};

/// The maximum encoded size of one entry, that is, of its key and value together.
pub const MAX_ENTRY_BYTES: usize = 1 << 30;
/// The assumed average size of an entry, for reserving capacity.
const TYPICAL_ENTRY_BYTES: usize = 32;
/// The `value_length` of a deletion.
const TOMBSTONE_LENGTH: u32 = u32::MAX;

/// Encoded values and deletions, with each key at most once.
#[derive(Default)]
pub struct ChangeBuffer {
    /// The storage key and then the value of each entry.
    bytes: Vec<u8>,
    entries: Vec<EntryLocation>,
}

/// The position of one entry in [`ChangeBuffer::bytes`].
#[derive(Clone, Copy)]
struct EntryLocation {
    /// The first bytes of the storage key, which decide nearly every comparison.
    sort_prefix: u64,
    offset: usize,
    key_length: u32,
    value_length: u32,
}

impl EntryLocation {
    fn key<'a>(&self, bytes: &'a [u8]) -> &'a [u8] {
        &bytes[self.offset..][..self.key_length as usize]
    }

    fn value<'a>(&self, bytes: &'a [u8]) -> Option<&'a [u8]> {
        let value_offset = self.offset + self.key_length as usize;
        (self.value_length != TOMBSTONE_LENGTH).then(|| &bytes[value_offset..][..self.value_length as usize])
    }
}

impl ChangeBuffer {
    /// Encodes and adds the `value` of `key`, or its deletion if `value` is `None`.
    pub fn push<K: Key, V: Serialize>(
        &mut self,
        table_id: u16,
        hash: KeyHash,
        key: &K,
        value: Option<&V>,
    ) -> Result<()> {
        let offset = self.bytes.len();
        SerializationFormat::Key.check_round_trip(key).map_err(Error::job)?;
        key::write_storage_key(table_id, hash, key, &mut self.bytes)?;
        let key_end = self.bytes.len();
        if let Some(value) = value {
            write_message_pack(value, &mut self.bytes).map_err(Error::job)?;
            nesting::check_depth(&self.bytes[key_end..])?;
        }
        if self.bytes.len() - offset > MAX_ENTRY_BYTES {
            return Err(Error::input("the state of one key exceeds the limit of 1 GiB; spread it over more keys"));
        }
        self.finish_entry(offset, key_end, value.is_some());
        Ok(())
    }

    /// Adds an entry that is already encoded.
    #[cfg(feature = "rocksdb")]
    pub fn push_encoded(&mut self, storage_key: &[u8], value: &[u8]) {
        let offset = self.bytes.len();
        self.bytes.extend_from_slice(storage_key);
        self.bytes.extend_from_slice(value);
        self.finish_entry(offset, offset + storage_key.len(), true);
    }

    /// Records the location of the entry that extends from `offset` to the end of `bytes`.
    #[inline]
    fn finish_entry(&mut self, offset: usize, key_end: usize, has_value: bool) {
        self.entries.push(EntryLocation {
            sort_prefix: key::sort_prefix(&self.bytes[offset..key_end]),
            offset,
            key_length: (key_end - offset) as u32,
            value_length: if has_value { (self.bytes.len() - key_end) as u32 } else { TOMBSTONE_LENGTH },
        });
    }

    /// Moves all entries of `other` to this buffer.
    pub fn append(&mut self, other: &mut Self) {
        let base_offset = self.bytes.len();
        let relocate = |entry: EntryLocation| EntryLocation { offset: base_offset + entry.offset, ..entry };
        self.entries.extend(other.entries.drain(..).map(relocate));
        self.bytes.append(&mut other.bytes);
    }

    /// Reserves capacity for about `entry_count` entries if the buffer is empty. Growth by doubling would leave freed
    /// allocations of the same total size behind.
    pub fn reserve_if_empty(&mut self, entry_count: usize) {
        if self.entries.is_empty() {
            self.entries.reserve(entry_count);
            self.bytes.reserve(entry_count * TYPICAL_ENTRY_BYTES);
        }
    }

    pub fn clear(&mut self) {
        self.bytes.clear();
        self.entries.clear();
    }

    /// Returns the memory that the entries occupy.
    #[inline]
    pub fn size_bytes(&self) -> usize {
        self.bytes.len() + self.entries.len() * size_of::<EntryLocation>()
    }

    /// Sorts the entries, and returns each storage key with its value, or with `None` for a deletion.
    pub fn iter_sorted(&mut self) -> impl Iterator<Item = (&[u8], Option<&[u8]>)> {
        let bytes = &self.bytes;
        // Sorting by an integer alone is branchless. Full keys are compared only where the prefixes are equal.
        self.entries.sort_unstable_by_key(|entry| entry.sort_prefix);
        for ties in self.entries.chunk_by_mut(|left, right| left.sort_prefix == right.sort_prefix) {
            if ties.len() > 1 {
                ties.sort_unstable_by_key(|entry| entry.key(bytes));
            }
        }
        self.entries.iter().map(|entry| (entry.key(bytes), entry.value(bytes)))
    }
}
