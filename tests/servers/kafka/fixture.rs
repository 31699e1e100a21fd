//! Runs a job that reads one topic and writes another, as a child process.

use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::Duration;

use rdkafka::producer::{BaseProducer, Producer};

use super::broker::{BROKER_TIMEOUT, build_client_config, flush_producer, generate_unique_name};
use super::topic::Topic;
use crate::job_support::{JobProcess, ProcessOutput, Sandbox, assert_running_counts, generate_text};

/// Builds a command that runs `example` under the profile `prod`, with the store credentials of `scripts/services`.
pub fn build_prod_command(sandbox: &Sandbox, example: &str, arguments: &[&str]) -> Command {
    let mut command = sandbox.build_command(example, arguments);
    command.envs(std::env::vars().filter(|(name, _)| name.starts_with("AWS_") || name.starts_with("OBS_")));
    command.env("STREAM_JOB_PROFILE", "prod");
    command
}

/// Waits until `process` has committed its initial checkpoint.
pub fn wait_for_startup(mut process: JobProcess) -> JobProcess {
    let startup_messages = ["starting a new job", "resumed from checkpoint", "starting with no state"];
    process.wait_until("the job has started", |process| {
        let log = process.read_log();
        startup_messages.iter().any(|message| log.contains(message))
    });
    process
}

pub struct KafkaJobFixture {
    pub sandbox: Sandbox,
    pub input: Topic,
    pub output: Topic,
    pub example: &'static str,
    /// The job name, which is also the id of its consumer group.
    pub name: String,
    pub checkpoint_path: String,
    /// The flags and values of every run. The arguments of a run override them.
    pub default_flags: Vec<(&'static str, String)>,
}

impl KafkaJobFixture {
    pub fn new(example: &'static str, input: Topic, output: Topic) -> Self {
        let default_flags = [("--interval", "50ms"), ("--workers", "2"), ("--restart", "none")];
        let default_flags = default_flags.map(|(flag, value)| (flag, value.to_owned())).to_vec();
        let sandbox = Sandbox::new();
        let checkpoint_path = sandbox.path("checkpoints").to_str().unwrap().to_owned();
        Self { sandbox, input, output, example, name: generate_unique_name("job"), checkpoint_path, default_flags }
    }

    pub fn for_word_count(input_partition_count: i32) -> Self {
        Self::new("word_count", Topic::new(input_partition_count), Topic::new(3))
    }

    /// Starts a process whose input URL ends with `input_query`, and returns immediately.
    pub fn spawn_process(&self, input_query: &str, extra_arguments: &[&str]) -> JobProcess {
        let input_url = self.input.format_url(input_query);
        let output_url = self.output.format_url("");
        let job_flags = [
            ("--name", &self.name),
            ("--path", &self.checkpoint_path),
            ("--input", &input_url),
            ("--output", &output_url),
        ];
        let mut arguments = extra_arguments.to_vec();
        for (flag, value) in job_flags.into_iter().chain(self.default_flags.iter().map(|(flag, value)| (*flag, value)))
        {
            if !extra_arguments.contains(&flag) {
                arguments.extend([flag, value.as_str()]);
            }
        }
        JobProcess::spawn(build_prod_command(&self.sandbox, self.example, &arguments))
    }

    /// Starts a process whose input URL ends with `input_query`, and waits for its initial checkpoint.
    pub fn start_process(&self, input_query: &str, extra_arguments: &[&str]) -> JobProcess {
        wait_for_startup(self.spawn_process(input_query, extra_arguments))
    }

    /// Runs the job up to the current end offsets of the input topic.
    pub fn run_to_end(&self, extra_arguments: &[&str]) -> ProcessOutput {
        self.spawn_process("?until=end", extra_arguments).wait()
    }

    /// Asserts that the output topic contains each running count of `input_text` exactly once.
    #[track_caller]
    pub fn assert_counts(&self, input_text: &str) {
        assert_running_counts(input_text, &self.output.wait_for_values(input_text.split_ascii_whitespace().count()));
    }

    /// Sends lines of text to the input topic until `action` returns, and returns all sent lines.
    pub fn produce_input_during(&self, action: impl FnOnce()) -> String {
        /// Stops the producer thread even if `action` panics.
        struct StopGuard<'a>(&'a AtomicBool);
        impl Drop for StopGuard<'_> {
            fn drop(&mut self) {
                self.0.store(true, Ordering::Relaxed);
            }
        }
        let should_stop = AtomicBool::new(false);
        thread::scope(|scope| {
            let producer_thread = scope.spawn(|| self.produce_input_until(&should_stop));
            {
                let _stop_guard = StopGuard(&should_stop);
                action();
            }
            producer_thread.join().unwrap()
        })
    }

    fn produce_input_until(&self, should_stop: &AtomicBool) -> String {
        let producer: BaseProducer = build_client_config().set("enable.idempotence", "true").create().unwrap();
        producer.client().fetch_metadata(Some(&self.input.name), BROKER_TIMEOUT).unwrap();
        let mut input_text = String::new();
        let mut line_count = 0;
        while line_count == 0 || !should_stop.load(Ordering::Relaxed) {
            let line = generate_text(line_count as u64, 1);
            let partition = line_count % self.input.partition_count;
            producer.send(self.input.build_record(partition, line.as_bytes())).map_err(|(error, _)| error).unwrap();
            producer.poll(Duration::ZERO);
            input_text += &line;
            line_count += 1;
            thread::sleep(Duration::from_millis(10));
        }
        flush_producer(&producer);
        input_text
    }

    /// Sends SIGSTOP to `process` while it has an open transaction. Call it inside [`Self::produce_input_during`].
    pub fn pause_in_transaction(&self, process: &mut JobProcess) {
        process.wait_until("the job is paused in a transaction", |process| {
            if !self.output.has_open_transaction() {
                return false;
            }
            process.send_signal("STOP");
            // Lets the broker finish a commit request that was already sent.
            thread::sleep(Duration::from_millis(100));
            let is_still_open = self.output.has_open_transaction();
            if !is_still_open {
                process.send_signal("CONT");
            }
            is_still_open
        });
    }
}
