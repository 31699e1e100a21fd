//! The runtime information that a source or sink receives.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use checkpoint_core::JobSettings;

use crate::checkpoint::{RunId, SegmentId};
use crate::error::{Error, ErrorKind, Result};

/// The context of one source or sink on one worker.
#[derive(Clone)]
#[non_exhaustive]
pub struct ConnectorContext {
    /// The job's settings.
    pub settings: Arc<JobSettings>,
    /// The name of this source or sink.
    pub name: String,
    /// The index of this worker among all workers of the job. It is 0 in calls that are made once per job.
    #[doc(alias("worker_index", "subtask_index"))]
    pub worker: usize,
    /// The number of workers in all processes of the job.
    #[doc(alias("worker_count", "parallelism"))]
    pub workers: usize,
    /// The indexes of the workers in this process.
    pub local_workers: Range<usize>,
    /// Whether a source should wait for more data at the end of a bounded input (`--follow`).
    pub follow: bool,
    /// Notifies the job that a reader which returned [`Supply::Waiting`](super::Supply::Waiting) has records again.
    pub waker: Waker,
    /// The id of the current run, or `None` before the run has started.
    pub run: Option<RunId>,
    /// The counters that the progress bar displays.
    pub progress: Arc<Progress>,
    /// The current name of a renamed sink, while `name` is its original name.
    current_name: Option<String>,
}

impl ConnectorContext {
    /// Creates the context for a job with one worker. Its waker does nothing.
    pub fn new(settings: Arc<JobSettings>, name: impl Into<String>) -> Self {
        Self {
            settings,
            name: name.into(),
            worker: 0,
            workers: 1,
            local_workers: 0..1,
            follow: false,
            waker: Waker::new(|| ()),
            run: None,
            progress: Arc::default(),
            current_name: None,
        }
    }

    /// Returns the name under which the job's settings refer to this source or sink.
    pub(crate) fn settings_name(&self) -> &str {
        self.current_name.as_deref().unwrap_or(&self.name)
    }

    /// Returns the context in which a renamed sink finds the commit markers that it wrote as `original_name`.
    pub(crate) fn with_original_name(mut self, original_name: &str) -> Self {
        self.current_name = Some(std::mem::replace(&mut self.name, original_name.to_owned()));
        self
    }

    /// Fails with [`ErrorKind::Fenced`] if `latest_segment`, the latest segment in the output, belongs to a newer run.
    ///
    /// A publisher calls this before it concludes from a higher segment id that its own segment is already published.
    /// The newer run may use another checkpoint directory, in which case only the output reveals it.
    pub fn check_not_fenced(&self, latest_segment: SegmentId) -> Result<()> {
        let latest_run = latest_segment.checkpoint.run;
        if self.run.is_some_and(|current_run| latest_run > current_run) {
            return Err(Error::new(
                ErrorKind::Fenced,
                format_args!("replaced by the newer run {latest_run} of this job id, which writes to the same output"),
            ));
        }
        Ok(())
    }
}

/// Makes an idle job poll its sources immediately, instead of within 100 ms.
#[derive(Clone)]
pub struct Waker(Arc<dyn Fn() + Send + Sync>);

impl Waker {
    /// Creates a waker that calls `callback`.
    pub fn new(callback: impl Fn() + Send + Sync + 'static) -> Self {
        Self(Arc::new(callback))
    }

    /// Wakes the job. The call is cheap, and any thread may make it.
    pub fn wake(&self) {
        (self.0)();
    }
}

/// The progress through the job's bounded inputs, in bytes or any other unit.
#[derive(Debug, Default)]
pub struct Progress {
    total: AtomicU64,
    completed: AtomicU64,
}

impl Progress {
    /// Adds `amount` to the total input that is to be read.
    pub fn add_total(&self, amount: u64) {
        self.total.fetch_add(amount, Ordering::Relaxed);
    }

    /// Adds `amount` to the input that has been read.
    pub fn advance(&self, amount: u64) {
        self.completed.fetch_add(amount, Ordering::Relaxed);
    }

    /// Returns the amount that has been read and the total amount.
    pub fn completed_and_total(&self) -> (u64, u64) {
        (self.completed.load(Ordering::Relaxed), self.total.load(Ordering::Relaxed))
    }
}
