//! Tests the status server and the JSON log of a running job.

use std::net::{TcpListener, TcpStream};
use std::process::Command;

use serde_json::{Value, json};

use crate::support::monitored_job::{self, MonitoredJob};
use crate::support::{JobProcess, Sandbox, wait_until};

/// Returns the value of the series `stream_job_<name>` whose labels include `label`.
fn find_metric(metrics: &str, name: &str, label: &str) -> f64 {
    let line = metrics.lines().find(|line| line.starts_with(&format!("stream_job_{name}{{")) && line.contains(label));
    line.unwrap_or_else(|| panic!("no {name} with {label} in:\n{metrics}")).rsplit(' ').next().unwrap().parse().unwrap()
}

#[test]
fn reports_history_and_metrics_without_secrets() {
    let sandbox = Sandbox::new();
    let job = MonitoredJob::start_with_history(&sandbox, &[]);
    let status = job.get_json("/status.json");
    let failure_message = status["failures"][0]["cause"].as_str().unwrap();
    assert!(failure_message.contains("<script>document.title='run'</script> with ******"), "{failure_message}");
    assert!(status["restored"]["path"].as_str().unwrap().contains("-000/chk-"), "{status:#}");
    assert_eq!(status["is_initialized"], true);
    assert_eq!(status["watermarks"][0]["limiting_split"], "./in of the source `<b>lines`");
    assert!(status["watermarks"][0].get("idle_since").is_some(), "{status:#}");
    assert_eq!(status["lags"], json!([{ "source": "lagging", "records": 42 }]));
    let token = status["settings"].as_array().unwrap().iter().find(|setting| setting["name"] == "token").unwrap();
    assert_eq!(token["value"], "******");
    assert_eq!(token["origin"], "environment (STREAM_JOB_TOKEN)");

    let metrics = job.get_page("/metrics").1;
    assert_eq!(find_metric(&metrics, "restarts_total", r#"job_id="monitored-local""#), 1.0);
    assert_eq!(find_metric(&metrics, "watermark_seconds", r#"clock="<b>lines""#), 5.999);
    assert_eq!(find_metric(&metrics, "source_lag_records", "lagging"), 42.0);
    assert_eq!(find_metric(&metrics, "sink_records_total", r#"sink="rows""#), 2.0);
    assert!(find_metric(&metrics, "operator_events_total", r#"what="late records""#) >= 1.0);
    // The job reads four lines, and replays one or both of the last two after its restart.
    let word_count = find_metric(&metrics, "user_events_total", r#"name="<u>\"words\" \\""#);
    assert!((5.0..=6.0).contains(&word_count), "{metrics}");
    // A source counts records, not the blocks in which it reads them.
    let record_count = find_metric(&metrics, "source_records_total", "<b>lines");
    assert!(record_count >= 5.0 && status["graph"]["nodes"][0]["records"].as_f64() == Some(record_count), "{status:#}");
    assert_eq!(find_metric(&metrics, "operator_records_total", "<b>lines"), record_count);
    assert!(find_metric(&metrics, "last_checkpoint_size_bytes", "") > 0.0);

    let [checkpoints, config] = ["checkpoints", "checkpoints/config"].map(|resource| job.get_flink_path(resource));
    for path in ["/", "/status.json", "/metrics", "/healthz", "/readyz", "/v1/jobs/overview", &checkpoints, &config] {
        let (status_code, body) = job.get_page(path);
        assert!(status_code == 200 && !body.contains("marker-"), "{path}: {status_code} {body}");
    }
}

#[test]
fn shows_working_restore_command_for_retained_checkpoint() {
    let sandbox = Sandbox::new();
    let arguments = ["--path", "it's here", "--interval", "1h", "--keep_windows_open"];
    let mut first_run = MonitoredJob::start(&sandbox, &arguments);
    first_run.wait_for_status("the job runs", |status| status["phase"] == "running" && status["restored"].is_null());
    first_run.process.terminate().assert_exit(0, &[]);

    let mut second_run = MonitoredJob::start(&sandbox, &arguments);
    let status = second_run.wait_for_status("the job runs", |status| status["phase"] == "running");
    let previous_checkpoint = &status["checkpoints"][1];
    assert_eq!(previous_checkpoint["path"], status["restored"]["path"]);
    second_run.process.terminate().assert_exit(0, &[]);
    let mut shell = Command::new("sh");
    shell.args(["-c", previous_checkpoint["restore"].as_str().unwrap()]).current_dir(sandbox.path(""));
    shell.env("STREAM_JOB_TOKEN", monitored_job::SECRET);
    JobProcess::spawn(shell).wait().assert_exit(0, &[]);
}

#[test]
fn reports_stalled_job_as_unhealthy_until_next_checkpoint() {
    let sandbox = Sandbox::new();
    let mut job = MonitoredJob::start(&sandbox, &["--timeout", "1s"]);
    job.wait_for_checkpoints(1);
    job.stall_worker_during(&sandbox, |job| {
        job.wait_for_status("one of two workers is stalled", |status| {
            status["health_error"].is_string()
                && status["graph"]["busy"].as_array().unwrap().iter().any(|ratio| ratio.as_f64() > Some(0.45))
                && status["failed"] != 0
        });
        let (status_code, body) = job.get_page("/healthz");
        assert!(status_code == 503 && body.contains("no checkpoint that started"), "{status_code} {body}");
    });
    wait_until("the job is healthy", || job.get_page("/healthz").0 == 200);
}

#[test]
fn serves_status_during_restart_delay() {
    let sandbox = Sandbox::new();
    sandbox.append_file("fail-once", "");
    sandbox.append_file("in", "1 fail\n");
    let mut job = MonitoredJob::start(&sandbox, &["--restart", "fixed_delay(attempts = 1, delay = \"1h\")"]);
    job.process.wait_for_log("restarting from");
    assert_eq!(job.get_page("/readyz"), (503, "restarting\n".to_owned()));
    assert_eq!(job.get_json("/jobs/overview")["jobs"][0]["state"], "RESTARTING");
    job.process.terminate().assert_exit(0, &[]);
}

#[test]
fn rejects_foreign_hosts_writes_and_invalid_requests() {
    let sandbox = Sandbox::new();
    let job = MonitoredJob::start(&sandbox, &[]);
    let request_status_code = |method_and_path: &str, host: &str| {
        job.send_request(&format!("{method_and_path} HTTP/1.1\r\nhost: {host}\r\n\r\n"))[9..12].to_owned()
    };
    for host in ["localhost", "LOCALHOST:9000", "127.0.0.1:1", "[::1]", "[::1]:8081"] {
        assert_eq!(request_status_code("GET /?x=1", host), "200", "{host}");
    }
    for host in ["example.com", "localhost.example.com:8081", "127.0.0.1.example.com", ""] {
        assert_eq!(request_status_code("GET /status.json", host), "403", "{host}");
    }
    assert_eq!(request_status_code("GET /metrics", "example.com"), "200");
    assert_eq!(request_status_code("POST /jobs/overview", "localhost"), "405");
    assert_eq!(request_status_code("GET /jobs/0/checkpoints", "localhost"), "404");
    assert_eq!(request_status_code("GET /missing", "localhost"), "404");
    assert_eq!(request_status_code("GET /", &"x".repeat(40_000)), "431");
    assert_eq!(request_status_code("nonsense", "localhost"), "400");
    assert!(job.send_request("HEAD / HTTP/1.0\r\n\r\n").ends_with("\r\n\r\n"));
}

#[test]
fn accepts_any_host_header_when_public() {
    let sandbox = Sandbox::new();
    let job = MonitoredJob::start(&sandbox, &["--status.public", "true"]);
    assert!(job.send_request("GET /status.json HTTP/1.1\r\nHost: example.com\r\n\r\n").starts_with("HTTP/1.1 200"));
}

#[test]
fn limits_concurrent_connections() {
    let sandbox = Sandbox::new();
    let job = MonitoredJob::start(&sandbox, &[]);
    let idle_connections: Vec<_> = (0..64).map(|_| TcpStream::connect(&job.address).unwrap()).collect();
    assert!(job.send_request("").contains("at most 64 connections"));
    drop(idle_connections);
    wait_until("the server responds again", || job.send_request("GET / HTTP/1.1\r\n\r\n").starts_with("HTTP/1.1 200"));
}

#[test]
fn fails_on_address_in_use_unless_previous_run_listens_there() {
    let sandbox = Sandbox::new();
    let mut previous_run = MonitoredJob::start(&sandbox, &[]);
    previous_run.wait_for_checkpoints(1);
    let address = previous_run.address.clone();
    let arguments = ["--status.listen", &address];

    let other_sandbox = Sandbox::new();
    let other_job = JobProcess::spawn(monitored_job::build_command(&other_sandbox, &arguments));
    other_job.wait().assert_exit(2, &[&address, "`status.listen`"]);
    assert!(!other_sandbox.path(".checkpoints").exists());

    let mut next_run = MonitoredJob::start(&sandbox, &arguments);
    previous_run.process.wait().assert_exit(3, &[]);
    assert_eq!(next_run.address, address);
    next_run.wait_for_status("the job has restored", |status| status["restored"].is_object());
}

#[test]
fn binds_free_port_when_default_port_is_in_use() {
    // The default port is in use whether or not this call succeeds.
    let _default_port_listener = TcpListener::bind("127.0.0.1:8081");
    let sandbox = Sandbox::new();
    let job = MonitoredJob::start(&sandbox, &["--status.listen", "auto"]);
    assert!(job.address.starts_with("127.0.0.1:"), "{}", job.address);
    assert_eq!(job.get_json("/status.json")["name"], "monitored");
}

#[test]
fn writes_every_line_of_json_log_as_json() {
    let sandbox = Sandbox::new();
    sandbox.append_file("fail-once", "");
    sandbox.append_file("in", "1 fail\n");
    let mut command = monitored_job::build_command(&sandbox, &["--restart", "none"]);
    command.env("RUST_LOG_FORMAT", "json");
    let log = JobProcess::spawn(command).wait().assert_exit(1, &["with ******"]).log;
    let events: Vec<Value> = log.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert!(events.iter().all(|event| event["timestamp"].is_string() && event["message"].is_string()), "{log}");
    assert_eq!(events[0]["level"], "INFO");
    assert_eq!(events[events.len() - 1]["level"], "ERROR");
    assert!(!log.contains("marker-"), "{log}");

    let page_event = events.iter().find(|event| event["target"] == "stream_job::status::server::listener").unwrap();
    assert_eq!(page_event["message"], format!("status page at http://{}/", page_event["address"].as_str().unwrap()));
}
