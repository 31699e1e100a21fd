//! Applies the job's `rename` and `drop_state` calls to a manifest.

use std::collections::BTreeMap;

use crate::checkpoint::{Manifest, WatermarkState};
use crate::dataflow::{Plan, WatermarkKind};
use crate::error::{Error, Result};

/// Returns a copy of `saved` that uses the names of `plan`, without the positions and segments that `plan` drops.
///
/// Dropped states stay listed, since the state files still contain their entries.
pub fn apply_renames(plan: &Plan, saved: &Manifest) -> Result<Manifest> {
    let upgrades = &plan.upgrades;
    let old_names = map_new_to_old_names(plan, saved)?;
    let mut manifest = saved.clone();

    for state in &mut manifest.states {
        let new_name = upgrades.apply_renames(&state.descriptor.declared_name);
        state.name = state.name.replacen(&state.descriptor.declared_name, &new_name, 1);
        state.descriptor.declared_name = new_name;
    }

    manifest.sources = rename_keys(plan, manifest.sources);
    manifest.sources.retain(|name, _| !upgrades.is_dropped(name));

    for segment in &mut manifest.pending_segments {
        let new_name = upgrades.apply_renames(&segment.sink);
        let original_name = segment.original_sink.take().unwrap_or_else(|| segment.sink.clone());
        segment.original_sink = (original_name != new_name).then_some(original_name);
        segment.sink = new_name;
    }
    manifest.pending_segments.retain(|segment| !upgrades.is_dropped(&segment.sink));

    let get_old_name = |name: &str| old_names.get(name).copied().unwrap_or(name).to_owned();
    manifest.watermarks = match_watermarks(plan, &saved.watermarks, &plan.build_watermark_names(get_old_name));
    for mark_name in &plan.high_water_marks {
        if let Some((operator_name, purpose)) = mark_name.split_once('/')
            && let Some(state) = saved.watermarks.get(&format!("{}/{purpose}", get_old_name(operator_name)))
        {
            manifest.watermarks.insert(mark_name.clone(), state.clone());
        }
    }
    Ok(manifest)
}

/// Maps the new name of each state and source in `saved` to its old name. Fails if two would get the same new name.
fn map_new_to_old_names<'a>(plan: &Plan, saved: &'a Manifest) -> Result<BTreeMap<String, &'a str>> {
    let mut old_names: BTreeMap<String, &str> = BTreeMap::new();
    for old_name in saved.states.iter().map(|state| &state.descriptor.declared_name).chain(saved.sources.keys()) {
        let new_name = plan.upgrades.apply_renames(old_name);
        if let Some(other_name) = old_names.insert(new_name.clone(), old_name)
            && other_name != old_name
        {
            return Err(Error::checkpoint(format!(
                "the checkpoint contains both `{other_name}` and `{old_name}`, and `job.rename` would name both \
                 `{new_name}`; rename to an unused name"
            )));
        }
    }
    Ok(old_names)
}

/// Assigns a saved state to each watermark of `plan`, and returns the states by the watermarks' new names.
///
/// A watermark gets the state of the watermark that its operators used before, or else the state with its entry in
/// `old_names`, which is derived from its sources. The name alone is not enough: several watermarks can have the same
/// sources, and the sources of an operator can change.
fn match_watermarks(
    plan: &Plan,
    saved: &BTreeMap<String, WatermarkState>,
    old_names: &[String],
) -> BTreeMap<String, WatermarkState> {
    let operator_matches: Vec<Option<&String>> =
        old_names.iter().enumerate().map(|(index, old_name)| find_by_operators(plan, index, old_name, saved)).collect();
    let is_matched_by_operators = |saved_name: &String| {
        plan.watermarks.iter().zip(&operator_matches).any(|(planned, matched_name)| {
            *matched_name == Some(saved_name) && matches!(planned.kind, WatermarkKind::Assigned { .. })
        })
    };

    let mut states = BTreeMap::new();
    for (index, planned) in plan.watermarks.iter().enumerate() {
        let saved_name = match operator_matches[index] {
            Some(saved_name) => saved_name,
            None if is_matched_by_operators(&old_names[index]) => continue,
            None => &old_names[index],
        };
        if let Some(state) = saved.get(saved_name) {
            states.insert(planned.name.clone(), rename_watermark_state(plan, &planned.kind, state.clone()));
        }
    }
    states
}

/// Returns the name of a saved watermark that any operator of the planned watermark at `watermark_index` used.
///
/// Among several, it prefers the one called `old_name`, and then the highest.
fn find_by_operators<'a>(
    plan: &Plan,
    watermark_index: usize,
    old_name: &str,
    saved: &'a BTreeMap<String, WatermarkState>,
) -> Option<&'a String> {
    let operator_names = plan.list_dependent_operators(watermark_index);
    let is_planned_operator = |name: &String| operator_names.contains(&plan.upgrades.apply_renames(name));
    saved
        .iter()
        .filter(|(_, state)| state.dependent_operators.iter().any(is_planned_operator))
        .max_by_key(|(name, state)| (*name == old_name, state.watermark))
        .map(|(name, _)| name)
}

/// Renames the sources and operators in `state`, and removes the timestamps of sources that `kind` does not list.
fn rename_watermark_state(plan: &Plan, kind: &WatermarkKind, mut state: WatermarkState) -> WatermarkState {
    let source_indexes = match kind {
        WatermarkKind::Assigned { sources, .. } => &sources[..],
        WatermarkKind::Merged(_) => &[],
    };
    let is_used_source = |name: &str| source_indexes.iter().any(|index| plan.sources[*index].name == name);
    state.split_timestamps = rename_keys(plan, state.split_timestamps);
    state.split_timestamps.retain(|key, _| key.split('/').next().is_some_and(is_used_source));
    for name in &mut state.dependent_operators {
        *name = plan.upgrades.apply_renames(name);
    }
    state
}

fn rename_keys<V>(plan: &Plan, map: BTreeMap<String, V>) -> BTreeMap<String, V> {
    map.into_iter().map(|(name, value)| (plan.upgrades.apply_renames(&name), value)).collect()
}
