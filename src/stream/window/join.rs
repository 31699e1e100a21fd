//! Window joins and co-groups. Each is a window over the tagged union of two streams, whose records are separated by
//! side when the window fires.

use std::time::Duration;

use super::output::WindowOutput;
use super::record_store::RecordStore;
use super::{TimeWindow, WindowAssigner, WindowedStream};
use crate::state::{Data, Key};
use crate::stream::join_side::Side;
use crate::stream::{Emitter, KeyedStream, Stream};

/// A window join whose windows are not set yet, created by [`KeyedStream::join`].
///
/// ```
/// # use std::time::Duration;
/// # use stream_job::prelude::*;
/// fn compute_margins(prices: KeyedStream<Text, i64>, costs: KeyedStream<Text, i64>) -> Stream<i64> {
///     let hours = TumblingEventTimeWindows::of(Duration::from_hours(1));
///     prices.join(costs).window(hours).apply("margins", |price, cost| price - cost)
/// }
/// ```
#[must_use = "a join needs windows; call `window`"]
pub struct JoinedStreams<K, A, B>(KeyedStream<K, Side<A, B>>);

/// A co-group whose windows are not set yet, created by [`KeyedStream::co_group`].
///
/// ```
/// # use std::time::Duration;
/// # use stream_job::prelude::*;
/// fn find_unpaid_orders(orders: KeyedStream<u64, Text>, payments: KeyedStream<u64, i64>) -> Stream<Text> {
///     let sessions = EventTimeSessionWindows::with_gap(Duration::from_mins(30));
///     orders.co_group(payments).window(sessions).apply("unpaid", |_id, _window, orders, payments, out| {
///         if payments.is_empty() {
///             out.extend(orders);
///         }
///     })
/// }
/// ```
#[must_use = "a co-group needs windows; call `window`"]
pub struct CoGroupedStreams<K, A, B>(KeyedStream<K, Side<A, B>>);

/// A window join with its windows, created by [`JoinedStreams::window`].
#[doc(alias = "WithWindow")]
#[must_use = "a join does nothing until `apply` is called"]
pub struct JoinedWindows<K, A, B>(WindowedStream<K, Side<A, B>>);

/// A co-group with its windows, created by [`CoGroupedStreams::window`].
#[doc(alias = "WithWindow")]
#[must_use = "a co-group does nothing until `apply` is called"]
pub struct CoGroupedWindows<K, A, B>(WindowedStream<K, Side<A, B>>);

impl<K: Key, A: Data + Clone> KeyedStream<K, A> {
    /// Joins each record with every record of `other` that has the same key and is in the same window. It is an inner
    /// join.
    ///
    /// Both streams are already keyed, so Flink's `where` and `equalTo` are not needed. See [`JoinedStreams`] for an
    /// example.
    #[doc(alias("where", "equalTo"))]
    pub fn join<B: Data + Clone>(self, other: KeyedStream<K, B>) -> JoinedStreams<K, A, B> {
        JoinedStreams(self.merge_join_inputs(other))
    }

    /// Groups the records of this stream and of `other` by key and window.
    ///
    /// A window fires even if only one stream has records in it, so this can implement an outer join. See
    /// [`CoGroupedStreams`] for an example.
    pub fn co_group<B: Data + Clone>(self, other: KeyedStream<K, B>) -> CoGroupedStreams<K, A, B> {
        CoGroupedStreams(self.merge_join_inputs(other))
    }

    fn merge_join_inputs<B: Data>(self, other: KeyedStream<K, B>) -> KeyedStream<K, Side<A, B>> {
        let [left, right] = self.tag_sides(other);
        KeyedStream { records: left.merge_streams("join", right) }
    }
}

impl<K: Key, A: Data + Clone, B: Data + Clone> JoinedStreams<K, A, B> {
    /// Sets the windows of the join. Event-time windows use the minimum of the two streams' watermarks.
    pub fn window(self, assigner: WindowAssigner) -> JoinedWindows<K, A, B> {
        JoinedWindows(self.0.window(assigner))
    }
}

impl<K: Key, A: Data + Clone, B: Data + Clone> CoGroupedStreams<K, A, B> {
    /// Sets the windows of the co-group. Event-time windows use the minimum of the two streams' watermarks.
    pub fn window(self, assigner: WindowAssigner) -> CoGroupedWindows<K, A, B> {
        CoGroupedWindows(self.0.window(assigner))
    }
}

/// Defines the methods for late data, which both builders delegate to their [`WindowedStream`].
macro_rules! define_late_data_methods {
    () => {
        /// Retains each window for `lateness` after it has fired, like [`WindowedStream::allowed_lateness`]. Each late
        /// firing processes all records of the window again.
        pub fn allowed_lateness(self, lateness: Duration) -> Self {
            Self(self.0.allowed_lateness(lateness))
        }

        /// Returns this builder and a stream of the late records of both inputs, like
        /// [`WindowedStream::side_output_late_data`].
        pub fn side_output_late_data(self) -> (Self, Stream<Side<A, B>>) {
            let (windows, late_stream) = self.0.side_output_late_data();
            (Self(windows), late_stream)
        }
    };
}

impl<K: Key, A: Data + Clone, B: Data + Clone> JoinedWindows<K, A, B> {
    define_late_data_methods!();

    /// When a window fires, calls `function` on each pair of a left and a right record, and emits the results.
    ///
    /// `name` identifies the state in checkpoints.
    #[doc(alias = "JoinFunction")]
    pub fn apply<U: Send + 'static>(
        self,
        name: &str,
        function: impl Fn(&A, &B) -> U + Send + Sync + 'static,
    ) -> Stream<U> {
        let result_fn = move |_: &K, _, records: Vec<Side<A, B>>, output: &mut WindowOutput<U>| {
            if !records.iter().any(|record| matches!(record, Side::Left(_))) {
                return Ok(());
            }
            let (left_records, right_records) = partition_by_side(records);
            for left in &left_records {
                for right in &right_records {
                    output.push(function(left, right))?;
                }
            }
            Ok(())
        };
        self.0.add_window_operator::<RecordStore<K, _>, U>("join", name, (), result_fn)
    }
}

impl<K: Key, A: Data + Clone, B: Data + Clone> CoGroupedWindows<K, A, B> {
    define_late_data_methods!();

    /// When a window fires, calls `function` with the key, the window, the left records and the right records.
    ///
    /// `name` identifies the state in checkpoints.
    #[doc(alias = "CoGroupFunction")]
    pub fn apply<U: Send + 'static>(
        self,
        name: &str,
        function: impl Fn(&K, TimeWindow, Vec<A>, Vec<B>, &mut Emitter<U>) + Send + Sync + 'static,
    ) -> Stream<U> {
        let result_fn = move |key: &K, window, records, output: &mut WindowOutput<U>| {
            let (left_records, right_records) = partition_by_side(records);
            output.emit_with(|out| function(key, window, left_records, right_records, out))
        };
        // A co-group stores the same state as a join, so the two have the same state kind.
        self.0.add_window_operator::<RecordStore<K, _>, U>("join", name, (), result_fn)
    }
}

fn partition_by_side<A, B>(records: Vec<Side<A, B>>) -> (Vec<A>, Vec<B>) {
    let mut left_records = Vec::new();
    let mut right_records = Vec::new();
    for record in records {
        match record {
            Side::Left(record) => left_records.push(record),
            Side::Right(record) => right_records.push(record),
        }
    }
    (left_records, right_records)
}
