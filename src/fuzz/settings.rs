//! Fuzz tests for setting values and configuration files.

use std::collections::BTreeMap;
use std::fmt::{Debug, Display};
use std::str::FromStr;
use std::time::Duration;

use checkpoint_core::options::SETTINGS;
use checkpoint_core::{
    Input, Launch, Output, ProfileResolver, RestartStrategy, Restarts, Secret, Size, StorageLocation, format_duration,
    parse_duration,
};

use super::runner::{check_parser, check_text_parser};

const TOML_SAMPLE: &str = r#"# Orders
[default]
interval = "30s"
rocksdb = { memory = "64mb", log_count = 0x10 }
backend = 'rocksdb'
tags = ["a", "b,c"]
limits = { eu = { day = 1 }, "u.s".day = 2 }
[local]
path = 'C:\tmp\订单'
cluster.hosts = ["localhost:1", "[::1]:2"]
cluster.index = 1
cluster.secret = "${KEY}"
[prod]
path = "obs://bucket/${PREFIX}"
restart = 'fixed_delay(attempts = 4, delay = "20s")'
kafka.for.orders.linger.ms = 50
"#;
const PROPERTIES_SAMPLE: &str = "! Orders\r\nname=\\u8ba2\\ud83d\\ude00\ninterval : 30s\nkeep 5\ntags=a,\\\n  b\nlimits.eu.day＝1\n\
    fs.checkpoint.path=D:\\data\\x\nobs.endpoint=b-1.obs.region.example.invalid\nobs.sk=${KEY}\n\
    input=kafka://localhost:1/a,b?start=earliest\nlog4j.url=jdbc:x://u:p@h/d?password=$${q}\n";
const FLAT_FLINK_SAMPLE: &str = "# Flink\nstate.backend: org.apache.RocksDBStateBackendFactory\nstate.checkpoints.num-retained: 5\n\
    state.backend.rocksdb.localdir: /a,/b\nexecution.checkpointing.interval: 30000\nflink.hadoop.fs.obs.endpoint: 'h:1'\n\
    restart-strategy: exponential-delay\nrestart-strategy.exponential-delay.max-backoff: 20 s\n";
const NESTED_FLINK_SAMPLE: &str = "---\nstate:\n  backend: {type: hashmap}\nexecution:\n  checkpointing:\n    dir: \"file:///data/订单\"\n    \
    interval: 30s\npipeline.jars: [a.jar, [b.jar]]\nenv:\n  - a: |\n      b\nrestart-strategy:\n  type: failure-rate\n  \
    failure-rate:\n    delay: 20 s\n";

#[derive(checkpoint_macros::JobConfig)]
#[config(crate = "checkpoint_core")]
#[expect(dead_code, reason = "the tests only resolve it")]
struct Config {
    input: Option<Input>,
    password: Option<Secret>,
    #[config(default)]
    tags: Vec<String>,
    #[config(default)]
    limits: BTreeMap<String, serde_json::Value>,
}

/// Returns whether `input` parses as a `T`, and asserts that the value's `Display` output parses to an equal value.
fn check_round_trip<T: FromStr<Err: Debug> + Display + Debug + PartialEq>(input: &str) -> bool {
    let Ok(value) = input.parse::<T>() else { return false };
    assert_eq!(value.to_string().parse::<T>().unwrap(), value);
    true
}

/// Returns whether the settings resolve. Errors are formatted, since that must not panic either.
fn can_resolve(resolver: &ProfileResolver, launch: Launch) -> bool {
    let launch = launch.flag("profile", "local").variable("KEY", "sixteen-letters!").variable("PREFIX", "jobs");
    resolver.resolve::<Config>(&launch).map_err(|errors| errors.to_string()).is_ok()
}

/// Such a case is skipped, because resolving it would read a file that the test did not create.
fn has_file_reference(bytes: &[u8]) -> bool {
    memchr::memmem::find(bytes, b"${file:").is_some()
}

/// Fuzzes a configuration file called `file_name`, whose path is passed in `flag`.
fn check_config_file(flag: &str, file_name: &str, samples: &[&str]) {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join(file_name);
    check_parser(samples, |bytes| {
        std::fs::write(&path, bytes).unwrap();
        !has_file_reference(bytes)
            && can_resolve(&ProfileResolver::new("job"), Launch::default().flag(flag, path.to_str().unwrap()))
    });
}

#[test]
fn round_trips_mutated_durations() {
    check_text_parser(&["10s", "5 Minutes", "250µs", "0", "PT1M30.5S", "P2DT3H"], |input| {
        let Ok(duration) = parse_duration(input) else { return false };
        assert_eq!(parse_duration(&format_duration(duration)), Ok(duration));
        true
    });
}

#[test]
fn round_trips_mutated_sizes() {
    check_text_parser(&["64mb", "1 GiB", "0", "12 kibibytes", "3t"], check_round_trip::<Size>);
}

#[test]
fn round_trips_mutated_restart_strategies() {
    let samples = [
        "none",
        r#"fixed_delay(attempts = 3, delay = "60s", reset_after = "never")"#,
        "failure-rate(failures=5,within='10min',delay=2d)",
        "exponential_delay(initial = 1s, max = 9d, multiplier = 1.5, jitter = 0.1, reset_after = 1h, attempts = 9)",
    ];
    check_text_parser(&samples, |input| {
        if let Ok(strategy) = input.parse() {
            let mut restarts = Restarts::new(strategy);
            for elapsed_seconds in 0..20 {
                let _ = restarts.on_failure(Duration::from_secs(elapsed_seconds), 1.0);
            }
        }
        check_round_trip::<RestartStrategy>(input)
    });
}

#[test]
fn round_trips_mutated_locations() {
    let samples = [
        "s3://my-bucket/a/b/",
        "s3://my-bucket/ends with a space /",
        "obs://bucket/订单",
        "hdfs://[::1]:8020/jobs",
        "file:///data/a%20b",
        r"C:\data\in",
        "kafka://k1:9092,k2:9092/a,b?start=earliest",
        "kafka://k1:9092/t",
        "stdout",
    ];
    check_text_parser(&samples, |input| {
        check_round_trip::<StorageLocation>(input)
            | check_round_trip::<Input>(input)
            | check_round_trip::<Output>(input)
    });
}

#[test]
fn normalizes_mutated_setting_values_idempotently() {
    let samples =
        ["订单-1", "RocksDB", "AT_LEAST_ONCE", "1_000", "https://s3.example.invalid:9000/", "a:1,[::1]:2", "0:80"];
    check_text_parser(&samples, |input| {
        for setting in SETTINGS {
            if let Ok(canonical) = setting.value_type.validate(input) {
                assert_eq!(setting.value_type.validate(&canonical), Ok(canonical), "{}", setting.name);
            }
        }
        true
    });
}

#[test]
fn resolves_mutated_profile_files() {
    check_text_parser(&[TOML_SAMPLE], |input| {
        let resolver = ProfileResolver::new("job").profiles("job.toml", input);
        !has_file_reference(input.as_bytes())
            && resolver.verify().is_empty() & can_resolve(&resolver, Launch::default())
    });
}

#[test]
fn resolves_mutated_properties_files() {
    check_config_file("config", "job.properties", &[PROPERTIES_SAMPLE]);
}

#[test]
fn resolves_mutated_flink_files() {
    check_config_file("flink_conf", "flink-conf.yaml", &[FLAT_FLINK_SAMPLE, NESTED_FLINK_SAMPLE]);
}

#[test]
fn resolves_mutated_environment_variables() {
    let samples =
        ["KAFKA_FOR_ORDERS__LINGER_MS=5", "LIMITS_EU={ day = [1, 2] }", "TAGS=['a', \"b\"]", "PASSWORD=a${KEY}"];
    check_text_parser(&samples, |input| {
        let (name, value) = input.split_once('=').unwrap_or((input, ""));
        let launch = Launch::default().variable(&format!("STREAM_JOB_{name}"), value);
        !has_file_reference(input.as_bytes()) && can_resolve(&ProfileResolver::new("job"), launch)
    });
}
