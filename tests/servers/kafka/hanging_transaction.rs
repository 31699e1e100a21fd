//! A broker that crashes during a transaction can keep a pending offset commit that no transaction will complete.

use std::io::{Read, Write};
use std::net::TcpStream;

use super::broker::{generate_words, lock_broker_exclusive, run_java_tool};
use super::fixture::KafkaJobFixture;
use crate::job_support::wait_until;
use crate::support::get_service_variable;

// API keys of the Kafka protocol.
const INIT_PRODUCER_ID: i16 = 22;
const TXN_OFFSET_COMMIT: i16 = 28;

fn encode_string(value: &str) -> Vec<u8> {
    [&(value.len() as i16).to_be_bytes(), value.as_bytes()].concat()
}

/// Sends version 1 of the request `api_key` and returns the response. The request is encoded by hand because no client
/// library commits a transactional offset outside a transaction.
fn send_raw_request(api_key: i16, fields: &[&[u8]]) -> Vec<u8> {
    let api_version_and_correlation_id = [0, 1, 0, 0, 0, 0];
    let client_id = encode_string("test");
    let request = [&api_key.to_be_bytes()[..], &api_version_and_correlation_id, &client_id, &fields.concat()].concat();
    let mut connection = TcpStream::connect(get_service_variable("TEST_KAFKA")).unwrap();
    connection.write_all(&[&(request.len() as i32).to_be_bytes(), &request[..]].concat()).unwrap();
    let mut length_prefix = [0; 4];
    connection.read_exact(&mut length_prefix).unwrap();
    let mut response = vec![0; i32::from_be_bytes(length_prefix) as usize];
    connection.read_exact(&mut response).unwrap();
    response
}

fn set_partition_verification(is_enabled: bool) {
    let broker_address = get_service_variable("TEST_KAFKA");
    let setting = format!("transaction.partition.verification.enable={is_enabled}");
    let entity_flags = ["--bootstrap-server", &broker_address, "--entity-type", "brokers", "--entity-default"];
    let arguments = [&entity_flags[..], &["--alter", "--add-config", &setting]].concat();
    run_java_tool("org.apache.kafka.tools.ConfigCommand", &arguments, "");
}

#[test]
fn aborts_and_ignores_commit_marker_of_hanging_transaction() {
    let _broker_lock = lock_broker_exclusive();
    let job = KafkaJobFixture::for_word_count(1);
    job.input.send_values(&generate_words(0..10));
    job.run_to_end(&[]).assert_exit(0, &["finished"]);

    set_partition_verification(false);
    // The sink uses its transactional id as its group id too.
    let transactional_id = encode_string(&format!("{}:totals", job.name));
    let topic_name = encode_string(&job.output.name);
    let array_length = 1_i32.to_be_bytes();
    let partition_and_offset = [0; 12];
    let commit_marker = encode_string("9999999999999-00000000-000-000000001-000-000000+1");
    wait_until("the broker accepts the offset commit", || {
        let response = send_raw_request(INIT_PRODUCER_ID, &[&transactional_id, &60_000_i32.to_be_bytes()]);
        let producer_id_and_epoch = &response[10..];
        let fields: [&[u8]; 8] = [
            &transactional_id,
            &transactional_id,
            producer_id_and_epoch,
            &array_length,
            &topic_name,
            &array_length,
            &partition_and_offset,
            &commit_marker,
        ];
        // The response ends with the error code of the partition.
        send_raw_request(TXN_OFFSET_COMMIT, &fields).ends_with(&[0, 0])
    });
    set_partition_verification(true);

    job.input.send_values(&generate_words(10..20));
    job.run_to_end(&[]).assert_exit(0, &["aborted the pending offsets of an earlier Kafka transaction", "finished"]);
    job.assert_counts(&generate_words(0..20).join(" "));
}
