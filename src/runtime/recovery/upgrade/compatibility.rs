//! Checks that this build can restore a checkpoint without misreading or silently dropping any of its content.

use std::collections::BTreeMap;

use super::renames::apply_renames;
use super::unmatched_names::describe_unmatched_names;
use crate::checkpoint::{Manifest, StateDescriptor};
use crate::dataflow::Plan;
use crate::error::{Error, Result};
use crate::state::{self, find_key_differences, find_value_differences};
use crate::time::format_duration_millis;

/// The state kind that older checkpoints store for an interval join. The current kind appends the join's bounds.
const LEGACY_JOIN_SIDE_KIND: &str = "side of an interval join";

/// Fails if running `plan` from `manifest` would misread or lose anything. The error lists all incompatibilities.
pub fn check_compatibility(plan: &Plan, manifest: &Manifest) -> Result<()> {
    state::check_state_readable(&manifest.key_group_states)?;
    let manifest = apply_renames(plan, manifest)?;

    // One message for each declared name, even if that name has several tables.
    let mut messages_by_name: BTreeMap<&str, String> = BTreeMap::new();
    for saved in &manifest.states {
        let name = &saved.descriptor.declared_name;
        if plan.upgrades.is_dropped(name) {
            continue;
        }
        let message = match plan.states.iter().find(|planned| planned.name == saved.name) {
            Some(planned) => find_incompatibility(plan, &saved.descriptor, &planned.descriptor),
            None if plan.has_name(name) => {
                Some(format!("`{name}` was a different kind of operator.\n{}", format_drop_state_hint(name)))
            }
            None => None,
        };
        if let Some(message) = message {
            messages_by_name.entry(name).or_insert(message);
        }
    }
    for planned in &plan.sinks {
        let mut segments = manifest.pending_segments.iter().filter(|segment| segment.sink == planned.name);
        if segments.any(|segment| segment.format != planned.sink.segment_format()) {
            let message = format!(
                "the checkpoint contains unpublished output of the sink `{}`, which now writes to a different type of \
                 output.\n  Run the job with its previous output and stop it with SIGTERM, which publishes everything.",
                planned.name
            );
            messages_by_name.insert(&planned.name, message);
        }
    }
    let mut messages = describe_unmatched_names(plan, &manifest);
    messages.extend(messages_by_name.into_values());
    if !messages.is_empty() {
        return Err(Error::checkpoint(messages.join("\n")));
    }

    for planned in &plan.sources {
        let positions = manifest.sources.get(&planned.name).map(Vec::as_slice).unwrap_or_default();
        planned.source.check_positions(&planned.name, positions)?;
    }
    Ok(())
}

/// Returns why the `saved` state cannot be restored as the `planned` state, followed by the remedy.
fn find_incompatibility(plan: &Plan, saved: &StateDescriptor, planned: &StateDescriptor) -> Option<String> {
    find_kind_change(saved, planned)
        .or_else(|| find_key_change(saved, planned))
        .or_else(|| find_version_mismatch(plan, saved, planned))
        .or_else(|| find_value_change(plan, saved, planned))
}

fn find_kind_change(saved: &StateDescriptor, planned: &StateDescriptor) -> Option<String> {
    let is_join_without_bounds = saved.kind == LEGACY_JOIN_SIDE_KIND && planned.kind.starts_with(LEGACY_JOIN_SIDE_KIND);
    if saved.kind == planned.kind || is_join_without_bounds {
        return None;
    }
    let name = &saved.declared_name;
    Some(format!(
        "`{name}` holds the state of a {}, and is now a {}.\n{}",
        format_kind(&saved.kind),
        format_kind(&planned.kind),
        format_drop_state_hint(name)
    ))
}

fn find_key_change(saved: &StateDescriptor, planned: &StateDescriptor) -> Option<String> {
    let mut key_name = "key";
    let mut differences = find_key_differences(&saved.key, &planned.key);
    if differences.is_empty() {
        key_name = "map key";
        differences = find_key_differences(saved.map_key.as_ref()?, planned.map_key.as_ref()?);
    }
    if differences.is_empty() {
        return None;
    }
    let name = &saved.declared_name;
    Some(format!(
        "the {key_name} of `{name}` has changed, so its state would not be found:\n{}{}",
        format_bullet_list(&differences),
        format_drop_state_hint(name)
    ))
}

/// Checks that the plan has one migration for each version after the saved one.
fn find_version_mismatch(plan: &Plan, saved: &StateDescriptor, planned: &StateDescriptor) -> Option<String> {
    let name = &saved.declared_name;
    let saved_version = saved.version;
    if saved_version > planned.version {
        return Some(format!(
            "`{name}` has been migrated to version {saved_version}, and this build knows version {}.\n  \
             Keep its `job.migrate_state({name:?}, {saved_version}, ..)`, or restore a checkpoint from before the \
             migration.",
            planned.version
        ));
    }
    let migrations = plan.upgrades.list_migrations_after(name, saved_version);
    let (missing_version, _) = (saved_version.saturating_add(1)..)
        .zip(&migrations)
        .find(|(expected_version, migration)| migration.version != *expected_version)?;
    Some(format!(
        "`{name}` is at version {saved_version}, and this build lacks its migration to version {missing_version}.\n  \
         Add `job.migrate_state({name:?}, {missing_version}, ..)`."
    ))
}

/// Compares the saved value type with the input type of the first pending migration, or else with the planned type.
fn find_value_change(plan: &Plan, saved: &StateDescriptor, planned: &StateDescriptor) -> Option<String> {
    let name = &saved.declared_name;
    let saved_version = saved.version;
    let first_migration = plan.upgrades.list_migrations_after(name, saved_version).first().copied();
    let expected_type = first_migration.map_or(&planned.value, |migration| &migration.from);
    let differences = find_value_differences(&saved.value, expected_type);
    if differences.is_empty() {
        return None;
    }
    let differences = format_bullet_list(&differences);
    Some(match first_migration {
        Some(migration) => format!(
            "`{name}` is at version {saved_version}, and its migration to version {} takes another type:\n\
             {differences}  Give the migration's argument the type that the state was saved with.",
            migration.version
        ),
        None => format!(
            "the state of `{name}` has changed:\n{differences}  \
             To convert it, keep the old type and add `job.migrate_state({name:?}, {}, |old: Old| New {{ .. }});`",
            saved_version.saturating_add(1)
        ),
    })
}

fn format_drop_state_hint(name: &str) -> String {
    format!("  Undo the change, or start with empty state: give it a new name, and add `job.drop_state({name:?});`")
}

fn format_bullet_list(items: &[String]) -> String {
    items.iter().map(|item| format!("  - {item}\n")).collect()
}

/// Formats a stored state `kind` for messages, by converting each duration such as `7200000 ms` to `2h`.
fn format_kind(kind: &str) -> String {
    const MILLIS_SUFFIX: &str = " ms";
    let format_chunk = |chunk: &str| {
        if let Some((prefix, number)) = chunk.strip_suffix(MILLIS_SUFFIX).and_then(|chunk| chunk.rsplit_once(' '))
            && let Ok(millis) = number.parse()
        {
            format!("{prefix} {}", format_duration_millis(millis))
        } else {
            chunk.to_owned()
        }
    };
    kind.split_inclusive(MILLIS_SUFFIX).map(format_chunk).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::state::ValueLayout;

    #[test]
    fn formats_durations_in_kind_with_largest_unit() {
        assert_eq!(
            format_kind("fold in windows of 7200000 ms offset by -1500 ms"),
            "fold in windows of 2h offset by -1500ms"
        );
        assert_eq!(format_kind("join (from -5000 ms to 14400000 ms)"), "join (from -5s to 4h)");
    }

    #[test]
    fn accepts_any_bounds_for_interval_join_saved_without_bounds() {
        let mut plan = Plan::default();
        for kind in [LEGACY_JOIN_SIDE_KIND, "side of an interval join (from 0 ms to 5 ms)", "fold"] {
            plan.add_state::<u8>("join/left", kind, ValueLayout::of::<u8>());
        }
        let [join_without_bounds, join_with_bounds, fold] = [0, 1, 2].map(|index| &plan.states[index].descriptor);
        assert!(find_incompatibility(&plan, join_without_bounds, join_with_bounds).is_none());
        assert!(find_incompatibility(&plan, join_without_bounds, fold).is_some());
        assert!(find_incompatibility(&plan, fold, join_with_bounds).is_some());
    }
}
