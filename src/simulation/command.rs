//! The commands that a schedule runs. Each runs in a simulated process of its own.

use std::collections::BTreeSet;
use std::rc::Rc;
use std::sync::Arc;

use indicatif::ProgressBar;

use super::store::SimulatedStore;
use super::types::{Files, ProcessId};
use super::world::{self, Process, World};
use super::{run, tasks};
use crate::admin;
use crate::checkpoint::{self, ExternalCheckpoint, Manifest, layout};
use crate::error::{Error, ErrorKind, Result};
use crate::runtime::JobContext;
use crate::runtime::recovery::{self, ResetMode};
use crate::store::Store;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Command {
    /// A run whose attempts may panic.
    Run {
        checkpoint_count: u64,
    },
    /// A run that must succeed, unless the checkpoint directory is corrupt.
    FaultFreeRun,
    Savepoint,
    Reset {
        deletes_checkpoints: bool,
    },
    Restore,
}

impl Command {
    pub fn random() -> Self {
        match fastrand::u8(..10) {
            0 => Self::Reset { deletes_checkpoints: fastrand::bool() },
            1 => Self::Restore,
            2 | 3 => Self::Savepoint,
            _ => Self::Run { checkpoint_count: fastrand::u64(1..=6) },
        }
    }
}

/// The facts about the store at the start of a process that decide which errors the process may return.
struct StartConditions {
    /// The processes that already had an epoch marker.
    older_processes: BTreeSet<ProcessId>,
    has_committed_checkpoint: bool,
}

/// Starts a process that executes `command`, and reports a failure to the oracle if it returns an unexpected error.
pub fn spawn_process(job: &JobContext, command: Command) -> ProcessId {
    let build_id = if fastrand::u8(..8) == 0 { "new" } else { "old" };
    let job = Rc::new(JobContext { build_id: build_id.to_owned().into(), ..job.clone() });
    let process_id = world::with(|world| {
        let clock_skew_millis = world.fault_rates.choose_clock_skew();
        world.processes.push(Process { clock_skew_millis, ..Process::default() });
        world.processes.len() - 1
    });
    tasks::spawn_in_process(process_id, move || {
        world::trace_event(format_args!("starts: {command:?}"));
        let conditions = world::with(|world| StartConditions {
            older_processes: world.oracle.list_epoch_marker_writers(),
            has_committed_checkpoint: world.oracle.latest_committed_id().is_some(),
        });
        let result = execute_command(&job, command);
        world::with(|world| {
            world.trace_event(format_args!("exits: {result:?}"));
            world.current_process_mut().has_succeeded = result.is_ok();
            if let Err(error) = result
                && !is_expected_error(world, command, &conditions, &error)
            {
                world.oracle.report_failure(format!("{command:?} failed with an unexpected error: {error}"));
            }
        });
        tasks::exit_process();
    });
    process_id
}

fn execute_command(job: &Rc<JobContext>, command: Command) -> Result<()> {
    match command {
        Command::Run { checkpoint_count } => run::run_job(job, checkpoint_count, true),
        Command::FaultFreeRun => run::run_job(job, 1, false),
        Command::Savepoint => take_savepoint(job),
        Command::Reset { deletes_checkpoints } => {
            let mode = if deletes_checkpoints { ResetMode::DeleteCheckpoints } else { ResetMode::KeepCheckpoints };
            recovery::reset_storage(&job.storage, &job.settings, mode)?;
            Ok(())
        }
        Command::Restore => restore_random_checkpoint(job),
    }
}

/// Returns whether a fault or another process explains the `error` that the current process returned for `command`.
fn is_expected_error(world: &World, command: Command, conditions: &StartConditions, error: &Error) -> bool {
    let has_failed_request = world.processes[world.current_process_id].has_failed_request;
    let is_fenced = world.oracle.is_fenced(world.current_process_id, &conditions.older_processes);
    match (command, error.kind()) {
        (_, ErrorKind::Fenced) => is_fenced,
        (_, ErrorKind::Checkpoint) if world.oracle.has_corruption() => true,
        (Command::Savepoint, ErrorKind::Checkpoint) => !conditions.has_committed_checkpoint,
        // A running job may garbage-collect the chosen checkpoint.
        (Command::Restore, ErrorKind::Checkpoint) => true,
        // A process cannot detect that it is fenced if its request for the epoch markers fails.
        (_, ErrorKind::Checkpoint) => is_fenced && has_failed_request,
        (Command::Run { .. }, _) => error.is_retryable(),
        _ => error.is_retryable() && has_failed_request,
    }
}

/// Writes a savepoint, and checks that it is no older than the checkpoint that was the latest at the start.
fn take_savepoint(job: &JobContext) -> Result<()> {
    let destination = world::with(|world| {
        world.savepoints.push(Files::new());
        SimulatedStore::Savepoint(world.savepoints.len() - 1)
    });
    let latest_committed_id = world::with(|world| world.oracle.latest_committed_id());
    let savepoint = checkpoint::write_savepoint(&job.storage, &destination, 1, &ProgressBar::hidden())?;
    if Some(savepoint.id) < latest_committed_id {
        let message = format!("a savepoint holds checkpoint {}, which was not the latest", savepoint.id);
        world::with(|world| world.oracle.report_failure(message));
    }
    Ok(())
}

/// Restores a random choice among the savepoints and the checkpoints that have a commit marker.
fn restore_random_checkpoint(job: &JobContext) -> Result<()> {
    let candidates: Vec<(SimulatedStore, String)> = world::with(|world| {
        let savepoints = (0..world.savepoints.len())
            .map(|index| (SimulatedStore::Savepoint(index), layout::MANIFEST_FILE_NAME.to_owned()));
        let committed_ids = world.checkpoint_files.keys().filter_map(|name| layout::parse_commit_marker_path(name));
        savepoints.chain(committed_ids.map(|id| (SimulatedStore::Checkpoints, layout::manifest_path(id)))).collect()
    });
    let (store, manifest_path) =
        fastrand::choice(candidates).ok_or_else(|| Error::checkpoint("there is no checkpoint to restore"))?;
    let bytes = store.get(&manifest_path).map_err(|error| match error.kind() {
        ErrorKind::NotFound => Error::from_source(ErrorKind::Checkpoint, error),
        _ => error,
    })?;
    let source = ExternalCheckpoint { store: Arc::new(store), manifest: Manifest::decode(&bytes, &manifest_path)? };
    admin::restore_checkpoint(job, source, &store.display_url(&manifest_path), &ProgressBar::hidden())?;
    Ok(())
}
