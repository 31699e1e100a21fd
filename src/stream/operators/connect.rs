//! Operators with two inputs of different types.

use crate::state::Key;
use crate::stream::join_side::Side;
use crate::stream::process::{Process, ProcessContext};
use crate::stream::{Emitter, KeyedStream, Stream};

/// Two streams of different record types, created by [`Stream::connect`].
///
/// Either both streams must have timestamps, or neither.
///
/// ```
/// # use stream_job::prelude::*;
/// fn merge_transactions(deposits: Stream<u32>, withdrawals: Stream<u16>) -> Stream<i64> {
///     deposits.connect(withdrawals).map(i64::from, |amount| -i64::from(amount))
/// }
/// ```
#[must_use = "the records of a stream without a sink are dropped"]
pub struct ConnectedStreams<A, B> {
    first: Stream<A>,
    second: Stream<B>,
}

impl<A: Send + 'static> Stream<A> {
    /// Connects this stream with one of another record type.
    ///
    /// To share state between the two, call `key_by` on both and then [`KeyedStream::connect`].
    pub fn connect<B>(self, other: Stream<B>) -> ConnectedStreams<A, B> {
        ConnectedStreams { first: self, second: other }
    }
}

impl<A: Send + 'static, B: Send + 'static> ConnectedStreams<A, B> {
    /// Transforms the first stream with `map_first` and the second with `map_second`, and merges the results.
    #[doc(alias = "CoMapFunction")]
    pub fn map<U: Send + 'static>(
        self,
        map_first: impl Fn(A) -> U + Send + Sync + 'static,
        map_second: impl Fn(B) -> U + Send + Sync + 'static,
    ) -> Stream<U> {
        self.first.map(map_first).merge_streams("connect", self.second.map(map_second))
    }

    /// Like [`map`](Self::map), but each function can emit any number of records.
    #[doc(alias = "CoFlatMapFunction")]
    pub fn flat_map<U: Send + 'static>(
        self,
        map_first: impl Fn(A, &mut Emitter<U>) + Send + Sync + 'static,
        map_second: impl Fn(B, &mut Emitter<U>) + Send + Sync + 'static,
    ) -> Stream<U> {
        self.first.flat_map(map_first).merge_streams("connect", self.second.flat_map(map_second))
    }
}

/// Two keyed streams with the same key type, created by [`KeyedStream::connect`].
///
/// ```
/// # use stream_job::prelude::*;
/// /// Drops the messages of muted users.
/// fn drop_muted(messages: KeyedStream<u64, Text>, mutes: KeyedStream<u64, bool>) -> Stream<Text> {
///     let mut process = messages.connect(mutes).process("drop-muted");
///     let muted = process.value_state("muted");
///     process.process_elements(
///         move |message, ctx, out| {
///             if muted.value(ctx) != Some(true) {
///                 out.push(message);
///             }
///         },
///         move |is_muted, ctx, _out| muted.update(ctx, is_muted),
///     )
/// }
/// ```
#[must_use = "the records of a stream without a sink are dropped"]
pub struct ConnectedKeyedStreams<K, A, B> {
    pub(super) merged: KeyedStream<K, Side<A, B>>,
    /// The indexes of the sources that feed an input without timestamps.
    untimed_sources: Vec<usize>,
}

impl<K: Key, A: Send + 'static> KeyedStream<K, A> {
    /// Connects this stream with another that has the same key type, so that one process function can handle both.
    pub fn connect<B: Send + 'static>(self, other: KeyedStream<K, B>) -> ConnectedKeyedStreams<K, A, B> {
        let [left, right] = self.tag_sides(other);
        let untimed_sources = [&left.port.properties, &right.port.properties]
            .into_iter()
            .filter(|properties| properties.watermark_index.is_none())
            .flat_map(|properties| properties.sources.clone())
            .collect();
        // One input may lack timestamps: each batch comes from a single input, and `process` assigns a timestamp to
        // all of its output.
        let records = left.merge_streams_unchecked("connect", right);
        ConnectedKeyedStreams { merged: KeyedStream { records }, untimed_sources }
    }
}

impl<K: Key, A: Send + 'static, B: Send + 'static> ConnectedKeyedStreams<K, A, B> {
    /// Starts to define a process function whose state and timers both streams share. Complete it with
    /// [`process_elements`](Process::process_elements). `name` identifies its state and timers in checkpoints.
    ///
    /// The operator's watermark is the minimum of the two inputs' watermarks. An input without timestamps does not
    /// hold it back.
    #[doc(alias("KeyedCoProcessFunction", "CoProcessFunction"))]
    pub fn process<U: Send + 'static>(self, name: &str) -> Process<K, Side<A, B>, U> {
        self.merged.process_with_untimed_sources(name, self.untimed_sources)
    }
}

impl<K: Key, A: Send + 'static, B: Send + 'static, U: Send + 'static> Process<K, Side<A, B>, U> {
    /// Completes a process function with two inputs. `process_first` is called for each record of the first stream,
    /// and `process_second` for each record of the second.
    ///
    /// Returns the stream of the records that these functions and the timer function emit.
    #[doc(alias("processElement1", "processElement2"))]
    pub fn process_elements(
        self,
        process_first: impl Fn(A, &ProcessContext<'_, K>, &mut Emitter<U>) + Send + Sync + 'static,
        process_second: impl Fn(B, &ProcessContext<'_, K>, &mut Emitter<U>) + Send + Sync + 'static,
    ) -> Stream<U> {
        self.process_element(move |record, ctx, out| match record {
            Side::Left(record) => process_first(record, ctx, out),
            Side::Right(record) => process_second(record, ctx, out),
        })
    }
}
