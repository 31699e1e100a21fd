//! [`Program`] combines a job's function with the resolver of its settings.

use std::fmt::Display;
use std::panic::{self, AssertUnwindSafe};
use std::rc::Rc;
use std::sync::Arc;

use checkpoint_core::{JobConfig, JobSettings, Launch, ProfileResolver, SettingsSchema};

use crate::{Error, Job, Result};

/// The enabled Cargo features, among those that a setting can require.
#[doc(hidden)]
pub const FEATURES: &[&str] = &[
    #[cfg(feature = "rocksdb")]
    "rocksdb",
    #[cfg(feature = "kafka")]
    "kafka",
    #[cfg(feature = "s3")]
    "s3",
    #[cfg(feature = "hdfs")]
    "hdfs",
];

/// A type that a job's function may return: `()` or `Result<(), impl Display>`.
#[diagnostic::on_unimplemented(
    message = "a job's function cannot return `{Self}`",
    label = "not `()` or `Result<(), impl Display>`",
    note = "the function only records a plan; results leave through sinks"
)]
pub trait Outcome {
    /// Converts the return value to this crate's [`Result`].
    fn into_result(self) -> Result<()>;
}

#[diagnostic::do_not_recommend]
impl Outcome for () {
    fn into_result(self) -> Result<()> {
        Ok(())
    }
}

#[diagnostic::do_not_recommend]
impl<E: Display> Outcome for Result<(), E> {
    fn into_result(self) -> Result<()> {
        // Error types such as `anyhow::Error` print their sources only in the alternate format.
        self.map_err(|error| Error::job(format_args!("{error:#}")))
    }
}

/// Lets generated code check that a job's first parameter is `&Job`, even if the type is imported under an alias.
#[doc(hidden)]
#[diagnostic::on_unimplemented(message = "a job's first parameter is `&Job`, not `&{Self}`", label = "not `Job`")]
pub trait IsJob {
    fn of(job: &Job) -> &Self;
}

#[diagnostic::do_not_recommend]
impl IsJob for Job {
    fn of(job: &Job) -> &Self {
        job
    }
}

type PlanFn = Box<dyn Fn(&Job) -> Result<()>>;
type LoadFn = Box<dyn Fn(&ProfileResolver, &Launch) -> Result<Loaded>>;

/// A job with its command line. `#[stream_job]` builds a `Program` and calls [`main`](Self::main).
///
/// ```
/// # use std::time::Duration;
/// # use stream_job::prelude::*;
/// use stream_job::cli::Program;
/// use stream_job::settings::{Launch, ProfileResolver};
///
/// let program = Program::new(ProfileResolver::new("orders").set("interval", "3s"), |_job, _: &()| ());
/// let loaded = program.load(&Launch::default().flag("interval", "1min"))?;
/// assert_eq!(loaded.settings.checkpoints.interval, Duration::from_secs(60));
/// # Ok::<(), stream_job::Error>(())
/// ```
pub struct Program {
    pub(super) resolver: ProfileResolver,
    pub(super) about: &'static str,
    pub(super) version: &'static str,
    schema: SettingsSchema,
    load_fn: LoadFn,
}

/// A [`Program`] whose settings are resolved and whose config is read.
pub struct Loaded {
    /// The resolved settings. A test may change them before it calls [`plan`](Self::plan).
    pub settings: JobSettings,
    plan_fn: PlanFn,
}

impl Program {
    /// Creates a program that resolves its settings with `resolver` and records its dataflow by calling `plan`.
    ///
    /// If the job has no config type, the second parameter of `plan` is `&()`.
    pub fn new<C: JobConfig + 'static, R: Outcome>(
        resolver: ProfileResolver,
        plan: impl Fn(&Job, &'static C) -> R + 'static,
    ) -> Self {
        let plan = Rc::new(plan);
        let load_fn: LoadFn = Box::new(move |resolver, launch| {
            let (settings, config) = resolver.resolve::<C>(launch).map_err(Error::settings)?;
            // The config is leaked so that the closures of operators can borrow it.
            let config: &'static C = Box::leak(Box::new(config));
            let plan = Rc::clone(&plan);
            Ok(Loaded { settings, plan_fn: Box::new(move |job| plan(job, config).into_result()) })
        });
        Self {
            resolver: resolver.features(FEATURES),
            about: "",
            version: "",
            schema: SettingsSchema::new(C::FIELDS),
            load_fn,
        }
    }

    /// Sets the description at the top of `--help`.
    #[must_use]
    pub fn about(self, about: &'static str) -> Self {
        Self { about, ..self }
    }

    /// Sets the version that `--version` prints.
    #[must_use]
    pub fn version(self, version: &'static str) -> Self {
        Self { version, ..self }
    }

    /// Returns the names of the built-in settings and of the config's fields.
    pub(crate) fn schema(&self) -> &SettingsSchema {
        &self.schema
    }

    /// Resolves the settings and reads the config. Flags and environment variables come from `launch`, not from the
    /// current process.
    pub fn load(&self, launch: &Launch) -> Result<Loaded> {
        (self.load_fn)(&self.resolver, launch)
    }
}

impl Loaded {
    /// Calls the job's function and returns the [`Job`] on which it recorded its dataflow.
    pub fn plan(&self) -> Result<Job> {
        self.settings.check_platform().map_err(Error::settings)?;
        let job = Job::new(Arc::new(self.settings.clone()));
        panic::catch_unwind(AssertUnwindSafe(|| (self.plan_fn)(&job)))
            .unwrap_or_else(|_| Err(Error::job("the job's function panicked while it recorded its plan")))?;
        Ok(job)
    }
}
