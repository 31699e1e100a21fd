//! Tests the status page in Chromium, and the metrics with Prometheus's `promtool`. `scripts/test` installs both.

use std::fs::File;
use std::process::Command;

use crate::support::monitored_job::MonitoredJob;
use crate::support::{JobProcess, Sandbox};

#[test]
#[ignore = "needs chromium"]
fn renders_markup_in_names_and_errors_as_text() {
    let sandbox = Sandbox::new();
    let job = MonitoredJob::start_with_history(&sandbox, &[]);
    let mut chromium = Command::new("chromium");
    chromium.args(["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"]);
    chromium.args(["--disable-background-networking", "--disable-component-update", "--no-proxy-server"]);
    chromium.arg("--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1");
    chromium.arg(format!("--user-data-dir={}", sandbox.path("browser").display()));
    // Chromium does not start as root with its sandbox enabled.
    if Command::new("id").arg("-u").output().unwrap().stdout == b"0\n" {
        chromium.arg("--no-sandbox");
    }
    chromium.args(["--enable-logging=stderr", "--virtual-time-budget=3000", "--dump-dom"]);
    chromium.arg(format!("http://{}/", job.address));
    let output = JobProcess::spawn(chromium).wait().assert_exit(0, &[]);
    let page = &output.stdout;

    assert!(!output.log.contains("CONSOLE"), "the page logged an error:\n{}", output.log);
    for expected in [
        "<title>monitored: running</title>",
        "&lt;img src=x onerror=\"document.title='run'\"&gt;",
        "&lt;script&gt;document.title='run'&lt;/script&gt; with ******",
        "in of the source `&lt;b&gt;lines`",
        "&lt;u&gt;\"words\"",
        "<td>lag of lagging</td><td>42</td>",
        "1970-01-01 00:00:05.999Z",
        "Restored at",
        " restore .checkpoints/monitored-local/run-",
        "environment (STREAM_JOB_TOKEN)",
        "<polyline",
        "% busy",
    ] {
        assert!(page.contains(expected), "{expected} is not in:\n{page}");
    }
    for forbidden in ["<img", "<b>", "<u>", "<script>", "marker-", "NaN", "undefined"] {
        assert!(!page.contains(forbidden), "{forbidden} is in:\n{page}");
    }
}

#[test]
#[ignore = "needs promtool"]
fn exports_metrics_that_promtool_accepts() {
    let sandbox = Sandbox::new();
    let metrics = MonitoredJob::start_with_history(&sandbox, &[]).get_page("/metrics").1;
    assert!(metrics.contains("stream_job_user_events_total{"), "{metrics}");
    sandbox.append_file("metrics", &metrics);
    let metrics_file = File::open(sandbox.path("metrics")).unwrap();
    let output = Command::new("promtool").args(["check", "metrics"]).stdin(metrics_file).output().unwrap();
    assert!(output.status.success(), "{output:?}\n{metrics}");
}
