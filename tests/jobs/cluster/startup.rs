//! Cluster startup with missing, incompatible and unauthenticated peers.

use std::io::Write;
use std::net::TcpStream;

use super::fixture::{ClusterFixture, assert_all_exit};
use crate::support::checkpoints::find_latest_checkpoint;
use crate::support::{JobProcess, Sandbox, assert_running_counts, generate_text, run_word_count};

#[test]
fn stops_on_signal_while_waiting_for_missing_process() {
    let sandbox = Sandbox::new();
    sandbox.append_file("in", "");
    let cluster = ClusterFixture::for_word_count(&sandbox, 3, &[]);
    let mut processes = vec![cluster.start_process(0), cluster.start_process(1)];
    processes[0].wait_for_log(&format!("waiting for process 2 at {}", cluster.hosts[2]));
    processes[1].send_signal("TERM");
    assert_all_exit(processes, 0, &["stopped"]);
    assert_eq!(find_latest_checkpoint(&sandbox), None);
}

#[test]
fn rejects_unauthenticated_and_incompatible_peers() {
    let sandbox = Sandbox::new();
    let input_text = generate_text(1, 100);
    sandbox.append_file("in", &input_text);
    let cluster = ClusterFixture::for_word_count(&sandbox, 2, &[&["--workers", "1"]]);
    let mut leader = cluster.start_process(0);
    leader.wait_until("the leader is listening", |_| TcpStream::connect(&cluster.hosts[0]).is_ok());
    let mut idle_connections: Vec<_> = (0..100).map(|_| TcpStream::connect(&cluster.hosts[0]).unwrap()).collect();
    let _ = idle_connections[99].write_all(b"GET / HTTP/1.1\r\n\r\n");

    let mut with_other_settings = cluster.build_command(1);
    with_other_settings.args(["--interval", "7s"]);
    let output = JobProcess::spawn(with_other_settings).wait();
    output.assert_exit(2, &["cannot run together with process 0", "`interval` is 7s here, and 3s there"]);

    let with_other_executable = sandbox.build_command("faulty_word_count", &cluster.arguments);
    let output = JobProcess::spawn(cluster.add_cluster_settings(with_other_executable, 1)).wait();
    output.assert_exit(2, &["the executable's checksum is", "the checksum of the plan is"]);

    let mut with_other_secret = cluster.build_command(1);
    with_other_secret.env("STREAM_JOB_CLUSTER_SECRET", "another-secret-of-some-length");
    let mut follower = JobProcess::spawn(with_other_secret);
    follower.wait_for_log("do both have the same `cluster.secret`?");
    follower.terminate().assert_exit(0, &[]);
    assert_eq!(find_latest_checkpoint(&sandbox), None);

    assert_all_exit(vec![leader, cluster.start_process(1)], 0, &["finished"]);
    assert_running_counts(&input_text, &sandbox.read_output("out"));
}

#[test]
fn requires_cluster_index_only_to_run_job() {
    let sandbox = Sandbox::new();
    sandbox.append_file("in", "a\n");
    run_word_count(&sandbox, &[]);
    let flags = ["--cluster.hosts", "127.0.0.1:1,127.0.0.1:2"];
    let output = sandbox.run_job("word_count", &[&["state"], &flags[..]].concat());
    assert!(output.assert_exit(0, &[]).stdout.contains("counts"));
    sandbox.run_job("word_count", &flags).assert_exit(2, &["`cluster.index` is not set"]);
}

#[test]
fn propagates_leader_startup_error_to_followers() {
    let sandbox = Sandbox::new();
    let cluster = ClusterFixture::for_word_count(&sandbox, 2, &[]);
    let mut follower = cluster.start_process(1);
    follower.wait_for_log("still waiting: cannot reach process 0");
    let leader_exit_code = cluster.start_process(0).wait().exit_code;
    assert_ne!(leader_exit_code, Some(0));
    follower.wait().assert_exit(leader_exit_code.unwrap(), &["source `lines`"]);
}

#[test]
fn rejects_checkpoint_path_that_is_not_shared() {
    let sandbox = Sandbox::new();
    let follower_sandbox = Sandbox::new();
    sandbox.append_file("in", "a b\n");
    let cluster = ClusterFixture::for_word_count(&sandbox, 2, &[]);
    let start_follower = || {
        let command = follower_sandbox.build_command("word_count", &cluster.arguments);
        JobProcess::spawn(cluster.add_cluster_settings(command, 1))
    };
    let follower = start_follower();
    assert_all_exit(
        vec![cluster.start_process(0), follower],
        2,
        &["`path` must be a location that all processes share"],
    );
    assert_eq!(find_latest_checkpoint(&sandbox), None);

    // If an epoch marker already exists, the follower detects the mismatch before the leader fences any run.
    run_word_count(&sandbox, &[]);
    let previous_id = find_latest_checkpoint(&sandbox);
    let leader = cluster.start_process(0);
    start_follower().wait().assert_exit(2, &["`path` must be a location that all processes share"]);
    leader.terminate().assert_exit(0, &["stopped before starting"]);
    assert_eq!(find_latest_checkpoint(&sandbox), previous_id);
}
