//! The state from which the status server builds its responses.

use std::time::Duration;

use checkpoint_core::format_duration;

use super::sampler::SampleHistory;
use crate::dataflow::Plan;
use crate::runtime::JobContext;
use crate::runtime::metrics::StatusSnapshot;

pub(super) struct StatusState {
    pub(super) context: JobContext,
    /// The executable's path, followed by the flags with which another command resolves this job's settings.
    pub(super) command_line: Vec<String>,
    /// The job's id in Flink's format (`jid`). It is the same for all runs with the same checkpoint directory.
    pub(super) flink_job_id: String,
    pub(super) samples: SampleHistory,
}

impl StatusState {
    pub(super) fn new(context: &JobContext, command_line: Vec<String>) -> Self {
        let store = context.storage.store();
        let absolute_path = store.local_path("").and_then(|path| std::path::absolute(path).ok());
        let location = absolute_path.map_or_else(|| store.display_url(""), |path| path.display().to_string());
        let location_hash = xxhash_rust::xxh3::xxh3_128(context.settings.redact(&location).as_bytes());
        Self {
            context: context.clone(),
            command_line,
            flink_job_id: format!("{location_hash:032x}"),
            samples: SampleHistory::new(&context.plan),
        }
    }

    /// Copies the job's status, so that the runtime does not wait for the lock while a response is built.
    pub(super) fn copy_snapshot(&self) -> StatusSnapshot {
        self.context.metrics.lock_status().clone()
    }

    /// Returns the time since the latest completed checkpoint started. It is zero during the first restore.
    pub(super) fn last_checkpoint_age(&self) -> Duration {
        self.context.metrics.lock_status().last_checkpoint_instant.map(|instant| instant.elapsed()).unwrap_or_default()
    }

    /// Returns the reason why the job is unhealthy, or `None` if it is healthy.
    pub(super) fn find_health_error(&self) -> Option<String> {
        let policy = &self.context.settings.checkpoints;
        // This allows for two consecutive checkpoints that each take almost the whole `timeout`.
        let max_age = policy.interval.saturating_add(policy.min_pause).saturating_add(policy.timeout).saturating_mul(2);
        let age = self.last_checkpoint_age();
        (age > max_age).then(|| {
            format!(
                "no checkpoint that started in the last {:.0} s has completed; the limit is {}",
                age.as_secs_f64(),
                format_duration(max_age)
            )
        })
    }
}

/// Returns the ports at which the records of the node `node_index` are counted.
pub(super) fn find_counted_ports(plan: &Plan, node_index: usize) -> Vec<usize> {
    let node = &plan.nodes[node_index];
    // The nodes before a source's decoder emit blocks, not records, so they report the decoder's count.
    if let [source_index] = node.properties.sources[..]
        && node_index < plan.port_nodes[plan.sources[source_index].port_id]
    {
        return vec![plan.sources[source_index].port_id];
    }
    let output_ports: Vec<usize> =
        (0..plan.port_nodes.len()).filter(|port| plan.port_nodes[*port] == node_index).collect();
    // A sink has no output port, so it reports the records that it receives.
    if output_ports.is_empty() { node.inputs.clone() } else { output_ports }
}

/// Converts `duration` to whole milliseconds, saturating at `i64::MAX`.
pub(super) fn to_millis(duration: Duration) -> i64 {
    duration.as_millis().try_into().unwrap_or(i64::MAX)
}
