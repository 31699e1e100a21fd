//! Finds the states, sources and sinks in a checkpoint whose names this build does not declare, and suggests renames.

use std::collections::{BTreeMap, BTreeSet};

use crate::checkpoint::Manifest;
use crate::dataflow::Plan;

/// Sources and sinks are listed among the state kinds under these two names.
const SOURCE_KIND: &str = "source";
const SINK_KIND: &str = "sink";

/// For each `operator` and `operator/state` name, the kinds of everything that is stored under it.
type KindsByName<'a> = BTreeMap<&'a str, BTreeSet<&'a str>>;

/// Returns one error message, with remedies, for each name in `manifest` that `plan` neither declares nor drops.
pub fn describe_unmatched_names(plan: &Plan, manifest: &Manifest) -> Vec<String> {
    let saved = collect_saved_kinds(plan, manifest);
    let planned = collect_planned_kinds(plan);
    let added_names = find_missing_names(&planned, &saved);
    let mut unmatched_names = find_missing_names(&saved, &planned);
    // A source or sink is also unmatched if its name now belongs to something else.
    for (name, saved_kinds) in &saved {
        if let Some(saved_kind) = find_connector_kind(saved_kinds)
            && let Some(planned_kinds) = planned.get(name)
            && find_connector_kind(planned_kinds) != Some(saved_kind)
        {
            unmatched_names.push(name);
        }
    }
    let describe_name = |old_name: &str| {
        let candidates = find_rename_candidates(old_name, &saved[old_name], &added_names, &planned);
        format_unmatched_name(old_name, &saved[old_name], &candidates)
    };
    unmatched_names.into_iter().map(describe_name).collect()
}

fn collect_saved_kinds<'a>(plan: &Plan, manifest: &'a Manifest) -> KindsByName<'a> {
    let states = manifest.states.iter().map(|state| (&*state.descriptor.declared_name, &*state.descriptor.kind));
    let states = states.filter(|(name, _)| !plan.upgrades.is_dropped(name));
    let sources = manifest.sources.keys().map(|name| (&**name, SOURCE_KIND));
    let sinks = manifest.pending_segments.iter().map(|segment| (&*segment.sink, SINK_KIND));
    group_kinds_by_name(states.chain(sources).chain(sinks))
}

fn collect_planned_kinds(plan: &Plan) -> KindsByName<'_> {
    let states = plan.states.iter().map(|state| (&*state.descriptor.declared_name, &*state.descriptor.kind));
    let sources = plan.sources.iter().map(|source| (&*source.name, SOURCE_KIND));
    let sinks = plan.sinks.iter().map(|sink| (&*sink.name, SINK_KIND));
    group_kinds_by_name(states.chain(sources).chain(sinks))
}

/// Lists each kind under its name, and also under the name of its operator.
fn group_kinds_by_name<'a>(names_and_kinds: impl Iterator<Item = (&'a str, &'a str)>) -> KindsByName<'a> {
    let mut kinds_by_name = KindsByName::new();
    for (name, kind) in names_and_kinds {
        kinds_by_name.entry(name).or_default().insert(kind);
        kinds_by_name.entry(get_operator_name(name)).or_default().insert(kind);
    }
    kinds_by_name
}

/// Returns the `operator` of `operator/state`.
fn get_operator_name(name: &str) -> &str {
    name.split_once('/').map_or(name, |(operator_name, _)| operator_name)
}

/// Returns [`SOURCE_KIND`] or [`SINK_KIND`] if `kinds` contains it, or `None` for operator state.
fn find_connector_kind(kinds: &BTreeSet<&str>) -> Option<&'static str> {
    [SOURCE_KIND, SINK_KIND].into_iter().find(|kind| kinds.contains(kind))
}

/// Returns the names in `names` that are not in `other_names`. The states of a missing operator are not listed.
fn find_missing_names<'a>(names: &KindsByName<'a>, other_names: &KindsByName<'_>) -> Vec<&'a str> {
    let is_in_missing_operator = |name: &str| name.contains('/') && !other_names.contains_key(get_operator_name(name));
    names.keys().copied().filter(|name| !other_names.contains_key(name) && !is_in_missing_operator(name)).collect()
}

/// Returns those of `added_names` that `old_name` may have been renamed to, preferring names with identical kinds.
fn find_rename_candidates<'a>(
    old_name: &str,
    old_kinds: &BTreeSet<&str>,
    added_names: &[&'a str],
    planned: &KindsByName<'a>,
) -> Vec<&'a str> {
    let mut candidates = added_names.to_vec();
    candidates.retain(|name| {
        find_connector_kind(&planned[name]) == find_connector_kind(old_kinds)
            && name.contains('/') == old_name.contains('/')
    });
    if candidates.iter().any(|name| planned[name] == *old_kinds) {
        candidates.retain(|name| planned[name] == *old_kinds);
    }
    candidates
}

fn format_unmatched_name(old_name: &str, old_kinds: &BTreeSet<&str>, rename_candidates: &[&str]) -> String {
    let (content, drop_hint) = match find_connector_kind(old_kinds) {
        Some(SOURCE_KIND) => ("the position of the source", "To discard it"),
        Some(_) => (
            "unpublished output of the sink",
            "Stopping the old build with SIGTERM publishes it. To discard it instead",
        ),
        None => ("the state of", "To discard it"),
    };
    let rename_hints: String = rename_candidates
        .iter()
        .map(|new_name| format!("  If it is now `{new_name}`, add `job.rename({old_name:?}, {new_name:?});`\n"))
        .collect();
    format!(
        "the checkpoint contains {content} `{old_name}`, which this build lacks.\n\
         {rename_hints}  {drop_hint}, add `job.drop_state({old_name:?});`"
    )
}
