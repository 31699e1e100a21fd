//! Validates a [`WindowedStream`], declares its state, and completes its node in the plan.

use std::sync::Arc;

use super::WindowedStream;
use super::aligned_windows::AlignedWindows;
use super::drained_windows::DrainedWindows;
use super::layout::{WindowLayout, convert_to_millis};
use super::operator::WindowOperator;
use super::output::{ResultFn, WindowOutput};
use super::pane_store::{MergeBehavior, PaneStore};
use super::session_windows::SessionWindows;
use super::strategy::{TimeProgress, WindowStrategy};
use crate::dataflow::TimerQueue;
use crate::state::{Data, Key};
use crate::stream::Stream;
use crate::stream::late_records::LateRecordHandler;

/// The validated parameters and the functions from which each worker builds a [`WindowOperator`].
struct OperatorSpec<G, F> {
    name: String,
    allowed_lateness_millis: i64,
    output_id: usize,
    /// The user function that the pane store calls.
    function: Arc<G>,
    result_fn: Arc<F>,
}

impl<K: Key, T: Data + Clone> WindowedStream<K, T> {
    /// Completes the window's plan node. `method_name` becomes part of the state's `kind`, which checkpoints store.
    pub(super) fn add_window_operator<P: PaneStore<K, T>, U: Send + 'static>(
        self,
        method_name: &str,
        name: &str,
        function: P::Function,
        result_fn: impl ResultFn<K, P::Output, U>,
    ) -> Stream<U> {
        let plan = &self.input.records.plan;
        plan.borrow_mut().nodes[self.node_index].name = Some(name.to_owned());
        let mut output = plan.borrow_mut().add_port(self.node_index);
        let (layout, allowed_lateness_millis) = match self.validate_parameters(P::MERGE_BEHAVIOR) {
            Ok(parameters) => parameters,
            Err(message) => {
                plan.borrow_mut().add_validation_error(format!("window `{name}`: {message}"));
                return Stream::new(plan, output);
            }
        };
        self.declare_state::<P>(method_name, name, layout, allowed_lateness_millis);
        if self.assigner.is_event_time() {
            output.properties.max_timestamp_fn =
                output.properties.max_timestamp_fn.then(move |timestamp| layout.max_result_timestamp(timestamp));
        }
        let spec = OperatorSpec {
            name: name.to_owned(),
            allowed_lateness_millis,
            output_id: output.id,
            function: Arc::new(function),
            result_fn: Arc::new(result_fn),
        };
        match layout {
            WindowLayout::Aligned(assigner) => self.set_build_function::<P, U, _>(AlignedWindows::new(assigner), spec),
            WindowLayout::Session { gap_millis } => {
                self.set_build_function::<P, U, _>(SessionWindows { gap_millis }, spec);
            }
        }
        Stream::new(plan, output)
    }

    /// Returns the layout and the allowed lateness in milliseconds, or a validation error.
    fn validate_parameters(&self, merge_behavior: MergeBehavior) -> Result<(WindowLayout, i64), String> {
        let layout = self.assigner.build_layout()?;
        let is_event_time = self.assigner.is_event_time();
        if is_event_time && self.input.records.port.properties.watermark_index.is_none() {
            return Err("event-time windows need timestamps, but the stream has none; \
                        call `assign_timestamps_and_watermarks` before `key_by`"
                .to_owned());
        }
        if matches!(layout, WindowLayout::Session { .. }) && merge_behavior == MergeBehavior::Unsupported {
            return Err("`fold` does not support session windows, because its values cannot be merged; \
                        use `aggregate` or `reduce`"
                .to_owned());
        }
        let allowed_lateness_millis =
            if is_event_time { convert_to_millis("allowed lateness", self.allowed_lateness)? } else { 0 };
        Ok((layout, allowed_lateness_millis))
    }

    /// Adds the operator's tables to the plan. The `kind` is compared on restore, so its wording must not change.
    fn declare_state<P: PaneStore<K, T>>(
        &self,
        method_name: &str,
        name: &str,
        layout: WindowLayout,
        lateness_millis: i64,
    ) {
        let windows = layout.format_for_state_kind(self.assigner.is_event_time());
        let lateness_suffix =
            if lateness_millis == 0 { String::new() } else { format!(" with {lateness_millis} ms of lateness") };
        let kind = format!("window {method_name} ({windows}{lateness_suffix})");
        // The serialized path from a `TimeWindowState` to each of its panes.
        let pane_path: &[&str] = match layout {
            WindowLayout::Aligned(_) => &["windows", "*", "1"],
            WindowLayout::Session { .. } => &["windows", "*", "1", "contents"],
        };
        let mut plan = self.input.records.plan.borrow_mut();
        plan.add_state::<K>(name, &kind, P::value_layout().nested_in(pane_path));
        P::declare_tables(&mut plan, name);
    }

    /// Sets the function with which each worker builds the operator.
    fn set_build_function<P: PaneStore<K, T>, U: Send + 'static, F: ResultFn<K, P::Output, U>>(
        &self,
        strategy: impl WindowStrategy<K, T, P>,
        spec: OperatorSpec<P::Function, F>,
    ) {
        let mut plan = self.input.records.plan.borrow_mut();
        let input = self.input.records.port.clone();
        let late_port_id = self.late_port.as_ref().map(|port| port.id);
        let is_event_time = self.assigner.is_event_time();
        let late_counter = plan.add_counter("late records", &spec.name);
        let drained_windows = DrainedWindows::declare_marks(&mut plan, &spec.name);
        plan.set_build_fn(self.node_index, move |builder| {
            let late_port = late_port_id.map(|port_id| builder.output_port(port_id));
            let operator = WindowOperator {
                name: spec.name.clone(),
                watermark_index: input.properties.watermark_index,
                max_timestamp_fn: input.properties.max_timestamp_fn.clone(),
                is_event_time,
                strategy: strategy.clone(),
                pane_store: P::open(&spec.function, builder, &spec.name)?,
                result_fn: Arc::clone(&spec.result_fn),
                table: builder.state.create_table(&spec.name)?,
                slot_indexes: Vec::new(),
                timer_queue: TimerQueue::default(),
                progress: TimeProgress::new(spec.allowed_lateness_millis),
                drained_windows: drained_windows.clone(),
                processing_time: None,
                output: WindowOutput::new(builder.output_port(spec.output_id)),
                late_records: LateRecordHandler::new(Arc::clone(&late_counter), late_port),
            };
            let operator = builder.add_operator(operator);
            builder.connect(input.id, move |batch| operator.borrow_mut().process_batch(batch));
            Ok(())
        });
    }
}
