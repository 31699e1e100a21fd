//! One run of the simulated job: the real recovery, commit protocol and publish loops inside a simulated restart loop.

use std::rc::Rc;

use super::attempt::SimulatedAttempt;
use super::fault_rates::choose_delay;
use super::types::Millis;
use super::workers::SimulatedWorkers;
use super::{tasks, world};
use crate::checkpoint::CheckpointWriter;
use crate::dataflow::Clock;
use crate::error::{Error, Result};
use crate::runtime::JobContext;
use crate::runtime::coordinator::{CommitProtocol, PublishLoop};
use crate::runtime::{build_initial_manifest, recovery};

const MAX_RESTART_COUNT: u32 = 2;

/// Runs `job` until one attempt has taken `checkpoint_count` checkpoints. If `may_panic`, attempts panic at random.
pub fn run_job(job: &Rc<JobContext>, checkpoint_count: u64, may_panic: bool) -> Result<()> {
    recovery::run_preflight_checks(job)?;
    let mut writer = CheckpointWriter::acquire_epoch(&job.storage, &job.settings);
    let fence = writer.as_ref().map_err(Error::clone)?.fence().for_process();
    let mut restart_count = 0;
    loop {
        let panic_delay = if may_panic && fastrand::u8(..5) == 0 { Some(fastrand::u64(..150)) } else { None };
        let result = writer.and_then(|writer| run_attempt(job, writer, checkpoint_count, panic_delay));
        match result.map_err(|error| fence.map_error_if_fenced(error)) {
            Err(error) if error.is_retryable() && restart_count < MAX_RESTART_COUNT => {
                world::trace_event(format_args!("restarts after the error: {error}"));
            }
            final_result => return final_result,
        }
        tasks::sleep(choose_delay() / 4);
        restart_count += 1;
        writer = CheckpointWriter::start_attempt(&fence, &job.settings, restart_count);
    }
}

/// Restores the latest checkpoint and runs one attempt, which fails after `panic_delay` if it has not ended by then.
fn run_attempt(
    job: &Rc<JobContext>,
    mut writer: CheckpointWriter,
    checkpoint_count: u64,
    panic_delay: Option<Millis>,
) -> Result<()> {
    let restored = recovery::load_latest_checkpoint(job)?;
    recovery::check_no_lost_checkpoints(job, restored.as_ref())?;
    let mut initial_manifest = build_initial_manifest(job, &writer, restored.as_ref())?;
    let attempt = Rc::new(SimulatedAttempt::new(Rc::clone(job)));
    let first_record = world::with(|world| world.oracle.get_first_record(restored.as_ref()));
    let workers = SimulatedWorkers::restore(&attempt, &mut initial_manifest, first_record, checkpoint_count)?;
    writer.commit_manifest(restored.as_ref(), &mut initial_manifest)?;
    let restored_id = restored.map(|manifest| manifest.id);
    world::with(|world| world.oracle.on_attempt_started(initial_manifest.id, restored_id));

    for sink_index in 0..job.plan.sinks.len() {
        spawn_publish_loop(&attempt, &writer, sink_index);
    }
    let protocol = CommitProtocol::new(&job.plan, writer, initial_manifest, workers);
    attempt.spawn_task(move || protocol.run());

    let panic_time = panic_delay.map(|delay| world::now() + delay);
    if !tasks::wait_until(panic_time, || attempt.is_cancelled()) {
        attempt.set_result(Err(Error::job("the job panicked")));
    }
    attempt.expect_result()
}

fn spawn_publish_loop(attempt: &Rc<SimulatedAttempt>, writer: &CheckpointWriter, sink_index: usize) {
    let fence = writer.fence().clone();
    let mut context = attempt.job.create_connector_context(&attempt.job.plan.sinks[sink_index].name);
    context.run = Some(writer.run_id());
    attempt.spawn_task({
        let attempt = Rc::clone(attempt);
        move || {
            let sink = &attempt.job.plan.sinks[sink_index];
            let publish_loop = PublishLoop { sink, context, fence: &fence, clock: &*attempt };
            publish_loop.run(std::iter::from_fn(|| attempt.receive_commit(sink_index)), |id| {
                attempt.sink_queues[sink_index].last_published_id.set(Some(id));
                tasks::notify_waiters();
            })
        }
    });
}
