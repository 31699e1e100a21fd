//! The methods that drive a job under test. The methods that read its output and state are in `inspect.rs`.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tempfile::TempDir;

use super::input::{DEFAULT_SPLIT_NAME, InputAction, TestInputs};
use super::output::CapturedOutputs;
use super::run::TestRun;
use super::test_job::TestJob;
use crate::error::{Error, Result};
use crate::runtime::panics;

/// A running [`TestJob`]. Each method returns when the job has finished all the work that the call causes.
///
/// The [module](super) has an example.
///
/// # Panics
/// Every method panics if the job fails, except within [`fails`](Self::fails), and if it names a source, sink or state
/// that the job does not have.
pub struct Harness {
    test_job: TestJob,
    /// `None` between a crash and the next restore.
    run: Option<TestRun>,
    inputs: TestInputs,
    pub(super) outputs: Arc<Mutex<CapturedOutputs>>,
    processing_time: i64,
    is_failure_expected: bool,
    /// The error for `fails` to return.
    failure: Option<Error>,
    /// Declared last, so that `run` closes its files before the directory is removed.
    directory: TempDir,
}

impl TestJob {
    /// Starts the job with no state, at processing time 0.
    ///
    /// # Panics
    /// If the job's settings or plan are invalid.
    #[track_caller]
    pub fn start(&self) -> Harness {
        match self.try_start() {
            Ok(harness) => harness,
            Err(error) => panic!("the job did not start: {error}"),
        }
    }

    /// Like [`start`](Self::start), but returns the error if the job's settings or plan are invalid.
    pub fn try_start(&self) -> Result<Harness> {
        let mut harness = Harness {
            test_job: self.clone(),
            run: None,
            inputs: TestInputs::default(),
            outputs: Arc::default(),
            processing_time: 0,
            is_failure_expected: false,
            failure: None,
            directory: tempfile::Builder::new().prefix("stream-job-test-").tempdir()?,
        };
        panics::catch_panic(|| harness.start_run())?;
        Ok(harness)
    }
}

impl Harness {
    /// Feeds decoded `records` to `source`. They are read in one tick, so the watermark advances only after the last.
    #[track_caller]
    pub fn feed<T: Clone + 'static>(&mut self, source: &str, records: impl IntoIterator<Item = T>) -> &mut Self {
        self.feed_split(source, DEFAULT_SPLIT_NAME, records)
    }

    /// Like [`feed`](Self::feed), for the named `split`, which represents one file or partition.
    ///
    /// A split holds the watermark back from the first call that names it, even if `records` is empty.
    #[track_caller]
    pub fn feed_split<T: Clone + 'static>(
        &mut self,
        source: &str,
        split: &str,
        records: impl IntoIterator<Item = T>,
    ) -> &mut Self {
        self.send_to_source(source, InputAction::from_records(split, records.into_iter().collect()))
    }

    /// Feeds `lines` to `source` for its format to decode, as the next lines of a file.
    ///
    /// If the format has a header, the first call must start with it.
    #[track_caller]
    pub fn feed_lines(&mut self, source: &str, lines: impl IntoIterator<Item: AsRef<[u8]>>) -> &mut Self {
        self.feed_split_lines(source, DEFAULT_SPLIT_NAME, lines)
    }

    /// Like [`feed_lines`](Self::feed_lines), for the named `split`, which represents one file or partition.
    #[track_caller]
    pub fn feed_split_lines(
        &mut self,
        source: &str,
        split: &str,
        lines: impl IntoIterator<Item: AsRef<[u8]>>,
    ) -> &mut Self {
        let source_index = self.expect_open_source(source);
        let Some(framing) = self.expect_run().get_framing(source_index) else {
            panic!("the source `{source}` has no format; use `feed` to give it decoded records");
        };
        let bytes = lines.into_iter().flat_map(|line| [line.as_ref(), b"\n"].concat()).collect();
        self.inputs.add_lines(source, split, bytes, &*framing);
        self.run_operation(Self::process_pending_input)
    }

    /// Advances the watermarks of all sources to `time`, in milliseconds since the Unix epoch. A watermark that is
    /// already later does not change.
    #[track_caller]
    pub fn watermark(&mut self, time: i64) -> &mut Self {
        self.send_to_open_sources(&InputAction::AdvanceWatermark(time))
    }

    /// Advances the watermark of `source` to `time`.
    #[track_caller]
    pub fn source_watermark(&mut self, source: &str, time: i64) -> &mut Self {
        self.send_to_source(source, InputAction::AdvanceWatermark(time))
    }

    /// Returns the processing time, in milliseconds since the Unix epoch.
    pub fn now(&self) -> i64 {
        self.processing_time
    }

    /// Advances the processing time to `time`. This is also allowed between a crash and the next restore.
    #[track_caller]
    pub fn set_clock(&mut self, time: i64) -> &mut Self {
        assert!(time >= self.processing_time, "the clock cannot go back from {} to {time}", self.processing_time);
        assert!(time < i64::MAX, "the processing time must be less than `i64::MAX`");
        self.processing_time = time;
        self.run_operation(Self::process_pending_input)
    }

    /// Advances the processing time by `duration`.
    #[track_caller]
    pub fn advance_clock(&mut self, duration: Duration) -> &mut Self {
        let millis = duration.as_millis().try_into().unwrap_or(i64::MAX);
        self.set_clock(self.processing_time.saturating_add(millis))
    }

    /// Ends one `split` of `source`, which then no longer holds the watermark back.
    #[track_caller]
    pub fn end_split(&mut self, source: &str, split: &str) -> &mut Self {
        self.send_to_source(source, InputAction::EndSplit(split.to_owned()))
    }

    /// Ends `source`.
    #[track_caller]
    pub fn end_source(&mut self, source: &str) -> &mut Self {
        self.send_to_source(source, InputAction::EndSource)
    }

    /// Ends every source. The job drains its windows and timers, takes a final checkpoint and finishes.
    ///
    /// [`restore`](Self::restore) then starts a new run, which accepts more input.
    #[track_caller]
    pub fn end_input(&mut self) -> &mut Self {
        self.send_to_open_sources(&InputAction::EndSource)
    }

    /// Takes a checkpoint, which commits the output so far. The harness takes no periodic checkpoints.
    #[track_caller]
    pub fn checkpoint(&mut self) -> &mut Self {
        self.expect_run();
        self.run_operation(Self::commit_checkpoint)
    }

    /// Kills the job. This discards the state changes since the latest checkpoint and, in the mode `exactly-once`, the
    /// output since then.
    pub fn crash(&mut self) -> &mut Self {
        let is_at_least_once = self.run.take().is_some_and(|run| run.is_at_least_once);
        for output in self.outputs.lock().values_mut() {
            if is_at_least_once {
                output.commit();
            } else {
                output.discard_uncommitted();
            }
        }
        self.inputs.restore_position();
        self
    }

    /// Crashes the job if it is running, restarts it from the latest checkpoint, and replays the input fed since then.
    #[track_caller]
    pub fn restore(&mut self) -> &mut Self {
        self.crash().run_operation(Self::start_run)
    }

    /// Like [`restore`](Self::restore), but runs the job that `reconfigure` returns: the same job with other settings,
    /// or another version of it.
    #[track_caller]
    pub fn restore_with(&mut self, reconfigure: impl FnOnce(TestJob) -> TestJob) -> &mut Self {
        self.test_job = reconfigure(self.test_job.clone());
        self.restore()
    }

    /// Runs `calls`, whose last call must fail the job, and returns the error. The job is then crashed.
    #[track_caller]
    pub fn fails(&mut self, calls: impl FnOnce(&mut Self) -> &mut Self) -> Error {
        self.is_failure_expected = true;
        calls(self);
        self.is_failure_expected = false;
        let Some(error) = self.failure.take() else { panic!("the job was expected to fail, and did not") };
        error
    }

    /// Returns the current run, and panics if the job has crashed.
    #[track_caller]
    pub(super) fn expect_run(&self) -> &TestRun {
        match (&self.run, &self.failure) {
            (Some(run), _) => run,
            (None, Some(error)) => panic!("the job failed before the last call: {error}"),
            (None, None) => panic!("the job has crashed; call `restore` first"),
        }
    }

    /// Returns the index of the source `name`, and panics if that source does not exist or has ended.
    #[track_caller]
    fn expect_open_source(&self, name: &str) -> usize {
        let run = self.expect_run();
        let Some(source_index) = run.find_source_index(name) else {
            panic_on_unknown_name("source", name, run.plan.sources.iter().map(|source| &source.name))
        };
        assert!(!self.inputs.is_closed(name), "the source `{name}` has ended");
        source_index
    }

    #[track_caller]
    fn send_to_source(&mut self, source_name: &str, action: InputAction) -> &mut Self {
        self.expect_open_source(source_name);
        self.inputs.add_event(source_name, action);
        self.run_operation(Self::process_pending_input)
    }

    #[track_caller]
    fn send_to_open_sources(&mut self, action: &InputAction) -> &mut Self {
        let plan = Arc::clone(&self.expect_run().plan);
        for source in &plan.sources {
            if !self.inputs.is_closed(&source.name) {
                self.inputs.add_event(&source.name, action.clone());
            }
        }
        self.run_operation(Self::process_pending_input)
    }

    fn start_run(&mut self) -> Result<()> {
        self.run = Some(TestRun::start(&self.test_job, self.directory.path(), &self.outputs)?);
        self.process_pending_input()
    }

    /// Runs the job until it is idle, and takes the final checkpoint if it finishes.
    fn process_pending_input(&mut self) -> Result<()> {
        let Some(run) = self.run.as_mut().filter(|run| !run.has_finished()) else { return Ok(()) };
        run.run_until_idle(&mut self.inputs, self.processing_time)?;
        if run.has_finished() {
            self.commit_checkpoint()?;
        } else if run.is_at_least_once {
            self.commit_outputs();
        }
        Ok(())
    }

    fn commit_checkpoint(&mut self) -> Result<()> {
        let Some(run) = &mut self.run else { return Ok(()) };
        run.executor.take_checkpoint(self.processing_time)?;
        self.inputs.save_position();
        if run.has_finished() {
            self.inputs.reopen_sources();
        }
        self.commit_outputs();
        Ok(())
    }

    fn commit_outputs(&self) {
        for output in self.outputs.lock().values_mut() {
            output.commit();
        }
    }

    /// Runs `operation`. An error or panic in it crashes the job, and fails the test unless `fails` expects it.
    #[track_caller]
    fn run_operation(&mut self, operation: fn(&mut Self) -> Result<()>) -> &mut Self {
        if let Err(error) = panics::catch_panic(|| operation(self)) {
            self.crash();
            assert!(self.is_failure_expected, "the job failed: {error}");
            self.failure = Some(error);
        }
        self
    }
}

/// Panics because the job has no `kind` (source, sink or state) called `name`, and lists the `valid_names`.
#[track_caller]
pub(super) fn panic_on_unknown_name<'a>(kind: &str, name: &str, valid_names: impl Iterator<Item = &'a String>) -> ! {
    let quoted_names: Vec<_> = valid_names.map(|name| format!("`{name}`")).collect();
    let name_list = if quoted_names.is_empty() { "none".to_owned() } else { quoted_names.join(", ") };
    panic!("the job has no {kind} `{name}`; it has {name_list}")
}
