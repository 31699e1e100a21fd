//! What the threads of a job share: [`JobContext`] for the lifetime of the process, [`AttemptContext`] for one attempt.

use std::collections::BTreeMap;
use std::fs::File;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use checkpoint_core::JobSettings;

use super::event_queue::EventSender;
use super::metrics::JobMetrics;
use super::worker_control::WorkerControl;
use crate::checkpoint::{self, CheckpointStorage, Manifest, WatermarkState};
use crate::dataflow::{Plan, TaskEnvironment};
use crate::error::Result;
use crate::io::ConnectorContext;
use crate::state::StateDump;
use crate::store::{self, Store};
use crate::stream::Job;

/// The process index of the leader.
pub const LEADER_INDEX: usize = 0;

/// The flags of the `run` command that are not settings.
#[derive(Debug, Clone, Copy, Default)]
pub struct RunOptions {
    /// Resets the job before starting it.
    pub fresh: bool,
    /// Waits for more input at the end of files.
    pub follow: bool,
    /// Leaves windows open at the end of a bounded input.
    pub keep_windows_open: bool,
}

/// The part of a running job that outlives restarts.
#[derive(Clone)]
pub struct JobContext {
    pub plan: Arc<Plan>,
    pub settings: Arc<JobSettings>,
    pub options: RunOptions,
    pub storage: CheckpointStorage,
    /// The cached result of [`build_id`](Self::build_id).
    pub build_id: OnceLock<String>,
    pub metrics: Arc<JobMetrics>,
}

impl JobContext {
    /// Takes the plan out of `job`, validates it and opens the checkpoint storage.
    pub fn new(job: &Job, options: RunOptions) -> Result<Self> {
        let settings = Arc::clone(job.settings());
        let plan = Arc::new(job.take_plan()?);
        let metrics = Arc::new(JobMetrics::new(settings.worker_count * count_processes(&settings)));
        let storage = open_checkpoint_storage(&settings)?;
        Ok(Self { plan, settings, options, storage, build_id: OnceLock::new(), metrics })
    }

    /// Returns the checksum of the executable, or an empty string if it cannot be read. The first call reads the file.
    pub fn build_id(&self) -> &str {
        self.build_id.get_or_init(|| compute_executable_checksum().unwrap_or_default())
    }

    /// Downloads the state files of `manifest` from `store`, so that they can be read without running the job.
    pub fn fetch_state(&self, store: &Arc<dyn Store>, manifest: &Manifest) -> Result<StateDump> {
        raise_open_file_limit();
        StateDump::fetch(&self.settings.checkpoints, store, manifest)
    }

    pub fn process_count(&self) -> usize {
        count_processes(&self.settings)
    }

    /// Returns the number of workers in all processes together.
    pub fn worker_count(&self) -> usize {
        self.settings.worker_count * self.process_count()
    }

    /// Returns the index of this process in the cluster.
    pub fn process_index(&self) -> usize {
        self.settings.cluster.as_ref().map_or(LEADER_INDEX, |cluster| cluster.process_index)
    }

    /// Returns whether this process is the leader. The only process of a job without a cluster is its leader.
    pub fn is_leader(&self) -> bool {
        self.process_index() == LEADER_INDEX
    }

    /// Returns the indexes of the workers that run in this process.
    pub fn local_workers(&self) -> Range<usize> {
        let first_index = self.process_index() * self.settings.worker_count;
        first_index..first_index + self.settings.worker_count
    }

    /// Creates the context for those calls to the connector `name` that are made once per job, not once per worker.
    pub fn create_connector_context(&self, name: &str) -> ConnectorContext {
        let mut context = ConnectorContext::new(Arc::clone(&self.settings), name);
        context.workers = self.worker_count();
        context.local_workers = self.local_workers();
        context.follow = self.options.follow;
        context
    }
}

/// What the threads of one attempt share.
pub struct AttemptContext {
    pub plan: Arc<Plan>,
    pub environment: TaskEnvironment,
    /// The watermarks of the restored checkpoint, by name.
    pub restored_watermarks: BTreeMap<String, WatermarkState>,
    pub keep_windows_open: bool,
    pub control: Arc<WorkerControl>,
    pub events: EventSender,
    pub metrics: Arc<JobMetrics>,
}

impl AttemptContext {
    /// Returns whether this process has worker 0, which runs the tick scheduler.
    pub fn has_scheduler(&self) -> bool {
        self.environment.connector_context.local_workers.start == 0
    }

    /// Returns the number of workers in all processes together.
    pub fn worker_count(&self) -> usize {
        self.environment.connector_context.workers
    }
}

/// Opens the checkpoint directory of the job that `settings` describe.
pub fn open_checkpoint_storage(settings: &JobSettings) -> Result<CheckpointStorage> {
    Ok(CheckpointStorage::new(store::open(&settings.checkpoint_directory(), &settings.stores)?))
}

/// Raises the soft limit on open files, which is usually 1,024, since large state has many files.
pub fn raise_open_file_limit() {
    // If the limit stays too low, the error that results from it names the limit.
    let _ = rlimit::increase_nofile_limit(u64::MAX);
}

fn count_processes(settings: &JobSettings) -> usize {
    settings.cluster.as_ref().map_or(1, |cluster| cluster.hosts.len())
}

fn compute_executable_checksum() -> Result<String> {
    let executable = File::open(std::env::current_exe()?)?;
    let mut hasher = crc32fast::Hasher::new();
    checkpoint::for_each_block(executable, |block| {
        hasher.update(block);
        Ok(())
    })?;
    Ok(format!("{:08x}", hasher.finalize()))
}
