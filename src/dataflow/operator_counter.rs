//! Counters that built-in operators report, such as the number of late records.

use std::sync::atomic::{AtomicU64, Ordering};

/// A counter of one operator, shared by all workers of a process. It is not checkpointed.
pub struct OperatorCounter {
    /// What is counted, as a plural noun such as "late records".
    pub description: &'static str,
    pub operator_name: String,
    count: AtomicU64,
}

impl OperatorCounter {
    pub(super) fn new(description: &'static str, operator_name: &str) -> Self {
        Self { description, operator_name: operator_name.to_owned(), count: AtomicU64::new(0) }
    }

    /// Adds `amount`, and returns the previous count.
    pub fn add(&self, amount: u64) -> u64 {
        self.count.fetch_add(amount, Ordering::Relaxed)
    }

    /// Returns the current count.
    pub fn get(&self) -> u64 {
        self.count.load(Ordering::Relaxed)
    }
}
