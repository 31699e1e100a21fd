//! The nodes of a plan and their output ports.

use std::sync::Arc;

use crate::dataflow::task::TaskBuilder;
use crate::error::Result;

/// Creates and connects a node's operators on one worker.
type BuildFn = Box<dyn Fn(&mut TaskBuilder<'_>) -> Result<()> + Send + Sync>;

/// One logical operator.
pub struct Node {
    /// The type of the operator, such as `map`.
    pub kind: &'static str,
    pub name: Option<String>,
    /// The ids of the ports that the node reads.
    pub inputs: Vec<usize>,
    /// The index of the stage in which the node emits its output.
    pub stage: usize,
    pub properties: StreamProperties,
    pub build: BuildFn,
}

/// One output of a node.
#[derive(Clone)]
pub struct Port {
    pub id: usize,
    /// The index of the stage in which the port emits records.
    pub stage: usize,
    pub properties: StreamProperties,
}

/// The properties that a stream inherits from its upstream operators.
#[derive(Clone, Default)]
pub struct StreamProperties {
    /// The indexes of the upstream sources.
    pub sources: Vec<usize>,
    /// The stream's watermark. It is `Some` if and only if every record has an event time.
    pub watermark_index: Option<usize>,
    /// Whether the records have passed through a `key_by`.
    pub is_repartitioned: bool,
    pub max_timestamp_fn: MaxTimestampFn,
}

/// Maps the maximum timestamp of a stream's sources to an upper bound on the timestamps of the stream itself.
///
/// The default is the identity. The bound is higher after a window, whose results have the time of the window's end.
#[derive(Clone, Default)]
pub struct MaxTimestampFn(Option<Arc<dyn Fn(i64) -> i64 + Send + Sync>>);

impl MaxTimestampFn {
    /// Returns the bound for `max_source_timestamp`. `i64::MIN`, which means that there is no record yet, is unchanged.
    pub fn apply(&self, max_source_timestamp: i64) -> i64 {
        match &self.0 {
            Some(function) if max_source_timestamp > i64::MIN => function(max_source_timestamp),
            _ => max_source_timestamp,
        }
    }

    /// Returns the function for the output of an operator that maps a timestamp `t` to at most `operator_bound(t)`.
    pub fn then(self, operator_bound: impl Fn(i64) -> i64 + Send + Sync + 'static) -> Self {
        Self(Some(Arc::new(move |timestamp| operator_bound(self.apply(timestamp)))))
    }

    /// Returns the function for the union of two streams.
    pub fn merge(self, other: Self) -> Self {
        Self(Some(Arc::new(move |timestamp| self.apply(timestamp).max(other.apply(timestamp)))))
    }
}
