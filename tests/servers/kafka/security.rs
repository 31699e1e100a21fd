//! TLS, SASL and ACLs, and the errors that the connectors' `check` methods report.

use std::net::TcpListener;
use std::time::{Duration, Instant};

use checkpoint_core::Output;
use stream_job::__private::KafkaSink;
use stream_job::Result;
use stream_job::io::{Encode, Sink, Source};

use super::broker::{generate_words, lock_broker_shared, run_java_tool};
use super::source_driver::{create_context, create_source, read_to_end};
use super::topic::Topic;
use crate::job_support::wait_until;
use crate::support::get_service_variable;

struct NullEncoder;

impl Encode<()> for NullEncoder {
    fn encode(&self, (): &(), _: &mut Vec<u8>) -> Result<(), String> {
        Ok(())
    }
}

/// Checks `url` as a source and as a sink, concurrently, and returns both results.
fn check_source_and_sink(url: &str, client_properties: &[(&str, &str)]) -> [Result<()>; 2] {
    let Ok(Output::Kafka(output)) = url.parse() else { panic!("{url} is not a Kafka output") };
    let context = create_context(client_properties);
    let sink = KafkaSink::new(output, NullEncoder);
    std::thread::scope(|scope| {
        let source_thread = scope.spawn(|| create_source(url).check(&context));
        let sink_result = sink.check(&context);
        [source_thread.join().unwrap(), sink_result]
    })
}

/// Asserts that both checks fail within 30 seconds with an error that contains `fragment`. Returns both messages.
#[track_caller]
fn assert_checks_fail(url: &str, client_properties: &[(&str, &str)], fragment: &str) -> String {
    let started_at = Instant::now();
    let errors = check_source_and_sink(url, client_properties).map(|result| result.unwrap_err().to_string());
    assert!(errors.iter().all(|error| error.contains(fragment)), "{errors:?}");
    assert!(started_at.elapsed() < Duration::from_secs(30));
    errors.concat()
}

/// Builds the client properties that log in to the SASL listener as the test user.
pub fn build_sasl_properties(password: &str) -> Vec<(&'static str, &'static str)> {
    let properties = [
        ("security.protocol", "sasl_ssl".to_owned()),
        ("ssl.ca.location", get_service_variable("TEST_KAFKA_CA")),
        ("sasl.mechanism", "SCRAM-SHA-512".to_owned()),
        ("sasl.username", get_service_variable("TEST_KAFKA_USER")),
        ("sasl.password", password.to_owned()),
    ];
    properties.into_iter().map(|(key, value)| (key, &*value.leak())).collect()
}

/// Adds an ACL that allows the test user `operations` on the resources that `resource_flags` select. Once a resource
/// has an ACL, the broker denies all other operations on it.
pub fn grant_permissions(operations: &[&str], resource_flags: &[&str]) {
    let broker_address = get_service_variable("TEST_KAFKA");
    let principal = format!("User:{}", get_service_variable("TEST_KAFKA_USER"));
    let mut arguments = vec!["--bootstrap-server", &broker_address, "--add", "--allow-principal", &principal];
    arguments.extend(operations.iter().flat_map(|operation| ["--operation", operation]));
    arguments.extend(resource_flags);
    run_java_tool("org.apache.kafka.tools.AclCommand", &arguments, "");
}

#[test]
fn connects_with_tls_and_scram_and_reports_their_failures() {
    let _broker_lock = lock_broker_shared();
    let topic = Topic::new(1);
    topic.send_values(&generate_words(0..3));
    let tls_url = format!("kafka://{}/{}", get_service_variable("TEST_KAFKA_TLS"), topic.name);
    let sasl_url = format!("kafka://{}/{}", get_service_variable("TEST_KAFKA_SASL"), topic.name);
    let tls_protocol = ("security.protocol", "ssl");
    let tls_properties = [tls_protocol, ("ssl.ca.location", &get_service_variable("TEST_KAFKA_CA"))];
    let sasl_properties = build_sasl_properties(&get_service_variable("TEST_KAFKA_PASSWORD"));
    for (url, properties) in [(&tls_url, &tls_properties[..]), (&sasl_url, &sasl_properties)] {
        for result in check_source_and_sink(url, properties) {
            result.unwrap();
        }
        let (values, _) = read_to_end(&format!("{url}?until=end"), &create_context(properties), &[]).unwrap();
        assert_eq!(values, generate_words(0..3));
    }
    assert_checks_fail(&tls_url, &[tls_protocol], "is not trusted; check `ssl.ca.location`");
    // The certificate error is reported even if many debug messages precede it.
    assert_checks_fail(&tls_url, &[tls_protocol, ("debug", "all")], "is not trusted; check `ssl.ca.location`");
    let invalid_login = build_sasl_properties("not-the-password");
    let messages = assert_checks_fail(&sasl_url, &invalid_login, "rejected the user name or password");
    assert!(!messages.contains("not-the-password"));
}

#[test]
fn reports_address_of_unresponsive_broker() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    assert_checks_fail(&format!("kafka://{address}/orders"), &[], &format!("cannot reach Kafka {address}"));
}

#[test]
fn reports_missing_topic_and_unknown_property() {
    let _broker_lock = lock_broker_shared();
    let url = format!("kafka://{}/no-such-topic", get_service_variable("TEST_KAFKA"));
    assert_checks_fail(&url, &[], "has no topic no-such-topic");
    let messages = assert_checks_fail(&url, &[("sasl.pasword", "hunter2")], "rejects the property `sasl.pasword`");
    assert!(!messages.contains("hunter2"));
}

#[test]
fn reports_missing_permission() {
    let _broker_lock = lock_broker_shared();
    let topic = Topic::new(1);
    grant_permissions(&["Describe"], &["--topic", &topic.name]);
    let url = format!("kafka://{}/{}", get_service_variable("TEST_KAFKA_SASL"), topic.name);
    let properties = build_sasl_properties(&get_service_variable("TEST_KAFKA_PASSWORD"));
    wait_until("the broker applies the ACL", || create_source(&url).check(&create_context(&properties)).is_err());
    let messages = assert_checks_fail(&url, &properties, &format!("no permission for topic {}", topic.name));
    assert!(messages.contains("`Read`"), "{messages}");
}
