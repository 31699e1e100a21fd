//! Side outputs of process functions.

use std::any::Any;
use std::cell::RefCell;
use std::marker::PhantomData;

use super::builder::Process;
use super::context::ProcessContext;
use super::handle::{HandleId, impl_copy_for_handle};
use super::unwind::unwrap_or_throw;
use crate::dataflow::BufferedOutput;
use crate::state::Key;
use crate::stream::Stream;

/// Identifies a side output in [`ProcessContext::output`]. It is created by [`Process::side_output`], and is `Copy`, so
/// several closures can capture it.
///
/// ```
/// # use stream_job::prelude::*;
/// /// Returns the payments and the refunds.
/// fn split_by_sign(amounts: KeyedStream<u64, i64>) -> (Stream<i64>, Stream<u64>) {
///     let mut process = amounts.process("split");
///     let (refund_tag, refunds) = process.side_output();
///     let payments = process.process_element(move |amount, ctx, out| match amount {
///         ..0 => ctx.output(refund_tag, amount.unsigned_abs()),
///         _ => out.push(amount),
///     });
///     (payments, refunds)
/// }
/// ```
pub struct OutputTag<S> {
    id: HandleId,
    record_type: PhantomData<fn(S)>,
}
impl_copy_for_handle!(OutputTag<S;>);

impl<K: Key, T: Send + 'static, U: Send + 'static> Process<K, T, U> {
    /// Declares a side output with records of type `S`.
    ///
    /// Returns the tag to pass to [`ProcessContext::output`], and the stream of the side output's records. See
    /// [`OutputTag`] for an example.
    #[doc(alias = "getSideOutput")]
    pub fn side_output<S: Send + 'static>(&mut self) -> (OutputTag<S>, Stream<S>) {
        let port = self.input.plan.borrow_mut().add_port(self.node_index);
        let port_id = port.id;
        let id = HandleId { node_index: self.node_index, index: self.side_output_factories.len() };
        self.side_output_factories.push(Box::new(move |builder| {
            let output = BufferedOutput::new(builder.output_port::<S>(port_id));
            Box::new(RefCell::new(output))
        }));
        (OutputTag { id, record_type: PhantomData }, Stream::new(&self.input.plan, port))
    }
}

impl<K: Key> ProcessContext<'_, K> {
    /// Emits `record` to the side output that `tag` identifies.
    pub fn output<S: 'static>(&self, tag: OutputTag<S>, record: S) {
        let side_output: &RefCell<BufferedOutput<S>> =
            self.resolve_handle(tag.id, |index| Some(&**self.operator_state.side_outputs.get(index)? as &dyn Any));
        self.operator_state.track_output_timestamp(self.output_timestamp);
        unwrap_or_throw(side_output.borrow_mut().push(record, self.output_timestamp));
    }
}
