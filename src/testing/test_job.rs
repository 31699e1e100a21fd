//! [`TestJob`]: the job that a test runs, and its settings.

use std::collections::BTreeMap;
use std::path::Path;
use std::process::ExitCode;
use std::rc::Rc;

use checkpoint_core::{FieldKind, Launch, ProfileResolver, SettingValue, StorageLocation, key};

use crate::cli::Program;
use crate::error::Result;
use crate::runtime::RunOptions;
use crate::stream::Job;

/// A job and the settings to test it with. [`start`](Self::start) runs it.
///
/// The job uses the `local` profile and one worker unless its settings say otherwise, and does not see the process's
/// environment variables. Config fields that are an `Input` or `Output` need no value.
///
/// The [module](super) has an example.
#[derive(Clone)]
#[must_use = "nothing runs until `start` is called"]
pub struct TestJob {
    program: Rc<Program>,
    flags: BTreeMap<String, String>,
    variables: BTreeMap<String, String>,
    pub(super) options: RunOptions,
    pub(super) has_manual_watermarks: bool,
}

impl TestJob {
    /// Creates a test of a `#[stream_job]` function, with the attribute's settings and profiles.
    pub fn of(function: fn() -> ExitCode) -> Self {
        Program::of(function).into()
    }

    /// Creates a test of the job that `plan` defines, with default settings.
    pub fn new(plan: impl Fn(&Job) + 'static) -> Self {
        Program::new(ProfileResolver::new("test"), move |job, (): &()| plan(job)).into()
    }

    /// Sets a setting or a config field, as a command-line flag would. `name` may also be `profile`.
    pub fn set(mut self, name: &str, value: impl SettingValue) -> Self {
        self.flags.retain(|existing_name, _| !key::keys_equal(existing_name, name));
        self.flags.insert(name.to_owned(), value.into_setting_string());
        self
    }

    /// Sets an environment variable that only the job sees, for a `${VARIABLE}` reference or a secret.
    pub fn variable(mut self, name: &str, value: &str) -> Self {
        self.variables.insert(name.to_owned(), value.to_owned());
        self
    }

    /// Sets `workers`.
    pub fn workers(self, worker_count: usize) -> Self {
        self.set("workers", worker_count)
    }

    /// Sets `backend`: `fs` or `rocksdb`.
    pub fn backend(self, backend: impl SettingValue) -> Self {
        self.set("backend", backend)
    }

    /// Leaves windows open when the input ends, as `--keep-windows-open` does.
    pub fn keep_windows_open(mut self) -> Self {
        self.options.keep_windows_open = true;
        self
    }

    /// Stops records from advancing watermarks, so that only [`Harness::watermark`](super::Harness::watermark) does.
    pub fn manual_watermarks(mut self) -> Self {
        self.has_manual_watermarks = true;
        self
    }

    /// Resolves the settings and calls the job's function. All files that a run writes go below `directory`.
    pub(super) fn build_job(&self, directory: &Path) -> Result<Job> {
        let checkpoint_path = directory.join("checkpoints");
        let mut loaded = self.program.load(&Launch {
            variables: self.variables.clone(),
            flags: self.build_flags(directory, &checkpoint_path),
            core_count: 1,
            is_single_process: true,
        })?;
        let settings = &mut loaded.settings;
        settings.checkpoints.path = StorageLocation::Local(checkpoint_path);
        settings.checkpoints.rocksdb.directory = Some(directory.join("work"));
        settings.cluster = None;
        settings.windows_path_errors.clear();
        loaded.plan()
    }

    /// Returns the test's flags, with defaults for `profile`, `path` and every required `Input` and `Output` field.
    fn build_flags(&self, directory: &Path, checkpoint_path: &Path) -> Vec<(String, String)> {
        let mut flags = Vec::new();
        for (name, field) in self.program.schema().fields().iter().filter(|(_, field)| !field.is_option) {
            match field.kind {
                FieldKind::Input => flags.push((name.clone(), directory.join("no-input").into_setting_string())),
                FieldKind::Output => flags.push((name.clone(), "discard".to_owned())),
                _ => {}
            }
        }
        flags.push(("profile".to_owned(), "local".to_owned()));
        flags.push(("path".to_owned(), checkpoint_path.into_setting_string()));
        flags.retain(|(name, _)| !self.flags.keys().any(|test_flag| key::keys_equal(test_flag, name)));
        flags.extend(self.flags.clone());
        flags
    }
}

impl From<Program> for TestJob {
    fn from(program: Program) -> Self {
        Self {
            program: Rc::new(program),
            flags: BTreeMap::new(),
            variables: BTreeMap::new(),
            options: RunOptions::default(),
            has_manual_watermarks: false,
        }
    }
}
