//! Each record is counted exactly once when a job is killed, paused or fenced.

use std::time::Duration;

use crate::support::checkpoints::{assert_no_unreferenced_files, find_latest_checkpoint};
use crate::support::{
    BACKENDS, FILE_FLAGS, Sandbox, assert_running_counts, generate_text, run_word_count, start_following,
};

#[test]
fn counts_exactly_once_across_random_kills_and_rescaling() {
    let sandbox = Sandbox::new();
    let mut rng = fastrand::Rng::with_seed(7);
    let mut input_text = String::new();
    let mut flags = [""; 4];
    for round in 0..20 {
        let new_text = generate_text(round, 600);
        sandbox.append_file("in/words", &new_text);
        input_text += &new_text;
        // Every second run keeps the parallelism and the backend, so it reuses the restored state files.
        if round % 2 == 0 {
            flags = ["--workers", ["1", "2", "4"][rng.usize(..3)], "--backend", rng.choice(BACKENDS).unwrap()];
        }
        let job = start_following(&sandbox, "word_count", &[&flags[..], &["--interval", "10ms"]].concat());
        std::thread::sleep(Duration::from_millis(rng.u64(..120)));
        assert_eq!(job.kill().exit_code, None);
    }
    let checkpoint_id = find_latest_checkpoint(&sandbox).unwrap();
    let log = run_word_count(&sandbox, &[]);
    assert!(log.contains(&format!("resumed from checkpoint .checkpoints/word-count-local/{checkpoint_id}")), "{log}");
    assert_running_counts(&input_text, &sandbox.read_output("out"));
    assert_no_unreferenced_files(&sandbox);
}

#[test]
fn publishes_no_duplicates_if_killed_around_publishing() {
    for kill_point in ["before", "between", "after"] {
        let sandbox = Sandbox::new();
        let input_text = generate_text(1, 300);
        sandbox.append_file("in", &input_text);
        let arguments = [&FILE_FLAGS[..], &["--workers", "3", "--kill-point", kill_point]].concat();
        for _ in 0..2 {
            assert_eq!(sandbox.run_job("faulty_word_count", &arguments).exit_code, None, "{kill_point}");
        }
        run_word_count(&sandbox, &[]);
        assert_running_counts(&input_text, &sandbox.read_output("out"));
    }
}

#[test]
fn exits_with_code_3_if_fenced_while_paused() {
    for backend in BACKENDS {
        let sandbox = Sandbox::new();
        let inputs = [1, 2, 3].map(|seed| generate_text(seed, 500));
        let flags = ["--interval", "10ms", "--backend", backend];
        sandbox.append_file("in", &inputs[0]);
        let mut old_job = start_following(&sandbox, "word_count", &flags);
        old_job.wait_until("output is published", |_| !sandbox.list_output_files("out").is_empty());
        sandbox.append_file("in", &inputs[1]);
        old_job.send_signal("STOP");

        let mut new_job = start_following(&sandbox, "word_count", &flags);
        new_job.wait_until("all input is processed", |_| sandbox.read_output("out").len() >= 10_000);
        sandbox.append_file("in", &inputs[2]);
        old_job.send_signal("CONT");
        old_job.wait().assert_exit(3, &["replaced by the newer run", &format!("process {}", new_job.id())]);
        new_job.terminate().assert_exit(0, &["stopped"]);

        run_word_count(&sandbox, &flags);
        assert_running_counts(&inputs.concat(), &sandbox.read_output("out"));
    }
}

#[test]
fn commits_all_read_input_on_shutdown_signal() {
    for signal_name in ["TERM", "INT"] {
        let sandbox = Sandbox::new();
        sandbox.append_file("in", generate_text(1, 100) + "flaky\n");
        let mut job = sandbox.start_job("word_count", &["--input", "in", "--follow", "--interval", "1h"]);
        job.wait_until("all input is processed", |job| job.read_stdout().lines().count() == 1001);
        job.send_signal(signal_name);
        job.wait().assert_exit(0, &["stopped", "101 records in, 1,001 out"]);
        assert_eq!(sandbox.run_job("word_count", &["--input", "in"]).assert_exit(0, &["0 records in"]).stdout, "");
    }
}

#[test]
fn publishes_before_checkpoint_in_at_least_once_mode() {
    let sandbox = Sandbox::new();
    let input_text = generate_text(1, 100);
    sandbox.append_file("in", &input_text);
    let flags = ["--mode", "at-least-once", "--interval", "1h"];
    let mut job = start_following(&sandbox, "word_count", &flags);
    job.wait_until("all output is published", |_| sandbox.read_output("out").len() == 1000);
    job.kill();
    assert_running_counts(&input_text, &sandbox.read_output("out"));

    run_word_count(&sandbox, &flags);
    assert_running_counts(&input_text, &sandbox.read_output("out")[1000..]);
}
