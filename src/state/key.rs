//! The hash, the key group and the storage encoding of a key.

use std::any::Any;
use std::ops::Range;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use crate::error::{Error, Result};
use crate::serialization::varint;
use crate::text::Text;

/// A type that can be sent between workers and stored in a checkpoint: any owned serde type.
pub trait Data: Serialize + DeserializeOwned + Send + 'static {}

impl<T: Serialize + DeserializeOwned + Send + 'static> Data for T {}

/// A type that state can be keyed by. Equal keys must serialize to equal bytes, which excludes `HashMap` and `HashSet`.
pub trait Key: Data + Eq + Clone {}

impl<T: Data + Eq + Clone> Key for T {}

/// The number of key groups. Each worker owns a contiguous range of them.
pub const KEY_GROUP_COUNT: u32 = 1 << 16;

/// The size of the table id and the hash, which precede the encoded key in a storage key.
pub const STORAGE_KEY_HEADER_BYTES: usize = 6;

/// Shorter encoded keys are zero-padded to this length, so that the hash function does not branch on their length.
const PADDED_KEY_BYTES: usize = 24;

/// The multiplier of Fibonacci hashing: 2^64 divided by the golden ratio.
const FIBONACCI_MULTIPLIER: u64 = 0x9e37_79b9_7f4a_7c15;

/// The hash of a key, which is the same in every build. The upper 16 bits are the key group.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct KeyHash(u32);

impl KeyHash {
    #[inline(always)]
    fn from_encoded_key(encoded_key: &[u8]) -> Self {
        Self((xxh3_64(encoded_key) >> 32) as u32)
    }

    /// Returns the index of the worker that owns the key.
    #[inline]
    pub fn worker_index(self, worker_count: usize) -> usize {
        (self.key_group() as usize * worker_count) >> 16
    }

    #[inline]
    pub fn to_bytes(self) -> [u8; 4] {
        self.0.to_le_bytes()
    }

    #[inline]
    pub fn from_bytes(bytes: [u8; 4]) -> Self {
        Self(u32::from_le_bytes(bytes))
    }

    /// Derives the hash of one of several entries that belong to this key, such as a page of its map. The result has
    /// the same key group, and applying the same `part_number` again restores the original hash.
    pub fn for_part(self, part_number: u64) -> Self {
        Self(self.0 ^ (part_number.wrapping_mul(FIBONACCI_MULTIPLIER) >> 48) as u32)
    }

    #[inline]
    pub(super) fn bits(self) -> u32 {
        self.0
    }

    #[inline]
    pub(super) fn key_group(self) -> u32 {
        self.0 >> 16
    }

    /// Mixes the bits for use in a hash table, because the keys of one worker have similar upper bits.
    #[inline]
    pub(super) fn mix_bits(self) -> u64 {
        u64::from(self.0).wrapping_mul(FIBONACCI_MULTIPLIER)
    }
}

/// Returns the key groups for which [`KeyHash::worker_index`] returns `worker_index`.
pub fn assign_key_groups(worker_index: usize, worker_count: usize) -> Range<u32> {
    let first_key_group = |index: usize| (index * KEY_GROUP_COUNT as usize).div_ceil(worker_count) as u32;
    first_key_group(worker_index)..first_key_group(worker_index + 1)
}

/// Computes the hash of a key: XXH3 of its padded postcard encoding.
#[derive(Default)]
pub struct KeyHasher {
    buffer: Vec<u8>,
}

impl KeyHasher {
    /// Returns the hash of `key`. Fails if `key` cannot be encoded.
    #[inline]
    pub fn hash<K: Key>(&mut self, key: &K) -> Result<KeyHash> {
        if let Some(padded) = encode_short_key(key) {
            return Ok(KeyHash::from_encoded_key(&padded));
        }
        self.buffer.clear();
        self.append_padded_key(key).map(|range| KeyHash::from_encoded_key(&self.buffer[range]))
    }

    /// Writes the hash of each key to the `KeyHash` that is paired with it.
    ///
    /// All keys are encoded before any is hashed, because a wide load that directly follows narrow stores to the same
    /// bytes causes a store-forwarding stall.
    #[inline]
    pub fn hash_each<'a, K: Key>(&mut self, keys: impl Iterator<Item = (&'a K, &'a mut KeyHash)>) -> Result<()> {
        let key_count = keys.size_hint().0;
        let mut pending = Vec::new();
        self.buffer.clear();
        for (key, hash) in keys {
            match encode_short_key(key) {
                Some(padded) => *hash = KeyHash::from_encoded_key(&padded),
                None => {
                    pending.reserve(if pending.is_empty() { key_count } else { 0 });
                    pending.push((hash, self.append_padded_key(key)?));
                }
            }
        }
        for (hash, range) in pending {
            *hash = KeyHash::from_encoded_key(&self.buffer[range]);
        }
        Ok(())
    }

    /// Appends the padded encoding of `key` to the buffer, and returns its range.
    #[inline(never)]
    fn append_padded_key<K: Key>(&mut self, key: &K) -> Result<Range<usize>> {
        let start = self.buffer.len();
        let padded_range = start..start + PADDED_KEY_BYTES;
        if as_str(key).is_none() {
            self.buffer.extend_from_slice(&[0; PADDED_KEY_BYTES]);
            if postcard::to_slice(key, &mut self.buffer[padded_range.clone()]).is_ok() {
                return Ok(padded_range);
            }
            self.buffer.truncate(start);
        }
        encode_key(key, &mut self.buffer)?;
        Ok(start..self.buffer.len())
    }
}

/// Returns the padded encoding of `key` if it is a short string or a common integer. The type checks are resolved at
/// compile time.
#[inline(always)]
fn encode_short_key(key: &dyn Any) -> Option<[u8; PADDED_KEY_BYTES]> {
    // An inline `Text` already has this layout in memory.
    let encode_string = |string: &String| {
        if string.len() < PADDED_KEY_BYTES { Text::from(string.as_str()).to_padded_bytes() } else { None }
    };
    key.downcast_ref()
        .and_then(Text::to_padded_bytes)
        .or_else(|| key.downcast_ref().and_then(encode_string))
        .or_else(|| encode_integer_key(key))
}

/// Returns the padded varint encoding of a `u64`, `u32` or `i64` that needs at most 8 bytes. It is computed in a
/// register, because byte-wise stores would stall the wider loads of the hash function.
#[inline]
fn encode_integer_key(key: &dyn Any) -> Option<[u8; PADDED_KEY_BYTES]> {
    let encode_zigzag = |number: &i64| ((number << 1) ^ (number >> 63)).cast_unsigned();
    let number = (key.downcast_ref().copied())
        .or_else(|| key.downcast_ref::<u32>().copied().map(u64::from))
        .or_else(|| key.downcast_ref().map(encode_zigzag))
        .filter(|number: &u64| *number < 1 << 56)?;
    // Each byte receives seven bits, and all bytes except the last have their top bit set.
    let halves = (number & 0x0fff_ffff) | ((number >> 28) << 32);
    let quarters = (halves & 0x0000_3fff_0000_3fff) | ((halves & 0x0fff_c000_0fff_c000) << 2);
    let bytes = (quarters & 0x007f_007f_007f_007f) | ((quarters & 0x3f80_3f80_3f80_3f80) << 1);
    let continuation_bits = 0x8080_8080_8080_8080 & ((1 << ((bytes | 1).ilog2() & !7)) - 1);
    let mut padded = [0; PADDED_KEY_BYTES];
    padded[..8].copy_from_slice(&(bytes | continuation_bits).to_le_bytes());
    Some(padded)
}

/// Returns the content of `key` if it is a `Text` or a `String`.
#[inline]
fn as_str(key: &dyn Any) -> Option<&str> {
    key.downcast_ref().map(Text::as_str).or_else(|| key.downcast_ref().map(String::as_str))
}

/// Appends the postcard encoding of `key` to `output`.
#[inline]
fn encode_key<K: Key>(key: &K, output: &mut Vec<u8>) -> Result<()> {
    if let Some(string) = as_str(key)
        && let Ok(length) = u32::try_from(string.len())
    {
        varint::write_u32(output, length);
        output.extend_from_slice(string.as_bytes());
        return Ok(());
    }
    postcard::to_extend(key, output).map_err(|error| {
        let type_name = std::any::type_name::<K>();
        let message =
            format!("`{type_name}` cannot be a key ({error}); use strings, numbers, tuples and plain structs");
        Error::settings(message).with_source(error)
    })
}

/// Appends the storage key of `key` to `output`. Both backends use this encoding.
#[inline]
pub fn write_storage_key<K: Key>(table_id: u16, hash: KeyHash, key: &K, output: &mut Vec<u8>) -> Result<()> {
    output.extend_from_slice(&table_id.to_be_bytes());
    output.extend_from_slice(&hash.0.to_be_bytes());
    encode_key(key, output)
}

/// Returns the first 8 bytes of `storage_key` as a big-endian number. Unequal prefixes are ordered like their keys.
#[inline]
pub fn sort_prefix(storage_key: &[u8]) -> u64 {
    let pad_with_zeros = || std::array::from_fn(|index| storage_key.get(index).copied().unwrap_or(0));
    u64::from_be_bytes(storage_key.first_chunk().copied().unwrap_or_else(pad_with_zeros))
}

/// Splits `storage_key` into the table id, the hash and the encoded key.
#[inline]
pub fn split_storage_key(storage_key: &[u8]) -> Result<(u16, KeyHash, &[u8])> {
    let ([id_high, id_low, hash @ ..], encoded_key) = storage_key
        .split_first_chunk::<STORAGE_KEY_HEADER_BYTES>()
        .ok_or_else(|| Error::checkpoint("a stored key is shorter than its header"))?;
    Ok((u16::from_be_bytes([*id_high, *id_low]), KeyHash(u32::from_be_bytes(*hash)), encoded_key))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keeps_hashes_stable_across_builds() {
        let mut hasher = KeyHasher::default();
        let hashes = [
            hasher.hash(&Text::from("order")).unwrap().0,
            hasher.hash(&"a key that is too long to be padded".to_owned()).unwrap().0,
            hasher.hash(&(7u64, -1i32)).unwrap().0,
        ];
        assert_eq!(hashes, [1_269_328_979, 3_465_363_834, 1_108_718_982]);
    }

    #[test]
    fn hashes_text_and_string_identically() {
        let mut hasher = KeyHasher::default();
        for length in 0..200 {
            let string: String = ('a'..='z').cycle().take(length).collect();
            assert_eq!(hasher.hash(&Text::from(string.as_str())).unwrap(), hasher.hash(&string).unwrap());
            // A one-element tuple has the same encoding, and does not take the fast path.
            assert_eq!(hasher.hash(&string).unwrap(), hasher.hash(&(string,)).unwrap());
        }
    }

    #[test]
    fn hashes_batch_like_single_keys() {
        let mut hasher = KeyHasher::default();
        let keys: Vec<(String,)> = (0..60).map(|index| ("k".repeat(index * 7 % 50),)).collect();
        let mut string_hashes = vec![KeyHash::default(); keys.len()];
        hasher.hash_each(keys.iter().map(|key| &key.0).zip(&mut string_hashes)).unwrap();
        assert_eq!(string_hashes, keys.iter().map(|key| hasher.hash(key).unwrap()).collect::<Vec<_>>());
        let mut tuple_hashes = vec![KeyHash::default(); keys.len()];
        hasher.hash_each(keys.iter().zip(&mut tuple_hashes)).unwrap();
        assert_eq!(tuple_hashes, string_hashes);
    }

    #[test]
    fn hashes_integers_like_their_postcard_encoding() {
        let mut hasher = KeyHasher::default();
        let mut random = fastrand::Rng::with_seed(1);
        let boundary_values = (0..64).flat_map(|bit| [(1 << bit) - 1, 1 << bit]);
        for number in boundary_values.chain((0..2000).map(|_| random.u64(..) >> random.u32(..64))) {
            let truncated = number as u32;
            let negated = (number as i64).wrapping_neg();
            assert_eq!(hasher.hash(&number).unwrap(), hasher.hash(&(number,)).unwrap());
            assert_eq!(hasher.hash(&truncated).unwrap(), hasher.hash(&(truncated,)).unwrap());
            assert_eq!(hasher.hash(&negated).unwrap(), hasher.hash(&(negated,)).unwrap());
        }
    }

    #[test]
    fn routes_each_key_group_to_its_assigned_worker() {
        for worker_count in [1, 2, 3, 7, 1024] {
            for key_group in 0..KEY_GROUP_COUNT {
                let worker_index = KeyHash(key_group << 16).worker_index(worker_count);
                assert!(assign_key_groups(worker_index, worker_count).contains(&key_group));
            }
        }
    }
}
