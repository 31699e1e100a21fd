//! Starts the processes of a cluster on the loopback interface.

use std::net::TcpListener;
use std::process::Command;
use std::sync::atomic::{AtomicU32, Ordering};

use crate::support::{FILE_FLAGS, JobProcess, ProcessOutput, Sandbox, generate_text};

const CLUSTER_SECRET: &str = "marker-cluster-secret-51c9";

pub struct ClusterFixture<'a> {
    sandbox: &'a Sandbox,
    example: &'a str,
    /// The address of each process, by process index.
    pub hosts: Vec<String>,
    /// The arguments that all processes share.
    pub arguments: Vec<&'a str>,
}

/// Returns an unused address below the ephemeral port range, so that a killed process can bind the same port again.
fn find_free_address() -> String {
    static PORT_COUNTER: AtomicU32 = AtomicU32::new(0);
    loop {
        let port = 20_000 + (std::process::id() * 100 + PORT_COUNTER.fetch_add(1, Ordering::Relaxed)) % 10_000;
        let address = format!("127.0.0.1:{port}");
        if TcpListener::bind(&address).is_ok() {
            return address;
        }
    }
}

impl<'a> ClusterFixture<'a> {
    pub fn new(sandbox: &'a Sandbox, process_count: usize, example: &'a str, argument_groups: &[&[&'a str]]) -> Self {
        let hosts = (0..process_count).map(|_| find_free_address()).collect();
        Self { sandbox, example, hosts, arguments: argument_groups.concat() }
    }

    pub fn for_word_count(sandbox: &'a Sandbox, process_count: usize, argument_groups: &[&[&'a str]]) -> Self {
        Self::new(sandbox, process_count, "word_count", &[&FILE_FLAGS, &argument_groups.concat()[..]])
    }

    /// Adds the settings that make `command` run as the process `process_index` of this cluster.
    pub fn add_cluster_settings(&self, mut command: Command, process_index: usize) -> Command {
        command.args(["--cluster.hosts", &self.hosts.join(","), "--cluster.index", &process_index.to_string()]);
        command.env("STREAM_JOB_CLUSTER_SECRET", CLUSTER_SECRET);
        command
    }

    pub fn build_command(&self, process_index: usize) -> Command {
        self.add_cluster_settings(self.sandbox.build_command(self.example, &self.arguments), process_index)
    }

    pub fn start_process(&self, process_index: usize) -> JobProcess {
        JobProcess::spawn(self.build_command(process_index))
    }

    pub fn start_all_processes(&self) -> Vec<JobProcess> {
        (0..self.hosts.len()).map(|process_index| self.start_process(process_index)).collect()
    }

    /// Appends new lines to the input file and to `input_text`, and waits until the output covers all of `input_text`.
    pub fn append_input_and_wait(&self, input_text: &mut String, process: &mut JobProcess) {
        let new_text = generate_text(input_text.len() as u64, 200);
        self.sandbox.append_file("in", &new_text);
        *input_text += &new_text;
        let expected_row_count = input_text.lines().count() * 10;
        process.wait_until("all input is processed", |_| self.sandbox.read_output("out").len() >= expected_row_count);
    }
}

/// Waits for all `processes` and asserts their exit code and logs. No log may contain a panic or the cluster secret.
#[track_caller]
pub fn assert_all_exit(processes: Vec<JobProcess>, expected_code: i32, log_fragments: &[&str]) -> Vec<ProcessOutput> {
    let mut outputs = Vec::new();
    for process in processes {
        let output = process.wait().assert_exit(expected_code, log_fragments);
        assert!(!output.log.contains(CLUSTER_SECRET) && !output.log.contains("panicked"), "{}", output.log);
        outputs.push(output);
    }
    outputs
}
