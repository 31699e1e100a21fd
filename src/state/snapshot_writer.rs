//! The background thread that writes a worker's state files.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc::{self, SyncSender};
use std::thread::JoinHandle;

use crate::error::{Error, Result};

/// The number of tasks that can be queued behind the running one before `submit_task` blocks.
const MAX_QUEUED_TASK_COUNT: usize = 2;

type WriteTask<S> = Box<dyn FnOnce(&mut S) -> Result<()> + Send>;

/// A thread that owns a backend's storage `S`, runs tasks on it in order, and exits when a task fails.
pub struct SnapshotWriterThread<S> {
    /// `None` after [`stop_and_take_error`](Self::stop_and_take_error).
    running: Option<RunningThread<S>>,
    /// The number of tasks that are queued or running.
    pending_task_count: Arc<AtomicUsize>,
}

struct RunningThread<S> {
    task_sender: SyncSender<WriteTask<S>>,
    handle: JoinHandle<Result<()>>,
}

impl<S: Send + 'static> SnapshotWriterThread<S> {
    pub fn spawn(mut storage: S) -> Result<Self> {
        let (task_sender, task_receiver) = mpsc::sync_channel::<WriteTask<S>>(MAX_QUEUED_TASK_COUNT);
        let pending_task_count = Arc::new(AtomicUsize::new(0));
        let thread_task_count = Arc::clone(&pending_task_count);
        let handle = std::thread::Builder::new().name("save-state".into()).spawn(move || {
            for task in task_receiver {
                task(&mut storage)?;
                thread_task_count.fetch_sub(1, Ordering::Relaxed);
            }
            Ok(())
        })?;
        Ok(Self { running: Some(RunningThread { task_sender, handle }), pending_task_count })
    }

    /// Queues `task`, and blocks while the queue is full. Fails if an earlier task has failed.
    pub fn submit_task(&mut self, task: impl FnOnce(&mut S) -> Result<()> + Send + 'static) -> Result<()> {
        self.pending_task_count.fetch_add(1, Ordering::Relaxed);
        let is_queued = self.running.as_ref().is_some_and(|thread| thread.task_sender.send(Box::new(task)).is_ok());
        if is_queued { Ok(()) } else { Err(self.stop_and_take_error()) }
    }

    /// Returns whether a task is queued behind the running one.
    pub fn is_busy(&self) -> bool {
        self.pending_task_count.load(Ordering::Relaxed) >= 2
    }

    /// Fails if a task has failed.
    pub fn check_running(&mut self) -> Result<()> {
        let is_running = self.running.as_ref().is_some_and(|thread| !thread.handle.is_finished());
        if is_running { Ok(()) } else { Err(self.stop_and_take_error()) }
    }
}

impl<S> SnapshotWriterThread<S> {
    /// Closes the queue and joins the thread. Returns the error of the failed task, or a generic error if none failed.
    pub fn stop_and_take_error(&mut self) -> Error {
        if let Some(RunningThread { task_sender, handle }) = self.running.take() {
            // The thread exits once the queue is closed and empty.
            drop(task_sender);
            if let Ok(Err(error)) = handle.join() {
                return error;
            }
        }
        Error::job("the state backend stopped")
    }
}

impl<S> Drop for SnapshotWriterThread<S> {
    fn drop(&mut self) {
        // The thread must close its files before the working directory is removed.
        self.stop_and_take_error();
    }
}
