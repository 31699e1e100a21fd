//! Builds a worker's task from the plan.

use super::plan::Plan;
use super::task::{Task, TaskBuilder, TaskEnvironment};
use crate::error::Result;

impl<'a> TaskBuilder<'a> {
    /// Builds the operators of `plan` for the worker `worker_index`, restores their state and starts them.
    pub fn build(plan: &'a Plan, environment: &'a TaskEnvironment, worker_index: usize) -> Result<Task> {
        let mut builder = Self::new(environment, worker_index, plan.stage_count(), &plan.port_record_counts);
        for node in &plan.nodes {
            builder.set_current_stage(node.stage);
            (node.build)(&mut builder)?;
        }
        builder.start_task()
    }
}
