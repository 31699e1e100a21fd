//! Reading, masking and rejecting secrets. A value that contains `CANARY` must never appear in any output.

use std::collections::HashMap;

use checkpoint_core::options::SETTINGS;
use checkpoint_core::{Redactor, Secret, key};
use checkpoint_macros::JobConfig;

use crate::support::{
    TestDirectory, assert_contains_all, create_resolver, expect_error, find_resolved, launch_with_profile,
    resolve_settings,
};

#[derive(Debug, JobConfig)]
#[config(crate = "checkpoint_core")]
struct Login {
    user: String,
    password: Secret,
}

#[derive(Debug, JobConfig)]
#[config(crate = "checkpoint_core")]
struct Config {
    token: Option<Secret>,
    database: Option<String>,
    login: Option<Login>,
    keys: Option<HashMap<String, Secret>>,
    #[config(default)]
    pins: Vec<Secret>,
}

#[test]
fn preserves_special_characters_from_every_source() {
    const SECRET: &str = "a/b+c=d@e#f";
    let directory = TestDirectory::new();
    let file_reference = format!("${{file:{}}}", directory.write_file("sk", format!("{SECRET}\r\n")));
    let properties_path = directory.write_file("a.properties", format!("obs.sk = {SECRET} "));
    let toml_path = directory.write_file("a.toml", format!("obs.sk = '{SECRET}'"));
    for launch in [
        launch_with_profile("local").variable("STREAM_JOB_OBS_SK", SECRET),
        launch_with_profile("local").variable("OBS_SECRET_ACCESS_KEY", SECRET),
        launch_with_profile("local").variable("SK", SECRET).flag("obs.sk", "${SK}"),
        launch_with_profile("local").flag("obs.sk", &file_reference),
        launch_with_profile("local").flag("config", &properties_path),
        launch_with_profile("local").flag("config", &toml_path),
    ] {
        let settings = resolve_settings(&create_resolver(), &launch);
        assert_eq!(settings.stores.obs.secret_key.as_ref().unwrap().expose(), SECRET);
        assert_eq!(settings.redact("?k=a%2Fb%2Bc%3Dd%40e%23f or a/b+c=d@e#f"), "?k=****** or ******");
    }
}

#[test]
fn masks_secrets_in_resolved_settings_and_debug_output() {
    let launch = launch_with_profile("local")
        .variable("STREAM_JOB_TOKEN", "Bearer ${TOKEN}")
        .variable("TOKEN", "CANARY1")
        .variable("STREAM_JOB_DATABASE", "mysql://app:${PASSWORD}@db:3306/orders")
        .variable("PASSWORD", "12/CANARY2")
        .variable("STREAM_JOB_LOGIN_PASSWORD", "CANARY3")
        .variable("STREAM_JOB_KAFKA_CLIENT_SASL_PASSWORD", "CANARY4")
        .variable("AWS_SECRET_ACCESS_KEY", "CANARY5")
        .flag("login.user", "app");
    let (settings, config) = create_resolver().resolve::<Config>(&launch).unwrap();
    let login = config.login.unwrap();
    assert_eq!(config.token.unwrap().expose(), "Bearer CANARY1");
    assert_eq!(config.database.unwrap(), "mysql://app:12/CANARY2@db:3306/orders");
    assert_eq!(login.user, "app");
    assert_eq!(login.password.expose(), "CANARY3");

    assert_eq!(find_resolved(&settings, "database").value, "mysql://app:******@db:3306/orders");
    let output = format!("{settings:?} {login:?} {}", settings.redact("CANARY1 12/CANARY2 CANARY3 CANARY4 CANARY5"));
    assert!(!output.contains("CANARY"), "{output}");
}

#[test]
fn masks_every_built_in_credential() {
    let names = ["obs.ak", "obs.sk", "obs.token", "s3.access_key", "s3.secret_key", "s3.token", "cluster.secret"];
    let secret_settings = SETTINGS.iter().filter(|setting| setting.value_type.is_secret());
    assert_eq!(secret_settings.map(|setting| setting.name).collect::<Vec<_>>(), names);
    for name in names {
        let launch = launch_with_profile("local").variable(&key::to_variable_name(name), "CANARY-0123456789");
        let settings = resolve_settings(&create_resolver(), &launch);
        assert_eq!(find_resolved(&settings, name).value, "******");
        assert_eq!(settings.redact("CANARY-0123456789"), "******", "{name}");
    }
}

#[test]
fn rejects_literal_secret_in_flag() {
    for (name, value) in [
        ("obs.sk", "CANARY"),
        ("token", "CANARY"),
        ("kafka.for.a.ssl.key.password", "CANARY"),
        ("database", "mysql://app:CANARY@db/x"),
        ("database", "jdbc:mysql://db/x?user=app&password=CANARY"),
        ("login.password", "CANARY"),
        ("keys", "{ a = 'CANARY' }"),
    ] {
        let message = expect_error::<Config>(&create_resolver(), &launch_with_profile("local").flag(name, value));
        assert!(message.contains("no flag takes a secret") && !message.contains("CANARY"), "{message}");
    }
}

#[test]
fn omits_malformed_line_from_error_message() {
    let directory = TestDirectory::new();
    for (flag, file_name, contents) in [
        ("config", "a.toml", "obs.sk = CANARY"),
        ("config", "b.toml", "obs.sk = \"CANARY"),
        ("config", "c.toml", "obs.sk CANARY = 1"),
        ("config", "d.toml", "obs.skk = 'CANARY'"),
        ("config", "e.properties", r"obs.sk=CANARY\uZZZZ"),
        ("config", "f.properties", "obs.sk=${CANARY_x}"),
        #[cfg(feature = "flink-files")]
        ("flink-conf", "config.yaml", "s3.secret-key: \"CANARY"),
    ] {
        let launch = launch_with_profile("local").flag(flag, &directory.write_file(file_name, contents));
        let message = expect_error::<()>(&create_resolver(), &launch);
        assert!(message.contains(&format!("{file_name}:")) && !message.contains("CANARY"), "{message}");
    }
}

#[test]
fn accepts_secret_in_profile_only_as_reference() {
    let with_literal = create_resolver().set_in("prod", "s3.secret_key", "CANARY").set("path", "/data");
    assert_contains_all(&with_literal.verify()[0].to_string(), &["readable in the binary", "`--config`"]);

    let with_reference = create_resolver().set_in("prod", "s3.secret_key", "${KEY}").set("path", "/data");
    assert_contains_all(&expect_error::<()>(&with_reference, &launch_with_profile("prod")), &["`KEY` is not set"]);
}

#[test]
fn ignores_session_token_variable_if_another_layer_sets_access_key() {
    let launch = launch_with_profile("local")
        .variable("AWS_ACCESS_KEY_ID", "ambient-id")
        .variable("AWS_SESSION_TOKEN", "ambient-token");
    assert!(resolve_settings(&create_resolver(), &launch).stores.s3.token.is_some());

    let with_explicit_key = launch.variable("STREAM_JOB_S3_ACCESS_KEY", "explicit-id");
    assert!(resolve_settings(&create_resolver(), &with_explicit_key).stores.s3.token.is_none());
}

#[test]
fn masks_overlapping_and_escaped_secrets() {
    let mut redactor = Redactor::default();
    for secret in ["abcd", "cdef", "", "line\nbreak"] {
        redactor.add_secret(secret);
    }
    assert_eq!(redactor.redact(r"1abcdef2 line\nbreak"), "1******2 ******");
}

#[test]
fn rejects_literal_element_of_secret_collection_in_profile() {
    let launch = launch_with_profile("local").variable("VALUE", "app");
    for contents in [
        "[local]\nkeys = { a = '${VALUE}', b = 'CANARY' }",
        "[default]\nkeys.b = 'CANARY'",
        "[local]\nkeys = \"{ a = '${VALUE}', b = 'CANARY' }\"",
        "[local]\npins = ['${VALUE}', 'CANARY']",
    ] {
        let message = expect_error::<Config>(&create_resolver().profiles("job.toml", contents), &launch);
        assert_eq!(message.matches("readable in the binary").count(), 1, "{message}");
        assert!(!message.contains("CANARY"), "{message}");
    }

    let only_references = "[local]\nkeys = { a = '${VALUE}' }\npins = ['${VALUE}']";
    let (_, config) = create_resolver().profiles("job.toml", only_references).resolve::<Config>(&launch).unwrap();
    assert_eq!(config.keys.unwrap()["a"].expose(), "app");
    assert_eq!(config.pins[0].expose(), "app");
}

#[test]
fn treats_password_of_every_url_as_secret() {
    let resolver = create_resolver();
    for value in [
        "https://a/b,https://u:CANARY@h/",
        "https://a https://u:CANARY@h/",
        "https://u:CANARY@a/,https://v:${OTHER}@b/",
        "https://u:${OTHER}@a/;jdbc:mysql://v:CANARY@b/",
        "['https://a/?pwd=CANARY','https://b/']",
        "mysql://u:${OTHER}@db/x?sslpassword=CANARY",
        "jdbc:sqlserver://db;PWD=CANARY;a=b",
        "mysql://db/x?passwd=CANARY",
    ] {
        let launch = launch_with_profile("local").variable("OTHER", "other");
        let message = expect_error::<Config>(&resolver, &launch.clone().flag("database", value));
        assert_contains_all(&message, &["no flag takes a secret"]);
        let (settings, _) = resolver.resolve::<Config>(&launch.variable("STREAM_JOB_DATABASE", value)).unwrap();
        assert_eq!(settings.redact("CANARY"), "******", "{value}");
    }

    let launch = launch_with_profile("local").variable("STREAM_JOB_DATABASE", "mysql://u:a://b@db/x");
    let (settings, _) = resolver.resolve::<Config>(&launch).unwrap();
    assert_eq!(find_resolved(&settings, "database").value, "mysql://u:******@db/x");
}
