//! The state that the tasks of one simulated attempt share.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::rc::Rc;
use std::time::{Duration, Instant};

use super::{tasks, world};
use crate::checkpoint::{CheckpointId, PendingSegment};
use crate::dataflow::Clock;
use crate::error::Result;
use crate::runtime::JobContext;

/// The context of one attempt. As in a real job, its tasks may still be running when the next attempt starts.
pub struct SimulatedAttempt {
    pub job: Rc<JobContext>,
    /// One queue for each sink of the plan.
    pub sink_queues: Vec<SinkQueue>,
    /// `None` while the attempt is running.
    result: RefCell<Option<Result<()>>>,
}

/// The channel between the commit protocol and one sink's publish loop.
#[derive(Default)]
pub struct SinkQueue {
    /// The committed checkpoints that the publish loop has not received yet, each with the sink's segments.
    pub commits: RefCell<VecDeque<(CheckpointId, Vec<PendingSegment>)>>,
    pub last_published_id: Cell<Option<CheckpointId>>,
}

impl SimulatedAttempt {
    pub fn new(job: Rc<JobContext>) -> Self {
        let sink_queues = job.plan.sinks.iter().map(|_| SinkQueue::default()).collect();
        Self { job, sink_queues, result: RefCell::default() }
    }

    /// Starts a task whose error ends the attempt.
    pub fn spawn_task(self: &Rc<Self>, body: impl FnOnce() -> Result<()> + 'static) {
        let attempt = Rc::clone(self);
        tasks::spawn(move || {
            if let Err(error) = body() {
                attempt.set_result(Err(error));
            }
        });
    }

    /// Ends the attempt with `result`, unless it has already ended.
    pub fn set_result(&self, result: Result<()>) {
        self.result.borrow_mut().get_or_insert(result);
        tasks::notify_waiters();
    }

    /// Returns the result of the attempt, which must have ended.
    pub fn expect_result(&self) -> Result<()> {
        self.result.borrow().clone().expect("the attempt is still running")
    }

    /// Waits for the next commit in a sink's queue. Returns `None` if the attempt has ended and the queue is empty.
    pub fn receive_commit(&self, sink_index: usize) -> Option<(CheckpointId, Vec<(PendingSegment, ())>)> {
        let commits = &self.sink_queues[sink_index].commits;
        tasks::wait_until(None, || !commits.borrow().is_empty() || self.is_cancelled());
        let (id, segments) = commits.borrow_mut().pop_front()?;
        // `()` replaces the guard with which a real job tracks its output backlog.
        Some((id, segments.into_iter().map(|segment| (segment, ())).collect()))
    }
}

impl Clock for SimulatedAttempt {
    fn now(&self) -> Instant {
        world::to_instant(world::now())
    }

    fn sleep(&self, delay: Duration) {
        tasks::wait_until(Some(world::now() + delay.as_millis() as u64), || self.is_cancelled());
    }

    fn is_cancelled(&self) -> bool {
        self.result.borrow().is_some()
    }
}
