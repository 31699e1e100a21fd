//! The contents of the checkpoint directory, and how a job reacts to external changes to it.

use std::fs;
use std::path::Path;

use stream_job::io::CheckpointId;

use crate::support::checkpoints::{
    CHECKPOINT_DIRECTORY, find_latest_checkpoint, list_checkpoint_files, list_state_files,
};
use crate::support::{
    BACKENDS, FILE_FLAGS, Sandbox, assert_running_counts, generate_text, list_files, run_word_count, start_following,
};

fn flip_middle_bit(path: &Path) {
    let mut bytes = fs::read(path).unwrap();
    let middle_index = bytes.len() / 2;
    bytes[middle_index] ^= 1;
    fs::write(path, bytes).unwrap();
}

fn delete_file(path: &Path) {
    fs::remove_file(path).unwrap();
}

#[test]
fn ignores_and_deletes_checkpoint_without_manifest() {
    let sandbox = Sandbox::new();
    sandbox.append_file("in", "a b\n");
    run_word_count(&sandbox, &[]);
    let incomplete_id = CheckpointId { number: 99, ..find_latest_checkpoint(&sandbox).unwrap() };
    sandbox.append_file(&format!("{CHECKPOINT_DIRECTORY}/{incomplete_id}/state"), "half a checkpoint");
    sandbox.append_file("in", "a\n");
    run_word_count(&sandbox, &[]);
    assert_running_counts("a b a", &sandbox.read_output("out"));
    assert!(!sandbox.path(&format!("{CHECKPOINT_DIRECTORY}/{incomplete_id}")).exists());
}

#[test]
fn fails_on_corrupt_checkpoint_and_suggests_intact_one() {
    let corruptions: [fn(&Path); 2] = [flip_middle_bit, delete_file];
    for (backend, corrupt_file) in BACKENDS.iter().flat_map(|backend| corruptions.map(|corrupt| (backend, corrupt))) {
        for corrupts_manifest in [false, true] {
            let sandbox = Sandbox::new();
            let arguments =
                ["--input", "in", "--backend", backend, "--restart", "fixed_delay(attempts = 9, delay = \"1h\")"];
            for line in ["a\n", "a\n"] {
                sandbox.append_file("in", line);
                sandbox.run_job("word_count", &arguments).assert_exit(0, &[]);
            }
            let latest_id = find_latest_checkpoint(&sandbox).unwrap();
            let is_from_latest_run = |name: &String| name.starts_with(&format!("run-{}", latest_id.run));
            let state_file = list_state_files(&sandbox).into_iter().find(is_from_latest_run).unwrap();
            let file_name = if corrupts_manifest { format!("{latest_id}/_metadata") } else { state_file };
            corrupt_file(&sandbox.path(&format!("{CHECKPOINT_DIRECTORY}/{file_name}")));

            let intact_path = format!("{CHECKPOINT_DIRECTORY}/{}", CheckpointId { number: 0, ..latest_id });
            for _ in 0..4 {
                let output = sandbox.run_job("word_count", &arguments);
                assert_eq!(output.assert_exit(1, &[&file_name, &format!("restore {intact_path}")]).stdout, "");
            }
            sandbox.run_job("word_count", &["restore", &intact_path, "--input", "in"]).assert_exit(0, &["will repeat"]);
            assert_eq!(sandbox.run_job("word_count", &arguments).assert_exit(0, &[]).stdout, "a,2\n");
        }
    }
}

#[test]
fn retains_unchanged_key_across_100_incremental_checkpoints() {
    for backend in BACKENDS {
        let sandbox = Sandbox::new();
        let flags = ["--interval", "10ms", "--workers", "1", "--backend", backend];
        let mut input_text = generate_text(1, 100) + "once\n";
        sandbox.append_file("in", &input_text);
        run_word_count(&sandbox, &flags);
        let initial_files = list_state_files(&sandbox);
        // Each run ends with a checkpoint that adds only the key of that run.
        for round in 0..100 {
            let line = format!("new{round}\n");
            sandbox.append_file("in", &line);
            input_text += &line;
            run_word_count(&sandbox, &flags);
            let files = list_state_files(&sandbox);
            let reuses_file = files.iter().any(|file| initial_files.contains(file));
            assert!(round > 0 || reuses_file, "{backend} rewrote all state files");
            assert!(files.len() <= 24, "{backend}: {files:?}");
        }
        sandbox.append_file("in", "once\n");
        run_word_count(&sandbox, &flags);
        assert_running_counts(&(input_text + "once"), &sandbox.read_output("out"));
    }
}

#[test]
fn shares_no_files_between_full_checkpoints() {
    for backend in BACKENDS {
        let sandbox = Sandbox::new();
        let flags = ["--incremental", "false", "--workers", "1", "--backend", backend];
        sandbox.append_file("in", generate_text(1, 100));
        run_word_count(&sandbox, &flags);
        let initial_files = list_state_files(&sandbox);
        sandbox.append_file("in", "more\n");
        run_word_count(&sandbox, &flags);
        assert!(list_state_files(&sandbox).iter().all(|file| !initial_files.contains(file)), "{backend}");
    }
}

#[test]
fn writes_no_output_or_state_while_idle() {
    for backend in BACKENDS {
        let sandbox = Sandbox::new();
        sandbox.append_file("in", "a b c\n");
        let mut job = start_following(&sandbox, "word_count", &["--interval", "20ms", "--backend", backend]);
        job.wait_until("the output is published", |_| sandbox.read_output("out").len() == 3);
        let mut list_files_after_checkpoints = |checkpoint_count: u64| {
            let get_latest_number = || find_latest_checkpoint(&sandbox).map_or(0, |id| id.number);
            let target_number = get_latest_number() + checkpoint_count;
            job.wait_until("more checkpoints complete", |_| get_latest_number() >= target_number);
            list_checkpoint_files(&sandbox)
        };
        let earlier_files = list_files_after_checkpoints(10);
        let output_files = sandbox.list_output_files("out");
        let later_files = list_files_after_checkpoints(30);
        let mut state_files = later_files.iter().filter(|name| name.contains("/shared/"));
        assert!(state_files.all(|name| earlier_files.contains(name)), "{later_files:?}");
        // A listing may include one checkpoint that is being written and one that is being deleted.
        assert!(later_files.len() <= earlier_files.len() + 4, "{later_files:?}");
        job.terminate().assert_exit(0, &[]);
        assert_eq!(sandbox.list_output_files("out"), output_files);
    }
}

#[test]
fn requires_reset_if_output_exists_without_checkpoints() {
    let sandbox = Sandbox::new();
    sandbox.append_file("in", "a b\n");
    assert!(run_word_count(&sandbox, &[]).contains("starting a new job"));
    fs::remove_dir_all(sandbox.path(".checkpoints")).unwrap();
    sandbox.run_job("word_count", &FILE_FLAGS).assert_exit(1, &["would repeat output", "reset"]);
    assert_eq!(sandbox.read_output("out").len(), 2);

    sandbox.run_job("word_count", &["reset"]).assert_exit(0, &[]);
    run_word_count(&sandbox, &[]);
    assert_running_counts("a b", &sandbox.read_output("out")[2..]);
}

#[test]
fn discards_state_on_fresh_and_deletes_checkpoints_on_reset() {
    let sandbox = Sandbox::new();
    sandbox.append_file("in", "a\n");
    let outputs = [&[][..], &[], &["--fresh"]]
        .map(|extra_arguments| sandbox.run_job("word_count", &[&["--input", "in"], extra_arguments].concat()));
    assert_eq!(outputs.map(|output| output.assert_exit(0, &[]).stdout), ["a,1\n", "", "a,1\n"]);
    sandbox.run_job("word_count", &["reset", "--delete"]).assert_exit(0, &[]);
    assert_eq!(list_checkpoint_files(&sandbox).iter().filter(|name| name.starts_with("run-")).count(), 1);
}

#[test]
fn isolates_jobs_that_share_checkpoint_path() {
    let sandbox = Sandbox::new();
    sandbox.append_file("in", "a\n");
    let shared_path = sandbox.path("p");
    let run_job = |name: &str, profile: &str| {
        let flags = ["--input", "in", "--name", name, "--profile", profile, "--path", shared_path.to_str().unwrap()];
        sandbox.run_job("word_count", &flags)
    };
    run_job("orders2", "prod").assert_exit(0, &[]);
    let other_job_files = list_files(&sandbox.path("p/orders2"));
    for count in 1..5 {
        assert_eq!(run_job("orders", "prod").assert_exit(0, &[]).stdout, format!("a,{count}\n"));
        sandbox.append_file("in", "a\n");
    }
    assert_eq!(list_files(&sandbox.path("p/orders2")), other_job_files);

    run_job("orders", "local").assert_exit(0, &[]);
    run_job("orders-local", "prod").assert_exit(2, &["belongs to the job `orders` under the profile `local`"]);
}
