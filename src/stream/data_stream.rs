//! The [`Stream`] type, and the helpers with which operators add a node to the plan.

use std::cell::RefCell;
use std::marker::PhantomData;
use std::rc::Rc;

use crate::dataflow::{Batch, OutputPort, Plan, Port, TaskBuilder};
use crate::error::Result;

/// An unbounded sequence of records of type `T`, distributed over all workers. Flink calls it `DataStream`.
///
/// Each operator consumes the stream that it is called on and returns a new one. To use a stream twice, call
/// [`fork`](Self::fork).
///
/// ```
/// # use stream_job::prelude::*;
/// fn measure_lines(lines: Stream<Text>) -> Stream<usize> {
///     lines.filter(|line| !line.is_empty()).map(|line| line.len())
/// }
/// ```
#[doc(alias("DataStream", "SingleOutputStreamOperator"))]
#[must_use = "the records of a stream without a sink are dropped"]
pub struct Stream<T> {
    pub(crate) plan: Rc<RefCell<Plan>>,
    /// The output of the plan node that produces the records.
    pub(crate) port: Port,
    record_type: PhantomData<fn(T) -> T>,
}

impl<T: Send + 'static> Stream<T> {
    pub(crate) fn new(plan: &Rc<RefCell<Plan>>, port: Port) -> Self {
        Self { plan: Rc::clone(plan), port, record_type: PhantomData }
    }

    /// Adds a node that has this stream as its only input, and returns the node's output.
    ///
    /// Each worker calls `build_collector` to create the function that processes the input batches.
    pub(crate) fn add_unary_node<U: Send + 'static, C>(
        self,
        kind: &'static str,
        name: Option<&str>,
        build_collector: impl Fn(&mut TaskBuilder<'_>, OutputPort<U>) -> Result<C> + Send + Sync + 'static,
    ) -> Stream<U>
    where
        C: FnMut(&mut Batch<T>) -> Result<()> + 'static,
    {
        let mut plan = self.plan.borrow_mut();
        let node_index = plan.add_node(kind, name, &[&self.port]);
        let output = plan.add_port(node_index);
        let input_id = self.port.id;
        let output_id = output.id;
        plan.set_build_fn(node_index, move |builder| {
            let output_port = builder.output_port(output_id);
            let collector = build_collector(builder, output_port)?;
            builder.connect(input_id, collector);
            Ok(())
        });
        Stream::new(&self.plan, output)
    }

    /// Adds a stateless node that has this stream as its only input, and returns its main output and its side output.
    pub(crate) fn unary_with_side_output<U: Send + 'static, S: Send + 'static, C>(
        self,
        kind: &'static str,
        build_collector: impl Fn(OutputPort<U>, OutputPort<S>) -> C + Send + Sync + 'static,
    ) -> (Stream<U>, Stream<S>)
    where
        C: FnMut(&mut Batch<T>) -> Result<()> + 'static,
    {
        let mut plan = self.plan.borrow_mut();
        let node_index = plan.add_node(kind, None, &[&self.port]);
        let main_output = plan.add_port(node_index);
        let side_output = plan.add_port(node_index);
        let input_id = self.port.id;
        let main_output_id = main_output.id;
        let side_output_id = side_output.id;
        plan.set_build_fn(node_index, move |builder| {
            let collector = build_collector(builder.output_port(main_output_id), builder.output_port(side_output_id));
            builder.connect(input_id, collector);
            Ok(())
        });
        (Stream::new(&self.plan, main_output), Stream::new(&self.plan, side_output))
    }
}
