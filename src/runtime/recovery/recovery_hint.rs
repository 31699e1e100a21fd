//! Tells the user how to recover a job whose latest checkpoint cannot be restored.

use super::upgrade::check_compatibility;
use crate::error::{Error, ErrorKind};
use crate::runtime::context::JobContext;

/// Appends the applicable `restore` and `reset` commands to an `error` of kind `Checkpoint`.
pub fn add_recovery_hint(context: &JobContext, error: Error) -> Error {
    if error.kind() != ErrorKind::Checkpoint {
        return error;
    }
    let JobContext { plan, storage, settings, .. } = context;
    let latest = storage.load_latest_manifest().ok().flatten();
    let is_incompatible = latest.as_ref().is_some_and(|manifest| check_compatibility(plan, manifest).is_err());
    let latest_id = latest.map(|manifest| manifest.id);
    let restorable = storage.find_latest_valid_manifest(|manifest| {
        check_compatibility(plan, manifest)?;
        storage.verify_files(manifest)
    });

    let program = std::env::args_os().next().map_or_else(|| "JOB".into(), |name| name.to_string_lossy().into_owned());
    let savepoint_hint = format!("To restore a savepoint: {program} restore PATH");
    let restore_hint = match restorable {
        // The latest checkpoint is valid itself, so restoring it would change nothing.
        Ok(Some(manifest)) if Some(manifest.id) == latest_id => savepoint_hint,
        Ok(Some(manifest)) => {
            let target =
                if is_incompatible { "checkpoint that is compatible with this build" } else { "intact checkpoint" };
            let url = storage.checkpoint_url(manifest.id);
            format!("To restore the latest {target}, which repeats all later output: {program} restore {url}")
        }
        _ if is_incompatible => format!("No checkpoint here is compatible with this build. {savepoint_hint}"),
        _ => format!("No checkpoint here is both intact and compatible with this build. {savepoint_hint}"),
    };
    let migration_hint = if is_incompatible {
        "Preferably, revert the change to the job or migrate its state, which loses nothing.\n"
    } else {
        ""
    };
    let profile = &settings.profile;
    error.map_message(|message| {
        format!(
            "{message}\n\
             {migration_hint}{restore_hint} --profile {profile}\n\
             To start with no state: {program} reset --profile {profile}\n\
             Run these commands with the same settings as the job."
        )
    })
}
