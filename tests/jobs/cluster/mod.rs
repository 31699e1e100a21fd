//! A cluster produces the same output as a single process, even if one of its processes is killed, paused or stopped.

mod fixture;
mod startup;

use std::time::Duration;

use self::fixture::{ClusterFixture, assert_all_exit};
use crate::support::checkpoints::{assert_no_unreferenced_files, find_latest_checkpoint};
use crate::support::monitored_job::{self, MonitoredJob};
use crate::support::{
    BACKENDS, JobProcess, Sandbox, assert_running_counts, generate_text, run_word_count, sort_lines, split_lines,
    wait_until,
};

const RESTART_FLAGS: [&str; 2] = ["--restart", "fixed_delay(attempts = 1000, delay = \"10ms\")"];

#[test]
fn rescales_from_one_process_to_three_to_two() {
    for backend in BACKENDS {
        let sandbox = Sandbox::new();
        let inputs = [1, 2, 3].map(|seed| generate_text(seed, 3000));
        sandbox.append_file("in", &inputs[0]);
        run_word_count(&sandbox, &["--backend", backend]);

        sandbox.append_file("in", &inputs[1]);
        let cluster = ClusterFixture::for_word_count(&sandbox, 3, &[&["--workers", "2", "--backend", backend]]);
        // The followers start first and wait for the leader.
        let processes = [2, 1, 0].map(|process_index| cluster.start_process(process_index));
        let outputs = assert_all_exit(processes.into(), 0, &["finished"]);
        let leader_log = &outputs[2].log;
        assert!(leader_log.contains("3,000 records in, 30,000 out"), "{leader_log}");

        sandbox.append_file("in", &inputs[2]);
        let cluster = ClusterFixture::for_word_count(&sandbox, 2, &[&["--workers", "1", "--backend", backend]]);
        assert_all_exit(cluster.start_all_processes(), 0, &["finished"]);
        assert_running_counts(&inputs.concat(), &sandbox.read_output("out"));
        assert_no_unreferenced_files(&sandbox);
    }
}

#[test]
fn produces_same_windows_as_single_process() {
    let sandbox = Sandbox::new();
    let mut rng = fastrand::Rng::with_seed(1);
    let generate_event = |time| format!("{{\"key\": \"k{}\", \"time\": {time}}}\n", rng.u32(..50));
    sandbox.append_file("events", (0..30_000).map(generate_event).collect::<String>());
    let flags = ["--input", "events", "--size", "1s", "--workers", "1"];
    let single_process_flags = [&flags[..], &["--output", "one", "--path", "separate"]].concat();
    sandbox.run_job("window_count", &single_process_flags).assert_exit(0, &[]);
    let cluster = ClusterFixture::new(&sandbox, 3, "window_count", &[&flags, &["--output", "three"]]);
    assert_all_exit(cluster.start_all_processes(), 0, &[]);
    let expected_rows = sort_lines(sandbox.read_output("one"));
    assert_eq!(expected_rows.len(), 1500);
    assert_eq!(sort_lines(sandbox.read_output("three")), expected_rows);
}

#[test]
fn counts_exactly_once_when_any_process_is_killed() {
    let sandbox = Sandbox::new();
    let mut rng = fastrand::Rng::with_seed(3);
    let mut input_text = String::new();
    let flags = ["--follow", "--interval", "10ms", "--workers", "1", "--backend", BACKENDS[BACKENDS.len() - 1]];
    let cluster = ClusterFixture::for_word_count(&sandbox, 3, &[&flags, &RESTART_FLAGS]);
    sandbox.append_file("in", "");
    let mut processes = cluster.start_all_processes();
    for round in 0..9 {
        let killed_index = round % 3;
        let previous_id = find_latest_checkpoint(&sandbox);
        let new_text = generate_text(round as u64, 1000);
        processes[killed_index].wait_until("the job has started", |_| find_latest_checkpoint(&sandbox).is_some());
        sandbox.append_file("in", &new_text);
        input_text += &new_text;
        std::thread::sleep(Duration::from_millis(rng.u64(..80)));
        processes.remove(killed_index).kill();
        processes.insert(killed_index, cluster.start_process(killed_index));
        processes[killed_index].wait_until("all processes have restarted", |_| {
            find_latest_checkpoint(&sandbox).is_some_and(|id| previous_id.is_none_or(|previous| id.run > previous.run))
        });
    }
    cluster.append_input_and_wait(&mut input_text, &mut processes[0]);
    processes[0].send_signal("TERM");
    assert_all_exit(processes, 0, &["stopped"]);
    assert_running_counts(&input_text, &sandbox.read_output("out"));
}

#[test]
fn detects_paused_process_by_heartbeat_timeout_and_recovers() {
    let sandbox = Sandbox::new();
    let mut input_text = String::new();
    let flags = ["--follow", "--interval", "20ms", "--workers", "1", "--cluster.timeout", "1s"];
    let cluster = ClusterFixture::for_word_count(&sandbox, 3, &[&flags, &RESTART_FLAGS]);
    sandbox.append_file("in", "");
    let mut processes = cluster.start_all_processes();
    for (paused_index, observer_index) in [(2, 0), (0, 1)] {
        cluster.append_input_and_wait(&mut input_text, &mut processes[0]);
        processes[paused_index].send_signal("STOP");
        let expected_message =
            format!("lost process {paused_index} at {}: no heartbeat for", cluster.hosts[paused_index]);
        processes[observer_index].wait_for_log(&expected_message);
        processes[paused_index].send_signal("CONT");
    }
    cluster.append_input_and_wait(&mut input_text, &mut processes[0]);
    assert_running_counts(&input_text, &sandbox.read_output("out"));
}

#[test]
fn stops_all_processes_with_final_checkpoint_on_signal_to_any() {
    let sandbox = Sandbox::new();
    let cluster = ClusterFixture::new(&sandbox, 3, "word_count", &[&["--input", "in", "--follow", "--interval", "1h"]]);
    let mut input_text = String::new();
    let mut rows = Vec::new();
    for signalled_indexes in [&[0][..], &[2], &[1, 2, 0]] {
        let new_text = generate_text(input_text.len() as u64, 100);
        sandbox.append_file("in", &new_text);
        input_text += &new_text;
        let processes = cluster.start_all_processes();
        wait_until("all input is processed", || {
            processes.iter().map(|process| process.read_stdout().lines().count()).sum::<usize>() == 1000
        });
        for &process_index in signalled_indexes {
            processes[process_index].send_signal("TERM");
        }
        for output in assert_all_exit(processes, 0, &["stopped"]) {
            rows.extend(split_lines(&output.stdout));
        }
    }
    assert_running_counts(&input_text, &rows);
}

#[test]
fn restarts_or_fails_all_processes_when_one_fails() {
    let sandbox = Sandbox::new();
    let mut input_text = generate_text(1, 300) + "flaky\n";
    sandbox.append_file("in", &input_text);
    sandbox.append_file("fail-once", "");
    let flags = ["--input", "in", "--output", "out", "--workers", "1", "--fail-once-file", "fail-once"];
    let cluster = ClusterFixture::new(&sandbox, 3, "faulty_word_count", &[&flags, &RESTART_FLAGS]);
    assert_all_exit(cluster.start_all_processes(), 0, &["injected transient failure", "restarting", "finished"]);
    assert_running_counts(&input_text, &sandbox.read_output("out"));

    input_text += "poison\n";
    sandbox.append_file("in", "poison\n");
    let cluster = ClusterFixture::new(&sandbox, 3, "faulty_word_count", &[&flags]);
    assert_all_exit(cluster.start_all_processes(), 1, &["cannot count poison"]);
    run_word_count(&sandbox, &[]);
    assert_running_counts(&input_text, &sandbox.read_output("out"));
}

#[test]
fn fences_all_processes_when_newer_run_starts() {
    let sandbox = Sandbox::new();
    let mut input_text = String::new();
    let cluster = ClusterFixture::for_word_count(&sandbox, 2, &[&["--follow", "--interval", "20ms"], &RESTART_FLAGS]);
    sandbox.append_file("in", "");
    let mut processes = cluster.start_all_processes();
    cluster.append_input_and_wait(&mut input_text, &mut processes[0]);
    run_word_count(&sandbox, &[]);
    assert_all_exit(processes, 3, &["replaced by the newer run"]);
    assert_running_counts(&input_text, &sandbox.read_output("out"));
}

#[test]
fn fences_follower_whose_leader_was_killed() {
    let sandbox = Sandbox::new();
    let cluster = ClusterFixture::for_word_count(&sandbox, 2, &[&["--follow", "--interval", "20ms"], &RESTART_FLAGS]);
    sandbox.append_file("in", "");
    let mut processes = cluster.start_all_processes();
    cluster.append_input_and_wait(&mut String::new(), &mut processes[0]);
    processes.remove(0).kill();
    run_word_count(&sandbox, &[]);
    assert_all_exit(processes, 3, &["lost process 0", "replaced by the newer run"]);
}

#[test]
fn aggregates_metrics_of_all_processes_on_leader() {
    let sandbox = Sandbox::new();
    sandbox.append_file("in", (0..500).map(|index| format!("{} key{index}\n", 1000 + index)).collect::<String>());
    let cluster = ClusterFixture::new(&sandbox, 2, "monitored", &[]);
    let start_process = |process_index| {
        let command = monitored_job::build_command(&sandbox, &["--workers", "2"]);
        MonitoredJob::from_process(JobProcess::spawn(cluster.add_cluster_settings(command, process_index)))
    };
    let mut leader = start_process(0);
    let follower = start_process(1);
    let status = leader.wait_for_status("the leader has counted all records", |status| {
        let nodes = status["graph"]["nodes"].as_array().unwrap();
        nodes.iter().any(|node| node["kind"] == "key_by" && node["records"] == 500)
    });
    assert_eq!(status["workers"], 4);
    assert_eq!(["/healthz", "/readyz", "/"].map(|path| follower.get_page(path).0), [200, 200, 404]);
    assert_eq!(follower.get_page("/metrics"), (200, String::new()));
}
