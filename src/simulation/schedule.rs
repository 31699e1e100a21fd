//! One schedule: overlapping runs and commands with faults, optional corruption, and then a run without faults.

use super::command::{Command, spawn_process};
use super::fault_rates::{FaultRates, choose_delay};
use super::oracle::Oracle;
use super::store::{SimulatedStore, is_published_file};
use super::types::{Files, HOUR_MILLIS};
use super::world::{self, CONTROLLER_PROCESS_ID, Process, World};
use super::{job, tasks};
use crate::checkpoint::layout;
use crate::runtime::JobContext;
use crate::runtime::panics;
use crate::store::Store;

#[derive(PartialEq)]
pub struct ScheduleResult {
    /// The first violated invariant, or the message of a panic.
    pub failure: Option<String>,
    /// Empty unless tracing was enabled.
    pub trace: Vec<String>,
}

/// Runs the schedule that `seed` determines.
pub fn run_schedule(seed: u64, is_tracing: bool) -> ScheduleResult {
    fastrand::seed(seed);
    let initial_world = World {
        processes: vec![Process::default()],
        oracle: Oracle::new(),
        trace: is_tracing.then(Vec::new),
        ..World::default()
    };
    world::with(|world| *world = initial_world);
    tasks::spawn_in_process(CONTROLLER_PROCESS_ID, run_controller);
    let result = panics::catch_panic(|| {
        tasks::run_tasks();
        Ok(())
    });
    tasks::reset_scheduler();
    world::with(|world| ScheduleResult {
        failure: world.oracle.take_failure().or(result.err().map(|panic| panic.to_string())),
        trace: world.trace.take().unwrap_or_default(),
    })
}

/// The task that starts the processes of a schedule, and changes the stores while none is running.
fn run_controller() {
    let output_store = SimulatedStore::Output { can_rename: fastrand::bool() };
    let job = job::create_random_job(output_store);
    let mut backup = Files::new();
    let round_count = fastrand::u8(1..=2);
    for round in 0..round_count {
        set_fault_rates(FaultRates::random());
        let command_count = fastrand::u8(1..=3) + u8::from(round == 0);
        for command_index in 0..command_count {
            let is_first = round == 0 && command_index == 0;
            spawn_process(&job, if is_first { Command::Run { checkpoint_count: 5 } } else { Command::random() });
            tasks::sleep(if fastrand::bool() { fastrand::u64(..200) } else { choose_delay() });
        }
        tasks::wait_for_other_tasks();
        if output_store.can_rename() && fastrand::bool() {
            world::trace_event("a consumer removes the published files");
            world::with(|world| world.output_files.retain(|name, _| !is_published_file(name)));
        }
        match fastrand::u8(..20) {
            0 => delete_latest_manifest(),
            1..=5 if round == 0 => backup = world::with(|world| world.checkpoint_files.clone()),
            _ => {}
        }
    }
    check_recovery_without_faults(&job);
    if fastrand::u8(..12) == 0 {
        // Without the epoch markers, only the wall clock orders new runs after old ones, so this exceeds any skew.
        tasks::sleep(3 * HOUR_MILLIS);
        corrupt_checkpoint_directory("the checkpoint directory is emptied or reverted to a backup", |files| {
            *files = backup;
        });
        check_recovery_without_faults(&job);
    }
}

fn set_fault_rates(rates: FaultRates) {
    world::trace_event(format_args!("{rates:?}"));
    world::with(|world| world.fault_rates = rates);
}

fn corrupt_checkpoint_directory(description: &str, corrupt: impl FnOnce(&mut Files)) {
    world::with(|world| {
        world.trace_event(description);
        corrupt(&mut world.checkpoint_files);
        world.oracle.on_corruption(&world.checkpoint_files);
    });
}

fn delete_latest_manifest() {
    if let Some(id) = world::with(|world| world.oracle.latest_committed_id()) {
        corrupt_checkpoint_directory("the manifest of the latest committed checkpoint is lost", |files| {
            files.remove(&layout::manifest_path(id));
        });
    }
}

/// Disables the faults, and checks that a run then succeeds and publishes all committed output.
///
/// If the checkpoint directory was corrupted, the run may need a `reset` first.
fn check_recovery_without_faults(job: &JobContext) {
    set_fault_rates(FaultRates::default());
    let run_command = |command| {
        let process_id = spawn_process(job, command);
        tasks::wait_for_other_tasks();
        world::with(|world| world.processes[process_id].has_succeeded)
    };
    let has_corruption = world::with(|world| world.oracle.has_corruption());
    let mut has_succeeded = run_command(Command::FaultFreeRun);
    if !has_succeeded && has_corruption {
        has_succeeded =
            run_command(Command::Reset { deletes_checkpoints: false }) && run_command(Command::FaultFreeRun);
    }
    world::with(|world| {
        if !has_succeeded {
            world.oracle.report_failure("the job fails although the faults are disabled".to_owned());
        }
        for sink in &job.plan.sinks {
            world.oracle.check_output_is_complete(&sink.name);
        }
    });
}
