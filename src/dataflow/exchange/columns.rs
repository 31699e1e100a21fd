//! A columnar representation of keyed records, with all their strings in one buffer.
//!
//! Between processes, it avoids serde's overhead for each string. Between threads, it avoids freeing memory that
//! another thread allocated, which costs several times more than a new allocation. All type checks are resolved at
//! compile time.

use std::any::{Any, TypeId};

use serde::{Deserialize, Serialize};

use super::codec::PackedRecords;
use crate::state::{Data, Key, KeyHash};
use crate::text::{StringBuffer, StringBufferReader, Text, as_heap_str};

/// A batch that has a longer string is moved to another thread instead of being copied.
const MAX_COPIED_STRING_BYTES: usize = 4096;

/// The `(hash, key, record)` tuples of one batch, stored by column.
#[derive(Serialize, Deserialize)]
pub struct KeyedColumns<K, T> {
    #[serde(with = "serde_bytes")]
    hashes: Vec<u8>,
    /// The keys and records that are strings, interleaved. Those of other types are in `keys` and `records`.
    strings: StringBuffer,
    keys: Vec<K>,
    records: Vec<T>,
}

#[inline(always)]
fn is_string<V: Any>() -> bool {
    [TypeId::of::<Text>(), TypeId::of::<String>()].contains(&TypeId::of::<V>())
}

/// Appends `value` to `strings` if it is a string, and otherwise to `column`.
#[inline(always)]
fn push_value<V: Any>(value: V, strings: &mut StringBuffer, column: &mut Vec<V>) {
    if let Some(text) = (&value as &dyn Any).downcast_ref::<Text>() {
        strings.push_text(text);
    } else if let Some(string) = (&value as &dyn Any).downcast_ref::<String>() {
        strings.push_str(string);
    } else {
        column.push(value);
    }
}

/// Takes the next value from `strings` if `V` is a string type, and otherwise from `column`.
#[inline(always)]
fn take_value<V: Any>(strings: &mut StringBufferReader<'_>, column: &mut impl Iterator<Item = V>) -> Option<V> {
    let mut value: Option<V> = None;
    if let Some(text) = (&mut value as &mut dyn Any).downcast_mut::<Option<Text>>() {
        *text = strings.take_text();
    } else if let Some(string) = (&mut value as &mut dyn Any).downcast_mut::<Option<String>>() {
        *string = strings.take_str().map(str::to_owned);
    } else {
        value = column.next();
    }
    value
}

impl<K: Key, T: Data> PackedRecords<(KeyHash, K, T)> for KeyedColumns<K, T> {
    fn is_faster_than_move(rows: &[(KeyHash, K, T)]) -> bool {
        let heap_bytes = |value: &dyn Any| as_heap_str(value).map_or(0, str::len);
        let max_heap_bytes = rows.iter().map(|(_, key, record)| heap_bytes(key).max(heap_bytes(record))).max();
        max_heap_bytes.is_some_and(|bytes| (1..=MAX_COPIED_STRING_BYTES).contains(&bytes))
    }

    fn pack(rows: &mut Vec<(KeyHash, K, T)>) -> Self {
        let row_count = rows.len();
        let hashes = rows.iter().map(|(hash, ..)| hash.to_bytes()).collect::<Vec<_>>().into_flattened();
        let mut strings = StringBuffer::with_capacity(if is_string::<K>() || is_string::<T>() { row_count } else { 0 });
        let mut keys = Vec::with_capacity(if is_string::<K>() { 0 } else { row_count });
        let mut records = Vec::with_capacity(if is_string::<T>() { 0 } else { row_count });
        for (_, key, record) in rows.drain(..) {
            let record_equals_key = is_string::<K>() && (&record as &dyn Any).downcast_ref() == Some(&key);
            push_value(key, &mut strings, &mut keys);
            if record_equals_key {
                strings.push_repeat_marker();
            } else {
                push_value(record, &mut strings, &mut records);
            }
        }
        Self { hashes, strings, keys, records }
    }

    fn unpack(mut self, rows: &mut Vec<(KeyHash, K, T)>) -> Option<()> {
        let mut strings = self.strings.create_reader()?;
        let mut keys = self.keys.into_iter();
        let mut records = self.records.into_iter();
        for hash in self.hashes.as_chunks().0 {
            let mut strings_from_key = strings;
            let key = take_value::<K>(&mut strings, &mut keys)?;
            let mut record = None::<T>;
            let record_equals_key = is_string::<K>() && is_string::<T>() && strings.take_repeat_marker();
            match ((&key as &dyn Any).downcast_ref::<Text>(), (&mut record as &mut dyn Any).downcast_mut()) {
                // A long `Text` record shares the allocation of its key.
                (Some(key), Some(record)) if record_equals_key => *record = Some(key.clone()),
                _ if record_equals_key => record = take_value(&mut strings_from_key, &mut records),
                _ => record = take_value(&mut strings, &mut records),
            }
            rows.push((KeyHash::from_bytes(*hash), key, record?));
        }
        Some(())
    }
}

#[cfg(test)]
mod tests {
    use std::fmt::Debug;

    use super::*;

    fn assert_round_trip<K: Key + Debug, T: Data + Clone + PartialEq + Debug>(
        to_key: fn(&str) -> K,
        to_record: fn(&str) -> T,
    ) {
        let mut random = fastrand::Rng::with_seed(1);
        for row_count in 0..60_u8 {
            let lengths = [0, 1, 12, 23, 24, 25, 128, 20_000];
            let mut generate_string = || ["a", "é", "\x19"][random.usize(..3)].repeat(lengths[random.usize(..8)]);
            let generate_row = |index| {
                (KeyHash::from_bytes([index, 1, 2, 3]), to_key(&generate_string()), to_record(&generate_string()))
            };
            let sent: Vec<_> = (0..row_count).map(generate_row).collect();
            let bytes = rmp_serde::to_vec_named(&KeyedColumns::pack(&mut sent.clone())).unwrap();
            let mut received = Vec::new();
            rmp_serde::from_slice::<KeyedColumns<K, T>>(&bytes).unwrap().unpack(&mut received).unwrap();
            assert_eq!(received, sent);
        }
    }

    #[test]
    fn preserves_rows_through_serialization() {
        let to_string = str::to_owned;
        let to_text = |string: &str| Text::from(string);
        assert_round_trip(to_string, to_string);
        assert_round_trip(to_text, to_text);
        assert_round_trip(to_string, to_text);
        assert_round_trip(to_text, to_string);
        assert_round_trip(str::len, to_string);
        assert_round_trip(str::len, str::len);
        assert_round_trip(to_text, |string| vec![string.to_owned()]);
    }

    #[test]
    fn unpacks_only_valid_utf8_from_corrupt_input() {
        let rows = ["é", "应用名", &"é".repeat(20)].map(|key| (KeyHash::default(), Text::from(key), Text::from("ü")));
        let bytes = rmp_serde::to_vec_named(&KeyedColumns::pack(&mut rows.to_vec())).unwrap();
        for offset in 0..bytes.len() {
            for byte in 0..=u8::MAX {
                let mut corrupt_bytes = bytes.clone();
                corrupt_bytes[offset] = byte;
                let mut received = Vec::new();
                if let Ok(columns) = rmp_serde::from_slice::<KeyedColumns<Text, Text>>(&corrupt_bytes) {
                    // Unpacking may fail. The rows that it produced before the failure must be valid too.
                    let _ = columns.unpack(&mut received);
                }
                for (_, key, record) in &received {
                    assert!(str::from_utf8(key.as_bytes()).is_ok() && str::from_utf8(record.as_bytes()).is_ok());
                }
            }
        }
    }
}
