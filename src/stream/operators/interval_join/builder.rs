//! The public types that define an interval join.

use std::sync::Arc;

use super::operator::{IntervalJoinOperator, JoinBuffer};
use crate::dataflow::Port;
use crate::state::{Data, Key, ValueLayout};
use crate::stream::join_side::{Side, TaggedUnionStream};
use crate::stream::late_records::LateRecordHandler;
use crate::stream::{Emitter, KeyedStream, Stream};

/// An interval join whose bounds are not set yet, created by [`KeyedStream::interval_join`].
///
/// ```
/// # use stream_job::prelude::*;
/// /// Pairs each ad that a user saw with each purchase that the user made in the next ten minutes.
/// fn find_conversions(ads: KeyedStream<u64, Text>, purchases: KeyedStream<u64, u32>) -> Stream<(Text, u32)> {
///     ads.interval_join(purchases)
///         .between(0, 600_000)
///         .process("conversions", |ad, cents, out| out.push((ad.clone(), *cents)))
/// }
/// ```
#[must_use = "an interval join needs bounds; call `between`"]
pub struct IntervalJoin<K, A, B> {
    input: TaggedUnionStream<K, A, B>,
}

/// An interval join with its bounds, created by [`IntervalJoin::between`].
///
/// See [`IntervalJoin`] for an example.
#[must_use = "an interval join does nothing until `process` is called"]
pub struct IntervalJoined<K, A, B> {
    input: TaggedUnionStream<K, A, B>,
    node_index: usize,
    lower_bound_millis: i64,
    upper_bound_millis: i64,
    is_lower_bound_exclusive: bool,
    is_upper_bound_exclusive: bool,
    late_port: Option<Port>,
}

impl<K: Key, A: Data> KeyedStream<K, A> {
    /// Joins each record with the records of `other` that have the same key and a timestamp within given bounds of its
    /// own. It is an inner join, and both streams must have timestamps.
    pub fn interval_join<B: Data>(self, other: KeyedStream<K, B>) -> IntervalJoin<K, A, B> {
        if [&self.records.port, &other.records.port].iter().any(|port| port.properties.watermark_index.is_none()) {
            self.records.plan.borrow_mut().add_validation_error(
                "an interval join needs timestamps on both streams; \
                 call `assign_timestamps_and_watermarks` before `key_by`",
            );
        }
        IntervalJoin { input: self.connect(other).merged.records }
    }
}

impl<K: Key, A: Data, B: Data> IntervalJoin<K, A, B> {
    /// Sets the bounds, in milliseconds. Either may be negative. Two records are joined if their timestamps satisfy
    /// `left + lower_bound_millis <= right <= left + upper_bound_millis`.
    pub fn between(self, lower_bound_millis: i64, upper_bound_millis: i64) -> IntervalJoined<K, A, B> {
        let input = self.input;
        if lower_bound_millis > upper_bound_millis {
            input.plan.borrow_mut().add_validation_error(format!(
                "an interval join with `between({lower_bound_millis}, {upper_bound_millis})` matches no records; \
                 pass the lower bound first"
            ));
        }
        let node_index = input.plan.borrow_mut().add_node("interval join", None, &[&input.port]);
        IntervalJoined {
            input,
            node_index,
            lower_bound_millis,
            upper_bound_millis,
            is_lower_bound_exclusive: false,
            is_upper_bound_exclusive: false,
            late_port: None,
        }
    }
}

impl<K: Key, A: Data, B: Data> IntervalJoined<K, A, B> {
    /// Makes the lower bound exclusive. By default it is inclusive.
    pub fn lower_bound_exclusive(self) -> Self {
        Self { is_lower_bound_exclusive: true, ..self }
    }

    /// Makes the upper bound exclusive. By default it is inclusive.
    pub fn upper_bound_exclusive(self) -> Self {
        Self { is_upper_bound_exclusive: true, ..self }
    }

    /// Returns the join and a stream of the late records of both inputs.
    ///
    /// A record is late if its timestamp is less than the watermark. Late records are never joined.
    #[doc(alias("sideOutputLeftLateData", "sideOutputRightLateData"))]
    pub fn side_output_late_data(mut self) -> (Self, Stream<Side<A, B>>) {
        let plan = &self.input.plan;
        let port = plan.borrow_mut().add_port(self.node_index);
        if self.late_port.replace(port.clone()).is_some() {
            plan.borrow_mut().add_validation_error(
                "`side_output_late_data` is called twice on one interval join; call it once and `fork` the late stream",
            );
        }
        let late_stream = Stream::new(plan, port);
        (self, late_stream)
    }

    /// Calls `function` on each joined pair, and returns the records that it emits.
    ///
    /// Their timestamp is the later of the pair's two timestamps. `name` identifies the state in checkpoints.
    #[doc(alias = "ProcessJoinFunction")]
    pub fn process<U: Send + 'static>(
        self,
        name: &str,
        function: impl Fn(&A, &B, &mut Emitter<U>) + Send + Sync + 'static,
    ) -> Stream<U> {
        // From here on, both bounds are inclusive.
        let lower_bound = self.lower_bound_millis.saturating_add(self.is_lower_bound_exclusive.into());
        let upper_bound = self.upper_bound_millis.saturating_sub(self.is_upper_bound_exclusive.into());
        let mut plan = self.input.plan.borrow_mut();
        plan.nodes[self.node_index].name = Some(name.to_owned());

        // The kind is stored in checkpoints. It contains the bounds so that the state is not restored under wider ones,
        // which would need records that have already been evicted.
        let kind = format!("side of an interval join (from {lower_bound} ms to {upper_bound} ms)");
        let left_state_name = format!("{name}/left");
        let right_state_name = format!("{name}/right");
        plan.add_paged_state::<K>(&left_state_name, &kind, ValueLayout::of::<A>().in_time_series());
        plan.add_paged_state::<K>(&right_state_name, &kind, ValueLayout::of::<B>().in_time_series());

        let output = plan.add_port(self.node_index);
        let late_counter = plan.add_counter("late records", name);
        let input_id = self.input.port.id;
        let output_id = output.id;
        let late_port_id = self.late_port.map(|port| port.id);
        // `interval_join` has added a validation error if there is no watermark, so the default is never used.
        let watermark_index = output.properties.watermark_index.unwrap_or_default();
        let function = Arc::new(function);
        plan.set_build_fn(self.node_index, move |builder| {
            let late_port = late_port_id.map(|port_id| builder.output_port(port_id));
            let state = &mut builder.state;
            let operator = IntervalJoinOperator::<K, A, B, U>::new(
                JoinBuffer::open(state, &left_state_name, lower_bound, upper_bound)?,
                JoinBuffer::open(state, &right_state_name, upper_bound.saturating_neg(), lower_bound.saturating_neg())?,
                watermark_index,
                LateRecordHandler::new(Arc::clone(&late_counter), late_port),
                builder.output_port(output_id),
            );
            let operator = builder.add_operator(operator);
            let function = Arc::clone(&function);
            builder.connect(input_id, move |batch| operator.borrow_mut().process_batch(batch, &*function));
            Ok(())
        });
        Stream::new(&self.input.plan, output)
    }
}
