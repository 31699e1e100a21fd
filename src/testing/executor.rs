//! Runs all workers of a job in turn on the calling thread, which makes a test deterministic.

use std::cell::Cell;
use std::collections::HashMap;
use std::sync::{Arc, mpsc};
use std::time::Instant;

use checkpoint_core::JobSettings;

use crate::checkpoint::{CheckpointId, CheckpointTrigger, CheckpointWriter, Manifest};
use crate::dataflow::{AnyOutputPort, Plan, SourceReport, Task, TaskBuilder, Tick, TickReport, TickStart};
use crate::error::{Error, Result};
use crate::runtime::metrics::JobMetrics;
use crate::runtime::scheduler::{SchedulerRequests, TickScheduler};
use crate::runtime::{
    AttemptContext, EventSender, JobContext, RunOptions, build_initial_manifest, create_attempt_context,
    open_checkpoint_storage, recovery,
};
use crate::state::KeyGroupFiles;

/// Executes a plan without threads or timely.
///
/// The plan must have no source operators and no sinks: the caller feeds the sources' ports and captures the output.
pub struct SingleThreadExecutor {
    /// One task for each worker.
    pub tasks: Vec<Task>,
    pub scheduler: TickScheduler,
    attempt: AttemptContext,
    writer: CheckpointWriter,
    latest_manifest: Manifest,
    completed_tick_count: u64,
}

/// The requests that the coordinator would make to the scheduler in a real run.
#[derive(Default)]
struct TestRequests {
    is_wake_requested: bool,
    checkpoint_number: Cell<Option<u64>>,
}

impl SchedulerRequests for TestRequests {
    fn is_reading(&self) -> bool {
        true
    }

    fn take_wake_request(&self) -> bool {
        self.is_wake_requested
    }

    fn take_checkpoint_request(&self) -> Option<u64> {
        self.checkpoint_number.take()
    }
}

impl SingleThreadExecutor {
    /// Restores the latest checkpoint, if there is one, and commits it as checkpoint 0 of a new run.
    pub fn start(plan: Arc<Plan>, settings: Arc<JobSettings>, options: RunOptions) -> Result<Self> {
        let worker_count = settings.worker_count;
        let storage = open_checkpoint_storage(&settings)?;
        let metrics = Arc::new(JobMetrics::new(worker_count));
        let job = JobContext { plan, storage, settings, options, build_id: String::new().into(), metrics };
        let restored = recovery::load_latest_checkpoint(&job)?;
        let mut writer = CheckpointWriter::acquire_epoch(&job.storage, &job.settings)?;
        let mut manifest = build_initial_manifest(&job, &writer, restored.as_ref())?;
        manifest.sources = job.plan.sources.iter().map(|source| (source.name.clone(), Vec::new())).collect();
        let mut attempt = create_attempt_context(&job, &manifest, EventSender(mpsc::channel().0))?;
        // No worker counts as local, so every exchange serializes its records as it would between processes.
        attempt.environment.local_workers = 0..0;
        let tasks = (0..worker_count)
            .map(|worker_index| TaskBuilder::build(&attempt.plan, &attempt.environment, worker_index))
            .collect::<Result<_>>()
            .and_then(|tasks| {
                writer.commit_manifest(restored.as_ref(), &mut manifest)?;
                Ok(tasks)
            })
            .inspect_err(|_| attempt.environment.state_context.uploader.close())?;
        let scheduler =
            TickScheduler::new(&attempt.plan, worker_count, &attempt.restored_watermarks, options.keep_windows_open);
        Ok(Self { tasks, scheduler, attempt, writer, latest_manifest: manifest, completed_tick_count: 0 })
    }

    /// Starts a tick if one is due at the processing time `now`. The caller must pass it to [`Self::run_tick`].
    pub fn start_tick_if_due(&mut self, now: i64) -> Option<TickStart> {
        self.scheduler.start_next_tick(&TestRequests::default(), now)
    }

    /// Starts a tick as if a source had signaled new input. The caller must pass it to [`Self::run_tick`].
    pub fn start_tick_for_input(&mut self, now: i64) -> Option<TickStart> {
        self.scheduler.start_next_tick(&TestRequests { is_wake_requested: true, ..TestRequests::default() }, now)
    }

    /// Runs one tick through every stage on every worker. Worker 0 sends `source_reports` to the scheduler.
    ///
    /// `feed_ports` is called with each stage index, worker index and that worker's output ports, and may push records.
    pub fn run_tick(
        &mut self,
        tick_start: &TickStart,
        source_reports: Vec<SourceReport>,
        feed_ports: impl Fn(usize, usize, &HashMap<usize, AnyOutputPort>) -> Result<()>,
    ) -> Result<()> {
        let create_idle_report =
            |report: &SourceReport| SourceReport { is_finished: report.is_finished, ..SourceReport::default() };
        let create_tick = |_| {
            let sources = source_reports.iter().map(create_idle_report).collect();
            let report = TickReport { sources, ..TickReport::default() };
            Tick { start: tick_start.clone(), report, ..Tick::default() }
        };
        let mut ticks: Vec<Tick> = self.tasks.iter().map(create_tick).collect();
        ticks[0].report.sources = source_reports;

        for stage_index in 0..self.attempt.plan.stage_count() {
            let mut messages = Vec::new();
            for (worker_index, (task, tick)) in self.tasks.iter_mut().zip(&mut ticks).enumerate() {
                task.run_stage_with(stage_index, tick, |ports| feed_ports(stage_index, worker_index, ports))?;
                messages.append(&mut tick.outgoing_messages);
            }
            for message in messages {
                ticks[message.target_worker].incoming_messages.push(message);
            }
        }

        for tick in ticks {
            self.scheduler.handle_report(self.completed_tick_count, tick.report);
        }
        self.completed_tick_count += 1;
        Ok(())
    }

    /// Takes a checkpoint at the processing time `now`, and commits it.
    pub fn take_checkpoint(&mut self, now: i64) -> Result<()> {
        let id = CheckpointId { run: self.writer.run_id(), number: self.latest_manifest.id.number + 1 };
        let requests = TestRequests { is_wake_requested: false, checkpoint_number: Cell::new(Some(id.number)) };
        let tick_start = self
            .scheduler
            .start_next_tick(&requests, now)
            .ok_or_else(|| Error::job("cannot start a checkpoint while a tick is in progress"))?;
        let watermarks = self.scheduler.snapshot_watermarks();
        let source_reports = self.attempt.plan.sources.iter().map(|_| SourceReport::default()).collect();
        self.run_tick(&tick_start, source_reports, |_, _, _| Ok(()))?;

        let state_context = &self.attempt.environment.state_context;
        let mut key_group_states = Vec::new();
        for task in &mut self.tasks {
            let (sender, receiver) = mpsc::channel();
            task.take_checkpoint(id, move |result| {
                // The receiver is gone only if this checkpoint has already failed.
                let _ = sender.send(result.map(|(_, state_files)| state_files));
            })?;
            let state_files: KeyGroupFiles = receiver
                .recv()
                .map_err(|_| Error::job("the state backend stopped before it completed its snapshot"))??;
            let deadline = Instant::now() + state_context.policy.timeout;
            state_context.uploader.wait_for_uploads(&state_files.files, deadline)?;
            key_group_states.push(state_files.to_manifest_entry());
        }

        let mut manifest = Manifest {
            id,
            trigger: CheckpointTrigger::Interval,
            states: state_context.states.clone(),
            key_group_states,
            watermarks,
            ..self.latest_manifest.clone()
        };
        self.writer.commit_manifest(Some(&self.latest_manifest), &mut manifest)?;
        self.latest_manifest = manifest;
        self.writer.collect_garbage(&self.latest_manifest)
    }
}

impl Drop for SingleThreadExecutor {
    fn drop(&mut self) {
        self.attempt.environment.state_context.uploader.close();
    }
}
