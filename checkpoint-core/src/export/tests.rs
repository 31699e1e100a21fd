use std::collections::BTreeMap;
use std::path::Path;

use super::{DEFAULT_DLI_FLINK_VERSION, DEFAULT_FLINK_VERSION, dli, flink, parse_flink_version};
use crate::options::FlinkVersion;
use crate::{JobSettings, Launch, ProfileResolver};

const ACCESS_KEY: &str = "the-access-key";
const SECRET_KEY: &str = "hunter2-hunter2";

/// Resolves the profile `prod` of a job that has its checkpoints on OBS and sets `overrides`.
fn resolve_settings(overrides: &[(&str, &str)]) -> JobSettings {
    let mut resolver = ProfileResolver::new("orders").set("path", "obs://my-bucket/jobs/checkpoint");
    for &(name, value) in overrides {
        resolver = resolver.set_in("prod", name, value);
    }
    let launch = Launch::default()
        .flag("profile", "prod")
        .variable("OBS_ENDPOINT", "obs.example.com")
        .variable("OBS_ACCESS_KEY_ID", ACCESS_KEY)
        .variable("OBS_SECRET_ACCESS_KEY", SECRET_KEY);
    resolver.resolve::<()>(&launch).unwrap().0
}

fn export_for_flink(overrides: &[(&str, &str)], version: FlinkVersion) -> String {
    flink(&resolve_settings(overrides), version, Path::new("/work"))
}

fn export_for_dli(overrides: &[(&str, &str)]) -> String {
    dli(&resolve_settings(overrides), DEFAULT_DLI_FLINK_VERSION).unwrap()
}

fn parse_entries(output: &str) -> BTreeMap<&str, &str> {
    output.lines().filter(|line| !line.starts_with('#')).filter_map(|line| line.split_once(": ")).collect()
}

fn join_comments(output: &str) -> String {
    output.lines().filter_map(|line| line.strip_prefix("# ")).collect::<Vec<_>>().join(" ")
}

#[test]
fn exports_legacy_keys_for_flink_1_10() {
    let output = export_for_flink(&[("backend", "rocksdb"), ("interval", "2min")], (1, 10));
    let expected = [
        ("state.backend", "rocksdb"),
        ("state.backend.incremental", "true"),
        ("state.backend.rocksdb.predefined-options", "SPINNING_DISK_OPTIMIZED_HIGH_MEM"),
        ("state.checkpoints.dir", "obs://my-bucket/jobs/checkpoint"),
        ("state.checkpoints.num-retained", "3"),
        ("execution.checkpointing.mode", "EXACTLY_ONCE"),
        ("execution.checkpointing.interval", "2min"),
        ("execution.checkpointing.timeout", "20min"),
        ("execution.checkpointing.min-pause", "0s"),
        ("execution.checkpointing.max-concurrent-checkpoints", "10"),
        ("execution.checkpointing.tolerable-failed-checkpoints", "100"),
        ("execution.checkpointing.externalized-checkpoint-retention", "RETAIN_ON_CANCELLATION"),
        ("fs.obs.endpoint", "obs.example.com"),
        ("restart-strategy", "fixed-delay"),
        ("restart-strategy.fixed-delay.attempts", "3"),
        ("restart-strategy.fixed-delay.delay", "1min"),
    ];
    assert_eq!(parse_entries(&output), expected.into());
    for comment in
        ["`rocksdb.log_size` (64mb) has no key", "`reset_after` (10min) has no equivalent", "flink-conf.yaml"]
    {
        assert!(join_comments(&output).contains(comment), "{comment} is missing from {output}");
    }
}

#[test]
fn exports_fs_backend_with_name_of_each_flink_version() {
    assert_eq!(parse_entries(&export_for_flink(&[], (1, 12)))["state.backend"], "filesystem");
    assert_eq!(parse_entries(&export_for_flink(&[], (1, 16)))["state.backend"], "hashmap");
    assert_eq!(parse_entries(&export_for_flink(&[], (2, 0)))["state.backend.type"], "hashmap");
    assert!(!export_for_flink(&[], (2, 0)).contains("state.backend.rocksdb"));
}

#[test]
fn comments_on_interval_outside_recommended_range() {
    let has_comment = |backend, interval| {
        let output = export_for_flink(&[("backend", backend), ("interval", interval)], DEFAULT_FLINK_VERSION);
        join_comments(&output).contains("recommended range")
    };
    for (interval, expected) in [("9999ms", true), ("10s", false), ("60s", false), ("61s", true)] {
        assert_eq!(has_comment("fs", interval), expected, "{interval}");
    }
    for (interval, expected) in [("59s", true), ("1min", false), ("30min", false), ("31min", true)] {
        assert_eq!(has_comment("rocksdb", interval), expected, "{interval}");
    }
}

#[test]
fn adjusts_failure_rate_so_that_flink_stops_at_same_failure() {
    let overrides = [("restart", r#"failure_rate(failures = 5, within = "10min", delay = "2min")"#)];
    for (version, expected_limit) in [((1, 10), "6"), ((1, 15), "5")] {
        let output = export_for_flink(&overrides, version);
        let entries = parse_entries(&output);
        assert_eq!(entries["restart-strategy.failure-rate.failure-rate-interval"], "20min");
        assert_eq!(entries["restart-strategy.failure-rate.max-failures-per-interval"], expected_limit);
    }
}

#[test]
fn exports_exponential_delay_arguments_that_each_version_supports() {
    let overrides = [("restart", r#"exponential_delay(max = "5min", attempts = 7)"#)];
    let attempts_key = "restart-strategy.exponential-delay.attempts-before-reset-backoff";
    assert_eq!(parse_entries(&export_for_flink(&overrides, (1, 19)))[attempts_key], "7");

    let output = export_for_flink(&overrides, (1, 18));
    assert!(!output.contains(attempts_key));
    assert!(join_comments(&output).contains("`attempts` (7) has no equivalent"));

    let output = export_for_flink(&overrides, (1, 12));
    assert_eq!(parse_entries(&output)["restart-strategy.fixed-delay.attempts"], "7");
    assert_eq!(parse_entries(&output)["restart-strategy.fixed-delay.delay"], "5min");
}

#[test]
fn lists_settings_without_flink_equivalent() {
    let output = export_for_flink(&[("workers", "4"), ("kafka.client.acks", "all")], DEFAULT_FLINK_VERSION);
    assert!(join_comments(&output).ends_with("`keep_before_change`, `workers`, `kafka.client.*`."), "{output}");
}

#[test]
fn converts_local_paths_to_file_urls_or_omits_them() {
    let export_path = |path: &str, version| {
        let output = flink(&JobSettings::for_test("orders", path), version, Path::new("/work"));
        parse_entries(&output).into_iter().find(|(key, _)| key.ends_with(".dir")).map(|(_, value)| value.to_owned())
    };
    assert_eq!(export_path(".checkpoints", (2, 3)).unwrap(), "file:///work/.checkpoints");
    assert_eq!(export_path(r"D:\jobs\state", (2, 3)).unwrap(), "file:///D:/jobs/state");
    assert_eq!(export_path("/it's #1", (2, 3)).unwrap(), "'file:///it''s #1'");
    assert_eq!(export_path("/my jobs", (1, 18)).unwrap(), "file:///my jobs");
    assert_eq!(export_path("/it's #1", (1, 18)), None);
    assert_eq!(export_path("/a\nrest.port: 1", (2, 3)), None);
}

#[test]
fn omits_secrets_from_every_export() {
    let settings = resolve_settings(&[("path", &format!("obs://my-bucket/{SECRET_KEY}"))]);
    let dli_error = dli(&settings, DEFAULT_DLI_FLINK_VERSION).unwrap_err().to_string();
    assert!(dli_error.contains("`my-bucket/******/orders-dli` contains a secret"), "{dli_error}");
    for output in [flink(&settings, DEFAULT_FLINK_VERSION, Path::new("/")), dli_error, export_for_dli(&[])] {
        assert!(!output.contains(SECRET_KEY) && !output.contains(ACCESS_KEY), "{output}");
    }
}

#[test]
fn exports_dli_form_fields_without_path_parameter() {
    let output = export_for_dli(&[]);
    let expected = [
        ("restart_when_exception", "true"),
        ("resume_max_num", "3"),
        ("resume_checkpoint", "true"),
        ("checkpoint_path", "my-bucket/jobs/checkpoint/orders-dli"),
    ];
    assert_eq!(parse_entries(&output), expected.into());
    assert!(output.contains("\nexecution.checkpointing.interval=10s\n"), "{output}");
    assert!(!output.contains("obs://"), "{output}");

    for (strategy, expected_auto_restart, expected_limit) in
        [("none", "false", "0"), ("failure_rate", "true", "15"), ("exponential_delay", "true", "-1")]
    {
        let output = export_for_dli(&[("restart", strategy)]);
        let entries = parse_entries(&output);
        assert_eq!(entries["restart_when_exception"], expected_auto_restart);
        assert_eq!(entries["resume_max_num"], expected_limit);
    }
}

#[test]
fn rejects_dli_export_if_path_is_not_on_obs() {
    let error = dli(&JobSettings::for_test("orders", "/tmp/state"), DEFAULT_DLI_FLINK_VERSION).unwrap_err();
    assert_eq!(error.message, "DLI keeps checkpoints on OBS, but `path` is `/tmp/state` under `local`");
}

#[test]
fn parses_only_supported_flink_versions() {
    for (input, expected) in
        [("1.10", (1, 10)), ("1.15.4", (1, 15)), ("1.20.x", (1, 20)), ("2", (2, 0)), ("2.x", (2, 0))]
    {
        assert_eq!(parse_flink_version(input), Ok(expected));
    }
    for input in ["", "1", "1.x", "1.2", "1.9", "1.21", "3.0", "1.15.four", "2.3.0.1"] {
        assert!(parse_flink_version(input).is_err(), "{input}");
    }
}
