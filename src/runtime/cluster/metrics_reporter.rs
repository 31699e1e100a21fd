//! Transfers a follower's metrics to the leader.

use crate::runtime::context::JobContext;
use crate::runtime::messages::{MetricsReport, PendingBytes};

/// Creates a follower's metrics reports during one attempt.
pub struct MetricsReporter<'a> {
    context: &'a JobContext,
    /// The values of the plan's counters at the previous report.
    last_reported_counts: Vec<u64>,
}

impl<'a> MetricsReporter<'a> {
    /// Creates a reporter whose first report covers what is counted from now on.
    pub fn new(context: &'a JobContext) -> Self {
        Self { context, last_reported_counts: context.plan.collect_counts() }
    }

    /// Creates a report of the changes since the previous one.
    pub fn create_report(&mut self, pending_bytes: PendingBytes) -> MetricsReport {
        let context = self.context;
        let counts = context.plan.collect_counts();
        let counter_deltas = counts
            .iter()
            .zip(&self.last_reported_counts)
            .map(|(count, previous)| count.wrapping_sub(*previous))
            .collect();
        self.last_reported_counts = counts;
        let worker_stages =
            context.local_workers().map(|index| (index, context.metrics.current_stage(index))).collect();
        MetricsReport { counter_deltas, worker_stages, pending_bytes }
    }
}

/// Adds a follower's `report` to the leader's counters and metrics.
pub fn apply_metrics_report(context: &JobContext, report: &MetricsReport) {
    context.plan.add_counter_deltas(&report.counter_deltas);
    for &(worker_index, stage) in &report.worker_stages {
        context.metrics.set_stage(worker_index, stage);
    }
}
