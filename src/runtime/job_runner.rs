//! Runs a job in this process, from the preflight checks to the summary line.

use std::io::IsTerminal;
use std::time::Duration;

use checkpoint_core::{Layer, format_duration};

use super::cluster::{ClusterEndpoint, ClusterLeader};
use super::context::{JobContext, LEADER_INDEX, RunOptions, open_checkpoint_storage, raise_open_file_limit};
use super::messages::{RestartDecision, StopReason};
use super::panics::catch_panic;
use super::recovery::{self, ResetMode};
use super::restart_loop::RestartLoop;
use super::signals::ShutdownSignal;
use super::summary::{RunSummary, format_count};
use crate::checkpoint::CheckpointWriter;
use crate::error::{ErrorKind, Result};
use crate::stream::Job;

/// Runs `job` from its latest checkpoint until the end of its input or a signal, and restarts it after failures as its
/// restart strategy allows.
///
/// `start_monitoring` is called before any running instance of the job is fenced. Its result is dropped on return.
pub fn run_job<Guard>(
    job: &Job,
    options: RunOptions,
    start_monitoring: impl FnOnce(&JobContext) -> Result<Guard>,
) -> Result<()> {
    let context = JobContext::new(job, options)?;
    raise_open_file_limit();
    // Compute the checksum now, since a deployment may overwrite the executable while this process waits for others.
    context.build_id();
    let shutdown = ShutdownSignal::install_handlers()?;
    log_settings(&context);
    let endpoint = ClusterEndpoint::bind(&context)?;
    let _monitoring_guard = start_monitoring(&context)?;

    match endpoint.as_deref() {
        Some(endpoint) if !context.is_leader() => run_follower(&context, endpoint, &shutdown),
        endpoint => run_leader(&context, endpoint, &shutdown),
    }
}

fn run_leader(context: &JobContext, endpoint: Option<&ClusterEndpoint>, shutdown: &ShutdownSignal) -> Result<()> {
    let mut leader = ClusterLeader::new(context, endpoint, shutdown);
    let writer = match acquire_checkpoint_writer(context, &mut leader) {
        Ok(Some(writer)) => writer,
        Ok(None) => {
            leader.end_attempt(RestartDecision::Exit(Ok(StopReason::Signal)));
            tracing::info!("stopped before starting");
            return Ok(());
        }
        Err(error) => {
            leader.end_attempt(RestartDecision::Exit(Err(error.clone())));
            return Err(error);
        }
    };

    let writes_to_terminal = context.plan.writes_to_stdout && std::io::stdout().is_terminal();
    let mut summary = RunSummary::new(!context.options.follow && !writes_to_terminal);
    let result = RestartLoop::new(context, shutdown, &mut summary).run_as_leader(leader, writer);
    let summary_line = summary.into_line(describe_result(&result), &context.plan);
    report_result(result, &summary_line)
}

fn run_follower(context: &JobContext, endpoint: &ClusterEndpoint, shutdown: &ShutdownSignal) -> Result<()> {
    let process_index = context.process_index();
    if context.options.fresh {
        tracing::warn!(process_index, "`--fresh` is ignored here; only process {LEADER_INDEX} applies it");
    }
    // Fail before registering, so that the leader does not fence a running instance for a start that cannot succeed.
    catch_panic(|| recovery::check_storage_and_connectors(context))?;

    let mut summary = RunSummary::new(false);
    let result = RestartLoop::new(context, shutdown, &mut summary).run_as_follower(endpoint);
    let summary_line = format!("process {process_index} {}", describe_result(&result));
    report_result(result, &summary_line)
}

/// Waits for all followers, then acquires a new epoch, which fences any running instance of the job.
///
/// Returns `None` if shutdown is requested first.
fn acquire_checkpoint_writer(context: &JobContext, leader: &mut ClusterLeader<'_>) -> Result<Option<CheckpointWriter>> {
    // A start that cannot succeed fails here, without fencing a running instance or waiting for restart delays.
    let preflight = catch_panic(|| recovery::run_preflight_checks(context))?;
    leader.expected_run_id = preflight.latest_run_id;
    if !leader.wait_for_followers(Duration::ZERO, || Ok(()))? {
        return Ok(None);
    }
    let settings = &context.settings;
    if context.options.fresh {
        recovery::reset_storage(&open_checkpoint_storage(settings)?, settings, ResetMode::Fresh)?;
    } else if settings.cluster.is_some() {
        // A running instance may have committed more checkpoints during the wait for followers.
        catch_panic(|| recovery::validate_latest_checkpoint(context, preflight.validated_checkpoint_id))?;
    }
    CheckpointWriter::acquire_epoch(&context.storage, settings).map(Some)
}

fn describe_result(result: &Result<StopReason>) -> &'static str {
    match result {
        Ok(StopReason::EndOfInput) => "finished",
        Ok(StopReason::Signal) => "stopped",
        Err(error) if error.kind() == ErrorKind::Fenced => "replaced",
        Err(_) => "failed",
    }
}

/// Logs `summary_line`. After a failure, appends it to the error instead, so that the cause is printed first.
fn report_result(result: Result<StopReason>, summary_line: &str) -> Result<()> {
    result.map_err(|error| error.map_message(|message| format!("{message}\n{summary_line}")))?;
    tracing::info!("{summary_line}");
    Ok(())
}

/// Logs the main settings, and then each setting that does not come from the defaults.
fn log_settings(context: &JobContext) {
    let settings = &context.settings;
    let policy = &settings.checkpoints;
    let process_index = context.process_index();
    let local_workers = format_count(settings.worker_count as u64, "worker");
    let parallelism = match context.process_count() {
        1 => local_workers,
        process_count => format!("process {process_index} of {process_count}, with {local_workers} each"),
    };
    tracing::info!(
        job_id = %settings.job_id,
        profile = %settings.profile,
        process_index,
        "job {} (profile {}): {parallelism}, backend {}, {} checkpoints every {} in {}, restart {}",
        settings.job_id,
        settings.profile,
        policy.backend,
        policy.mode,
        format_duration(policy.interval),
        settings.checkpoint_directory(),
        settings.restart,
    );
    for setting in settings.resolved.iter().filter(|setting| setting.origin.layer != Layer::Default) {
        tracing::info!(setting = %setting.name, "  {} = {} from the {}", setting.name, setting.value, setting.origin);
    }
}
