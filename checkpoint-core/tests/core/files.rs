//! Reading settings files.

use checkpoint_core::{JobSettings, Launch};

use crate::support::{
    TestDirectory, assert_contains_all, create_resolver, expect_error, launch_with_profile, resolve_settings,
};

/// Resolves the profile `prod` with a file that is passed to `flag`.
fn resolve_with_file(flag: &str, file_name: &str, contents: impl AsRef<[u8]>) -> JobSettings {
    let directory = TestDirectory::new();
    let launch = launch_with_profile("prod").flag(flag, &directory.write_file(file_name, contents));
    resolve_settings(&create_resolver(), &launch)
}

fn resolve_with_properties(contents: impl AsRef<[u8]>) -> JobSettings {
    resolve_with_file("config", "a.properties", contents)
}

fn launch_with_config(profile: &str, config_path: &str) -> Launch {
    launch_with_profile(profile).flag("config", config_path)
}

#[test]
fn reads_samples_identically_with_bom_and_crlf() {
    for (flag, file_name, contents) in [
        ("config", "job.toml", include_str!("../samples/job.toml")),
        ("config", "job.properties", include_str!("../samples/job.properties")),
        #[cfg(feature = "flink-files")]
        ("flink-conf", "flink-conf.yaml", include_str!("../samples/flink-conf.yaml")),
        #[cfg(feature = "flink-files")]
        ("flink-conf", "config.yaml", include_str!("../samples/config.yaml")),
    ] {
        let settings = resolve_with_file(flag, file_name, contents);
        let policy = &settings.checkpoints;
        assert_eq!(policy.path.to_string(), "/data/订单/checkpoints", "{file_name}");
        assert_eq!(policy.interval.as_secs(), 30, "{file_name}");
        assert_eq!(policy.retained_count, 5, "{file_name}");
        assert!(!policy.incremental, "{file_name}");
        assert_eq!(policy.mode.to_string(), "at-least-once");
        assert_eq!(Ok(settings.restart), "fixed_delay(attempts = 4, delay = 20s)".parse());

        // Remove the leading comment, so that the byte-order mark directly precedes a key.
        let (_, without_comment) = contents.split_once('\n').unwrap();
        let windows_contents = format!("\u{feff}{}", without_comment.replace('\n', "  \r\n"));
        assert_eq!(resolve_with_file(flag, file_name, windows_contents).raw_values, settings.raw_values, "{file_name}");
    }
}

#[test]
fn parses_properties_with_java_syntax() {
    let settings = resolve_with_properties(
        "! note\n  Name \\u5e94\\u7528\\ud83d\\ude00\npath : /data/\\\n    jobs\nkeep=1\nkeep＝2\nobs.ak=\nport=80",
    );
    assert_eq!(settings.name, "应用😀");
    assert_eq!(settings.checkpoints.retained_count, 2);
    assert_eq!(settings.checkpoints.path.to_string(), "/data/jobs");
    assert_eq!(settings.stores.obs.access_key, None);
    assert_eq!(settings.warnings, [] as [&str; 0]);
}

#[test]
fn rejects_invalid_utf8_only_in_used_values() {
    assert_eq!(resolve_with_properties(b"# \xb6\xa9\ntitle=\xb5\xa5\npath=/data").checkpoints.retained_count, 3);

    let directory = TestDirectory::new();
    let gbk_value: &[u8] = b"path=/\xb6\xa9";
    let utf16_file: &[u8] = b"\xff\xfek\0e\0e\0p\0";
    for contents in [gbk_value, utf16_file] {
        let launch = launch_with_config("prod", &directory.write_file("a.properties", contents));
        assert_contains_all(&expect_error::<()>(&create_resolver(), &launch), &["as UTF-8"]);
    }
}

#[test]
fn reports_misspelled_key_with_line_number_and_suggestion() {
    let directory = TestDirectory::new();
    for (contents, line_number, suggestion) in [
        ("[local]\n\nintervall = '3s'", 3, "interval"),
        ("[prod]\nkeeep = 1", 2, "keep"),
        ("[rocksbd]\nmemory = '1gb'", 2, "rocksdb.memory"),
        ("parallelism = 2", 1, "workers"),
        ("execution.checkpointing.timeout = '1min'", 1, "timeout"),
    ] {
        let launch = launch_with_config("local", &directory.write_file("site.toml", contents));
        let message = expect_error::<()>(&create_resolver(), &launch);
        assert_contains_all(&message, &[&format!("site.toml:{line_number}"), &format!("did you mean `{suggestion}`?")]);
    }
    let warnings = resolve_with_properties("path=/data\nintervall=3s").warnings.concat();
    assert_contains_all(&warnings, &["a.properties:2", "did you mean `interval`?"]);
}

#[test]
fn resolves_java_path_to_bucket_of_obs_endpoint() {
    let directory = TestDirectory::new();
    let contents = "obs.endpoint=https://my-bucket.obs.cn-north-4.myhuaweicloud.com\n\
                    fs.checkpoint.path=/jobs/fs\n\
                    rocksdb.checkpoint.path=jobs/rocks";
    directory.write_file("config.properties", contents);
    directory.write_file("localConfig.properties", contents);
    let resolver = create_resolver();
    let prod = launch_with_config("prod", directory.path());

    let resolve_path = |launch: &Launch| resolve_settings(&resolver, launch).checkpoints.path.to_string();
    assert_eq!(resolve_path(&prod), "obs://my-bucket/jobs/fs");
    assert_eq!(resolve_path(&prod.clone().flag("backend", "rocksdb")), "obs://my-bucket/jobs/rocks");
    assert_eq!(resolve_path(&launch_with_config("local", directory.path())), "/jobs/fs");
    assert_eq!(resolve_path(&prod.clone().flag("path", "/explicit")), "/explicit");

    let endpoint = resolve_settings(&resolver, &prod).stores.obs.endpoint.unwrap();
    assert_eq!(endpoint, "https://obs.cn-north-4.myhuaweicloud.com");

    let without_profile = Launch::default().flag("config", directory.path());
    assert_contains_all(&expect_error::<()>(&resolver, &without_profile), &["no profile is chosen"]);

    let without_bucket = prod.flag("obs.endpoint", "obs.cn-north-4.myhuaweicloud.com");
    let message = expect_error::<()>(&resolver, &without_bucket);
    assert_contains_all(&message, &["config.properties:2", "`obs://BUCKET/jobs/fs`"]);
}

#[test]
fn rejects_unsupported_or_missing_config_file() {
    let directory = TestDirectory::new();
    for (profile, config_path, expected) in [
        ("local", directory.write_file("job.json", "").as_str(), "neither a `.toml` nor a `.properties`"),
        ("prod", directory.path(), "has no file for the profile `prod`"),
        ("local", "absent.toml", "cannot read `absent.toml`"),
    ] {
        let message = expect_error::<()>(&create_resolver(), &launch_with_config(profile, config_path));
        assert_contains_all(&message, &[expected]);
    }
}

#[test]
fn reports_no_missing_values_after_syntax_error() {
    let directory = TestDirectory::new();
    let launch = launch_with_config("prod", &directory.write_file("a.toml", "path = /data"));
    assert_eq!(create_resolver().resolve::<()>(&launch).unwrap_err().0.len(), 1);
}

#[test]
fn warns_about_blank_setting_in_properties_file() {
    let settings = resolve_with_properties("path=/data\ninterval=");
    assert_eq!(settings.checkpoints.interval.as_secs(), 10);
    assert_contains_all(&settings.warnings.concat(), &["a.properties:2: `interval` is not applied"]);
}

#[test]
fn reports_table_with_misspelled_profile_name() {
    let directory = TestDirectory::new();
    let resolver = create_resolver().set("path", "/data").set_in("staging", "keep", 1);
    let create_launch =
        |profile: &str, contents: &str| launch_with_config(profile, &directory.write_file("site.toml", contents));

    for (profile, table) in [("prod", "prdo"), ("prod", "production"), ("local", "locl"), ("staging", "stagign")] {
        let message = expect_error::<()>(&resolver, &create_launch(profile, &format!("[{table}]\nkeep = 7")));
        assert_contains_all(&message, &["site.toml:2", &format!("did you mean `[{profile}]`?")]);
    }
    for (profile, contents) in [("local", "[prdo]\nkeep = 7"), ("prod", "[prod]\n[prdo]\nkeep = 7")] {
        let warnings = resolve_settings(&resolver, &create_launch(profile, contents)).warnings.concat();
        assert_contains_all(&warnings, &["did you mean `[prod]`?"]);
    }

    let settings = resolve_settings(&resolver, &create_launch("prod-eu", "[prod-eu]\nkeep = 7\n[prod-us]\nkeep = 8"));
    assert_eq!(settings.checkpoints.retained_count, 7);
    assert_eq!(settings.warnings, [] as [&str; 0]);
}

#[test]
fn warns_about_flink_keys_in_properties_file() {
    for (flink_key, suggestion) in [
        ("execution.checkpointing.interval", "interval"),
        ("state.backend", "backend"),
        ("restart-strategy.fixed-delay.attempts", "restart"),
    ] {
        let warnings = resolve_with_properties(format!("path=/data\n{flink_key}=1")).warnings.concat();
        assert_contains_all(&warnings, &["a.properties:2", flink_key, &format!("did you mean `{suggestion}`?")]);
    }
}

#[test]
fn reports_java_path_that_is_only_set_for_other_backend() {
    let directory = TestDirectory::new();
    let resolver = create_resolver();
    for (backend, other_backend) in [("fs", "rocksdb"), ("rocksdb", "fs")] {
        let contents = format!("backend={backend}\n{other_backend}.checkpoint.path=/data");
        let config_path = directory.write_file("a.properties", contents);
        let expected = [&format!("a.properties:2: `{other_backend}.checkpoint.path` is not applied"), "whose key is"];
        let warnings = resolve_settings(&resolver, &launch_with_config("local", &config_path)).warnings.concat();
        assert_contains_all(&warnings, &expected);
        assert_contains_all(&expect_error::<()>(&resolver, &launch_with_config("prod", &config_path)), &expected);
    }
}

#[test]
fn requires_scheme_in_java_path_if_endpoint_is_from_environment() {
    let directory = TestDirectory::new();
    let create_launch = |profile: &str, path: &str| {
        let config_path = directory.write_file("a.properties", format!("fs.checkpoint.path={path}"));
        launch_with_config(profile, &config_path).variable("OBS_ENDPOINT", "b-1.obs.region.example.invalid")
    };
    let message = expect_error::<()>(&create_resolver(), &create_launch("prod", "/jobs/ck"));
    assert_contains_all(&message, &["OBS_ENDPOINT", "`obs://BUCKET/jobs/ck`", "`file:///jobs/ck`"]);
    for (profile, path) in [("prod", "file:///jobs/ck"), ("local", "/jobs/ck")] {
        let settings = resolve_settings(&create_resolver(), &create_launch(profile, path));
        assert_eq!(settings.checkpoints.path.to_string(), "/jobs/ck");
    }
}
