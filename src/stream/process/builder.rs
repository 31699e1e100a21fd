//! The [`Process`] builder, which adds a process function to the plan.

use std::cell::{Cell, RefCell};
use std::sync::Arc;

use super::context::ProcessContext;
use super::handle::HandleId;
use super::operator::{ProcessOperator, TimerFn};
use super::operator_state::{AnySideOutput, OperatorState};
use super::storage::{AnyState, DeclaredState, StateStorage};
use super::ttl::TtlPolicy;
use super::unwind::throw_error;
use crate::dataflow::{Plan, TaskBuilder};
use crate::error::{Error, ErrorKind, Result};
use crate::state::{Key, ValueLayout};
use crate::stream::keyed_stream::KeyedRecord;
use crate::stream::timers::{Timer, TimerStore};
use crate::stream::{Emitter, Failed, KeyedStream, Stream};

/// The error type of fallible process functions. Any error converts to it with `?`, and a string with `.into()`.
pub type BoxError = Box<dyn std::error::Error + Send + Sync>;

/// Opens one state on one worker.
type StateFactory<K> = Box<dyn Fn(&mut TaskBuilder<'_>) -> Result<Box<dyn AnyState<K>>> + Send + Sync>;
/// Opens one side output on one worker.
type SideOutputFactory = Box<dyn Fn(&mut TaskBuilder<'_>) -> Box<dyn AnySideOutput> + Send + Sync>;

/// The builder of a process function with keys of type `K`, input records of type `T` and output records of type `U`.
/// It corresponds to Flink's `KeyedProcessFunction`.
///
/// [`KeyedStream::process`] creates it. Declare the state and side outputs, optionally call
/// [`on_timer`](Self::on_timer), and complete it with [`process_element`](Self::process_element).
///
/// ```
/// # use stream_job::prelude::*;
/// /// Emits each user who has been inactive for a minute.
/// fn find_inactive_users(visits: Stream<(Text, i64)>) -> Stream<Text> {
///     let mut process = visits.key_by(|(user, _)| user.clone()).process("inactive-users");
///     let deadline = process.value_state("deadline");
///     process
///         .on_timer(move |_timer, ctx, out| {
///             deadline.clear(ctx);
///             out.push(ctx.current_key().clone());
///         })
///         .process_element(move |(_, timestamp), ctx, _out| {
///             if let Some(previous_deadline) = deadline.value(ctx) {
///                 ctx.delete_event_time_timer(previous_deadline);
///             }
///             deadline.update(ctx, timestamp + 60_000);
///             ctx.register_event_time_timer(timestamp + 60_000);
///         })
/// }
/// ```
#[doc(alias("KeyedProcessFunction", "ProcessFunction"))]
#[must_use = "a process function does nothing until `process_element` is called"]
pub struct Process<K, T, U> {
    pub(super) input: Stream<KeyedRecord<K, T>>,
    pub(super) node_index: usize,
    pub(super) side_output_factories: Vec<SideOutputFactory>,
    name: Arc<str>,
    state_factories: Vec<StateFactory<K>>,
    timer_function: Option<Arc<TimerFn<K, U>>>,
}

impl<K: Key, T: Send + 'static> KeyedStream<K, T> {
    /// Starts to define a process function, which can use state, timers and side outputs.
    ///
    /// `name` identifies its state and timers in checkpoints, like Flink's `uid`. See [`Process`] for an example.
    pub fn process<U: Send + 'static>(self, name: &str) -> Process<K, T, U> {
        self.process_with_untimed_sources(name, Vec::new())
    }

    /// Starts to define a process function whose input also has records without timestamps, from `untimed_sources`.
    pub(crate) fn process_with_untimed_sources<U: Send + 'static>(
        self,
        name: &str,
        untimed_sources: Vec<usize>,
    ) -> Process<K, T, U> {
        let node_index = add_process_node(&self.records, name, untimed_sources);
        Process {
            input: self.records,
            node_index,
            side_output_factories: Vec::new(),
            name: name.into(),
            state_factories: Vec::new(),
            timer_function: None,
        }
    }
}

/// Adds the node and the timer tables of the process function `name` to the plan, and returns the node's index.
fn add_process_node<K: Key, T>(input: &Stream<KeyedRecord<K, T>>, name: &str, untimed_sources: Vec<usize>) -> usize {
    let mut plan = input.plan.borrow_mut();
    let node_index = plan.add_node("process", Some(name), &[&input.port]);
    // The output needs its own watermark. It is drained later than the input if `untimed_sources` end later, and up to
    // a higher timestamp if timers emit records beyond the input's.
    if let Some(input_watermark) = plan.nodes[node_index].properties.watermark_index {
        let output_watermark = plan.add_derived_watermark(format!("{name}/output"), input_watermark, untimed_sources);
        plan.nodes[node_index].properties.watermark_index = Some(output_watermark);
    }
    for table_name in format_timer_table_names(name) {
        plan.add_table::<K>(&table_name, name, "set of timers", ValueLayout::of::<()>());
    }
    // `process_element` replaces this build function.
    let error = Error::settings(format!("process `{name}` has no function; finish it with `process_element`"));
    plan.set_build_fn(node_index, move |_| Err(error.clone()));
    node_index
}

/// Returns the names of the tables for event-time and processing-time timers, in that order.
fn format_timer_table_names(operator_name: &str) -> [String; 2] {
    ["event-time", "processing-time"].map(|domain| format!("{operator_name}/timers/{domain}"))
}

impl<K: Key, T: Send + 'static, U: Send + 'static> Process<K, T, U> {
    /// Validates and adds the state `name`. `declare_tables` receives the qualified name, `operator/state`, and must
    /// add the state's tables to the plan.
    pub(super) fn add_state<S: StateStorage<K>, P: TtlPolicy>(
        &mut self,
        name: &str,
        ttl_policy: P,
        declare_tables: impl FnOnce(&mut Plan, &str),
    ) -> HandleId {
        let mut plan = self.input.plan.borrow_mut();
        let operator_name = &self.name;
        let qualified_name = format!("{operator_name}/{name}");
        plan.validate_name("state", name);
        if plan.states.iter().any(|state| state.name == qualified_name) {
            plan.add_validation_error(format!(
                "process `{operator_name}` has two states named `{name}`; use a unique name for each"
            ));
        }
        if ttl_policy.ttl().is_some_and(|ttl| ttl.millis == 0) {
            plan.add_validation_error(format!(
                "the state `{qualified_name}` would expire immediately; set a TTL of at least 1 ms"
            ));
        }
        declare_tables(&mut plan, &qualified_name);
        let id = HandleId { node_index: self.node_index, index: self.state_factories.len() };
        self.state_factories.push(Box::new(move |builder| {
            let storage = S::open(&mut builder.state, &qualified_name)?;
            Ok(Box::new(DeclaredState::new(&qualified_name, storage, ttl_policy)))
        }));
        id
    }

    /// Sets the function that is called when a timer fires. Timers fire in the order of their times.
    ///
    /// Registering a timer without this function fails the job.
    pub fn on_timer(
        self,
        function: impl Fn(Timer, &ProcessContext<'_, K>, &mut Emitter<U>) + Send + Sync + 'static,
    ) -> Self {
        Self { timer_function: Some(Arc::new(function)), ..self }
    }

    /// Like [`on_timer`](Self::on_timer), but `function` can return an error, which fails the job.
    pub fn try_on_timer(
        self,
        function: impl Fn(Timer, &ProcessContext<'_, K>, &mut Emitter<U>) -> Result<(), BoxError> + Send + Sync + 'static,
    ) -> Self {
        self.on_timer(move |timer, ctx, out| {
            if let Err(error) = function(timer, ctx, out) {
                throw_error(Error::from_source(ErrorKind::Job, error));
            }
        })
    }

    /// Completes the process function by setting the function that is called for each record.
    ///
    /// Returns the stream of the records that this function and the timer function emit.
    pub fn process_element(
        self,
        function: impl Fn(T, &ProcessContext<'_, K>, &mut Emitter<U>) + Send + Sync + 'static,
    ) -> Stream<U> {
        let Self { input, node_index, side_output_factories, name, state_factories, timer_function } = self;
        let has_timer_function = timer_function.is_some();
        // Timers that an earlier build of the job registered can fire even if this build has no timer function.
        let timer_function = timer_function.unwrap_or_else(|| Arc::new(|_, _, _| ()));
        let function = Arc::new(function);
        let mut plan = input.plan.borrow_mut();
        let output = plan.add_port(node_index);
        let input_id = input.port.id;
        let output_id = output.id;
        let watermark_index = output.properties.watermark_index;
        let drain_mark_index = plan.add_high_water_mark(&name, "timers");
        plan.set_build_fn(node_index, move |builder| {
            let [event_time_table_name, processing_time_table_name] = format_timer_table_names(&name);
            let event_time_timers = TimerStore::new(builder.state.create_table(&event_time_table_name)?);
            let processing_time_timers = TimerStore::new(builder.state.create_table(&processing_time_table_name)?);
            let state = OperatorState {
                node_index,
                states: state_factories.iter().map(|open_state| open_state(builder)).collect::<Result<_>>()?,
                side_outputs: side_output_factories.iter().map(|open_side_output| open_side_output(builder)).collect(),
                event_time_timers: RefCell::new(event_time_timers),
                processing_time_timers: RefCell::new(processing_time_timers),
                has_timer_function,
                watermark_index,
                watermark: i64::MIN,
                max_input_timestamp: i64::MIN,
                fallback_timestamp: 0,
                max_output_timestamp: Cell::new(i64::MIN),
                processing_time: i64::MIN,
            };
            let output_port = builder.output_port(output_id);
            let timer_function = Arc::clone(&timer_function);
            let operator =
                ProcessOperator::new(Arc::clone(&name), state, timer_function, output_port, drain_mark_index);
            let operator = builder.add_operator(operator);
            let function = Arc::clone(&function);
            builder.connect(input_id, move |batch| operator.borrow_mut().process_batch(batch, &*function));
            Ok(())
        });
        Stream::new(&input.plan, output)
    }

    /// Like [`process_element`](Self::process_element), but `function` can return an error, which fails the job.
    pub fn try_process_element(
        self,
        function: impl Fn(T, &ProcessContext<'_, K>, &mut Emitter<U>) -> Result<(), BoxError> + Send + Sync + 'static,
    ) -> Stream<U> {
        self.process_element(move |record, ctx, out| {
            if let Err(error) = function(record, ctx, out) {
                throw_error(Error::from_source(ErrorKind::Job, error));
            }
        })
    }

    /// Like [`try_process_element`](Self::try_process_element), but an error does not fail the job.
    ///
    /// Returns the output stream and a dead-letter stream, which contains each record for which `function` returned an
    /// error. State changes, timers and output from before the error are not rolled back.
    pub fn process_element_with_dead_letters(
        mut self,
        function: impl Fn(&T, &ProcessContext<'_, K>, &mut Emitter<U>) -> Result<(), BoxError> + Send + Sync + 'static,
    ) -> (Stream<U>, Stream<Failed<T>>) {
        let (dead_letter_tag, dead_letters) = self.side_output();
        let output = self.process_element(move |record, ctx, out| {
            if let Err(error) = function(&record, ctx, out) {
                ctx.output(dead_letter_tag, Failed { record, cause: error.to_string() });
            }
        });
        (output, dead_letters)
    }
}
