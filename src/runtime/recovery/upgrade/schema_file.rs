//! The output of the `schema` command, against which a later build can be checked without access to a checkpoint.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::compatibility::check_compatibility;
use super::migrations::has_opaque_type;
use crate::checkpoint::{FORMAT_VERSION, Manifest, StateDescriptor, StateEntry};
use crate::dataflow::Plan;
use crate::error::{Error, Result};

/// The names and types of everything that a build stores in its checkpoints.
#[derive(Serialize, Deserialize)]
pub struct SchemaFile {
    #[serde(rename = "format")]
    format_version: u32,
    sources: BTreeSet<String>,
    sinks: BTreeSet<String>,
    states: BTreeMap<String, StateDescriptor>,
}

/// The part of a schema file that is the same in all format versions.
#[derive(Deserialize)]
struct Header {
    #[serde(rename = "format")]
    format_version: u32,
}

impl SchemaFile {
    pub fn from_plan(plan: &Plan) -> Self {
        Self {
            format_version: FORMAT_VERSION,
            sources: plan.sources.iter().map(|source| source.name.clone()).collect(),
            sinks: plan.sinks.iter().map(|sink| sink.name.clone()).collect(),
            states: plan.states.iter().map(|state| (state.name.clone(), state.descriptor.clone())).collect(),
        }
    }

    /// Parses a schema file, which may start with a byte order mark.
    pub fn parse(json: &str) -> Result<Self> {
        let json = json.trim_start_matches('\u{feff}');
        let to_settings_error = |error: serde_json::Error| {
            Error::settings(format!("the file is not the output of the `schema` command: {error}")).with_source(error)
        };
        let Header { format_version } = serde_json::from_str(json).map_err(to_settings_error)?;
        if format_version != FORMAT_VERSION {
            return Err(Error::settings(format!(
                "the file has format version {format_version}, and this build reads version {FORMAT_VERSION}"
            )));
        }
        serde_json::from_str(json).map_err(to_settings_error)
    }

    /// Fails if `plan` could not restore the checkpoints of the build that this file describes.
    ///
    /// Returns a warning for each condition that can be checked only against a real checkpoint.
    pub fn check_compatibility(self, plan: &Plan) -> Result<BTreeSet<String>> {
        let mut warnings = BTreeSet::new();
        for sink_name in &self.sinks {
            let new_name = plan.upgrades.apply_renames(sink_name);
            if !plan.has_name(&new_name) && !plan.upgrades.is_dropped(&new_name) {
                warnings.insert(format!(
                    "the sink `{sink_name}` was removed: use `job.rename`, or stop the old build first so that it \
                     publishes all its output"
                ));
            }
        }
        for state in plan.states.iter().filter(|state| has_opaque_type(&state.descriptor)) {
            warnings.insert(format!(
                "a part of `{}` has no fixed schema, and is only checked against stored values",
                state.descriptor.declared_name
            ));
        }
        let manifest = Manifest {
            states: self.states.into_iter().map(|(name, descriptor)| StateEntry { name, id: 0, descriptor }).collect(),
            sources: self.sources.into_iter().map(|name| (name, Vec::new())).collect(),
            ..Manifest::default()
        };
        check_compatibility(plan, &manifest)?;
        Ok(warnings)
    }
}
