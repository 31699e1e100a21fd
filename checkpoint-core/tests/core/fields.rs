//! Reading the fields of a `JobConfig`.

use std::collections::BTreeMap;
use std::time::Duration;

use checkpoint_core::{Launch, Size};
use checkpoint_macros::JobConfig;
use serde::Deserialize;

use crate::support::{TestDirectory, assert_contains_all, create_resolver, expect_error, launch_with_profile};

#[derive(Debug, PartialEq, Deserialize)]
enum Level {
    Low,
    VeryHigh,
    Exactly(u8),
}

#[derive(Debug, PartialEq, Deserialize)]
struct Rule {
    max_age: Duration,
    level: Level,
}

#[derive(Debug, PartialEq, JobConfig)]
#[config(crate = "checkpoint_core", check = Self::check_connection_limits)]
struct Database {
    /// The server.
    name: String,
    #[config(default = 1)]
    min_connections: u16,
    #[config(default = 10, range = 1..100)]
    max_connections: u16,
}

impl Database {
    fn check_connection_limits(&self) -> Result<(), &'static str> {
        if self.min_connections <= self.max_connections { Ok(()) } else { Err("the minimum exceeds the maximum") }
    }
}

/// Shows that the kind of a field is determined through a type alias.
type DurationAlias = Duration;

#[derive(Debug, PartialEq, JobConfig)]
#[config(crate = "checkpoint_core")]
struct Config {
    #[config(key = "kafka.topic", check = check_lower_case)]
    topic: String,
    #[config(default = "5s", range = "1s"..="1h")]
    pause: DurationAlias,
    #[config(range = "1m"..)]
    buffer: Option<Size>,
    #[config(default = [80, 443])]
    ports: Vec<u16>,
    #[config(default = "low")]
    level: Level,
    #[config(default)]
    rules: Vec<Rule>,
    #[config(default)]
    labels: BTreeMap<String, String>,
    #[config(default)]
    r#type: bool,
    db: Database,
    replica: Option<Database>,
}

fn check_lower_case(topic: &str) -> Result<(), String> {
    if topic == topic.to_lowercase() { Ok(()) } else { Err(format!("`{topic}` is not lower case")) }
}

fn launch_with_required_fields() -> Launch {
    launch_with_profile("local").flag("kafka.topic", "orders").variable("STREAM_JOB_DB_NAME", "db1")
}

fn resolve_config(launch: &Launch) -> Config {
    create_resolver().resolve(launch).unwrap_or_else(|errors| panic!("{errors}")).1
}

#[test]
fn applies_field_defaults() {
    let config = resolve_config(&launch_with_required_fields());
    assert_eq!(config.pause, Duration::from_secs(5));
    assert_eq!(config.buffer, None);
    assert_eq!(config.ports, [80, 443]);
    assert_eq!(config.level, Level::Low);
    assert_eq!(config.db, Database { name: "db1".into(), min_connections: 1, max_connections: 10 });
    assert_eq!(config.replica, None);
}

#[test]
fn reads_same_config_from_file_flags_and_variables() {
    let directory = TestDirectory::new();
    let config_path = directory.write_file(
        "a.toml",
        "buffer = '2 MiB'\n\
         ports = [0x10, 1_000]\n\
         level = 'very-high'\n\
         type = true\n\
         replica.name = 'db2'\n\
         [labels]\n\
         Team = 'a'\n\
         'app.tier' = 2\n\
         [[rules]]\n\
         max-age = '1d'\n\
         level = { Exactly = 3 }",
    );
    let from_file = resolve_config(&launch_with_required_fields().flag("config", &config_path));
    assert_eq!(from_file.rules, [Rule { max_age: Duration::from_hours(24), level: Level::Exactly(3) }]);
    assert_eq!(from_file.labels, [("Team".into(), "a".into()), ("app.tier".into(), "2".into())].into());
    assert_eq!(from_file.buffer, Some(Size(2 << 20)));
    assert_eq!(from_file.ports, [16, 1000]);
    assert_eq!(from_file.level, Level::VeryHigh);

    let launch = launch_with_required_fields()
        .flag("buffer", "2mb")
        .flag("ports", "16, 1000")
        .variable("STREAM_JOB_LEVEL", "VERY_HIGH")
        .variable("STREAM_JOB_TYPE", "yes")
        .flag("replica.name", "db2")
        .flag("labels.Team", "a")
        .flag("labels.app.tier", "2")
        .flag("rules", "[{ max_age = '24h', level.Exactly = 3 }]");
    assert_eq!(resolve_config(&launch), from_file);
}

#[test]
fn reports_every_missing_field() {
    let launch = launch_with_profile("local").flag("replica.max_connections", "5");
    assert_contains_all(
        &expect_error::<Config>(&create_resolver(), &launch),
        &[
            "`kafka.topic` is not set",
            "`db.name` is not set",
            "(The server)",
            "STREAM_JOB_DB_NAME",
            "`replica.name` is not set",
        ],
    );
}

#[test]
fn rejects_invalid_field_values() {
    for (name, value, expected) in [
        ("pause", "2h", "use a value from 1s to 1h"),
        ("buffer", "1023kb", "of at least 1m"),
        ("db.max_connections", "100", "from 1 to below 100"),
        ("db.min_connections", "11", "invalid `db`: the minimum exceeds the maximum"),
        ("ports", "80,70000", "from 0 to 65535"),
        ("level", "loww", "did you mean `Low`?"),
        ("rules", "[{ max_aeg = '1s' }]", "did you mean `max_age`?"),
        ("db.nmae", "x", "did you mean `db.name`?"),
    ] {
        let launch = launch_with_required_fields().flag(name, value);
        assert_contains_all(&expect_error::<Config>(&create_resolver(), &launch), &[expected]);
    }
    assert_contains_all(
        &expect_error::<Config>(&create_resolver(), &launch_with_profile("local").flag("kafka.topic", "Orders")),
        &["invalid `kafka.topic`: `Orders` is not lower case\n  --> --kafka.topic"],
    );
}

#[test]
fn gets_value_by_setting_name() {
    let (settings, _) = create_resolver().resolve::<Config>(&launch_with_required_fields()).unwrap();
    assert_eq!(settings.get("kafka.topic"), Ok("orders".to_owned()));
    assert_eq!(settings.get("interval"), Ok(Duration::from_secs(10)));
    assert_eq!(settings.get("ports"), Ok(vec![80, 443]));
    assert_eq!(settings.get("buffer"), Ok(None::<Size>));
    let error = settings.get::<String>("kafka.topik").unwrap_err();
    assert_contains_all(&error.to_string(), &["did you mean `kafka.topic`?"]);
}

#[test]
fn rejects_field_with_name_of_built_in_setting() {
    let message = expect_error::<Database>(&create_resolver(), &launch_with_profile("local"));
    assert_contains_all(&message, &["`name` has the name of a built-in"]);
}
