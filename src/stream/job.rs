//! The [`Job`] type, through which a job's function builds its plan.

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::Arc;

use checkpoint_core::JobSettings;

use crate::dataflow::{Counter, Plan};
use crate::error::Result;

/// The entry point for defining a dataflow, like Flink's `StreamExecutionEnvironment`.
///
/// Start with [`source`](Self::source). There is no `execute` call: the job runs after its function has returned.
///
/// ```
/// # use stream_job::prelude::*;
/// fn copy_lines(job: &Job, input: &Input, output: &Output) {
///     job.source("lines", input, Lines).sink("copy", output, Lines);
/// }
/// ```
#[doc(alias = "StreamExecutionEnvironment")]
pub struct Job {
    settings: Arc<JobSettings>,
    pub(crate) plan: Rc<RefCell<Plan>>,
}

impl Job {
    /// Creates a job with an empty plan.
    pub(crate) fn new(settings: Arc<JobSettings>) -> Self {
        Self { settings, plan: Rc::default() }
    }

    /// Returns the settings that the job will run with.
    #[doc(alias("getConfig", "getConfiguration"))]
    pub fn settings(&self) -> &Arc<JobSettings> {
        &self.settings
    }

    /// Returns the counter metric called `name`, which closures can capture. Calls with the same `name` return the
    /// same counter.
    #[doc(alias("getMetricGroup", "metric"))]
    pub fn counter(&self, name: &str) -> Counter {
        let mut plan = self.plan.borrow_mut();
        plan.validate_name("counter", name);
        plan.user_counters.entry(name.to_owned()).or_default().clone()
    }

    /// Takes the plan out of the job and validates it. The error lists all validation errors.
    pub(crate) fn take_plan(&self) -> Result<Plan> {
        let mut plan = self.plan.take();
        let source_names = plan.sources.iter().map(|source| source.name.as_str());
        let sink_names = plan.sinks.iter().map(|sink| sink.name.as_str());
        let connector_names: Vec<_> = source_names.chain(sink_names).collect();
        if let Err(error) = self.settings.check_connector_names(&connector_names) {
            plan.add_validation_error(error.to_string());
        }
        plan.validate()
    }
}
