//! The [`KeyedStream`] type.

use super::Stream;
use crate::state::KeyHash;

/// A record with its key and the key's hash. The hash selects both the worker and the slot in a state table.
pub(super) type KeyedRecord<K, T> = (KeyHash, K, T);

/// A stream that is partitioned by a key of type `K`, created by [`Stream::key_by`].
///
/// All records with the same key go to the same worker. State, timers and windows require a keyed stream. After the
/// first `key_by`, the records of each key are in the order that they had in their file or partition.
///
/// ```
/// # use stream_job::prelude::*;
/// fn count_words(words: Stream<Text>) -> Stream<(Text, u64)> {
///     let by_word: KeyedStream<Text, Text> = words.key_by(Text::clone);
///     by_word.fold("counts", |count: &mut u64, _word| *count += 1)
/// }
/// ```
#[must_use = "the records of a stream without a sink are dropped"]
pub struct KeyedStream<K, T> {
    pub(super) records: Stream<KeyedRecord<K, T>>,
}
