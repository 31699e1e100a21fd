//! The timely dataflow, which has the same structure for every job: an operator that starts ticks, one operator for
//! each stage of the plan, and an operator that collects the workers' reports. Its timestamp is the tick number.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::rc::Rc;

use timely::dataflow::channels::pact::Exchange;
use timely::dataflow::operators::generic::builder_rc::OperatorBuilder;
use timely::dataflow::{Scope, Stream};
use timely::scheduling::Activator;
use timely::worker::Worker;

use crate::dataflow::{ExchangeMessage, ExchangePayload, TickReport, TickStart};

type MessageStream<'scope> = Stream<'scope, u64, Vec<ExchangeMessage>>;
type SharedQueue<T> = Rc<RefCell<VecDeque<T>>>;

/// Runs the stages of one worker. The timely operators call it.
pub trait StageRunner {
    /// Stores a `message` that a stage of tick `tick_number` will consume.
    fn buffer_message(&mut self, tick_number: u64, message: ExchangeMessage);

    /// Runs a stage that has received all its input for tick `tick_number`, and returns the messages that it sends.
    ///
    /// Returning `None` leaves the tick incomplete, which also blocks all later ticks.
    fn run_stage(&mut self, stage_index: usize, tick_number: u64) -> Option<Vec<ExchangeMessage>>;
}

/// The input and the output of the dataflow. Only worker 0 uses them.
pub struct DataflowHandle {
    worker_count: usize,
    /// For each tick that the input operator has not emitted yet, one message for each worker.
    tick_starts: SharedQueue<Vec<ExchangeMessage>>,
    input_activator: Activator,
    /// The reports that have arrived, each with its tick number.
    reports: SharedQueue<(u64, TickReport)>,
}

impl DataflowHandle {
    /// Starts the next tick on every worker.
    pub fn broadcast_tick_start(&mut self, tick_start: &TickStart) {
        let messages = (0..self.worker_count).map(|target_worker| ExchangeMessage {
            source_worker: 0,
            target_worker,
            payload: ExchangePayload::TickStart(tick_start.clone()),
        });
        self.tick_starts.borrow_mut().push_back(messages.collect());
        self.input_activator.activate();
    }

    /// Calls `handle_report` with the tick number and the content of each report that has arrived.
    pub fn drain_reports(&mut self, mut handle_report: impl FnMut(u64, TickReport)) {
        for (tick_number, report) in self.reports.borrow_mut().drain(..) {
            handle_report(tick_number, report);
        }
    }
}

/// Builds the dataflow on `worker`, with `stage_count` operators that call `runner`.
pub fn build_dataflow(worker: &mut Worker, stage_count: usize, runner: Rc<RefCell<dyn StageRunner>>) -> DataflowHandle {
    let tick_starts = SharedQueue::default();
    let reports = SharedQueue::default();
    let has_scheduler = worker.index() == 0;
    let input_address = worker.dataflow(|scope| {
        let (mut stream, input_address) = add_input_operator(scope, Rc::clone(&tick_starts), has_scheduler);
        for stage_index in 0..stage_count {
            stream = add_stage_operator(stream, stage_index, Rc::clone(&runner));
        }
        add_report_operator(stream, Rc::clone(&reports));
        input_address
    });
    let input_activator = worker.activator_for(input_address);
    DataflowHandle { worker_count: worker.peers(), tick_starts, input_activator, reports }
}

fn target_worker(message: &ExchangeMessage) -> u64 {
    message.target_worker as u64
}

/// Adds the operator that emits `tick_starts`, and returns its output stream and its address.
fn add_input_operator(
    scope: Scope<'_, u64>,
    tick_starts: SharedQueue<Vec<ExchangeMessage>>,
    has_scheduler: bool,
) -> (MessageStream<'_>, Rc<[usize]>) {
    let mut operator = OperatorBuilder::new("TickStarts".to_owned(), scope);
    let (mut output, stream) = operator.new_output::<Vec<ExchangeMessage>>();
    let address = operator.operator_info().address;
    operator.build(move |mut capabilities| {
        // The other workers drop their capability, so that only worker 0 holds back the frontier.
        let mut capability = capabilities.pop().filter(|_| has_scheduler);
        move |_| {
            let Some(capability) = &mut capability else { return };
            for mut messages in tick_starts.borrow_mut().drain(..) {
                output.activate().give(capability, &mut messages);
                capability.downgrade(&(capability.time() + 1));
            }
        }
    });
    (stream, address)
}

/// Adds the operator that runs stage `stage_index` of a tick once the input frontier has passed that tick.
fn add_stage_operator(
    input: MessageStream<'_>,
    stage_index: usize,
    runner: Rc<RefCell<dyn StageRunner>>,
) -> MessageStream<'_> {
    let mut operator = OperatorBuilder::new(format!("Stage {stage_index}"), input.scope());
    let activator = input.scope().activator_for(operator.operator_info().address);
    let mut input = operator.new_input(input, Exchange::new(target_worker));
    let (mut output, stream) = operator.new_output::<Vec<ExchangeMessage>>();
    operator.build(move |mut capabilities| {
        // The time of this capability is the next tick to run.
        let mut capability = capabilities.remove(0);
        move |frontiers| {
            let mut runner = runner.borrow_mut();
            input.for_each(|time, messages| {
                let tick_number = time.least().copied().unwrap_or_default();
                for message in messages.drain(..) {
                    runner.buffer_message(tick_number, message);
                }
            });
            let has_all_input = |tick_number: &u64| !frontiers[0].less_equal(tick_number);
            if !has_all_input(capability.time()) {
                return;
            }
            let Some(mut messages) = runner.run_stage(stage_index, *capability.time()) else { return };
            output.activate().give(&capability, &mut messages);
            capability.downgrade(&(capability.time() + 1));
            // Run one tick per activation, so that timely sends its output and progress before the next one runs.
            if has_all_input(capability.time()) {
                activator.activate();
            }
        }
    });
    stream
}

/// Adds the operator that appends the reports of the last stage to `reports`.
fn add_report_operator(input: MessageStream<'_>, reports: SharedQueue<(u64, TickReport)>) {
    let mut operator = OperatorBuilder::new("TickReports".to_owned(), input.scope());
    let mut input = operator.new_input(input, Exchange::new(target_worker));
    operator.build(move |_| {
        move |_| {
            input.for_each(|time, messages| {
                for message in messages.drain(..) {
                    if let Some(tick_number) = time.least()
                        && let ExchangePayload::TickReport(report) = message.payload
                    {
                        reports.borrow_mut().push_back((*tick_number, report));
                    }
                }
            });
        }
    });
}
