//! Runs the fixture job `monitored` and queries its status server.

use std::fs;
use std::io::{Read, Write};
use std::net::TcpStream;
use std::process::Command;
use std::time::Duration;

use serde_json::Value;

use super::process::JobProcess;
use super::sandbox::Sandbox;

/// The value of the job's secret setting `token`. The job includes it in an error message, where it must be masked.
pub const SECRET: &str = "marker-\"secret'-7f3a";

const STATUS_POLL_INTERVAL: Duration = Duration::from_millis(50);

/// A running job and an HTTP client for its status server.
pub struct MonitoredJob {
    pub process: JobProcess,
    /// The host and port of the status server.
    pub address: String,
}

/// Builds the command that runs the job on the input file `in`, with the status server on a free port.
pub fn build_command(sandbox: &Sandbox, arguments: &[&str]) -> Command {
    sandbox.append_file("in", "");
    let mut command = sandbox.build_command("monitored", &["--input", "in", "--follow"]);
    command.args(arguments).env("STREAM_JOB_STATUS_LISTEN", "127.0.0.1:0").env("STREAM_JOB_TOKEN", SECRET);
    command
}

impl MonitoredJob {
    pub fn start(sandbox: &Sandbox, arguments: &[&str]) -> Self {
        Self::from_process(JobProcess::spawn(build_command(sandbox, arguments)))
    }

    /// Waits until `process` logs the address of its status server.
    pub fn from_process(mut process: JobProcess) -> Self {
        let find_address = |process: &JobProcess| {
            Some(process.read_log().split_once("status page at http://")?.1.split_once('/')?.0.to_owned())
        };
        process.wait_until("the status address is logged", |process| find_address(process).is_some());
        Self { address: find_address(&process).unwrap(), process }
    }

    /// Starts the job and waits until it has read four records, one of them late, and has failed and restored once.
    pub fn start_with_history(sandbox: &Sandbox, arguments: &[&str]) -> Self {
        sandbox.append_file("in", "1000 a\n5000 b\n");
        let mut job = Self::start(sandbox, arguments);
        job.wait_for_status("the watermark advances", |status| status["watermarks"][0]["watermark"] == 4999);
        job.wait_for_checkpoints(3);
        sandbox.append_file("fail-once", "");
        sandbox.append_file("in", "2000 late\n6000 fail\n");
        job.wait_for_status("the job has restarted", |status| {
            status["restarts"] == 1 && status["phase"] == "running" && status["watermarks"][0]["watermark"] == 5999
        });
        job.wait_for_checkpoints(4);
        job
    }

    /// Blocks one worker until `action` returns.
    pub fn stall_worker_during(&mut self, sandbox: &Sandbox, action: impl FnOnce(&mut Self)) {
        sandbox.append_file("stall", "");
        sandbox.append_file("in", "7000 stall\n");
        action(self);
        fs::remove_file(sandbox.path("stall")).unwrap();
    }

    /// Sends the raw `request` and returns the raw response, which is truncated if the server resets the connection.
    pub fn send_request(&self, request: &str) -> String {
        send_request(&self.address, request)
    }

    /// Sends a GET request for `path`, and returns the status code and the body.
    pub fn get_page(&self, path: &str) -> (u16, String) {
        get_page(&self.address, path)
    }

    pub fn get_json(&self, path: &str) -> Value {
        let (status_code, body) = self.get_page(path);
        assert_eq!(status_code, 200, "{body}");
        serde_json::from_str(&body).unwrap()
    }

    /// Returns the URL path of the job's `resource` in Flink's REST API.
    pub fn get_flink_path(&self, resource: &str) -> String {
        format!("/jobs/{}/{resource}", self.get_json("/jobs/overview")["jobs"][0]["jid"].as_str().unwrap())
    }

    /// Polls `/status.json`, and returns the first response that satisfies `condition`.
    #[track_caller]
    pub fn wait_for_status(&mut self, description: &str, condition: impl Fn(&Value) -> bool) -> Value {
        let mut status = Value::Null;
        self.process.wait_until(description, |_| {
            std::thread::sleep(STATUS_POLL_INTERVAL);
            status = serde_json::from_str(&get_page(&self.address, "/status.json").1).unwrap();
            condition(&status)
        });
        status
    }

    /// Waits until `additional_count` more checkpoints have completed.
    pub fn wait_for_checkpoints(&mut self, additional_count: u64) {
        let target_count = self.get_json("/status.json")["completed"].as_u64().unwrap() + additional_count;
        self.wait_for_status("more checkpoints complete", |status| status["completed"].as_u64() >= Some(target_count));
    }
}

fn send_request(address: &str, request: &str) -> String {
    let mut stream = TcpStream::connect(address).unwrap();
    let mut response = Vec::new();
    // I/O errors are ignored because the server may reset a connection that it rejects.
    let _ = stream.write_all(request.as_bytes());
    let _ = stream.read_to_end(&mut response);
    String::from_utf8(response).unwrap()
}

fn get_page(address: &str, path: &str) -> (u16, String) {
    let response = send_request(address, &format!("GET {path} HTTP/1.1\r\nHost: {address}\r\n\r\n"));
    let status_code = response[9..12].parse().unwrap();
    let (_, body) = response.split_once("\r\n\r\n").unwrap();
    (status_code, body.to_owned())
}
