//! The calls that declare how a job differs from its earlier builds.
//!
//! Each call has no effect on a checkpoint that is already upgraded, so it can stay in the code.

use super::Job;
use crate::state::{Data, Migration};

impl Job {
    /// Declares that the operator, source or sink `new_name` was called `old_name` in an earlier build.
    ///
    /// Its state, source positions, watermarks and unpublished output are restored under `new_name`. To rename one
    /// state of a process function, write both names as `operator/state`. Renames apply in the order of the calls.
    ///
    /// ```
    /// # use stream_job::prelude::*;
    /// # fn define_job(job: &Job) {
    /// job.rename("counts", "totals");
    /// # }
    /// ```
    #[doc(alias("changeOperatorIdentifier", "uid"))]
    pub fn rename(&self, old_name: &str, new_name: &str) {
        self.plan.borrow_mut().upgrades.renames.push([old_name.to_owned(), new_name.to_owned()]);
    }

    /// Discards the checkpointed data of `name`, which this build no longer has.
    ///
    /// That data is an operator's state, one state of a process function (`operator/state`), a source's positions, or
    /// a sink's unpublished output. This call replaces Flink's `--allowNonRestoredState`, for one name at a time.
    ///
    /// ```
    /// # use stream_job::prelude::*;
    /// # fn define_job(job: &Job) {
    /// job.drop_state("fraud/last");
    /// # }
    /// ```
    #[doc(alias("allowNonRestoredState", "removeOperator"))]
    pub fn drop_state(&self, name: &str) {
        self.plan.borrow_mut().upgrades.dropped.push(name.to_owned());
    }

    /// Migrates the state `name` to `version` by calling `convert` on each value.
    ///
    /// The migration runs once, when the job restores an earlier version of the state. Every state starts at
    /// version 1. A state of a process function is named `operator/state`.
    ///
    /// `Old` and `New` are the job's own types: the value of a `fold`, the accumulator or record of a window, the item
    /// of a list, or the value of a map. `convert` should have no side effects, because it is also called in a dry run
    /// before the job replaces a running instance.
    ///
    /// ```
    /// # fn define_job(job: &stream_job::Job) {
    /// job.migrate_state("revenue", 2, |euros: f64| (euros * 100.0).round() as i64);
    /// # }
    /// ```
    #[doc(alias = "schema evolution")]
    pub fn migrate_state<Old: Data, New: Data>(
        &self,
        name: &str,
        version: u32,
        convert: impl Fn(Old) -> New + Send + Sync + 'static,
    ) {
        self.plan.borrow_mut().upgrades.migrations.push((name.to_owned(), Migration::new(version, convert)));
    }
}
