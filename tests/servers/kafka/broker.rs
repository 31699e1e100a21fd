//! Clients and tools for the broker that `scripts/services` starts.

use std::io::Write;
use std::pin::pin;
use std::process::Command;
use std::sync::{PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard};
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use rdkafka::ClientConfig;
use rdkafka::admin::{AdminClient, AdminOptions};
use rdkafka::client::DefaultClientContext;
use rdkafka::producer::{BaseProducer, Producer};

use crate::job_support::wait_until;
use crate::support::get_service_variable;

pub const BROKER_TIMEOUT: Duration = Duration::from_secs(90);

static BROKER_LOCK: RwLock<()> = RwLock::new(());

/// Every test that uses the broker holds this lock, so that it does not run while another test has stopped the broker.
pub fn lock_broker_shared() -> RwLockReadGuard<'static, ()> {
    BROKER_LOCK.read().unwrap_or_else(PoisonError::into_inner)
}

/// A test that stops or reconfigures the broker holds this lock.
pub fn lock_broker_exclusive() -> RwLockWriteGuard<'static, ()> {
    BROKER_LOCK.write().unwrap_or_else(PoisonError::into_inner)
}

pub fn generate_unique_name(prefix: &str) -> String {
    format!("{prefix}-{:08x}", fastrand::u32(..))
}

/// Generates one distinct word for each number in `range`, in ascending order.
pub fn generate_words(range: std::ops::Range<usize>) -> Vec<String> {
    range.map(|number| format!("w{number:07}")).collect()
}

pub fn build_client_config() -> ClientConfig {
    let mut config = ClientConfig::new();
    config.set("bootstrap.servers", get_service_variable("TEST_KAFKA")).set("retry.backoff.ms", "10");
    config
}

pub fn create_admin_client() -> AdminClient<DefaultClientContext> {
    build_client_config().create().unwrap()
}

/// Runs the Kafka command-line tool `main_class` with `input` on its stdin, and returns its stdout.
pub fn run_java_tool(main_class: &str, arguments: &[&str], input: &str) -> String {
    let mut stdin = tempfile::NamedTempFile::new().unwrap();
    stdin.write_all(input.as_bytes()).unwrap();
    let class_path = get_service_variable("TEST_KAFKA_CLASSPATH");
    let mut java = Command::new("java");
    java.args(["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-cp", &class_path, main_class]);
    let output = java.args(arguments).stdin(stdin.reopen().unwrap()).output().unwrap();
    assert!(output.status.success(), "{main_class}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

/// Polls `future` on the current thread until it completes.
pub fn block_on<T>(future: impl Future<Output = T>) -> T {
    let mut future = pin!(future);
    loop {
        match future.as_mut().poll(&mut Context::from_waker(Waker::noop())) {
            Poll::Ready(output) => return output,
            Poll::Pending => std::thread::sleep(Duration::from_millis(2)),
        }
    }
}

pub fn delete_consumer_group(group_id: &str) {
    block_on(create_admin_client().delete_groups(&[group_id], &AdminOptions::new())).unwrap().remove(0).unwrap();
}

pub fn flush_producer(producer: &BaseProducer) {
    wait_until("the producer is flushed", || {
        for _ in 0..100 {
            producer.poll(Duration::ZERO);
        }
        producer.flush(Duration::ZERO).is_ok()
    });
}
