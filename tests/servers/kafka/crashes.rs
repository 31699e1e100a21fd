//! Exactly-once delivery from Kafka to Kafka across kills and fencing, verified with Kafka's Java consumer.
//!
//! `TEST_KILLS=30` raises the number of kills, and `--nocapture` prints statistics for each backend.

use std::time::Duration;

use super::broker::{lock_broker_shared, run_java_tool};
use super::fixture::KafkaJobFixture;
use super::topic::Topic;
use crate::job_support::{BACKENDS, assert_running_counts};
use crate::support::{generate_unique_location, get_service_variable};

const SENTINEL: &str = "the last message";

/// Reads all committed values of `topic` with the Java consumer. Panics if there are more than `expected_count`.
fn read_with_java_consumer(topic: &Topic, expected_count: usize) -> Vec<String> {
    // Receiving the sentinel of every partition proves that no message was left unread.
    let sentinel_count = topic.partition_count as usize;
    topic.wait_for_transactions();
    topic.send_values(&vec![SENTINEL.to_owned(); sentinel_count]);
    let broker_address = get_service_variable("TEST_KAFKA");
    let max_messages = (expected_count + sentinel_count).to_string();
    let topic_flags = ["--bootstrap-server", &broker_address, "--topic", &topic.name, "--from-beginning"];
    let limit_flags = ["--isolation-level", "read_committed", "--max-messages", &max_messages, "--timeout-ms", "60000"];
    let arguments = [&topic_flags[..], &limit_flags].concat();
    let stdout = run_java_tool("org.apache.kafka.tools.consumer.ConsoleConsumer", &arguments, "");
    let (sentinels, rows): (Vec<_>, Vec<_>) = stdout.lines().map(str::to_owned).partition(|row| row == SENTINEL);
    assert_eq!(sentinels.len(), sentinel_count, "the topic has more than {expected_count} rows");
    rows
}

/// Stores the checkpoints below the URL in `url_variable`, or in a local directory if it is `None`.
fn check_exactly_once_across_kills(url_variable: Option<&str>) {
    let kill_count: usize = std::env::var("TEST_KILLS").map_or(2, |count| count.parse().unwrap());
    for (seed, backend) in BACKENDS.iter().enumerate() {
        let _broker_lock = lock_broker_shared();
        let mut rng = fastrand::Rng::with_seed(seed as u64);
        let mut job = KafkaJobFixture::for_word_count(3);
        if let Some(url_variable) = url_variable {
            job.checkpoint_path = generate_unique_location(url_variable).to_string();
        }
        job.default_flags.push(("--backend", backend.to_string()));
        let mut open_transaction_count = 0;
        let input_text = job.produce_input_during(|| {
            for kill_index in 0..kill_count {
                let flags = ["--workers", ["1", "2", "3"][rng.usize(..3)]];
                // Of every four kills, one may hit startup, one hits an open transaction, and two hit a random time.
                let mut process =
                    if kill_index % 4 == 3 { job.spawn_process("", &flags) } else { job.start_process("", &flags) };
                std::thread::sleep(Duration::from_millis(rng.u64(..700)));
                if kill_index % 4 == 1 {
                    job.pause_in_transaction(&mut process);
                }
                let output = process.kill();
                assert_eq!(output.exit_code, None, "{}", output.log);
                open_transaction_count += usize::from(job.output.has_open_transaction());
            }
            let mut old_process = job.start_process("", &[]);
            job.pause_in_transaction(&mut old_process);
            let mut new_process = job.start_process("", &["--workers", "3"]);
            let previous_offsets = job.output.fetch_end_offsets();
            new_process.wait_until("the new run publishes to every partition", |_| {
                let offsets = job.output.fetch_end_offsets();
                offsets.iter().zip(&previous_offsets).all(|(offset, previous_offset)| *offset > previous_offset + 1)
            });
            old_process.send_signal("CONT");
            old_process.wait().assert_exit(3, &["replaced"]);
            new_process.terminate().assert_exit(0, &["stopped"]);
        });
        job.run_to_end(&[]).assert_exit(0, &["finished"]);

        let row_count = input_text.split_ascii_whitespace().count();
        assert_running_counts(&input_text, &read_with_java_consumer(&job.output, row_count));
        println!(
            "{backend} on {}: {row_count} rows, each exactly once; \
             {open_transaction_count} of {kill_count} kills left a transaction open",
            url_variable.unwrap_or("a local directory")
        );
    }
}

#[test]
fn delivers_exactly_once_with_local_checkpoints() {
    check_exactly_once_across_kills(None);
}

#[test]
fn delivers_exactly_once_with_checkpoints_on_s3() {
    check_exactly_once_across_kills(Some("TEST_S3"));
}

#[test]
fn delivers_exactly_once_with_checkpoints_on_obs() {
    check_exactly_once_across_kills(Some("TEST_OBS"));
}

#[test]
fn delivers_exactly_once_with_checkpoints_on_hdfs() {
    check_exactly_once_across_kills(Some("TEST_HDFS"));
}
