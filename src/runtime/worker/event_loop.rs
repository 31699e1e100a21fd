//! The main loop of one worker thread.
//!
//! Every call into user code is wrapped in [`catch_panic`], since a panic that unwinds through timely also makes the
//! other timely threads panic.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::Arc;
use std::time::{Duration, Instant};

use timely::WorkerConfig;
use timely::communication::Allocator;

use super::dataflow::{StageRunner, build_dataflow};
use super::scheduler_loop::TickSchedulerLoop;
use crate::checkpoint::CheckpointId;
use crate::dataflow::{ExchangeMessage, ExchangePayload, Task, TaskBuilder, Tick};
use crate::error::{Error, Result};
use crate::runtime::context::AttemptContext;
use crate::runtime::messages::CoordinatorEvent;
use crate::runtime::panics::catch_panic;
use crate::runtime::scheduler::SchedulerRequests;

/// A worker is unparked whenever it has work, so this timeout only bounds the delay from a lost wake-up.
const PARK_TIMEOUT: Duration = Duration::from_secs(1);

/// Builds the worker's operators and restores their state, then runs them until the attempt is cancelled.
pub fn run_worker(attempt: &Arc<AttemptContext>, allocator: Allocator) -> Result<()> {
    // A timely worker without a timer never parks.
    let mut timely_worker = timely::worker::Worker::new(WorkerConfig::default(), allocator, Some(Instant::now()));
    let worker_index = timely_worker.index();
    let mut scheduler_loop = (worker_index == 0).then(|| TickSchedulerLoop::new(attempt));
    let task = catch_panic(|| {
        let mut task = TaskBuilder::build(&attempt.plan, &attempt.environment, worker_index)?;
        attempt.events.send(CoordinatorEvent::WorkerReady(task.snapshot_operators()?.positions));
        Ok(task)
    })?;

    let stage_count = attempt.plan.stage_count();
    let runner = Rc::new(RefCell::new(TaskRunner {
        attempt: Arc::clone(attempt),
        worker_index,
        stage_count,
        task,
        ticks: BTreeMap::new(),
        error: None,
    }));
    let mut dataflow = build_dataflow(&mut timely_worker, stage_count, Rc::clone(&runner) as _);
    while !attempt.control.is_cancelled() {
        let is_snapshot_in_progress = catch_panic(|| runner.borrow_mut().task.state.continue_snapshot())?;
        let park_timeout = scheduler_loop.as_mut().map_or(PARK_TIMEOUT, |scheduler| scheduler.run_step(&mut dataflow));
        timely_worker.step_or_park(Some(if is_snapshot_in_progress { Duration::ZERO } else { park_timeout }));
        if let Some(error) = runner.borrow_mut().error.take() {
            return Err(error);
        }
    }
    Ok(())
}

/// Runs the stages of one worker's [`Task`] on behalf of the timely operators.
struct TaskRunner {
    attempt: Arc<AttemptContext>,
    worker_index: usize,
    stage_count: usize,
    task: Task,
    /// The ticks in flight, by tick number.
    ticks: BTreeMap<u64, Tick>,
    /// The error of a failed stage. A timely operator cannot return it, so the main loop takes it from here.
    error: Option<Error>,
}

impl TaskRunner {
    /// Runs a stage and returns the messages that it sends. The last stage sends the tick's report to worker 0.
    fn try_run_stage(&mut self, stage_index: usize, tick_number: u64) -> Result<Vec<ExchangeMessage>> {
        let tick = self.ticks.entry(tick_number).or_default();
        self.task.run_stage(stage_index, tick)?;
        if stage_index + 1 < self.stage_count {
            return Ok(std::mem::take(&mut tick.outgoing_messages));
        }
        let tick = self.ticks.remove(&tick_number).unwrap_or_default();
        if let Some(checkpoint_number) = tick.start.checkpoint_number {
            self.begin_snapshot(checkpoint_number)?;
        }
        let payload = ExchangePayload::TickReport(tick.report);
        Ok(vec![ExchangeMessage { source_worker: self.worker_index, target_worker: 0, payload }])
    }

    /// Starts the snapshot for checkpoint `number`. It completes asynchronously, with an event for the coordinator.
    fn begin_snapshot(&mut self, number: u64) -> Result<()> {
        let checkpoint_id = CheckpointId { run: self.attempt.environment.run_id, number };
        let events = self.attempt.events.clone();
        self.task.begin_checkpoint(checkpoint_id, move |result| {
            events.send(match result {
                Ok((snapshot, state_files)) => CoordinatorEvent::SnapshotCompleted { number, snapshot, state_files },
                Err(error) => CoordinatorEvent::Failed(error),
            });
        })
    }
}

impl StageRunner for TaskRunner {
    fn buffer_message(&mut self, tick_number: u64, message: ExchangeMessage) {
        let tick = self.ticks.entry(tick_number).or_default();
        match message.payload {
            ExchangePayload::TickStart(tick_start) => tick.start = tick_start,
            _ => tick.incoming_messages.push(message),
        }
    }

    fn run_stage(&mut self, stage_index: usize, tick_number: u64) -> Option<Vec<ExchangeMessage>> {
        // The frontier also advances when worker 0 exits, past ticks that were never started.
        if self.error.is_some() || !self.ticks.contains_key(&tick_number) {
            return None;
        }
        self.attempt.metrics.set_stage(self.worker_index, Some(stage_index));
        if stage_index == 0 && !self.attempt.has_scheduler() {
            // This tick satisfies the pending wake request. Clearing it lets the follower forward the next one.
            self.attempt.control.take_wake_request();
        }
        let result = catch_panic(|| self.try_run_stage(stage_index, tick_number));
        self.attempt.metrics.set_stage(self.worker_index, None);
        match result {
            Ok(messages) => Some(messages),
            Err(error) => {
                self.error = Some(error);
                None
            }
        }
    }
}
