//! Panics, restarts and invalid input.

use std::fs;

use crate::support::{FILE_FLAGS, Sandbox, assert_running_counts, generate_text, run_word_count, start_following};

#[test]
fn stops_all_workers_and_reports_panic_as_first_error() {
    let sandbox = Sandbox::new();
    sandbox.append_file("in", generate_text(1, 100) + "poison\n");
    let arguments = [&FILE_FLAGS[..], &["--workers", "4", "--follow"]].concat();
    let log = sandbox.run_job("faulty_word_count", &arguments).assert_exit(1, &[]).log;
    let first_error = log.lines().find(|line| line.to_lowercase().contains("error")).unwrap();
    assert!(first_error.contains("cannot count poison") && first_error.contains("faulty_word_count.rs:"), "{log}");
    assert_eq!(log.matches("panic").count(), 1, "{log}");
}

#[test]
fn counts_only_consecutive_failures_toward_restart_limit() {
    let sandbox = Sandbox::new();
    sandbox.append_file("in", "");
    let strategy = "fixed_delay(attempts = 3, delay = \"10ms\", reset_after = \"1500ms\")";
    let flags = ["--fail-once-file", "fail-once", "--interval", "10ms", "--restart", strategy];
    let mut job = start_following(&sandbox, "faulty_word_count", &flags);
    for failure_count in 1..=5 {
        sandbox.append_file("fail-once", "");
        sandbox.append_file("in", "flaky\n");
        job.wait_until("the job has recovered", |_| sandbox.read_output("out").len() == failure_count);
        std::thread::sleep(std::time::Duration::from_millis(1600));
    }
    sandbox.append_file("in", "poison\n");
    let log = job.wait().assert_exit(1, &["8 restarts"]).log;
    assert_eq!(log.matches("injected transient failure").count(), 5, "{log}");
    assert_eq!(log.matches("cannot count poison").count(), 4, "{log}");
    assert_running_counts(&"flaky ".repeat(5), &sandbox.read_output("out"));
}

#[test]
fn rejects_invalid_settings_without_restarting_or_writing() {
    let sandbox = Sandbox::new();
    let strategy = "fixed_delay(attempts = 3, delay = \"1h\")";
    sandbox.run_job("word_count", &["--restart", strategy, "--interval", "3x"]).assert_exit(2, &["interval"]);
    assert!(!sandbox.path(".checkpoints").exists());
}

#[test]
fn resumes_after_invalid_input_is_fixed() {
    let sandbox = Sandbox::new();
    let mut input_text = generate_text(1, 50);
    sandbox.run_job("word_count", &FILE_FLAGS).assert_exit(1, &["source `lines`", "does not exist"]);
    sandbox.append_file("in", &input_text);
    run_word_count(&sandbox, &[]);
    sandbox.append_file("in", b"good\nb\xffd\n");
    sandbox.run_job("word_count", &FILE_FLAGS).assert_exit(1, &["line 52", "UTF-8"]);

    input_text += "good\nbad\n";
    fs::write(sandbox.path("in"), &input_text).unwrap();
    run_word_count(&sandbox, &[]);
    assert_running_counts(&input_text, &sandbox.read_output("out"));
}

#[test]
fn reports_path_of_unwritable_directory() {
    let sandbox = Sandbox::new();
    sandbox.append_file("in", "a\n");
    sandbox.append_file("file", "");
    for (flag, path) in [("--output", "file/out"), ("--path", "file/checkpoints")] {
        sandbox.run_job("word_count", &["--input", "in", flag, path]).assert_exit(1, &[path]);
    }
    run_word_count(&sandbox, &[]);
    assert_running_counts("a", &sandbox.read_output("out"));
}

#[test]
fn fails_after_consecutive_checkpoint_timeouts() {
    let sandbox = Sandbox::new();
    sandbox.append_file("in", "a\n");
    let flags = ["--line-delay", "1h", "--interval", "100ms", "--timeout", "100ms", "--tolerable-failures", "2"];
    let output = sandbox.run_job("faulty_word_count", &[&FILE_FLAGS[..], &flags].concat());
    output.assert_exit(1, &["3 checkpoints failed in a row", "a worker is still busy"]);
}

#[test]
fn retries_publishing_without_restart_in_both_modes() {
    for mode in ["exactly-once", "at-least-once"] {
        let sandbox = Sandbox::new();
        sandbox.append_file("in", "a\n");
        let mut job = start_following(&sandbox, "word_count", &["--mode", mode, "--interval", "50ms"]);
        job.wait_until("the first line is published", |_| sandbox.read_output("out").len() == 1);

        // A file in the place of the output directory makes publishing fail.
        fs::rename(sandbox.path("out"), sandbox.path("moved")).unwrap();
        fs::write(sandbox.path("out"), "").unwrap();
        sandbox.append_file("in", "a\n");
        job.wait_for_log("could not publish, and will retry");
        fs::remove_file(sandbox.path("out")).unwrap();

        job.wait_until("the second line is published", |_| sandbox.read_output("out") == ["a,2"]);
        job.terminate().assert_exit(0, &["0 restarts"]);
    }
}

#[test]
fn fails_with_sink_error_when_publishing_outlasts_timeout() {
    let sandbox = Sandbox::new();
    sandbox.append_file("in", "a\n");
    let mut job = start_following(&sandbox, "word_count", &["--mode=at-least-once", "--interval=1s", "--timeout=2s"]);
    job.wait_until("the first line is published", |_| sandbox.read_output("out").len() == 1);
    fs::rename(sandbox.path("out"), sandbox.path("moved")).unwrap();
    fs::write(sandbox.path("out"), "").unwrap();
    sandbox.append_file("in", "a\n");
    job.wait().assert_exit(1, &["could not publish, and will retry", "error: sink `totals`"]);
}
