//! Runs the examples `orders`, `obs_checkpoint` and `kafka_word_count` with their built-in profiles.

use super::broker::lock_broker_shared;
use super::fixture::{build_prod_command, wait_for_startup};
use super::topic::Topic;
use crate::job_support::{JobProcess, Sandbox, sort_lines, split_lines};
use crate::support::{build_minio_config, get_service_variable};

const ORDERS: &str = include_str!("../../../examples/data/purchases.jsonl");

/// Starts `example` under the profile `prod`, with the variables of that profile set to the test servers.
fn start_prod_example(sandbox: &Sandbox, example: &str) -> JobProcess {
    let get_url_without_scheme =
        |variable: &str| get_service_variable(variable).split_once("://").unwrap().1.to_owned();
    let mut command = build_prod_command(sandbox, example, &[]);
    command.env("KAFKA_BROKERS", get_service_variable("TEST_KAFKA"));
    command.env("OBS_BUCKET", get_url_without_scheme("TEST_OBS"));
    command.env("HDFS_FOLDER", get_url_without_scheme("TEST_HDFS"));
    JobProcess::spawn(command)
}

fn has_checkpoint(url: &str) -> bool {
    let store = stream_job::__private::open(&url.parse().unwrap(), &build_minio_config()).unwrap();
    store.list("").unwrap().iter().any(|object| object.name.ends_with("/_metadata"))
}

#[test]
fn orders_example_produces_same_rows_from_file_and_kafka() {
    let _broker_lock = lock_broker_shared();
    let sandbox = Sandbox::new();
    sandbox.append_file("examples/data/purchases.jsonl", ORDERS);
    let local_rows = sort_lines(split_lines(&sandbox.run_job("orders", &[]).assert_exit(0, &["finished"]).stdout));
    assert_eq!(local_rows.len(), 6);
    assert_eq!(local_rows[2], r#"{"customer":"c-104","orders":3,"cents":5000}"#);

    let input = Topic::with_name("orders", 1, &[]);
    let output = Topic::with_name("customer-totals", 4, &[]);
    input.send_values(&split_lines(ORDERS));
    let process = wait_for_startup(start_prod_example(&sandbox, "orders"));
    assert_eq!(output.wait_for_values(6), local_rows);
    process.terminate().assert_exit(0, &["stopped"]);
    assert!(has_checkpoint(&format!("{}/jobs/checkpoint/orders", get_service_variable("TEST_OBS"))));
}

#[test]
fn obs_checkpoint_example_restores_state_from_obs() {
    let sandbox = Sandbox::new();
    let run_job = || start_prod_example(&sandbox, "obs_checkpoint").wait().assert_exit(0, &["finished"]).stdout;
    sandbox.append_file("examples/data/readings.csv", include_str!("../../../examples/data/readings.csv"));
    assert_eq!(run_job().lines().count(), 5);
    assert!(has_checkpoint(&format!("{}/jobs/checkpoint/obs-checkpoint", get_service_variable("TEST_OBS"))));
    sandbox.append_file("examples/data/readings.csv", "boiler,20\n");
    assert_eq!(run_job(), "{\"sensor\":\"boiler\",\"value\":74.0}\n");
}

#[test]
fn kafka_word_count_example_restores_offsets_and_counts() {
    let _broker_lock = lock_broker_shared();
    let sandbox = Sandbox::new();
    let input = Topic::with_name("words", 1, &[]);
    for (line, expected_stdout, expected_offset) in [("to be to", "be,1\nto,1\nto,2", 1), ("be to", "be,2\nto,3", 2)] {
        let expected_rows = split_lines(expected_stdout);
        input.send_values(&split_lines(line));
        let mut process = start_prod_example(&sandbox, "kafka_word_count");
        process
            .wait_until("the rows are printed", |process| process.read_stdout().lines().count() >= expected_rows.len());
        let stdout = process.terminate().assert_exit(0, &["hdfs://"]).stdout;
        assert_eq!(sort_lines(split_lines(&stdout)), expected_rows);
        assert_eq!(input.fetch_committed_offsets("word-counters"), [Some(expected_offset)]);
    }
}
