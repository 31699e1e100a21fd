//! Recovery from changes to the topics, the broker and the checkpoints, while a job is running or stopped.

use std::process::Command;

use rdkafka::producer::BaseRecord;

use super::broker::{delete_consumer_group, generate_words, lock_broker_exclusive, lock_broker_shared};
use super::fixture::KafkaJobFixture;
use super::topic::Topic;
use crate::job_support::sort_lines;
use crate::support::get_service_variable;

/// Tells `scripts/services` to `kill` or `start` the broker.
fn control_broker(action: &str) {
    let control_program = get_service_variable("TEST_SERVICES_CONTROL");
    assert!(Command::new(control_program).args([action, "kafka"]).status().unwrap().success());
}

#[test]
fn fails_on_deleted_unread_records_unless_skipping_is_enabled() {
    let _broker_lock = lock_broker_shared();
    let job = KafkaJobFixture::for_word_count(1);
    job.input.send_values(&generate_words(0..100));
    job.run_to_end(&[]).assert_exit(0, &["partition 0 from offset 0 (the earliest)"]);
    job.input.send_values(&generate_words(100..600));
    job.input.delete_records_before(0, 500);
    let loss_message = format!("400 unread offsets of topic {}, partition 0 (100 to 499)", job.input.name);
    let output = job.spawn_process("", &["--restart", "fixed_delay(attempts = 3, delay = \"1h\")"]).wait();
    output.assert_exit(1, &[&loss_message, "?lost=skip"]);
    let output = job.spawn_process("?lost=skip&until=end", &[]).wait();
    output.assert_exit(0, &[&loss_message, "continuing from offset 500"]);
    job.assert_counts(&[generate_words(0..100), generate_words(500..600)].concat().join(" "));
}

#[test]
fn reads_new_partitions_from_first_offset_without_restart() {
    let _broker_lock = lock_broker_shared();
    let mut job = KafkaJobFixture::for_word_count(2);
    job.input.send_values(&generate_words(0..100));
    let process = job.start_process("?start=earliest", &["--workers", "3"]);
    job.input.increase_partition_count(4);
    job.input.send_values(&generate_words(100..300));
    job.output.wait_for_values(300);
    process.terminate().assert_exit(0, &["partition 3 from offset 0 (a new partition)"]);
    job.assert_counts(&generate_words(0..300).join(" "));
    assert_eq!(job.input.fetch_committed_offsets(&job.name), [100, 100, 50, 50].map(Some));
}

#[test]
fn recovers_output_after_kill_before_publishing_and_transaction_timeout() {
    let _broker_lock = lock_broker_shared();
    let mut job = KafkaJobFixture::new("faulty_word_count", Topic::new(2), Topic::new(2));
    job.default_flags.push(("--kafka.client.transaction.timeout.ms", "3000".into()));
    let input_text = job.produce_input_during(|| {
        assert_eq!(job.spawn_process("", &["--kill-point", "before"]).wait().exit_code, None);
        assert_eq!(job.output.fetch_end_offsets(), [0, 0]);
        let mut process = job.start_process("", &[]);
        job.pause_in_transaction(&mut process);
        process.kill();
        job.output.wait_for_transactions();
    });
    job.run_to_end(&["--kafka.client.transaction.timeout.ms", "60000"]).assert_exit(0, &["finished"]);
    job.assert_counts(&input_text);
}

#[test]
fn resolves_latest_offsets_at_first_start_even_for_idle_partition() {
    let _broker_lock = lock_broker_shared();
    let job = KafkaJobFixture::for_word_count(2);
    job.input.send_values(&generate_words(0..10));
    job.start_process("?start=latest", &["--interval", "1h"]).kill();
    job.input.send_to_partition(1, &generate_words(10..20));
    let output = job.spawn_process("?start=latest&until=end", &[]).wait();
    output.assert_exit(0, &["partition 1 from offset 5 (the checkpoint)"]);
    job.assert_counts(&generate_words(10..20).join(" "));
}

#[test]
fn delivers_exactly_once_across_broker_restart() {
    let _broker_lock = lock_broker_exclusive();
    let mut job = KafkaJobFixture::for_word_count(2);
    job.default_flags.push(("--timeout", "2min".into()));
    // The interval is long because each checkpoint during the outage queues one transaction per worker, and a broker
    // that has just started is slow.
    let mut process = job.start_process("", &["--interval", "250ms"]);
    let mut input_text = job.produce_input_during(|| {
        job.pause_in_transaction(&mut process);
        process.send_signal("CONT");
        control_broker("kill");
        control_broker("start");
    });
    job.input.send_values(&generate_words(0..10));
    input_text += &generate_words(0..10).join(" ");
    job.output.wait_for_values(input_text.split_ascii_whitespace().count());
    process.terminate().assert_exit(0, &["stopped"]);
    job.assert_counts(&input_text);
}

#[test]
fn fails_on_at_least_once_delivery_timeout_and_resends_in_next_run() {
    let _broker_lock = lock_broker_exclusive();
    let mut job = KafkaJobFixture::for_word_count(1);
    job.default_flags.push(("--mode", "at-least-once".into()));
    let input_directory = job.sandbox.path("in");
    std::fs::create_dir(&input_directory).unwrap();
    let input = input_directory.to_str().unwrap();
    let process = job.start_process("", &["--input", input, "--kafka.client.message.timeout.ms", "500", "--follow"]);
    control_broker("kill");
    std::fs::write(input_directory.join("words"), generate_words(0..10).join(" ") + "\n").unwrap();
    // The broker must be restarted for the other tests even if `wait` panics.
    let wait_result = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| process.wait()));
    control_broker("start");
    wait_result.unwrap().assert_exit(1, &[&format!("topic {}", job.output.name), "timed out"]);
    job.run_to_end(&["--input", input]).assert_exit(0, &["finished"]);
    job.assert_counts(&generate_words(0..10).join(" "));
}

#[test]
fn starts_from_offsets_of_configured_consumer_group() {
    let _broker_lock = lock_broker_shared();
    let job = KafkaJobFixture::for_word_count(1);
    let group_id = format!("flink-{}", job.name);
    job.input.send_values(&generate_words(0..100));
    job.input.commit_offset(&group_id, 0, 60);
    let output = job.run_to_end(&["--kafka.for.lines.group.id", &group_id]);
    output.assert_exit(0, &["from offset 60 (committed for the group flink-"]);
    job.assert_counts(&generate_words(60..100).join(" "));
    assert_eq!(job.input.fetch_committed_offsets(&group_id), [Some(100)]);
}

#[test]
fn requires_reset_after_checkpoints_are_lost() {
    let _broker_lock = lock_broker_shared();
    let job = KafkaJobFixture::for_word_count(1);
    job.input.send_values(&generate_words(0..10));
    job.run_to_end(&[]).assert_exit(0, &["finished"]);
    std::fs::remove_dir_all(&job.checkpoint_path).unwrap();

    // The job detects its previous run from either the group's offsets or the sink's commit marker.
    let output = job.run_to_end(&["--output", "discard"]);
    output.assert_exit(1, &["committed offset 10", &format!("group {}", job.name), "reset"]);
    delete_consumer_group(&job.name);
    job.run_to_end(&[]).assert_exit(1, &["the sink `totals` has published", "reset"]);
    job.assert_counts(&generate_words(0..10).join(" "));

    job.run_to_end(&["reset"]).assert_exit(0, &[]);
    job.run_to_end(&[]).assert_exit(0, &["from offset 0 (the earliest)"]);
    let duplicated_rows: Vec<String> =
        generate_words(0..10).iter().flat_map(|word| vec![format!("{word},1"); 2]).collect();
    assert_eq!(job.output.wait_for_values(20), duplicated_rows);
}

#[test]
fn reports_position_of_undecodable_message_or_emits_one_dead_letter() {
    let _broker_lock = lock_broker_shared();
    let job = KafkaJobFixture::new("kafka_copy", Topic::new(2), Topic::new(1));
    let dead_letter_topic = Topic::new(1);
    let numbers: Vec<String> = (0..1000).map(|number| number.to_string()).collect();
    let invalid_payloads: [(Option<&[u8]>, &str); 3] =
        [(Some(b"{oops"), "line 1"), (Some(b"\xff1"), "UTF-8"), (None, "tombstone")];
    let mut expected_dead_letters = Vec::new();
    job.input.send_values(&numbers[..100]);
    for ((payload, error_fragment), valid_values) in invalid_payloads.into_iter().zip(numbers[100..].chunks(300)) {
        let position = format!("topic {}, partition 1, offset {}", job.input.name, job.input.fetch_end_offsets()[1]);
        job.input.send_records(&[], [BaseRecord { payload, ..job.input.build_record(1, b"") }]);
        job.input.send_values(valid_values);
        job.run_to_end(&["--numbers", "true"]).assert_exit(1, &[&position, error_fragment]);
        job.run_to_end(&["--dead-letters", &dead_letter_topic.format_url("")]).assert_exit(0, &["finished"]);
        expected_dead_letters.push(format!("{position}: {:?}", payload.unwrap_or_default()));
    }
    assert_eq!(job.output.wait_for_values(1000), sort_lines(numbers));
    assert_eq!(dead_letter_topic.wait_for_values(3), sort_lines(expected_dead_letters));
}
