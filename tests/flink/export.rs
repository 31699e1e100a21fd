//! Starts real Flink with exported settings, and checks its effective configuration.

use std::fs;
use std::path::Path;

use checkpoint_core::export::{flink, parse_flink_version};
use checkpoint_core::{Launch, ProfileResolver};
use serde_json::{Value, json};

use crate::jvm::{FLINK_1, FLINK_2, Flink};

/// A directory name that is invalid in YAML unless it is quoted.
const CHECKPOINT_DIRECTORY_NAME: &str = "it's: no#1 应用";

struct Case {
    settings: &'static [(&'static str, &'static str)],
    /// Fields of the REST API's `checkpoints/config`.
    expected_config: Value,
    /// Fragments of Flink's log, for the restart strategy and the RocksDB preset, which the REST API does not expose.
    expected_log_fragments: &'static [&'static str],
    /// Lines of the options file that RocksDB writes.
    expected_rocksdb_options: &'static [&'static str],
    expects_incremental: bool,
    expected_retained_count: usize,
}

fn build_cases() -> [Case; 4] {
    [
        Case {
            settings: &[
                ("backend", "rocksdb"),
                ("interval", "70ms"),
                ("rocksdb.log_size", "48 MiB"),
                ("rocksdb.log_count", "7"),
            ],
            expected_config: json!({
                "state_backend": "EmbeddedRocksDBStateBackend", "mode": "exactly_once", "interval": 70,
                "timeout": 30_000, "min_pause": 0, "max_concurrent": 10, "tolerable_failed_checkpoints": 100,
            }),
            expected_log_fragments: &[
                "FixedDelayRestartBackoffTimeStrategy(maxNumberRestartAttempts=3, backoffTimeMS=60000)",
                "Using predefined options: SPINNING_DISK_OPTIMIZED_HIGH_MEM",
            ],
            expected_rocksdb_options: &["max_log_file_size=50331648", "keep_log_file_num=7", "block_size=131072"],
            expects_incremental: true,
            expected_retained_count: 3,
        },
        Case {
            settings: &[
                ("interval", "50ms"),
                ("mode", "at-least-once"),
                ("timeout", "1d"),
                ("min_pause", "20000µs"),
                ("max_concurrent", "2"),
                ("tolerable_failures", "4"),
                ("keep", "5"),
                ("restart", r#"failure_rate(failures = 5, within = "10min", delay = "2min")"#),
            ],
            expected_config: json!({
                "state_backend": "HashMapStateBackend", "mode": "at_least_once", "interval": 50,
                "timeout": 86_400_000, "min_pause": 20, "max_concurrent": 2, "tolerable_failed_checkpoints": 4,
            }),
            expected_log_fragments: &["failuresIntervalMS=1200000,backoffTimeMS=120000,maxFailuresPerInterval=5"],
            expected_rocksdb_options: &[],
            expects_incremental: false,
            expected_retained_count: 5,
        },
        Case {
            settings: &[
                ("backend", "rocksdb"),
                ("interval", "60ms"),
                ("incremental", "false"),
                ("keep", "2"),
                ("rocksdb.preset", "flash-ssd-optimized"),
                (
                    "restart",
                    r#"exponential_delay(initial = "2s", max = "3min", multiplier = 2, jitter = 0.25,
                       reset_after = "never", attempts = 9)"#,
                ),
            ],
            expected_config: json!({ "state_backend": "EmbeddedRocksDBStateBackend", "interval": 60 }),
            expected_log_fragments: &[
                "initialBackoffMS=2000, maxBackoffMS=180000, backoffMultiplier=2.0, \
                 resetBackoffThresholdMS=3153600000000, jitterFactor=0.25, attemptsBeforeResetBackoff=9",
                "Using predefined options: FLASH_SSD_OPTIMIZED",
            ],
            expected_rocksdb_options: &["max_log_file_size=67108864", "keep_log_file_num=3"],
            expects_incremental: false,
            expected_retained_count: 2,
        },
        Case {
            settings: &[("interval", "40ms"), ("restart", "none"), ("keep", "1")],
            expected_config: json!({ "state_backend": "HashMapStateBackend", "interval": 40 }),
            expected_log_fragments: &["NoRestartBackoffTimeStrategy"],
            expected_rocksdb_options: &[],
            expects_incremental: false,
            expected_retained_count: 1,
        },
    ]
}

fn write_flink_config(case: &Case, release: Flink, directory: &Path) {
    let mut resolver = ProfileResolver::new("orders").set("path", directory.join(CHECKPOINT_DIRECTORY_NAME));
    if !case.expected_rocksdb_options.is_empty() {
        resolver = resolver.set("rocksdb.dir", directory.join("rocksdb"));
    }
    let launch = case.settings.iter().fold(Launch::default(), |launch, (name, value)| launch.flag(name, value));
    let (settings, ()) = resolver.resolve(&launch.flag("profile", "prod")).unwrap();
    let yaml = flink(&settings, parse_flink_version(release.version).unwrap(), directory);
    fs::write(directory.join("config.yaml"), yaml).unwrap();
}

/// Counts the completed checkpoints that remain after the job was cancelled.
fn count_retained_checkpoints(directory: &Path) -> usize {
    let job_directories = fs::read_dir(directory.join(CHECKPOINT_DIRECTORY_NAME)).unwrap();
    let entries = job_directories.flat_map(|job_directory| fs::read_dir(job_directory.unwrap().path()).unwrap());
    entries.filter(|entry| entry.as_ref().unwrap().path().join("_metadata").exists()).count()
}

fn assert_exported_settings_apply(release: Flink) {
    let cases = build_cases().map(|case| (case, tempfile::tempdir().unwrap()));
    for (case, directory) in &cases {
        write_flink_config(case, release, directory.path());
    }
    let arguments = cases.each_ref().map(|(_, directory)| directory.path().to_str().unwrap());
    let output = release.run_program("ReadBack", &arguments, "");
    let reports: Vec<Value> = output.stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    // `ReadBack.java` prints this separator before each case.
    let logs: Vec<&str> = output.stderr.split("next folder").skip(1).collect();
    assert_eq!(reports.len(), cases.len());
    assert_eq!(logs.len(), cases.len());

    for (((case, directory), report), log) in cases.iter().zip(reports).zip(logs) {
        let config = &report["config"];
        for (field, expected) in case.expected_config.as_object().unwrap() {
            assert_eq!(&config[field], expected, "{field} in {config}");
        }
        assert_eq!(config["checkpoint_storage"], "FileSystemCheckpointStorage");
        assert_eq!(config["externalization"], json!({ "enabled": true, "delete_on_cancellation": false }));
        for fragment in case.expected_log_fragments {
            assert!(log.contains(fragment), "`{fragment}` is not in:\n{log}");
        }
        assert!(!log.contains("deprecated configuration key"), "{log}");
        let options = report["rocksdb_options"].as_str().unwrap();
        for option in case.expected_rocksdb_options {
            assert!(options.lines().any(|line| line.trim() == *option), "`{option}` is not in:\n{options}");
        }
        assert_eq!(report["incremental"], case.expects_incremental, "{:?}", case.settings);
        assert_eq!(count_retained_checkpoints(directory.path()), case.expected_retained_count, "{:?}", case.settings);
    }
}

#[test]
#[ignore = "needs Java and Maven"]
fn applies_exported_settings_in_flink_1() {
    assert_exported_settings_apply(FLINK_1);
}

#[test]
#[ignore = "needs Java and Maven"]
fn applies_exported_settings_in_flink_2() {
    assert_exported_settings_apply(FLINK_2);
}
