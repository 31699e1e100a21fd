//! Determines how each saved state is carried over to this build: unchanged, converted or dropped.
//!
//! A `manifest` parameter must be compatible with the plan, and must have its renames applied.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::renames::apply_renames;
use crate::checkpoint::{Manifest, StateDescriptor, StateEntry, Type};
use crate::dataflow::{Plan, PlannedState};
use crate::error::{Error, Result};
use crate::runtime::context::JobContext;
use crate::runtime::panics::catch_panic;
use crate::state::{Conversion, Conversions};
use crate::store::Store;

/// Returns an entry for each state of `plan`. A state keeps its id from `manifest`, and a new state gets an id that no
/// file of `manifest` uses.
pub fn assign_state_ids(plan: &Plan, manifest: &Manifest) -> Result<Vec<StateEntry>> {
    let mut unused_ids = (0..u16::MAX).filter(|id| manifest.states.iter().all(|saved| saved.id != *id));
    let mut entries = Vec::new();
    for planned in &plan.states {
        let id = match manifest.states.iter().find(|saved| saved.name == planned.name) {
            Some(saved) => saved.id,
            None => unused_ids.next().ok_or_else(|| Error::settings("a job may have at most 65,535 states"))?,
        };
        entries.push(StateEntry { name: planned.name.clone(), id, descriptor: planned.descriptor.clone() });
    }
    Ok(entries)
}

/// Returns the conversion of each state in `manifest` that needs one, and `None` for each state that is dropped.
///
/// Every change of type, even a compatible one, rewrites the values. So the schemas in a checkpoint describe all its
/// values, and the next build needs to be compared only with this one.
pub fn build_conversions(plan: &Plan, manifest: &Manifest) -> Conversions {
    let conversions = manifest.states.iter().filter_map(|saved| {
        let Some(planned) = find_planned_state(plan, saved) else { return Some((saved.id, None)) };
        let name = &saved.descriptor.declared_name;
        let migrations = plan.upgrades.list_migrations_after(name, saved.descriptor.version);
        let has_changed = !migrations.is_empty() || saved.descriptor.value != planned.descriptor.value;
        has_changed.then(|| (saved.id, Some(Conversion::new(name, &planned.layout, &migrations))))
    });
    Conversions(conversions.collect())
}

/// Logs which states of `manifest` this run drops or migrates.
pub fn log_state_changes(plan: &Plan, manifest: &Manifest) {
    // A set, since one declared name can have several tables.
    let mut changes = BTreeSet::new();
    for saved in &manifest.states {
        let name = &saved.descriptor.declared_name;
        let saved_version = saved.descriptor.version;
        let message = match find_planned_state(plan, saved).map(|planned| planned.descriptor.version) {
            None => format!("dropped the state of `{name}`"),
            Some(version) if version > saved_version => {
                format!("migrated `{name}` from version {saved_version} to {version}")
            }
            Some(_) => continue,
        };
        changes.insert((message, name));
    }
    for (message, state) in changes {
        tracing::info!(%state, "{message}");
    }
}

/// Checks what schemas cannot prove, by reading the values of `saved_manifest` from `store`: that every conversion
/// succeeds, and that this build losslessly reads the values with opaque types that another build wrote.
///
/// `saved_manifest` must not have its renames applied. Nothing is written.
pub fn dry_run_migrations(context: &JobContext, store: &Arc<dyn Store>, saved_manifest: &Manifest) -> Result<()> {
    let plan = &context.plan;
    let manifest = apply_renames(plan, saved_manifest)?;
    let mut conversions = build_conversions(plan, &manifest);
    conversions.0.retain(|_, conversion| conversion.is_some());
    for saved in &manifest.states {
        if let Some(planned) = find_planned_state(plan, saved)
            && planned.descriptor.version == saved.descriptor.version
            && has_opaque_type(&planned.descriptor)
            && manifest.build_id != context.build_id()
        {
            conversions
                .0
                .insert(saved.id, Some(Conversion::new_lossless(&saved.descriptor.declared_name, &planned.layout)));
        }
    }
    if conversions.0.is_empty() {
        return Ok(());
    }

    tracing::info!(checkpoint_id = %manifest.id, "checking that this build's types can read the stored state");
    let state_dump = context.fetch_state(store, &manifest)?;
    let mut buffer = Vec::new();
    let result = catch_panic(|| {
        state_dump.for_each_entry(|state_id, _key, value| {
            conversions.apply(state_id, value, &mut buffer)?;
            Ok(())
        })
    });
    result.map_err(|error| {
        Error::checkpoint(format!(
            "{error}\n  Undo the change, or convert the state with a `job.migrate_state` that accepts every value."
        ))
        .with_source(error)
    })
}

/// Returns whether the value type contains a type whose structure the schema does not record, such as an untagged enum.
pub(super) fn has_opaque_type(descriptor: &StateDescriptor) -> bool {
    descriptor.value.contains_type(&|nested_type| *nested_type == Type::Opaque)
}

fn find_planned_state<'a>(plan: &'a Plan, saved: &StateEntry) -> Option<&'a PlannedState> {
    plan.states.iter().find(|planned| planned.name == saved.name)
}
