//! The messages that the Kafka sink writes, and the messages that it rejects.

use std::collections::BTreeSet;

use rdkafka::Message;
use rdkafka::message::{Header, Headers, OwnedHeaders, OwnedMessage};
use rdkafka::producer::BaseRecord;

use super::broker::{generate_unique_name, generate_words, lock_broker_shared, run_java_tool};
use super::fixture::{KafkaJobFixture, build_prod_command};
use super::security::{build_sasl_properties, grant_permissions};
use super::topic::Topic;
use crate::job_support::{JobProcess, wait_until};
use crate::support::get_service_variable;

fn create_copy_job(input: Topic, output: Topic) -> KafkaJobFixture {
    KafkaJobFixture::new("kafka_copy", input, output)
}

#[test]
fn copies_keys_headers_timestamps_and_tombstones_with_non_ascii_job_name() {
    let _broker_lock = lock_broker_shared();
    let mut job = create_copy_job(Topic::new(1), Topic::new(1));
    job.name = generate_unique_name("应用名 (é+&.)");
    let mut headers = OwnedHeaders::new();
    for (key, value) in [("trace", Some(&b"\xff\0"[..])), ("trace", Some(b"")), ("名", None)] {
        headers = headers.insert(Header::<&[u8]> { key, value });
    }
    let create_record = || BaseRecord::<[u8], [u8]>::to(&job.input.name);
    let records = [
        create_record().key(b"\0\xfe").payload(b"all fields").headers(headers).timestamp(1234),
        create_record().key(b"tombstone"),
        create_record().key(b"").payload(b""),
        create_record().payload(b"no key"),
    ];
    job.input.send_records(&[], records);
    job.run_to_end(&[]).assert_exit(0, &["finished"]);
    job.run_to_end(&[]).assert_exit(0, &["from offset 4 (the checkpoint)"]);
    job.output.wait_for_transactions();
    let format_message = |message: &OwnedMessage| {
        let headers: Vec<_> = message.headers().into_iter().flat_map(Headers::iter).collect();
        format!("{:?} {:?} {:?} {headers:?}", message.key(), message.payload(), message.timestamp())
    };
    let input_messages: Vec<_> = job.input.read_messages().iter().map(format_message).collect();
    let output_messages: Vec<_> = job.output.read_messages().iter().map(format_message).collect();
    assert_eq!(output_messages, input_messages);
    assert!(output_messages[0].contains("1234") && output_messages[0].contains('名'), "{output_messages:?}");
}

#[test]
fn partitions_keys_like_java_client_and_preserves_order_across_rescaling() {
    let _broker_lock = lock_broker_shared();
    let job = create_copy_job(Topic::new(3), Topic::new(7));
    let keys = generate_words(0..30);
    let values = generate_words(0..3000);
    for (round, worker_count) in ["3", "1", "2"].into_iter().enumerate() {
        let build_record = |index: usize| {
            job.input.build_record(index as i32 % 3, values[index].as_bytes()).key(keys[index % 30].as_bytes())
        };
        job.input.send_records(&[], (round * 1000..round * 1000 + 1000).map(build_record));
        // With this limit, the producer's queue fills up before any batch is full.
        let flags = ["--workers", worker_count, "--kafka.client.queue.buffering.max.messages", "100"];
        job.run_to_end(&flags).assert_exit(0, &["finished"]);
    }
    job.output.wait_for_values(3000);

    let java_topic = Topic::new(7);
    let lines: String = keys.iter().map(|key| format!("{key}\tvalue\n")).collect();
    let broker_address = get_service_variable("TEST_KAFKA");
    let flags =
        ["--bootstrap-server", &broker_address, "--topic", &java_topic.name, "--reader-property", "parse.key=true"];
    run_java_tool("org.apache.kafka.tools.ConsoleProducer", &flags, &lines);
    let read_key_partitions = |topic: &Topic| -> BTreeSet<_> {
        topic.read_messages().iter().map(|message| (message.key().unwrap().to_vec(), message.partition())).collect()
    };
    assert_eq!(read_key_partitions(&job.output), read_key_partitions(&java_topic));

    let output_messages = job.output.read_messages();
    for (index, key) in keys.iter().enumerate() {
        let key_messages = output_messages.iter().filter(|message| message.key() == Some(key.as_bytes()));
        let expected_payloads = values[index..].iter().step_by(30).map(String::as_bytes);
        assert!(key_messages.map(|message| message.payload().unwrap()).eq(expected_payloads), "key {key}");
    }
}

#[test]
fn rejects_message_that_violates_topic_config_before_checkpoint() {
    let _broker_lock = lock_broker_shared();
    let mut job = create_copy_job(Topic::new(1), Topic::with_config(1, &[("max.message.bytes", "2000")]));
    // Together these messages exceed `max.message.bytes`, so the sink must also limit the size of its batches.
    let mut values = vec!["x".repeat(1900); 20];
    job.input.send_values(&values);
    job.run_to_end(&[]).assert_exit(0, &["finished"]);
    values.push("y".repeat(2001));
    job.input.send_values(&values[20..]);
    job.run_to_end(&[]).assert_exit(1, &["accepts 2000", "max.message.bytes"]);
    assert_eq!(job.output.wait_for_values(20), values[..20]);

    job.output = Topic::with_config(1, &[("cleanup.policy", "compact")]);
    job.run_to_end(&[]).assert_exit(1, &["it has no key", "is compacted"]);
    job.output = Topic::new(1);
    job.run_to_end(&[]).assert_exit(0, &["from offset 20 (the checkpoint)"]);
    assert_eq!(job.output.wait_for_values(1), values[20..]);
}

#[test]
fn splits_large_segment_into_transactions_and_resumes_after_kill() {
    let _broker_lock = lock_broker_shared();
    let job = create_copy_job(Topic::new(1), Topic::new(1));
    let values: Vec<String> = generate_words(0..800).iter().map(|word| word.repeat(12_000)).collect();
    job.input.send_values(&values);
    let mut process = job.spawn_process("?until=end", &["--interval", "1h", "--workers", "1"]);
    process.wait_until("the first transaction commits", |_| job.output.fetch_stable_offsets() != [0]);
    process.kill();
    job.run_to_end(&[]).assert_exit(0, &["from offset 800 (the checkpoint)"]);
    assert!(job.output.wait_for_values(800) == values);
    // Each transaction ends with one control record, so there were at least three transactions.
    assert!(job.output.fetch_end_offsets()[0] >= 803);
}

#[test]
fn publishes_before_checkpoint_in_at_least_once_mode() {
    let _broker_lock = lock_broker_shared();
    let mut job = KafkaJobFixture::for_word_count(2);
    job.default_flags.push(("--mode", "at-least-once".into()));
    let process = job.start_process("", &["--interval", "1h"]);
    job.input.send_values(&generate_words(0..100));
    job.assert_counts(&generate_words(0..100).join(" "));
    process.kill();
    job.input.send_values(&generate_words(100..110));
    job.run_to_end(&[]).assert_exit(0, &["finished"]);
    let mut rows = job.output.wait_for_values(210);
    rows.dedup();
    assert_eq!(rows, generate_words(0..110).iter().map(|word| format!("{word},1")).collect::<Vec<_>>());
}

#[test]
fn runs_with_only_documented_acls() {
    const PREFIXED: &str = "--resource-pattern-type=prefixed";
    let _broker_lock = lock_broker_shared();
    let job = KafkaJobFixture::for_word_count(1);
    let input_topic = job.input.name.as_str();
    let output_topic = job.output.name.as_str();
    let password = get_service_variable("TEST_KAFKA_PASSWORD");
    grant_permissions(&["Read"], &["--topic", input_topic, "--topic", output_topic, "--group", &job.name, PREFIXED]);
    grant_permissions(&["DescribeConfigs"], &["--topic", output_topic]);
    job.input.send_values(&generate_words(0..10));
    let run_with_sasl = || {
        let broker_address = get_service_variable("TEST_KAFKA_SASL");
        let input = format!("kafka://{broker_address}/{input_topic}?until=end");
        let output = format!("kafka://{broker_address}/{output_topic}");
        let flags = ["--name", &job.name, "--path", &job.checkpoint_path, "--input", &input, "--output", &output];
        let mut command = build_prod_command(&job.sandbox, "word_count", &flags);
        for (key, value) in build_sasl_properties(&password) {
            command.env(format!("STREAM_JOB_KAFKA_CLIENT_{}", key.replace('.', "_").to_uppercase()), value);
        }
        JobProcess::spawn(command).wait()
    };
    run_with_sasl().assert_exit(2, &[&format!("no permission for topic {output_topic}"), "`Write`"]);
    grant_permissions(&["Write"], &["--topic", output_topic, "--transactional-id", &job.name, PREFIXED]);
    wait_until("the broker applies the ACL", || {
        let output = run_with_sasl();
        assert!(!output.log.contains(&password) && !output.log.contains("DescribeConfigs"));
        if output.exit_code == Some(2) {
            return false;
        }
        output.assert_exit(0, &["finished"]);
        true
    });
    job.assert_counts(&generate_words(0..10).join(" "));
}
