//! The `check` command. It tests everything that a run depends on, and modifies nothing that a running job uses.

use serde::Serialize;

use crate::checkpoint::CheckpointWriter;
use crate::error::Result;
use crate::runtime::{JobContext, RunOptions, recovery};
use crate::store;
use crate::stream::Job;

/// The result of one check. Secrets are redacted in both fields.
#[derive(Debug, Clone, Serialize)]
pub struct CheckResult {
    /// What was checked.
    pub subject: String,
    /// The error message, or `None` if the check passed.
    #[serde(rename = "problem")]
    pub error: Option<String>,
}

impl CheckResult {
    fn new<T>(context: &JobContext, subject: &str, result: &Result<T>) -> Self {
        let settings = &context.settings;
        let error = result.as_ref().err().map(|error| settings.redact(&error.to_string()));
        Self { subject: settings.redact(subject), error }
    }
}

/// Checks the checkpoint store, each source and sink, and that this build can restore the latest checkpoint.
///
/// # Errors
///
/// Fails if the settings or the plan are invalid. A failed check is not an error, but an entry in the returned list.
pub fn check_job(job: &Job) -> Result<Vec<CheckResult>> {
    let context = JobContext::new(job, RunOptions::default())?;
    let store_result = check_store(&context);
    let store_subject = format!("checkpoints in {}", context.settings.checkpoint_directory());
    let mut results = vec![CheckResult::new(&context, &store_subject, &store_result)];

    let mut are_connectors_usable = true;
    for (subject, result) in recovery::check_connectors(&context) {
        are_connectors_usable &= result.is_ok();
        results.push(CheckResult::new(&context, &subject, &result));
    }

    if store_result.is_ok() {
        let result = check_latest_checkpoint(&context, are_connectors_usable);
        let subject = match &result {
            Ok(Some(url)) => format!("resuming from {url}"),
            Ok(None) => "starting as a new job".to_owned(),
            Err(_) => "resuming".to_owned(),
        };
        results.push(CheckResult::new(&context, &subject, &result));
    }
    Ok(results)
}

fn check_store(context: &JobContext) -> Result<()> {
    let settings = &context.settings;
    // The test file goes in the parent of the job's checkpoint directory, since only a run may write to that directory.
    store::open(&settings.checkpoints.path, &settings.stores)?.check_writable()?;
    CheckpointWriter::check_job_identity(&context.storage, settings)?;
    Ok(())
}

/// Validates the checkpoint that a run would restore, and returns its URL, or `None` for a new job.
fn check_latest_checkpoint(context: &JobContext, are_connectors_usable: bool) -> Result<Option<String>> {
    recovery::validate_latest_checkpoint(context, None)?;
    recovery::with_latest_checkpoint(context, |latest| {
        // This precedes the slow verification of files, during which a running job would publish newer output.
        if are_connectors_usable {
            recovery::check_no_lost_checkpoints(context, latest)?;
        }
        let Some(manifest) = latest else { return Ok(None) };
        context.storage.verify_files(manifest)?;
        Ok(Some(context.storage.checkpoint_url(manifest.id)))
    })
    .map_err(|error| recovery::add_recovery_hint(context, error))
}
