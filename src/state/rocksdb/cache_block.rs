//! A block of an encoded cache: a few entries of one table, packed in the order of their hashes and keys.
//!
//! An entry has a header of three LEB128 numbers, followed by the key and the value. The numbers are:
//!
//! 1. twice the key's length, plus one if the entry is dirty;
//! 2. the value's length plus one, or 0 for a tombstone;
//! 3. the entry's hash minus the block's start hash.

use crate::serialization::varint;
use crate::state::key;

/// The memory of a block besides its bytes: its start hash, its `CacheBlock`, and the allocator's metadata.
const BLOCK_OVERHEAD_BYTES: usize = 4 + size_of::<CacheBlock>() + 8;

/// A view of one entry.
#[derive(Clone, Copy)]
pub struct CacheEntry<'a> {
    pub hash: u32,
    /// The encoded key, without the table id and the hash.
    pub key: &'a [u8],
    /// `None` for a tombstone.
    pub value: Option<&'a [u8]>,
    /// Whether the entry has not been flushed to the database yet.
    pub is_dirty: bool,
}

impl<'a> CacheEntry<'a> {
    #[inline]
    pub fn from_storage_key(storage_key: &'a [u8], value: Option<&'a [u8]>, is_dirty: bool) -> Self {
        let key = storage_key.get(key::STORAGE_KEY_HEADER_BYTES..).unwrap_or_default();
        Self { hash: (key::sort_prefix(storage_key) >> 16) as u32, key, value, is_dirty }
    }

    /// Replaces the content of `output` with the entry's storage key.
    #[inline]
    pub fn write_storage_key(&self, table_id: u16, output: &mut Vec<u8>) {
        output.clear();
        output.extend_from_slice(&table_id.to_be_bytes());
        output.extend_from_slice(&self.hash.to_be_bytes());
        output.extend_from_slice(self.key);
    }

    /// Appends the entry to the bytes of a block that starts at `start_hash`.
    #[inline]
    pub fn append_to_block(&self, start_hash: u32, block_bytes: &mut Vec<u8>) {
        varint::write_u32(block_bytes, (self.key.len() as u32) << 1 | u32::from(self.is_dirty));
        varint::write_u32(block_bytes, self.value.map_or(0, |value| value.len() as u32 + 1));
        varint::write_u32(block_bytes, self.hash - start_hash);
        block_bytes.extend_from_slice(self.key);
        block_bytes.extend_from_slice(self.value.unwrap_or_default());
    }
}

/// The packed entries of one hash range.
#[derive(Default)]
pub struct CacheBlock {
    pub bytes: Box<[u8]>,
    /// Whether the block may have dirty entries.
    pub is_dirty: bool,
}

impl CacheBlock {
    /// Estimates the block's memory use. The allocator's size classes and partly filled pages add about a fifth.
    #[inline]
    pub fn size_bytes(&self) -> usize {
        self.bytes.len() + self.bytes.len() / 5 + BLOCK_OVERHEAD_BYTES
    }

    /// Replaces the block's bytes. It reuses the allocation if the length is unchanged.
    pub fn set_bytes(&mut self, bytes: &[u8]) {
        if bytes.len() == self.bytes.len() {
            self.bytes.copy_from_slice(bytes);
        } else {
            self.bytes = bytes.into();
        }
    }

    /// Keeps the entries that satisfy `predicate`. If `mark_clean` is set, it also clears their dirty bits.
    pub fn retain(&mut self, start_hash: u32, mark_clean: bool, predicate: impl Fn(&CacheEntry<'_>) -> bool) {
        let mut read_offset = 0;
        let mut write_offset = 0;
        loop {
            let mut cursor = BlockCursor { start_hash, remaining: &self.bytes[read_offset..] };
            let Some(is_retained) = cursor.next().map(|entry| predicate(&entry)) else { break };
            let entry_end = self.bytes.len() - cursor.remaining.len();
            if is_retained {
                // The dirty bit is the lowest bit of the entry's first byte.
                self.bytes[read_offset] &= !u8::from(mark_clean);
                if write_offset < read_offset {
                    self.bytes.copy_within(read_offset..entry_end, write_offset);
                }
                write_offset += entry_end - read_offset;
            }
            read_offset = entry_end;
        }
        if write_offset < self.bytes.len() {
            self.bytes = self.bytes[..write_offset].into();
        }
        self.is_dirty &= !mark_clean;
    }
}

/// A cursor over the entries of a block.
#[derive(Clone, Copy)]
pub struct BlockCursor<'a> {
    pub start_hash: u32,
    /// The bytes from the next entry on.
    pub remaining: &'a [u8],
}

impl<'a> BlockCursor<'a> {
    /// Skips the entries that sort before `target`. Returns the next entry, without consuming it, if it has the key of
    /// `target`.
    #[inline]
    pub fn seek(&mut self, target: &CacheEntry<'_>) -> Option<CacheEntry<'a>> {
        loop {
            let mut advanced = *self;
            let entry = advanced.next()?;
            if entry.hash >= target.hash {
                let order = entry.hash.cmp(&target.hash).then_with(|| entry.key.cmp(target.key));
                if order.is_ge() {
                    return order.is_eq().then_some(entry);
                }
            }
            *self = advanced;
        }
    }

    /// Returns the hash of the next entry without consuming it.
    #[inline]
    pub fn peek_hash(&self) -> Option<u32> {
        let mut advanced = *self;
        advanced.next().map(|entry| entry.hash)
    }
}

impl<'a> Iterator for BlockCursor<'a> {
    type Item = CacheEntry<'a>;

    #[inline(always)]
    fn next(&mut self) -> Option<CacheEntry<'a>> {
        let key_field = varint::read_u32(&mut self.remaining)?;
        let value_field = varint::read_u32(&mut self.remaining)?;
        let hash = self.start_hash + varint::read_u32(&mut self.remaining)?;
        let key = self.remaining.split_off(..key_field as usize >> 1)?;
        let value = self.remaining.split_off(..value_field.saturating_sub(1) as usize)?;
        Some(CacheEntry { hash, key, value: (value_field > 0).then_some(value), is_dirty: key_field & 1 == 1 })
    }
}
