//! The state of one schedule: the clock, the processes, the stores and the oracle.
//!
//! It is thread-local, because the code under test can reach it only through its `Store` and `Broker` objects.

use std::cell::RefCell;
use std::fmt::Display;
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use super::fault_rates::FaultRates;
use super::oracle::Oracle;
use super::types::{Files, Millis, ProcessId};
#[cfg(feature = "kafka")]
use crate::connectors::kafka::CommitMarker;

/// The process that drives the schedule and applies delayed writes. It gets no faults.
pub const CONTROLLER_PROCESS_ID: ProcessId = 0;
/// The wall clock time at the start of every schedule.
const START_TIMESTAMP_MILLIS: i64 = 1_800_000_000_000;

/// The [`Instant`] that represents simulated time 0.
static START_INSTANT: LazyLock<Instant> = LazyLock::new(Instant::now);

thread_local! {
    static WORLD: RefCell<World> = RefCell::default();
}

#[derive(Default)]
pub struct Process {
    pub has_exited: bool,
    pub has_succeeded: bool,
    pub paused_until: Millis,
    pub clock_skew_millis: i64,
    pub has_failed_request: bool,
}

/// The broker's state for the simulated topic. Committed records go directly to the oracle.
#[cfg(feature = "kafka")]
#[derive(Default)]
pub struct TopicState {
    /// Incremented by each initialization of the transactional id. Only the latest producer can commit.
    pub producer_epoch: u64,
    pub commit_marker: Option<CommitMarker>,
}

#[derive(Default)]
pub struct World {
    pub now: Millis,
    pub current_process_id: ProcessId,
    pub processes: Vec<Process>,
    pub fault_rates: FaultRates,
    pub checkpoint_files: Files,
    pub output_files: Files,
    pub savepoints: Vec<Files>,
    #[cfg(feature = "kafka")]
    pub topic: TopicState,
    pub oracle: Oracle,
    /// One line for each event, if tracing is enabled.
    pub trace: Option<Vec<String>>,
}

impl World {
    pub fn current_process_mut(&mut self) -> &mut Process {
        &mut self.processes[self.current_process_id]
    }

    /// Appends `event` to the trace, which ends at the first violated invariant.
    pub fn trace_event(&mut self, event: impl Display) {
        if let Some(trace) = &mut self.trace
            && !self.oracle.has_failed()
        {
            trace.push(format!("{:>8} ms  process {}  {event}", self.now, self.current_process_id));
        }
    }
}

/// Calls `access` with this thread's world. `access` must not yield to other tasks, since the world stays borrowed.
pub fn with<T>(access: impl FnOnce(&mut World) -> T) -> T {
    WORLD.with_borrow_mut(access)
}

/// Returns the simulated monotonic time.
pub fn now() -> Millis {
    with(|world| world.now)
}

/// Returns the current process's wall clock time, including its skew, in milliseconds since the Unix epoch.
pub fn read_wall_clock() -> i64 {
    with(|world| START_TIMESTAMP_MILLIS + world.now as i64 + world.current_process_mut().clock_skew_millis)
}

pub fn to_instant(time: Millis) -> Instant {
    *START_INSTANT + Duration::from_millis(time)
}

pub fn to_millis(instant: Instant) -> Millis {
    (instant - *START_INSTANT).as_millis() as Millis
}

/// Calls [`World::trace_event`] on this thread's world.
pub fn trace_event(event: impl Display) {
    with(|world| world.trace_event(event));
}
