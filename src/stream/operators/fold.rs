//! The `fold` operator, and the stateful map that it shares with `reduce`.

use std::sync::Arc;

use crate::dataflow::Batch;
use crate::state::{Data, Key, ValueLayout};
use crate::stream::keyed_stream::KeyedRecord;
use crate::stream::{KeyedStream, Stream};

impl<K: Key, T: Data> KeyedStream<K, T> {
    /// Maintains a running aggregate for each key, and emits `(key, aggregate)` after every record.
    ///
    /// The aggregate starts as `S::default()`, and `update` adds each record to it. `name` identifies the state in
    /// checkpoints, like Flink's `uid`.
    ///
    /// ```
    /// # use stream_job::prelude::*;
    /// fn sum_by_customer(orders: Stream<(Text, u64)>) -> Stream<(Text, u64)> {
    ///     let by_customer = orders.key_by(|(customer, _)| customer.clone());
    ///     by_customer.fold("totals", |total: &mut u64, (_, cents)| *total += cents)
    /// }
    /// ```
    #[doc(alias("sum", "FoldFunction"))]
    pub fn fold<S: Data + Default + Clone>(
        self,
        name: &str,
        update: impl Fn(&mut S, T) + Send + Sync + 'static,
    ) -> Stream<(K, S)> {
        self.map_with_state("fold", name, move |state: &mut Option<S>, key, record| {
            let aggregate = state.get_or_insert_default();
            update(aggregate, record);
            (key, aggregate.clone())
        })
    }

    /// Transforms each record with `function`, which also receives the key and the key's state.
    ///
    /// `kind` is stored in checkpoints, and must match for the state to be restored.
    pub(super) fn map_with_state<S: Data, U: Send + 'static>(
        self,
        kind: &'static str,
        name: &str,
        function: impl Fn(&mut Option<S>, K, T) -> U + Send + Sync + 'static,
    ) -> Stream<U> {
        self.records.plan.borrow_mut().add_state::<K>(name, kind, ValueLayout::of::<S>());
        let state_name = name.to_owned();
        let function = Arc::new(function);
        self.records.add_unary_node(kind, Some(name), move |builder, output_port| {
            let table = builder.state.create_table::<K, S>(&state_name)?;
            let function = Arc::clone(&function);
            let mut output = Batch::default();
            let mut slot_indexes = Vec::new();
            Ok(move |input: &mut Batch<KeyedRecord<K, T>>| {
                let table = &mut *table.borrow_mut();
                table.locate_slots(input.records.iter().map(|(hash, key, _)| (*hash, key)), &mut slot_indexes)?;
                output.take_metadata(input);
                let records = input.records.drain(..).zip(&slot_indexes);
                output.records.extend(
                    records.map(|((_, key, record), slot_index)| function(table.entry_at(*slot_index), key, record)),
                );
                output_port.push(&mut output)
            })
        })
    }
}
