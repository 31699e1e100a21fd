//! Registers, reads and aggregates the counters of a plan.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use super::graph::Plan;
use crate::dataflow::operator_counter::OperatorCounter;

impl Plan {
    /// Adds a counter to the operator `operator_name`. The final summary of a run shows it unless it is zero.
    pub fn add_counter(&mut self, description: &'static str, operator_name: &str) -> Arc<OperatorCounter> {
        let counter = Arc::new(OperatorCounter::new(description, operator_name));
        self.counters.push(Arc::clone(&counter));
        counter
    }

    /// Returns the number of records that the port `port_id` has emitted in this process.
    pub fn record_count(&self, port_id: usize) -> u64 {
        self.port_record_counts[port_id].load(Ordering::Relaxed)
    }

    /// Returns the values of all counters: those of the ports, then of the operators, then of the user.
    pub fn collect_counts(&self) -> Vec<u64> {
        let port_counts = self.port_record_counts.iter().map(|count| count.load(Ordering::Relaxed));
        let operator_counts = self.counters.iter().map(|counter| counter.get());
        let user_counts = self.user_counters.values().map(|counter| counter.get());
        port_counts.chain(operator_counts).chain(user_counts).collect()
    }

    /// Adds the counter `deltas` of another process, in the order of [`collect_counts`](Self::collect_counts).
    pub fn add_counter_deltas(&self, deltas: &[u64]) {
        let mut deltas = deltas.iter().copied();
        for (record_count, delta) in self.port_record_counts.iter().zip(&mut deltas) {
            record_count.fetch_add(delta, Ordering::Relaxed);
        }
        for (counter, delta) in self.counters.iter().zip(&mut deltas) {
            counter.add(delta);
        }
        for (counter, delta) in self.user_counters.values().zip(deltas) {
            counter.add(delta);
        }
    }
}
