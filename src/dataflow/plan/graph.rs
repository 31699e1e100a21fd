//! The plan, and the methods that add nodes and ports to it.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use super::connector::{PlannedSink, PlannedSource};
use super::node::{MaxTimestampFn, Node, Port, StreamProperties};
use super::planned_state::PlannedState;
use super::planned_watermark::{PlannedWatermark, WatermarkKind};
use super::upgrades::Upgrades;
use crate::dataflow::exchange::SerializationCheck;
use crate::dataflow::operator_counter::OperatorCounter;
use crate::dataflow::task::TaskBuilder;
use crate::dataflow::user_counter::Counter;
use crate::error::Result;

/// A job's dataflow graph, with its sources, sinks, states, watermarks and counters.
#[derive(Default)]
pub struct Plan {
    /// The nodes, in topological order.
    pub nodes: Vec<Node>,
    pub sources: Vec<PlannedSource>,
    pub sinks: Vec<PlannedSink>,
    pub states: Vec<PlannedState>,
    pub upgrades: Upgrades,
    pub watermarks: Vec<PlannedWatermark>,
    /// The names of the high-water marks, by mark index. Each has the form `operator/purpose`.
    pub high_water_marks: Vec<String>,
    pub counters: Vec<Arc<OperatorCounter>>,
    pub user_counters: BTreeMap<String, Counter>,
    /// Whether a sink writes to standard output.
    pub writes_to_stdout: bool,
    /// The number of records that each port has emitted on all workers of this process, by port id.
    pub port_record_counts: Vec<Arc<AtomicU64>>,
    /// The index of the node that each port belongs to, by port id.
    pub port_nodes: Vec<usize>,
    pub(super) exchange_count: usize,
    /// One check for each exchange that can send records to another process.
    pub(super) serialization_checks: Vec<SerializationCheck>,
    pub(super) validation_errors: Vec<String>,
}

impl Plan {
    /// Adds a node in the latest stage of its `inputs`, and returns the node's index.
    pub fn add_node(&mut self, kind: &'static str, name: Option<&str>, inputs: &[&Port]) -> usize {
        let properties = self.merge_stream_properties(inputs);
        self.nodes.push(Node {
            kind,
            name: name.map(str::to_owned),
            inputs: inputs.iter().map(|port| port.id).collect(),
            stage: inputs.iter().map(|port| port.stage).max().unwrap_or(0),
            properties,
            build: Box::new(|_| Ok(())),
        });
        self.nodes.len() - 1
    }

    /// Returns the properties of the union of `inputs`. Adds a merged watermark if their watermarks differ.
    fn merge_stream_properties(&mut self, inputs: &[&Port]) -> StreamProperties {
        let input_properties = || inputs.iter().map(|port| &port.properties);
        let sources: BTreeSet<usize> = input_properties().flat_map(|input| input.sources.clone()).collect();
        let watermark_index = input_properties().filter_map(|input| input.watermark_index).reduce(|left, right| {
            if left == right { left } else { self.add_watermark(WatermarkKind::Merged([left, right])) }
        });
        let max_timestamp_fns = input_properties().map(|input| input.max_timestamp_fn.clone());
        StreamProperties {
            sources: sources.into_iter().collect(),
            watermark_index,
            is_repartitioned: input_properties().any(|input| input.is_repartitioned),
            max_timestamp_fn: max_timestamp_fns.reduce(MaxTimestampFn::merge).unwrap_or_default(),
        }
    }

    /// Adds an output port to the node `node_index`.
    pub fn add_port(&mut self, node_index: usize) -> Port {
        let id = self.port_nodes.len();
        self.port_record_counts.push(Arc::default());
        self.port_nodes.push(node_index);
        let node = &self.nodes[node_index];
        Port { id, stage: node.stage, properties: node.properties.clone() }
    }

    /// Sets the function with which each worker builds the operators of the node `node_index`.
    pub fn set_build_fn(
        &mut self,
        node_index: usize,
        build: impl Fn(&mut TaskBuilder<'_>) -> Result<()> + Send + Sync + 'static,
    ) {
        self.nodes[node_index].build = Box::new(build);
    }

    /// Adds a high-water mark of the operator `operator_name`, and returns its index.
    ///
    /// A mark is non-keyed state: one checkpointed number, which is the maximum that any worker has reported for it.
    pub fn add_high_water_mark(&mut self, operator_name: &str, purpose: &str) -> usize {
        self.high_water_marks.push(format!("{operator_name}/{purpose}"));
        self.high_water_marks.len() - 1
    }

    /// Records why the plan cannot run. All validation errors are reported together, before the job writes anything.
    pub fn add_validation_error(&mut self, message: impl Into<String>) {
        self.validation_errors.push(message.into());
    }

    /// Returns the number of stages, which is at least 1.
    pub fn stage_count(&self) -> usize {
        self.nodes.iter().map(|node| node.stage + 1).max().unwrap_or(1)
    }
}
