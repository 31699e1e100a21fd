//! The checks that precede acquiring an epoch. They are safe while another instance of the job is running.

use super::latest_checkpoint::with_latest_checkpoint;
use super::recovery_hint::add_recovery_hint;
use super::upgrade::dry_run_migrations;
use crate::checkpoint::{CheckpointId, CheckpointWriter, RunId};
use crate::error::{Context, Result};
use crate::runtime::context::JobContext;

/// What the preflight checks have found in the checkpoint directory.
pub struct PreflightResult {
    /// The run with the highest epoch marker.
    pub latest_run_id: Option<RunId>,
    /// The checkpoint that this build was shown to be able to restore.
    pub validated_checkpoint_id: Option<CheckpointId>,
}

/// Checks the checkpoint directory, the connectors and, unless `--fresh` is set, the latest checkpoint.
pub fn run_preflight_checks(context: &JobContext) -> Result<PreflightResult> {
    let latest_run_id = check_storage_and_connectors(context)?;
    let validated_checkpoint_id = if context.options.fresh { None } else { validate_latest_checkpoint(context, None)? };
    Ok(PreflightResult { latest_run_id, validated_checkpoint_id })
}

/// Checks that the checkpoint directory belongs to this job, and that all sources and sinks are usable.
///
/// Returns the latest run in the directory.
pub fn check_storage_and_connectors(context: &JobContext) -> Result<Option<RunId>> {
    let latest_run_id = CheckpointWriter::check_job_identity(&context.storage, &context.settings)?;
    for (description, result) in check_connectors(context) {
        result.context(|| description)?;
    }
    Ok(latest_run_id)
}

/// Lazily checks each source and then each sink. Yields a description of the connector with the result of its check.
pub fn check_connectors(context: &JobContext) -> impl Iterator<Item = (String, Result<()>)> {
    let source_results = context.plan.sources.iter().map(|planned| {
        let result = planned.source.check(&context.create_connector_context(&planned.name));
        (format!("source `{}`", planned.name), result)
    });
    let sink_results = context.plan.sinks.iter().map(|planned| {
        let result = planned.sink.check(&context.create_connector_context(&planned.name));
        (format!("sink `{}`", planned.name), result)
    });
    source_results.chain(sink_results)
}

/// Checks that this build can restore both the schemas and the values of the latest checkpoint, and returns its id.
///
/// The values are not read again if the latest checkpoint is still `validated_id`.
pub fn validate_latest_checkpoint(
    context: &JobContext,
    validated_id: Option<CheckpointId>,
) -> Result<Option<CheckpointId>> {
    let storage = &context.storage;
    with_latest_checkpoint(context, |latest| {
        let Some(manifest) = latest else { return Ok(None) };
        if Some(manifest.id) != validated_id {
            dry_run_migrations(context, storage.store(), manifest)
                .context(|| format!("cannot restore {}", storage.checkpoint_url(manifest.id)))?;
        }
        Ok(Some(manifest.id))
    })
    .map_err(|error| add_recovery_hint(context, error))
}
