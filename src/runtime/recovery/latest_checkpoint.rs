//! Loads the latest checkpoint, and checks that no later one has been lost.

use super::upgrade::check_compatibility;
use crate::checkpoint::{Manifest, is_rule_disabled};
use crate::error::{Context, Error, ErrorKind, Result};
use crate::runtime::context::JobContext;

/// How many successive checkpoints of a running job [`with_latest_checkpoint`] tries.
const MAX_TRY_COUNT: usize = 20;

/// Loads the manifest of the latest checkpoint, or returns `None` for a new job.
///
/// # Errors
///
/// Fails if the checkpoint is corrupt, belongs to another job, or is incompatible with this build.
pub fn load_latest_checkpoint(context: &JobContext) -> Result<Option<Manifest>> {
    let Some(manifest) = context.storage.load_latest_manifest()? else { return Ok(None) };
    let describe_operation = || format!("cannot restore {}", context.storage.checkpoint_url(manifest.id));
    if manifest.job_id != context.settings.job_id {
        let error = Error::checkpoint(format!("it is a checkpoint of the job `{}`", manifest.job_id));
        return Err(error.context(describe_operation()));
    }
    check_compatibility(&context.plan, &manifest).context(describe_operation)?;
    Ok(Some(manifest))
}

/// Calls `operation` with the manifest of the latest checkpoint, or with `None` for a new job.
///
/// A running instance of the job deletes old checkpoints and publishes newer output, and both look like data loss to
/// `operation`. So after an error of kind `Checkpoint`, it is called again if there is a newer checkpoint by then.
pub fn with_latest_checkpoint<T>(
    context: &JobContext,
    operation: impl Fn(Option<&Manifest>) -> Result<T>,
) -> Result<T> {
    let mut latest = load_latest_checkpoint(context)?;
    let mut try_count = 1;
    loop {
        let error = match operation(latest.as_ref()) {
            Err(error) if error.kind() == ErrorKind::Checkpoint => error,
            result => return result,
        };
        let failed_id = latest.map(|manifest| manifest.id);
        latest = load_latest_checkpoint(context)?;
        if latest.as_ref().map(|manifest| manifest.id) == failed_id {
            return Err(error);
        }
        if try_count == MAX_TRY_COUNT {
            // The kind is not `Checkpoint`, since that would add the advice to restore an older checkpoint.
            let message = format!(
                "a running job replaced each of {MAX_TRY_COUNT} checkpoints while it was being read; try again, raise \
                 `keep` or stop that job. The last error was: {error}"
            );
            return Err(Error::io(message).with_source(error));
        }
        try_count += 1;
    }
}

/// Fails if a sink or a source shows that the job has progressed beyond `latest`, since running would repeat output.
pub fn check_no_lost_checkpoints(context: &JobContext, latest: Option<&Manifest>) -> Result<()> {
    for planned in &context.plan.sinks {
        let describe_sink = || format!("sink `{}`", planned.name);
        let connector_context = context.create_connector_context(&planned.name);
        if let Some(mut publisher) = planned.sink.create_publisher(&connector_context).context(describe_sink)?
            && let Some(published_id) = publisher.newest_published().context(describe_sink)?
            && !is_rule_disabled!(OutputAheadOfCheckpointFails)
            && latest.is_none_or(|manifest| published_id > manifest.id)
        {
            let evidence = format!("the sink `{}` has published the output of {published_id}", planned.name);
            return Err(lost_checkpoint_error(context, latest, &evidence));
        }
    }
    if latest.is_none() {
        for planned in &context.plan.sources {
            let previous_run = planned.source.find_previous_run(&context.create_connector_context(&planned.name));
            if let Some(evidence) = previous_run.context(|| format!("source `{}`", planned.name))? {
                return Err(lost_checkpoint_error(context, latest, &evidence));
            }
        }
    }
    Ok(())
}

/// `evidence` is a clause that says what shows the job's progress.
fn lost_checkpoint_error(context: &JobContext, latest: Option<&Manifest>, evidence: &str) -> Error {
    let directory = context.storage.store().display_url("");
    let storage_state = match latest {
        Some(manifest) => format!("the latest checkpoint in {directory} is {}", manifest.id),
        None => format!("{directory} contains no checkpoint"),
    };
    Error::checkpoint(format!(
        "{storage_state}, but {evidence}, so running would repeat output. Check that `path` is the one that the job \
         used before"
    ))
}
