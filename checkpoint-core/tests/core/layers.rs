//! Default values, the precedence of layers, and errors that are independent of the layer.

use std::time::Duration;

use checkpoint_core::{
    Backend, CheckpointConfigurator, CheckpointingMode, Launch, RestartStrategy, RocksDbOptions, Size, StatusListen,
    StorageLocation, key,
};

use crate::support::{
    TestDirectory, assert_contains_all, create_resolver, expect_error, find_resolved, launch_with_profile,
    resolve_settings,
};

#[test]
fn applies_defaults_of_local_and_prod_profiles() {
    let local = resolve_settings(&create_resolver(), &Launch { core_count: 4000, ..Launch::default() });
    assert_eq!(local.job_id, "orders-local");
    assert_eq!(local.restart, RestartStrategy::None);
    assert_eq!(local.worker_count, 1024);
    assert_eq!(local.status_listen, StatusListen::Auto);
    assert_eq!(local.cluster, None);

    let policy = local.checkpoints;
    assert_eq!(policy.backend, Backend::Fs);
    assert_eq!(policy.mode, CheckpointingMode::ExactlyOnce);
    assert_eq!(policy.path, StorageLocation::Local(".checkpoints".into()));
    assert_eq!(policy.interval, Duration::from_secs(10));
    assert_eq!(policy.timeout, Duration::from_secs(100));
    assert_eq!(policy.min_pause, Duration::ZERO);
    assert_eq!(policy.tolerable_failures, 100);
    assert_eq!(policy.max_concurrent, 10);
    assert_eq!(policy.retained_count, 3);
    assert!(policy.incremental);
    assert_eq!(policy.rocksdb, RocksDbOptions::default());

    let resolver = create_resolver().set("path", "/data").set("interval", "1s");
    let prod = resolve_settings(&resolver, &launch_with_profile("prod"));
    assert_eq!(prod.job_id, "orders");
    assert_eq!(prod.checkpoints.timeout, Duration::from_secs(30));
    assert_eq!(prod.restart, RestartStrategy::fixed_delay(3, Duration::from_secs(60)));
}

#[test]
#[cfg(feature = "flink-files")]
fn gives_each_layer_precedence_over_lower_layers() {
    let directory = TestDirectory::new();
    let flink_conf_path = directory.write_file("config.yaml", "state.checkpoints.num-retained: 12");
    let config_path = directory.write_file("site.toml", "\n\nkeep = 16");
    let expected_by_highest_layer = [
        (3, "default"),
        (12, "config.yaml:1"),
        (13, "[default] table (job.toml:2)"),
        (14, "attribute ("),
        (15, "profile (local.properties:1)"),
        (16, "site.toml:3"),
        (17, "environment (STREAM_JOB_KEEP)"),
        (18, "flag (--keep)"),
    ];
    for (highest_layer_index, (expected_count, expected_origin)) in expected_by_highest_layer.into_iter().enumerate() {
        let mut resolver = create_resolver();
        let mut launch = launch_with_profile("local");
        // Add the layers in descending order, to show that precedence does not depend on the order of the calls.
        for layer_index in (1..=highest_layer_index).rev() {
            match layer_index {
                1 => launch = launch.flag("flink-conf", &flink_conf_path),
                2 => resolver = resolver.profiles("job.toml", "[default]\nkeep = 13"),
                3 => resolver = resolver.set("keep", 14),
                4 => resolver = resolver.profile("local", "local.properties", "keep=15"),
                5 => launch = launch.variable("STREAM_JOB_CONFIG", &config_path),
                6 => launch = launch.variable("STREAM_JOB_KEEP", "17"),
                _ => launch = launch.flag("keep", "18"),
            }
        }
        let settings = resolve_settings(&resolver, &launch);
        assert_eq!(settings.checkpoints.retained_count, expected_count);
        assert_contains_all(&find_resolved(&settings, "keep").origin.to_string(), &[expected_origin]);
    }
}

#[test]
fn accepts_typed_values_and_strings_in_builder() {
    let configurator = CheckpointConfigurator::new()
        .backend(Backend::RocksDb)
        .interval(Duration::from_millis(1500))
        .rocksdb_memory(Size(1 << 28));
    let with_typed_values = create_resolver().checkpoints(configurator);
    let with_strings =
        create_resolver().set("backend", "RocksDB").set("interval", "1500 ms").set("rocksdb.memory", "256MiB");
    let launch = launch_with_profile("local");
    assert_eq!(
        resolve_settings(&with_typed_values, &launch).checkpoints,
        resolve_settings(&with_strings, &launch).checkpoints
    );
}

#[test]
fn reports_same_message_in_every_layer() {
    let directory = TestDirectory::new();
    for (name, value) in [
        ("interval", "3x"),
        ("backend", "rockdb"),
        ("path", "osb://b/x"),
        ("timeout", "1s"),
        ("rocksdb.memory", "2gb"),
        ("intervall", "3s"),
    ] {
        let resolver = create_resolver().set_in("local", name, value);
        let expected = &resolver.resolve::<()>(&launch_with_profile("local")).unwrap_err().0[0].error;
        // `verify` ignores unknown names, because they may be config fields.
        if name != "intervall" {
            assert_eq!(&resolver.verify()[0].error, expected);
        }
        let config_path = directory.write_file("a.toml", format!("{name} = '{value}'"));
        for launch in [
            launch_with_profile("local").flag(name, value),
            launch_with_profile("local").variable(&key::to_variable_name(name), value),
            launch_with_profile("local").flag("config", &config_path),
        ] {
            assert_eq!(&create_resolver().resolve::<()>(&launch).unwrap_err().0[0].error, expected);
        }
    }
}

#[test]
fn reports_all_errors_together() {
    let launch =
        launch_with_profile("prod").flag("interval", "0s").flag("workers", "2000").flag("keep", "1").flag("keep", "2");
    assert_contains_all(
        &expect_error::<()>(&create_resolver(), &launch),
        &["cannot be zero", "from 1 to 1024", "`keep` is given twice", "`path` is not set"],
    );
}

#[test]
fn warns_about_unrelated_variable_and_rejects_misspelled_variable() {
    let unrelated = launch_with_profile("local").variable("STREAM_JOB_SERVICE_HOST", "10.0.0.1");
    let warnings = resolve_settings(&create_resolver(), &unrelated).warnings.concat();
    assert_contains_all(&warnings, &["STREAM_JOB_SERVICE_HOST is not applied"]);

    let misspelled = Launch::default().variable("STREAM_JOB_PROFIL", "prod");
    assert_contains_all(&expect_error::<()>(&create_resolver(), &misspelled), &["`STREAM_JOB_PROFILE`"]);
}

#[test]
fn overrides_shared_kafka_properties_per_connector() {
    let launch = launch_with_profile("local")
        .flag("kafka.client.linger.ms", "5")
        .flag("kafka.for.late-orders.linger.ms", "6")
        .variable("STREAM_JOB_KAFKA_FOR_LATE_ORDERS__GROUP_ID", "late")
        .variable("STREAM_JOB_KAFKA_CLIENT_FETCH_MIN_BYTES", "7");
    let settings = resolve_settings(&create_resolver(), &launch);
    let format_properties = |connector_name| -> Vec<String> {
        settings.kafka.resolve_properties(connector_name).iter().map(|(key, value)| format!("{key}={value}")).collect()
    };
    assert_eq!(format_properties("orders"), ["fetch.min.bytes=7", "linger.ms=5"]);
    assert_eq!(format_properties("late-orders"), ["fetch.min.bytes=7", "group.id=late", "linger.ms=6"]);

    assert_eq!(settings.check_connector_names(&["orders", "late-orders"]), Ok(()));
    let error = settings.check_connector_names(&["late-order"]).unwrap_err();
    assert_contains_all(&error.to_string(), &["did you mean `late-order`?"]);
}

#[test]
fn reports_disabled_cargo_features() {
    let launch = launch_with_profile("prod").flag("backend", "rocksdb").flag("path", "obs://bucket/x");
    let message = expect_error::<()>(&create_resolver().features(&["hdfs"]), &launch);
    assert_contains_all(&message, &["feature `rocksdb`", "feature `s3`"]);
}

#[test]
fn accepts_rocksdb_options_if_any_profile_uses_rocksdb() {
    let resolver = create_resolver().set("rocksdb.memory", "64mb").set_in("prod", "backend", "rocksdb");
    assert_eq!(resolver.verify(), []);
    assert_eq!(resolve_settings(&resolver, &launch_with_profile("local")).checkpoints.backend, Backend::Fs);
}
