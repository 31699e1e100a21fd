//! The `state` command, which prints the state entries of the latest checkpoint as JSON Lines.

use std::collections::HashMap;
use std::io::Write;

use checkpoint_core::BadValue;
use serde::Serialize;
use serde_json::Value;

use crate::dataflow::{Plan, PlannedState, strip_name_prefix};
use crate::error::{Error, Result};
use crate::runtime::recovery::{self, upgrade};
use crate::runtime::{JobContext, RunOptions};
use crate::state::decode_value_as_json;
use crate::stream::Job;

/// One line of the output.
#[derive(Serialize)]
struct StateRecord<'a> {
    operator: &'a str,
    /// Absent if the operator has only one, unnamed state.
    #[serde(skip_serializing_if = "Option::is_none")]
    state: Option<&'a str>,
    key: Value,
    /// Present if the entry is one page of a large collection.
    #[serde(skip_serializing_if = "Option::is_none")]
    page: Option<u64>,
    value: Value,
}

/// Writes one line of JSON to `output` for each state entry in the latest checkpoint of `job`.
///
/// `name_filter` selects an `operator` or an `operator/state`. `key_filter` selects a key, given as a string or as
/// JSON.
///
/// # Errors
///
/// Fails if `name_filter` matches no state, there is no checkpoint, this build cannot read it, or `output` fails.
pub fn dump_state(
    job: &Job,
    name_filter: Option<&str>,
    key_filter: Option<&str>,
    output: &mut impl Write,
) -> Result<()> {
    let context = JobContext::new(job, RunOptions::default())?;
    let selected_states = select_states(&context.plan, name_filter)?;
    let store = context.storage.store();
    let (manifest, state_dump) = recovery::with_latest_checkpoint(&context, |latest| {
        let manifest =
            latest.ok_or_else(|| Error::checkpoint(format!("{} contains no checkpoint", store.display_url(""))))?;
        Ok((upgrade::apply_renames(&context.plan, manifest)?, context.fetch_state(store, manifest)?))
    })?;
    let states_by_id: HashMap<u16, &PlannedState> = manifest
        .states
        .iter()
        .filter_map(|saved| Some((saved.id, *selected_states.iter().find(|planned| planned.name == saved.name)?)))
        .collect();

    let selected_keys = key_filter.map(parse_key_filter);
    let mut has_match = false;
    state_dump.for_each_entry(|state_id, encoded_key, encoded_value| {
        let Some(planned) = states_by_id.get(&state_id) else { return Ok(()) };
        let (key, page) = (planned.decode_key)(encoded_key)?;
        if selected_keys.as_ref().is_some_and(|keys| !keys.contains(&key)) {
            return Ok(());
        }
        has_match = true;
        let (operator, state) = match planned.name.split_once('/') {
            Some((operator, state)) => (operator, Some(state)),
            None => (&*planned.name, None),
        };
        let record = StateRecord { operator, state, key, page, value: decode_value_as_json(encoded_value)? };
        serde_json::to_writer(&mut *output, &record).map_err(std::io::Error::from)?;
        output.write_all(b"\n")?;
        Ok(())
    })?;
    if !has_match && let Some(key) = key_filter {
        let scope = name_filter.map(|name| format!(" in `{name}`")).unwrap_or_default();
        tracing::warn!(checkpoint_id = %manifest.id, "the latest checkpoint has no state for the key `{key}`{scope}");
    }
    Ok(())
}

/// Returns the states of `plan` that match `name_filter`. Fails if there is a filter and it matches none.
fn select_states<'a>(plan: &'a Plan, name_filter: Option<&str>) -> Result<Vec<&'a PlannedState>> {
    let Some(name) = name_filter else { return Ok(plan.states.iter().collect()) };
    let states: Vec<_> = plan.states.iter().filter(|state| strip_name_prefix(&state.name, name).is_some()).collect();
    if states.is_empty() {
        let mut declared_names: Vec<&str> = plan.states.iter().map(|state| &*state.descriptor.declared_name).collect();
        declared_names.dedup();
        return Err(Error::settings(BadValue::unknown_choice("state", name, &declared_names)));
    }
    Ok(states)
}

/// Returns the keys that `key_filter` can denote: the string itself, and its value if it is valid JSON.
fn parse_key_filter(key_filter: &str) -> Vec<Value> {
    let mut keys = vec![Value::from(key_filter)];
    keys.extend(serde_json::from_str::<Value>(key_filter).ok());
    keys
}
