//! The commands `check`, `checkpoints`, `savepoint`, `restore`, `reset` and `state`, with and without a running job.

use std::fs;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use serde_json::Value;

use crate::support::checkpoints::{CHECKPOINT_DIRECTORY, find_latest_checkpoint};
use crate::support::{
    BACKENDS, FILE_FLAGS, ProcessOutput, Sandbox, assert_running_counts, generate_text, list_files, run_word_count,
    sort_lines, split_lines, start_following,
};

fn run_command(sandbox: &Sandbox, arguments: &[&str]) -> ProcessOutput {
    sandbox.run_job("word_count", &[arguments, &FILE_FLAGS].concat())
}

fn parse_json(output: &ProcessOutput) -> Value {
    serde_json::from_str(&output.stdout).unwrap()
}

#[test]
fn check_reports_all_errors_and_writes_no_checkpoint() {
    let sandbox = Sandbox::new();
    sandbox.append_file("out", "a regular file instead of a directory");
    let report = run_command(&sandbox, &["check"]).assert_exit(1, &[]).stdout;
    assert!(report.contains("FAILED  source `lines`") && report.contains("FAILED  sink `totals`"), "{report}");

    fs::remove_file(sandbox.path("out")).unwrap();
    sandbox.append_file("in", "a\n");
    assert!(run_command(&sandbox, &["check"]).assert_exit(0, &[]).stdout.contains("ok      starting as a new job"));
    assert!(list_files(&sandbox.path(".checkpoints")).is_empty());

    run_word_count(&sandbox, &[]);
    let results = parse_json(&run_command(&sandbox, &["check", "--format", "json"]).assert_exit(0, &[]));
    let latest_id = find_latest_checkpoint(&sandbox).unwrap();
    assert!(results[3]["subject"].as_str().unwrap().ends_with(&latest_id.to_string()));
}

#[test]
fn lists_and_verifies_checkpoints() {
    let sandbox = Sandbox::new();
    sandbox.append_file("in", "a\n");
    run_word_count(&sandbox, &["--workers", "1"]);
    let output = run_command(&sandbox, &["checkpoints", "--verify", "--format", "json"]).assert_exit(0, &["intact"]);
    let checkpoints = parse_json(&output);
    let triggers: Vec<_> =
        checkpoints.as_array().unwrap().iter().map(|checkpoint| checkpoint["cause"].as_str().unwrap()).collect();
    assert_eq!(triggers[triggers.len() - 2..], ["stop", "stop"]);

    let state_file = list_files(&sandbox.path(".checkpoints")).into_iter().find(|name| name.contains("state")).unwrap();
    sandbox.append_file(&format!(".checkpoints/{state_file}"), "x");
    run_command(&sandbox, &["checkpoints"]).assert_exit(0, &[]);
    let output = run_command(&sandbox, &["checkpoints", "--verify"]).assert_exit(1, &["are corrupt"]);
    assert!(output.stdout.contains(&state_file));
    assert!(run_command(&sandbox, &["check"]).assert_exit(1, &[]).stdout.contains(&state_file));
}

#[test]
fn repeats_later_output_without_loss_after_restoring_savepoint() {
    let sandbox = Sandbox::new();
    let inputs = [1, 2, 3].map(|seed| generate_text(seed, 20));
    sandbox.append_file("in", &inputs[0]);
    run_word_count(&sandbox, &[]);
    run_command(&sandbox, &["savepoint", "saved"]).assert_exit(0, &["saved"]);
    run_command(&sandbox, &["savepoint", "saved"]).assert_exit(2, &["is not empty"]);
    sandbox.append_file("in", &inputs[1]);
    run_word_count(&sandbox, &[]);

    run_command(&sandbox, &["restore", "saved/_metadata"]).assert_exit(0, &["will repeat"]);
    sandbox.append_file("in", &inputs[2]);
    run_word_count(&sandbox, &[]);
    let rows = sandbox.read_output("out");
    assert_running_counts(&inputs[..2].concat(), &rows[..400]);
    assert_running_counts(&inputs.concat(), &[&rows[..200], &rows[400..]].concat());
}

#[test]
fn restores_moved_savepoint_without_original_checkpoints() {
    for backend in BACKENDS {
        let sandbox = Sandbox::new();
        let inputs = [1, 2].map(|seed| generate_text(seed, 100));
        sandbox.append_file("in", &inputs[0]);
        // The job is killed after it commits its output and before it publishes that output.
        let arguments = [&FILE_FLAGS[..], &["--kill-point", "before", "--backend", backend]].concat();
        assert_eq!(sandbox.run_job("faulty_word_count", &arguments).exit_code, None);
        run_command(&sandbox, &["savepoint", "saved"]).assert_exit(0, &[]);
        fs::remove_dir_all(sandbox.path(".checkpoints")).unwrap();
        fs::rename(sandbox.path("saved"), sandbox.path("moved")).unwrap();

        // A job with another id restores the state, but does not publish the pending output.
        run_command(&sandbox, &["restore", "moved", "--name", "other"]).assert_exit(0, &[]);
        run_word_count(&sandbox, &["--name", "other"]);
        assert_eq!(sandbox.read_output("out"), [""; 0]);

        // The checkpoint that `reset` writes does not descend from the savepoint, so the output stays pending.
        run_command(&sandbox, &["reset"]).assert_exit(0, &[]);
        run_command(&sandbox, &["restore", "moved"]).assert_exit(0, &[]);
        fs::remove_dir_all(sandbox.path("moved")).unwrap();
        sandbox.append_file("in", &inputs[1]);
        run_word_count(&sandbox, &["--workers", "3"]);
        assert_running_counts(&inputs.concat(), &sandbox.read_output("out"));
    }
}

#[test]
fn fences_running_job_on_restore_and_reset() {
    let sandbox = Sandbox::new();
    let input_text = generate_text(1, 50);
    sandbox.append_file("in", &input_text);
    let mut job = start_following(&sandbox, "word_count", &["--interval", "20ms"]);
    job.wait_until("all input is processed", |_| sandbox.read_output("out").len() == 500);
    run_command(&sandbox, &["check"]).assert_exit(0, &[]);
    run_command(&sandbox, &["savepoint", "saved"]).assert_exit(0, &[]);
    run_command(&sandbox, &["restore", "nowhere"]).assert_exit(1, &["has no `_metadata`"]);
    assert!(!job.has_exited());
    run_command(&sandbox, &["restore", "saved"]).assert_exit(0, &[]);
    job.wait().assert_exit(3, &["replaced"]);

    let job = start_following(&sandbox, "word_count", &["--interval", "20ms"]);
    run_command(&sandbox, &["reset"]).assert_exit(0, &[]);
    job.wait().assert_exit(3, &["replaced"]);
    assert_running_counts(&input_text, &sandbox.read_output("out"));
    run_word_count(&sandbox, &[]);
    assert_running_counts(&input_text, &sandbox.read_output("out")[500..]);
}

#[test]
fn takes_savepoint_while_job_deletes_old_checkpoints() {
    let sandbox = Sandbox::new();
    sandbox.append_file("in", (0..30_000).map(|word| format!("{word:0>200}\n")).collect::<String>());
    let mut job = start_following(&sandbox, "word_count", &["--interval", "10ms", "--keep", "1"]);
    job.wait_until("all input is processed", |_| sandbox.read_output("out").len() == 30_000);
    let get_latest_number = || find_latest_checkpoint(&sandbox).map_or(0, |id| id.number);
    let should_stop = AtomicBool::new(false);
    let appended_text = std::thread::scope(|scope| {
        let input_writer = scope.spawn(|| {
            let mut appended_text = String::new();
            for seed in (0..20_000).take_while(|_| !should_stop.load(Ordering::Relaxed)) {
                let line = generate_text(seed, 1);
                sandbox.append_file("in", &line);
                appended_text += &line;
                std::thread::sleep(Duration::from_millis(5));
            }
            appended_text
        });
        // The `savepoint` process runs in short slices, and the job completes several checkpoints between two slices.
        let mut savepoint_process = sandbox.start_job("word_count", &["savepoint", "saved"]);
        let mut pause_count = 0;
        while !savepoint_process.has_exited() && pause_count < 40 {
            savepoint_process.send_signal("STOP");
            let target_number = get_latest_number() + 3;
            job.wait_until("more checkpoints complete", |_| get_latest_number() >= target_number);
            savepoint_process.send_signal("CONT");
            pause_count += 1;
        }
        should_stop.store(true, Ordering::Relaxed);
        savepoint_process.wait().assert_exit(0, &[]);
        assert!(pause_count > 1);
        input_writer.join().unwrap()
    });
    job.kill();

    // A job that restores the savepoint reaches the correct final counts of an old word and of a frequent word.
    fs::remove_dir_all(sandbox.path(".checkpoints")).unwrap();
    run_command(&sandbox, &["restore", "saved", "--name", "copy"]).assert_exit(0, &[]);
    let old_word = format!("{:0>200}", 7);
    sandbox.append_file("in", format!("{old_word} w1\n"));
    let rows = sandbox.run_job("word_count", &["--input", "in", "--name", "copy"]).assert_exit(0, &[]).stdout;
    let expected_count = appended_text.split_ascii_whitespace().filter(|word| *word == "w1").count() + 1;
    assert!(rows.lines().any(|row| row == format!("{old_word},2")), "{rows}");
    assert_eq!(rows.lines().rfind(|row| row.starts_with("w1,")), Some(&*format!("w1,{expected_count}")));
}

#[test]
fn prints_state_filtered_by_operator_and_key() {
    for backend in BACKENDS {
        let sandbox = Sandbox::new();
        sandbox.append_file("in", "7 a 应 a\n");
        run_word_count(&sandbox, &["--backend", backend]);
        let format_entry = |key: &str, value: u64| format!(r#"{{"operator":"counts","key":"{key}","value":{value}}}"#);
        let dump_state =
            |arguments: &[&str]| sort_lines(split_lines(&run_command(&sandbox, arguments).assert_exit(0, &[]).stdout));
        assert_eq!(dump_state(&["state"]), [format_entry("7", 1), format_entry("a", 2), format_entry("应", 1)]);
        assert_eq!(dump_state(&["state", "counts", "--key", "7"]), [format_entry("7", 1)]);
        assert_eq!(dump_state(&["state", "--key", "b"]), [""; 0]);
        run_command(&sandbox, &["state", "counts", "--key", "b"])
            .assert_exit(0, &["no state for the key `b` in `counts`"]);
        run_command(&sandbox, &["state", "count"]).assert_exit(2, &["`counts`"]);
    }
}

#[test]
fn rejects_other_sink_type_while_output_is_unpublished() {
    let sandbox = Sandbox::new();
    sandbox.append_file("in", "a\n");
    let output = sandbox.run_job("faulty_word_count", &["--input", "in", "--output", "old", "--kill-point", "before"]);
    assert_eq!(output.exit_code, None);
    sandbox.run_job("word_count", &["--input", "in"]).assert_exit(1, &["a different type of output"]);
    run_word_count(&sandbox, &["--fresh"]);
    assert_running_counts("a", &sandbox.read_output("out"));
}

#[test]
fn fences_older_run_through_shared_output_directory() {
    let sandbox = Sandbox::new();
    sandbox.append_file("in", "a\n");
    let mut job = start_following(&sandbox, "word_count", &["--interval", "20ms"]);
    job.wait_until("all input is processed", |_| sandbox.read_output("out").len() == 1);
    run_word_count(&sandbox, &["--path", "elsewhere", "--fresh"]);
    sandbox.append_file("in", "a\n");
    job.wait().assert_exit(3, &["writes to the same output"]);
}

#[test]
fn keeps_open_segment_when_restoring_past_corrupt_checkpoint() {
    let sandbox = Sandbox::new();
    sandbox.append_file("in", "a\n");
    let mut job = start_following(&sandbox, "faulty_word_count", &["--interval", "20ms", "--keep", "100000", "--roll"]);
    let list_parts = || list_files(&sandbox.path(".checkpoints")).into_iter().filter(|name| name.ends_with("_output"));
    // Returns the path of a checkpoint that contains `part_count` parts of the open segment.
    let mut wait_for_committed_parts = |part_count: usize| {
        job.wait_until("the output is staged", |_| list_parts().count() == part_count);
        let target_number = find_latest_checkpoint(&sandbox).unwrap().number + 3;
        job.wait_until("the output is committed", |_| {
            find_latest_checkpoint(&sandbox).unwrap().number >= target_number
        });
        format!("{CHECKPOINT_DIRECTORY}/{}", find_latest_checkpoint(&sandbox).unwrap())
    };
    let intact_path = wait_for_committed_parts(1);
    let first_part = list_parts().next().unwrap();
    sandbox.append_file("in", "a\n");
    wait_for_committed_parts(2);
    job.kill();
    let second_part = list_parts().find(|name| *name != first_part).unwrap();
    fs::remove_file(sandbox.path(".checkpoints").join(second_part)).unwrap();

    run_command(&sandbox, &["restore", &intact_path]).assert_exit(0, &["discarding corrupt output"]);
    run_word_count(&sandbox, &[]);
    assert_running_counts("a a", &sandbox.read_output("out"));
}

#[test]
fn skips_savepoint_inside_input_directory() {
    let sandbox = Sandbox::new();
    sandbox.append_file("in/words", "a\n");
    run_word_count(&sandbox, &[]);
    run_command(&sandbox, &["savepoint", "in/saved"]).assert_exit(0, &[]);
    run_word_count(&sandbox, &[]);
    assert_running_counts("a", &sandbox.read_output("out"));
}

#[test]
fn suggests_equivalents_for_flink_arguments() {
    let sandbox = Sandbox::new();
    for (arguments, suggestion) in [
        (&["-s", "x"][..], "restore"),
        (&["--fromSavepoint", "x"], "restore"),
        (&["-p", "2"], "--workers"),
        (&["run"], "no command"),
    ] {
        run_command(&sandbox, arguments).assert_exit(2, &[suggestion]);
    }
}

#[test]
fn detects_and_rejects_flink_checkpoint() {
    let sandbox = Sandbox::new();
    // Flink's magic number, followed by a format version.
    sandbox.append_file("chk-7/_metadata", [0x49, 0x60, 0x67, 0x2d, 0, 0, 0, 4]);
    run_command(&sandbox, &["restore", "chk-7"]).assert_exit(1, &["Apache Flink", "kafka.client.group.id"]);
    assert!(!sandbox.path(".checkpoints").exists());
}
