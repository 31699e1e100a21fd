//! The tagged union through which two-input operators receive both of their inputs as one stream.

use serde::{Deserialize, Serialize};

use super::keyed_stream::KeyedRecord;
use super::{KeyedStream, Stream};
use crate::state::Key;

/// A record from one of the two inputs of a join, a co-group or a connected stream.
#[doc(alias("Either", "TaggedUnion"))]
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Side<A, B> {
    /// A record from the first input: the stream that the method was called on.
    Left(A),
    /// A record from the second input: the stream that was passed as the argument.
    Right(B),
}

/// A stream of keyed records, each tagged with the input that it came from.
pub(super) type TaggedUnionStream<K, A, B> = Stream<KeyedRecord<K, Side<A, B>>>;

impl<K: Key, A: Send + 'static> KeyedStream<K, A> {
    /// Wraps the records of `self` in [`Side::Left`] and those of `other` in [`Side::Right`], so that the two streams
    /// have the same type and can be merged.
    pub(super) fn tag_sides<B: Send + 'static>(self, other: KeyedStream<K, B>) -> [TaggedUnionStream<K, A, B>; 2] {
        let left = self.records.map(|(hash, key, record)| (hash, key, Side::Left(record)));
        let right = other.records.map(|(hash, key, record)| (hash, key, Side::Right(record)));
        [left, right]
    }
}
