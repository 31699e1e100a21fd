//! Requests from the coordinator and the sources to the workers.

use std::collections::VecDeque;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::scheduler::SchedulerRequests;
use crate::dataflow::Clock;

/// The flags that control the workers of one attempt. They are atomics because workers poll them on every iteration of
/// their event loop.
#[derive(Default)]
pub struct WorkerControl {
    /// The thread that runs the tick scheduler. It is never set in a follower.
    scheduler_thread: OnceLock<Thread>,
    is_reading: AtomicBool,
    is_wake_requested: AtomicBool,
    is_cancelled: AtomicBool,
    /// The numbers of the checkpoints that the scheduler has not started yet, oldest first.
    checkpoint_requests: Mutex<VecDeque<u64>>,
}

impl WorkerControl {
    /// Registers the calling thread as the one to unpark when there is a request for the scheduler.
    pub fn register_scheduler_thread(&self) {
        self.scheduler_thread.get_or_init(thread::current);
    }

    /// Requests a tick as soon as possible. Returns `false` if such a request is already pending.
    pub fn request_wake(&self) -> bool {
        let is_new_request = !self.is_wake_requested.swap(true, Ordering::SeqCst);
        if is_new_request {
            self.unpark_scheduler();
        }
        is_new_request
    }

    /// Resumes or pauses all sources.
    pub fn set_reading(&self, is_reading: bool) {
        if self.is_reading.swap(is_reading, Ordering::SeqCst) != is_reading {
            self.unpark_scheduler();
        }
    }

    /// Requests the tick that takes checkpoint `number`.
    pub fn request_checkpoint(&self, number: u64) {
        self.checkpoint_requests.lock().push_back(number);
        self.unpark_scheduler();
    }

    /// Tells all threads of the attempt to exit.
    pub fn cancel(&self) {
        self.is_cancelled.store(true, Ordering::SeqCst);
    }

    pub fn is_cancelled(&self) -> bool {
        self.is_cancelled.load(Ordering::SeqCst)
    }

    fn unpark_scheduler(&self) {
        if let Some(thread) = self.scheduler_thread.get() {
            thread.unpark();
        }
    }
}

impl SchedulerRequests for WorkerControl {
    fn is_reading(&self) -> bool {
        self.is_reading.load(Ordering::SeqCst)
    }

    fn take_wake_request(&self) -> bool {
        self.is_wake_requested.swap(false, Ordering::SeqCst)
    }

    fn take_checkpoint_request(&self) -> Option<u64> {
        self.checkpoint_requests.lock().pop_front()
    }
}

impl Clock for WorkerControl {
    fn now(&self) -> Instant {
        Instant::now()
    }

    fn sleep(&self, delay: Duration) {
        // Cancelling an attempt unparks all its threads. Workers are also unparked for other reasons.
        let deadline = Instant::now() + delay;
        while !self.is_cancelled()
            && let Some(remaining) = deadline.checked_duration_since(Instant::now())
        {
            thread::park_timeout(remaining);
        }
    }

    fn is_cancelled(&self) -> bool {
        Self::is_cancelled(self)
    }
}
