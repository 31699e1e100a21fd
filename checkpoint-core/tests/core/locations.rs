//! Parsing paths and URLs.

use checkpoint_core::options::SETTINGS;
use checkpoint_core::{FieldKind, Input, KafkaStart, Output, StorageLocation};

use crate::support::{TestDirectory, assert_contains_all, create_resolver, launch_with_profile, resolve_settings};

#[test]
fn normalizes_urls() {
    for (input, expected) in [
        ("OBS://my-bucket//jobs/./checkpoint/", "obs://my-bucket/jobs/checkpoint"),
        ("s3a://my-bucket", "s3://my-bucket"),
        ("hdfs://name-node:8020/a@b", "hdfs://name-node:8020/a@b"),
        ("hdfs:///flink", "hdfs:///flink"),
        ("hdfs://[::1]:8020/x", "hdfs://[::1]:8020/x"),
        ("file:/tmp/x", "/tmp/x"),
        ("file://localhost/tmp/x", "/tmp/x"),
        ("s3/words", "s3/words"),
        ("../words", "../words"),
    ] {
        assert_eq!(input.parse::<StorageLocation>().unwrap().to_string(), expected);
    }
    assert_eq!("s3://abc".parse::<StorageLocation>().unwrap().join("x").join("y").to_string(), "s3://abc/x/y");
}

#[test]
fn parses_drive_letter_as_windows_path() {
    for (input, expected_path) in
        [(r"C:\tmp\new dir", r"C:\tmp\new dir"), ("file:///C:/tmp/x", "C:/tmp/x"), (r"D:\\ckpt\\", r"D:\\ckpt\\")]
    {
        let settings = resolve_settings(&create_resolver().set("path", input), &launch_with_profile("prod"));
        assert_eq!(settings.checkpoints.path, StorageLocation::Local(expected_path.into()));
        assert!(settings.checkpoints.path.is_windows_path());
        assert_eq!(settings.check_platform().is_ok(), cfg!(windows));
    }
}

#[test]
fn preserves_windows_path_in_properties_file() {
    let directory = TestDirectory::new();
    for (input, expected_path) in [
        (r"C:\tmp\new dir", r"C:\tmp\new dir"),
        (r"D:\\ckpt\\", r"D:\ckpt\"),
        (r"D\:\\ckpt", r"D:\ckpt"),
        (r"E:\users\", r"E:\users\"),
    ] {
        let contents = format!("obs.endpoint=b-1.obs.cn-north-4.myhuaweicloud.com\nfs.checkpoint.path={input}\nkeep=7");
        let launch = launch_with_profile("prod").flag("config", &directory.write_file("a.properties", contents));
        let policy = resolve_settings(&create_resolver(), &launch).checkpoints;
        assert_eq!(policy.path, StorageLocation::Local(expected_path.into()));
        assert_eq!(policy.retained_count, 7);
    }
}

#[test]
fn rejects_invalid_location_with_specific_message() {
    for (input, expected) in [
        ("osb://bucket/x", "did you mean `obs://`?"),
        ("obs:/bucket/x", "not followed by `://`"),
        ("obs//bucket/x", "not followed by `://`"),
        ("s3://My_Bucket/x", "did you mean `my-bucket`?"),
        ("s3://10.0.0.1/x", "not an IP address"),
        ("s3://host:9000/x", "`s3.endpoint`"),
        ("s3://bucket/a/../b", "`..`"),
        ("hdfs://host:99999/x", "not a port"),
        ("hdfs://ho st/x", "not a host"),
        ("file://tmp/x", "three slashes"),
        ("C:\tmp", "control character"),
    ] {
        assert_contains_all(&input.parse::<StorageLocation>().unwrap_err().to_string(), &[expected]);
    }
}

#[test]
fn rejects_credentials_in_url_without_echoing_them() {
    for url in [
        "obs://AK:CANARY@host/x",
        "obs://AK:a/CANARY+c=d@e#f@host/x",
        "obs://AK:12/CANARY@host/x",
        "osb://AK:CANARY@h/x",
        "kafka://u:CANARY@h:1/t",
    ] {
        let message = url.parse::<Input>().unwrap_err().to_string();
        assert!(message.contains("credentials belong in") && !message.contains("CANARY"), "{message}");
    }
}

#[test]
fn round_trips_kafka_urls() {
    let url = "kafka://k1:9092,k2:9092/a,b?start=earliest&until=end&lost=skip";
    assert_eq!(url.parse::<Input>().unwrap().to_string(), url);

    for (start, expected_millis) in [
        ("2024-02-29T08:00:00.5+08:00", 1_709_164_800_500),
        ("1970-01-01T00:00:00Z", 0),
        ("0", 0),
        ("1999-01-01T00:00:00Z", 915_148_800_000),
        ("1709164800500", 1_709_164_800_500),
    ] {
        let Ok(Input::Kafka(kafka)) = format!("kafka://k:1/t?start={start}").parse() else {
            panic!("`{start}` was rejected");
        };
        assert_eq!(kafka.start, KafkaStart::Timestamp(expected_millis));
        assert_eq!(kafka.to_string().parse(), Ok(Input::Kafka(kafka)));
    }
}

#[test]
fn rejects_invalid_kafka_urls() {
    for start in ["2027", "202701", "202701310800", "20270131080000", "20270131080000000", "1969-12-31T23:59:59.999Z"] {
        let message = format!("kafka://k:1/t?start={start}").parse::<Input>().unwrap_err().to_string();
        assert_contains_all(&message, &["`2027-01-31T08:00:00+08:00`"]);
    }
    for after_scheme in
        ["k:1", "k:x/t", "k:1/t t", "k:1/t,t", "k:1/t?strat=latest", "k:1/t?start=2024-02-29", "k:1/t?start=1709164800"]
    {
        assert!(format!("kafka://{after_scheme}").parse::<Input>().is_err(), "{after_scheme}");
    }
}

#[test]
fn validates_random_input_idempotently_and_without_panic() {
    #[rustfmt::skip]
    let tokens = [
        "s3", "obs", "hdfs", "kafka", "file", "://", ":", "/", "\\", "@", "${", "}", "$", "?", "=", ",",
        "[", "]", "(", ")", ".", "9", "0", "s", "mb", "P", "T", "订", " ", "abc", "fixed_delay", "-",
    ];
    let mut rng = fastrand::Rng::with_seed(2);
    for _ in 0..3000 {
        let input: String = (0..rng.usize(..8)).map(|_| tokens[rng.usize(..tokens.len())]).collect();
        for setting in SETTINGS {
            if let Ok(canonical) = setting.value_type.validate(&input) {
                let revalidated = setting.value_type.validate(&canonical);
                assert_eq!(revalidated, Ok(canonical), "{}: {input}", setting.name);
            }
        }
        for kind in FieldKind::ALL {
            // Either result is acceptable; the call must not panic.
            let _ = kind.validate_literal(&input);
        }
    }
}

#[test]
fn rejects_server_address_without_scheme() {
    for input in ["k1:9092/counts", "k1:9092,k2:9092/counts", "k1,k2:9092/t", "10.0.0.1:9092", "[::1]:9092/t"] {
        assert_contains_all(&input.parse::<Output>().unwrap_err().to_string(), &["`kafka://`", "`./`"]);
        assert_contains_all(&input.parse::<Input>().unwrap_err().to_string(), &["`kafka://`", "`./`"]);
        assert_contains_all(&input.parse::<StorageLocation>().unwrap_err().to_string(), &["`hdfs://`", "`./`"]);
    }
    for path in ["./k1:9092/counts", "out/k1:9092", "a:b/c", "12:30/x", "C:/9092"] {
        assert_eq!(path.parse(), Ok(Output::Files(StorageLocation::Local(path.into()))));
    }
}
