//! Event time and windows in jobs that run as processes.

use std::collections::BTreeMap;

use crate::support::{BACKENDS, JobProcess, ProcessOutput, Sandbox, sort_lines};

/// Appends a JSON line for each key and timestamp in `events` to the file at `path`.
fn append_events(sandbox: &Sandbox, path: &str, events: &[(impl AsRef<str>, i64)]) {
    let lines = events.iter().map(|(key, time)| format!("{{\"key\": \"{}\", \"time\": {time}}}\n", key.as_ref()));
    sandbox.append_file(path, lines.collect::<String>());
}

/// Starts the example `window_count` with windows of one second.
fn start_window_count(sandbox: &Sandbox, extra_arguments: &[&str]) -> JobProcess {
    let arguments = [&["--input", "events", "--output", "out", "--size", "1s"], extra_arguments].concat();
    sandbox.start_job("window_count", &arguments)
}

fn run_window_count(sandbox: &Sandbox, extra_arguments: &[&str]) -> ProcessOutput {
    start_window_count(sandbox, extra_arguments).wait()
}

/// Waits until `window_count` windows have fired, stops `job`, and asserts that the output consists of exactly these
/// windows, each with `record_count` records.
fn assert_fired_windows(sandbox: &Sandbox, mut job: JobProcess, window_count: usize, record_count: u64) {
    job.wait_until("the windows fire", |_| sandbox.read_output("out").len() >= window_count);
    assert!(!job.terminate().assert_exit(0, &["stopped"]).log.contains("late"));
    let expected_rows = (0..window_count).map(|window_index| format!("{},{record_count}", window_index * 1000));
    assert_eq!(sort_lines(sandbox.read_output("out")), sort_lines(expected_rows));
}

#[test]
fn holds_watermark_for_empty_partition_until_idle_timeout() {
    let sandbox = Sandbox::new();
    let arguments = ["--lengths", "0,3500,0", "--output", "out", "--workers", "4"];
    let mut job = sandbox.start_job("partitioned_windows", &arguments);
    job.wait_for_log("the watermark is held back by partition 0 of the source `topic`");
    job.terminate().assert_exit(0, &["3,500 records in, 0 out"]);

    let job = sandbox.start_job("partitioned_windows", &[&arguments[..], &["--idle", "300ms"]].concat());
    assert_fired_windows(&sandbox, job, 3, 1000);
}

#[test]
fn does_not_mark_partition_idle_under_backpressure() {
    for worker_count in ["1", "2"] {
        let sandbox = Sandbox::new();
        // With one worker, the second partition goes unread for longer than the stall, which exceeds the idle timeout.
        let arguments = ["--lengths", "20500,20500", "--idle", "1s", "--stall", "1500ms", "--workers", worker_count];
        let job = sandbox.start_job("partitioned_windows", &[&arguments[..], &["--output", "out"]].concat());
        assert_fired_windows(&sandbox, job, 20, 2000);
    }
}

#[test]
fn closes_windows_permanently_at_end_of_input() {
    let sandbox = Sandbox::new();
    append_events(&sandbox, "events/1.jsonl", &[("a", 500), ("b", 1200), ("a", 1500)]);
    run_window_count(&sandbox, &[]).assert_exit(0, &["finished"]);
    assert_eq!(sort_lines(sandbox.read_output("out")), ["a,0,1", "a,1000,1", "b,1000,1"]);

    append_events(&sandbox, "events/2.jsonl", &[("a", 2000)]);
    run_window_count(&sandbox, &[]).assert_exit(0, &[]);
    append_events(&sandbox, "events/2.jsonl", &[("b", 2999)]);
    let fragments = ["`counts`", "2999 (1970-01-01T00:00:02.999Z)", "--keep-windows-open"];
    run_window_count(&sandbox, &[]).assert_exit(1, &fragments);
    assert_eq!(sort_lines(sandbox.read_output("out")), ["a,0,1", "a,1000,1", "a,2000,1", "b,1000,1"]);
}

#[test]
fn continues_open_windows_in_next_run_and_reports_late_records() {
    let sandbox = Sandbox::new();
    append_events(&sandbox, "events/log", &[("a", 500), ("a", 1500)]);
    run_window_count(&sandbox, &["--keep-windows-open"]).assert_exit(0, &[]);
    assert_eq!(sandbox.read_output("out"), ["a,0,1"]);

    append_events(&sandbox, "events/log", &[("a", 700), ("a", 1600), ("a", 800)]);
    let log = run_window_count(&sandbox, &["--keep-windows-open"]).assert_exit(0, &["arrived late"]).log;
    assert_eq!(log.matches("arrived late").count(), 1, "{log}");
    assert!(log.lines().last().unwrap().contains("2 late records in `counts`"), "{log}");

    run_window_count(&sandbox, &[]).assert_exit(0, &[]);
    assert_eq!(sort_lines(sandbox.read_output("out")), ["a,0,1", "a,1000,2"]);
}

#[test]
fn warns_once_about_timestamps_in_seconds() {
    for (first_timestamp, expected_warning_count) in [(1_700_000_000, 1), (1_700_000_000_000, 0)] {
        let sandbox = Sandbox::new();
        append_events(&sandbox, "events/1.jsonl", &[("a", first_timestamp)]);
        append_events(&sandbox, "events/2.jsonl", &[("a", first_timestamp + 1)]);
        let log = run_window_count(&sandbox, &[]).assert_exit(0, &[]).log;
        assert_eq!(log.matches("looks like seconds").count(), expected_warning_count, "{log}");
    }
}

#[test]
fn keeps_windows_open_on_signal_and_rejects_other_size_on_restore() {
    let sandbox = Sandbox::new();
    append_events(&sandbox, "events/log", &[("a", 500), ("a", 1500)]);
    let mut job = start_window_count(&sandbox, &["--follow", "--interval", "20ms"]);
    job.wait_until("a window fires", |_| !sandbox.read_output("out").is_empty());
    job.terminate().assert_exit(0, &["stopped"]);
    assert_eq!(sandbox.read_output("out"), ["a,0,1"]);

    let output = sandbox.run_job("window_count", &["--input", "events", "--output", "out", "--size", "2s"]);
    output.assert_exit(
        1,
        &["windows of 1s", "windows of 2s", "revert the change to the job", "compatible with this build"],
    );
    append_events(&sandbox, "events/log", &[("a", 1600)]);
    run_window_count(&sandbox, &[]).assert_exit(0, &[]);
    assert_eq!(sort_lines(sandbox.read_output("out")), ["a,0,1", "a,1000,2"]);
}

#[test]
fn counts_windows_exactly_across_kills_and_rescaling() {
    let sandbox = Sandbox::new();
    let mut rng = fastrand::Rng::with_seed(5);
    let mut expected_counts = BTreeMap::new();
    let mut flags = Vec::new();
    for (round, worker_count) in (0..).zip(["1", "3", "2", "4", "2"]) {
        let mut events = Vec::new();
        for index in 0..20_000 {
            let key = format!("key{}", rng.u8(..40));
            let time = (round * 20_000 + index) * 2 - rng.i64(0..=3000);
            *expected_counts.entry(format!("{key},{}", i64::div_euclid(time, 1000) * 1000)).or_insert(0) += 1;
            events.push((key, time));
        }
        append_events(&sandbox, "events/log", &events);
        let backend = BACKENDS[round as usize % BACKENDS.len()];
        flags = vec!["--delay", "3s", "--interval", "10ms", "--workers", worker_count, "--backend", backend];
        let previous_file_count = sandbox.list_output_files("out").len();
        let mut job = start_window_count(&sandbox, &[&flags[..], &["--follow"]].concat());
        job.wait_until("output is published", |_| sandbox.list_output_files("out").len() > previous_file_count);
        job.kill();
    }
    assert!(!run_window_count(&sandbox, &flags).assert_exit(0, &["resumed"]).log.contains("late"));
    let expected_rows = expected_counts.iter().map(|(key_and_window, count)| format!("{key_and_window},{count}"));
    assert_eq!(sort_lines(sandbox.read_output("out")), sort_lines(expected_rows));
}

#[test]
fn fails_later_run_on_record_appended_to_file_with_older_timestamps() {
    let sandbox = Sandbox::new();
    append_events(&sandbox, "events/a.jsonl", &[("a", 1_000_000)]);
    append_events(&sandbox, "events/b.jsonl", &[("b", 100_000)]);
    run_window_count(&sandbox, &[]).assert_exit(0, &["finished"]);
    append_events(&sandbox, "events/b.jsonl", &[("b", 101_000)]);
    run_window_count(&sandbox, &[]).assert_exit(1, &["101000", "--keep-windows-open"]);
}

#[test]
fn warns_once_and_keeps_watermark_on_far_future_timestamp() {
    let sandbox = Sandbox::new();
    let timestamp_in_micros = 1_700_000_000_000_000;
    append_events(&sandbox, "events/micros.jsonl", &[("a", 500), ("a", timestamp_in_micros), ("a", 1500)]);
    let output = run_window_count(&sandbox, &["--keep-windows-open"]);
    let log = output.assert_exit(0, &["micros.jsonl of the source", "`with_max_lead`"]).log;
    assert_eq!(log.matches("do not move the watermark").count(), 1, "{log}");
    assert_eq!(sandbox.read_output("out"), ["a,0,1"]);

    append_events(&sandbox, "events/micros.jsonl", &[("a", 1600)]);
    assert!(!run_window_count(&sandbox, &[]).assert_exit(0, &[]).log.contains("late"));
    assert_eq!(sort_lines(sandbox.read_output("out")), ["a,0,1", "a,1000,2", &format!("a,{timestamp_in_micros},1")]);
}
