//! The first message on a connection, with which two processes check that they run the same job.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::checkpoint::RunId;
use crate::dataflow::Plan;
use crate::runtime::context::JobContext;

/// The settings that are not compared between processes.
const PER_PROCESS_SETTINGS: [&str; 6] =
    ["cluster.index", "cluster.secret", "status.listen", "status.public", "rocksdb.dir", "rocksdb.memory"];

/// Describes a process to its peer.
///
/// Unlike all later messages, this one also passes between different executables, so its JSON keys must not change.
#[derive(Clone, Serialize, Deserialize)]
pub struct Handshake {
    #[serde(rename = "process")]
    pub process_index: usize,
    /// The run that a connection between two followers belongs to. `None` on a connection to the leader.
    #[serde(rename = "run")]
    pub run_id: Option<RunId>,
    /// The values that must be equal in all processes, by the name that error messages show.
    #[serde(rename = "facts")]
    pub properties: BTreeMap<String, String>,
}

impl Handshake {
    /// Describes this process.
    pub fn from_context(context: &JobContext) -> Self {
        let settings = &context.settings;
        let mut properties: BTreeMap<String, String> = settings
            .resolved
            .iter()
            .filter(|setting| !PER_PROCESS_SETTINGS.contains(&&*setting.name))
            .map(|setting| (format!("`{}`", setting.name), setting.value.clone()))
            .collect();
        let other_properties = [
            ("the executable's checksum", context.build_id().to_owned()),
            ("the checksum of the plan", compute_plan_checksum(&context.plan)),
            ("the profile", settings.profile.clone()),
            ("`workers`", settings.worker_count.to_string()),
            ("`--follow`", context.options.follow.to_string()),
            ("`--keep-windows-open`", context.options.keep_windows_open.to_string()),
        ];
        properties.extend(other_properties.map(|(name, value)| (name.to_owned(), value)));
        Self { process_index: context.process_index(), run_id: None, properties }
    }

    /// Lists the reasons why this process cannot run a job with `peer`, each on a new line, followed by the remedy.
    ///
    /// Returns `None` if the two are compatible.
    pub fn describe_mismatch(&self, peer: &Self) -> Option<String> {
        let mut reasons = String::new();
        let names: BTreeSet<&String> = self.properties.keys().chain(peer.properties.keys()).collect();
        for name in names {
            let local_value = self.display_property(name);
            let peer_value = peer.display_property(name);
            if local_value != peer_value {
                reasons += &format!("\n  {name} is {local_value} here, and {peer_value} there");
            }
        }
        if self.process_index == peer.process_index {
            reasons += &format!("\n  both have `cluster.index` {}", self.process_index);
        }
        if reasons.is_empty() {
            return None;
        }
        Some(
            reasons + "\nStart every process from the same executable and settings, each with its own `cluster.index`.",
        )
    }

    fn display_property(&self, name: &str) -> &str {
        self.properties.get(name).map_or("not set", String::as_str)
    }
}

/// Hashes the structure of `plan`. One executable can build different plans, for example from a file that it reads.
fn compute_plan_checksum(plan: &Plan) -> String {
    let nodes: Vec<_> = plan.nodes.iter().map(|node| (node.kind, &node.name, &node.inputs, node.stage)).collect();
    let states: Vec<_> = plan.states.iter().map(|state| (&state.name, &state.descriptor)).collect();
    let counters: Vec<_> = plan.user_counters.keys().collect();
    format!("{:08x}", crc32fast::hash(format!("{nodes:?}{states:?}{counters:?}").as_bytes()))
}
