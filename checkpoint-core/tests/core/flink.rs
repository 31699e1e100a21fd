//! Reading a Flink cluster's configuration file with `--flink-conf`.

use checkpoint_core::options::{SETTINGS, ValueType};
use checkpoint_core::{Backend, JobSettings, RocksDbPreset};

use crate::support::{
    TestDirectory, assert_contains_all, create_resolver, expect_error, find_resolved, launch_with_profile,
    resolve_settings,
};

fn resolve_with_flink_conf(file_name: &str, contents: &str) -> JobSettings {
    let directory = TestDirectory::new();
    directory.write_file(file_name, contents);
    resolve_settings(&create_resolver(), &launch_with_profile("local").flag("flink-conf", directory.path()))
}

#[test]
fn reads_every_flink_key_of_settings_table() {
    for setting in SETTINGS {
        let value = match setting.value_type {
            ValueType::Backend => "rocksdb",
            ValueType::Duration { .. } => "10000",
            ValueType::CheckpointingMode => "AT_LEAST_ONCE",
            ValueType::Bool => "false",
            ValueType::RestartStrategy => "failurerate",
            ValueType::RocksDbPreset => "FLASH_SSD_OPTIMIZED",
            ValueType::Integer { .. } | ValueType::Size { .. } => "7",
            _ => "text",
        };
        for (flink_key, _) in setting.flink_keys {
            for file_name in ["flink-conf.yaml", "config.yaml"] {
                let settings = resolve_with_flink_conf(file_name, &format!("{flink_key}: {value}"));
                assert_contains_all(&find_resolved(&settings, setting.name).origin.to_string(), &["Flink file"]);
            }
        }
    }
}

#[test]
fn warns_about_ignored_keys_with_reason() {
    let settings = resolve_with_flink_conf(
        "flink-conf.yaml",
        "state.backend: forst\n\
         state.checkpoints.dir: /old\n\
         execution.checkpointing.dir: /new # newer\n\
         execution.checkpointing.min-pause: 1min\n\
         parallelism.default: 8\n\
         s3.secret-key:CANARY\n\
         rest.port: 8081",
    );
    assert_eq!(settings.checkpoints.backend, Backend::Fs);
    assert_eq!(settings.checkpoints.path.to_string(), "/new");
    assert!(settings.checkpoints.min_pause.is_zero());
    let warnings = settings.warnings.join("\n");
    assert_contains_all(
        &warnings,
        &[
            "backends are supported: state.backend (line 1)",
            "`execution.checkpointing.dir` takes precedence: state.checkpoints.dir (line 2)",
            "flink-conf.yaml:4: `min_pause` is not applied",
            "`workers`: parallelism.default (line 5)",
            "flink-conf.yaml:6 is not applied",
            "rest.port (line 7)",
        ],
    );
    assert!(!warnings.contains("CANARY"));
}

#[test]
fn applies_flink_defaults_and_class_names() {
    let settings = resolve_with_flink_conf(
        "config.yaml",
        "restart-strategy: failure-rate\n\
         state.checkpoints.num-retained: 0\n\
         state.checkpoints.dir: oss://bucket/x\n\
         state.backend: org.apache.flink.contrib.streaming.state.RocksDBStateBackendFactory\n\
         state.backend.rocksdb: {predefined-options: DEFAULT, localdir: '/a,/b'}\n\
         flink.hadoop.fs.obs.access.key: key-id",
    );
    assert_eq!(Ok(settings.restart), "failure_rate(failures = 1, within = 1min, delay = 1s)".parse());
    let policy = settings.checkpoints;
    assert_eq!(policy.retained_count, 1);
    assert_eq!(policy.backend, Backend::RocksDb);
    assert!(!policy.path.is_remote());
    assert_eq!(policy.rocksdb.preset, RocksDbPreset::Default);
    assert_eq!(policy.rocksdb.directory, Some("/a".into()));
    assert_eq!(settings.stores.obs.access_key.unwrap().expose(), "key-id");
}

#[test]
fn reports_errors_with_line_number() {
    let directory = TestDirectory::new();
    for (contents, expected) in [
        ("a.b: 1\na.b: 2", "`a.b` is given twice"),
        ("restart-strategy: fixed-delay\nrestart-strategy.fixed-delay.delay: soon", "`soon` is not a duration"),
        ("a: 1\nexecution.checkpointing.interval: 5", "`5ms` is too short"),
        ("a: 1\nstate.backend: rocksdb.", "did you mean `rocksdb`?"),
        ("a: 1\nb: c: d", "invalid YAML"),
    ] {
        let launch = launch_with_profile("local").flag("flink-conf", &directory.write_file("config.yaml", contents));
        assert_contains_all(&expect_error::<()>(&create_resolver(), &launch), &["config.yaml:2", expected]);
    }
}
