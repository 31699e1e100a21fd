//! The queue through which the threads of an attempt report to the main thread.

use std::sync::mpsc::{self, Receiver, Sender};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use super::messages::CoordinatorEvent;
use super::panics::catch_panic;
use crate::error::Result;

/// The same stack size as the main thread has. A debug build needs this much to deserialize the most deeply nested
/// value that a checkpoint may contain.
pub const THREAD_STACK_BYTES: usize = 8 << 20;

/// The events of one attempt. Each attempt has a new queue, so a thread that outlives its attempt cannot affect the
/// next.
pub struct EventQueue {
    sender: EventSender,
    receiver: Receiver<CoordinatorEvent>,
}

impl EventQueue {
    pub fn new() -> Self {
        let (sender, receiver) = mpsc::channel();
        Self { sender: EventSender(sender), receiver }
    }

    pub fn sender(&self) -> &EventSender {
        &self.sender
    }

    /// Returns the next event, or `None` if none arrives within `timeout`.
    pub fn receive_event(&self, timeout: Duration) -> Option<CoordinatorEvent> {
        self.receiver.recv_timeout(timeout).ok()
    }
}

/// The sending half of an [`EventQueue`].
#[derive(Clone)]
pub struct EventSender(pub Sender<CoordinatorEvent>);

impl EventSender {
    /// Queues `event`, or discards it if the attempt has ended.
    pub fn send(&self, event: CoordinatorEvent) {
        let _ = self.0.send(event);
    }

    /// Spawns a thread that runs `body`. An error or panic in `body` is sent as [`CoordinatorEvent::Failed`].
    pub fn spawn_thread(
        &self,
        name: String,
        body: impl FnOnce() -> Result<()> + Send + 'static,
    ) -> Result<JoinHandle<()>> {
        let events = self.clone();
        let handle = thread::Builder::new().name(name).stack_size(THREAD_STACK_BYTES).spawn(move || {
            if let Err(error) = catch_panic(body) {
                events.send(CoordinatorEvent::Failed(error));
            }
        })?;
        Ok(handle)
    }
}
