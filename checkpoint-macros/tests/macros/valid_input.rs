//! Checks that every supported syntax compiles and produces the expected settings.

use std::process::ExitCode;
use std::time::Duration;

use stream_job::cli::Program;
use stream_job::prelude::*;
use stream_job::settings::{CheckpointConfigurator, JobSettings, Launch, ProfileResolver, RestartStrategy};

#[derive(JobConfig)]
struct Config {
    input: Input,
    token: Option<Secret>,
    limits: Limits,
}

#[derive(JobConfig)]
struct Limits {
    #[config(default = 100, range = 1..=1000)]
    rate: u32,
}

fn select_profile(profile: &str) -> Launch {
    Launch::default().flag("profile", profile)
}

fn load_settings(function: fn() -> ExitCode, launch: &Launch) -> JobSettings {
    Program::of(function).load(launch).unwrap_or_else(|error| panic!("{error}")).settings
}

fn build_plan(function: fn() -> ExitCode, launch: &Launch) -> Result<(), String> {
    Program::of(function).load(launch).unwrap().plan().map(drop).map_err(|error| error.to_string())
}

#[test]
fn produces_same_settings_as_builder() {
    #[stream_job(
        name = "应用名",
        backend = "hashmap",
        interval = "3 s",
        path = r"C:\tmp\new dir",
        mode = "AT_LEAST_ONCE",
        keep = 1_0u32,
        incremental = false,
        restart = failure_rate(failures = 5, within = "10min", delay = "2min"),
        status.listen = "off",
        kafka(client(linger.ms = 5), for.late-orders.acks = -1),
        "kafka.for.2nd.acks" = "all",
    )]
    fn job(_: &Job) {}

    let checkpoints = CheckpointConfigurator::new().interval(Duration::from_secs(3)).path(r"C:\tmp\new dir");
    let builder = ProfileResolver::new("应用名")
        .checkpoints(checkpoints.mode("at-least-once").keep(10).incremental(false))
        .restart(RestartStrategy::failure_rate(5, Duration::from_secs(600), Duration::from_secs(120)))
        .set("status.listen", "off")
        .set("kafka.client.linger.ms", 5)
        .set("kafka.for.late-orders.acks", -1)
        .set("kafka.for.2nd.acks", "all");
    let expected = Program::new(builder, |_: &Job, _: &()| {}).load(&select_profile("prod")).unwrap().settings;
    let actual = load_settings(job, &select_profile("prod"));
    assert_eq!(actual.raw_values, expected.raw_values);
    assert_eq!(actual.checkpoints, expected.checkpoints);
    assert_eq!(actual.kafka, expected.kafka);
}

#[test]
fn records_source_line_of_each_value() {
    const LINE: u32 = line!();
    #[rustfmt::skip]
    #[stream_job(
        name = "orders",
        interval = "3s",
        restart = none,
        workers = 2,
    )]
    fn job(_: &Job) {}

    let resolved = load_settings(job, &select_profile("local")).resolved;
    for (name, offset) in [("name", 3), ("interval", 4), ("restart", 5), ("workers", 6)] {
        let origin = &resolved.iter().find(|setting| setting.name == name).unwrap().origin;
        assert_eq!((origin.source.as_str(), origin.line), (file!(), Some(LINE + offset)), "{name}");
    }
}

#[test]
fn parses_restart_strategies_like_their_string_form() {
    macro_rules! assert_matches_string_form {
        ($([$($strategy:tt)*])*) => {$({
            #[stream_job(name = "orders", restart = $($strategy)*)]
            fn job(_: &Job) {}
            let string = stringify!($($strategy)*).trim_matches('"');
            assert_eq!(Ok(load_settings(job, &select_profile("local")).restart), string.parse());
        })*};
    }
    assert_matches_string_form! {
        [none]
        [fixed_delay]
        ["fixed_delay(attempts = 2, delay = 5s)"]
        [fixed_delay(attempts = 0, delay = "1500ms", reset_after = "never")]
        [failure_rate(within = "1h")]
        [exponential_delay(initial = "2s", max = "5min")]
        [exponential_delay(multiplier = 2, jitter = 0.5, attempts = 7)]
    }
}

#[test]
fn loads_all_profiles_from_one_file() {
    #[stream_job(name = "orders", profiles = "files/all_profiles.toml")]
    fn job(_: &Job, config: &Config) -> Result<(), String> {
        // The config outlives the function, so a closure can capture it.
        let describe: Box<dyn Fn() -> String + Send + Sync> = Box::new(|| {
            format!("{} {:?} {}", config.input, config.token.as_ref().map(Secret::expose), config.limits.rate)
        });
        Err(describe())
    }

    assert_eq!(build_plan(job, &select_profile("local")).unwrap_err(), "data/words None 100");
    let prod = select_profile("prod").variable("ROOT", "/mnt").variable("TOKEN", "t0ken");
    assert_eq!(build_plan(job, &prod).unwrap_err(), "/data/words Some(\"t0ken\") 500");
    let staging = load_settings(job, &select_profile("staging"));
    assert_eq!(staging.checkpoint_directory().to_string(), "/data/staging/orders-staging");
    assert_eq!(staging.checkpoints.retained_count, 5);
}

#[test]
fn loads_each_profile_from_separate_file() {
    #[stream_job(
        name = "orders",
        limits(rate = 7),
        profiles(local = "tests/macros/files/local.toml", prod = "files/prod.properties")
    )]
    fn job(_: &Job, _: &Config) {}

    assert_eq!(load_settings(job, &select_profile("local")).get("input"), Ok("data/local".to_owned()));
    let prod = load_settings(job, &select_profile("prod"));
    assert_eq!(prod.checkpoints.path.to_string(), "/data/fs");
    assert_eq!(prod.get("limits.rate"), Ok(7));
    assert_eq!(
        prod.warnings,
        ["files/prod.properties:4: `inputt` is not a setting, so it is ignored; did you mean `input`?"]
    );
}

#[test]
fn accepts_any_result_with_displayable_error() {
    type Fallible = std::io::Result<()>;
    #[stream_job(name = "orders")]
    fn aliased(job: &Job) -> Fallible {
        Err(std::io::Error::other(job.settings().job_id.clone()))
    }
    #[stream_job(name = "orders")]
    pub(crate) fn opaque(_: &Job) -> Result<(), impl std::fmt::Display> {
        "1".parse::<u8>().map(drop)
    }
    assert_eq!(build_plan(aliased, &select_profile("local")), Err("orders-local".to_owned()));
    assert_eq!(build_plan(opaque, &select_profile("local")), Ok(()));
}

/// Shadows the names that generated code could use by accident. The fields have the names of generated locals.
#[allow(dead_code, non_camel_case_types)]
mod shadowed_names {
    pub(super) mod facade {
        pub(crate) use stream_job as engine;
    }

    struct Result;
    struct Option;
    struct Some;
    struct None;
    struct Ok;
    struct Default;
    mod std {}
    mod core {}
    mod stream_job {}

    #[derive(facade::engine::JobConfig)]
    #[config(crate = "facade::engine")]
    pub(super) struct Config {
        #[config(default = 3, range = 1..5)]
        reader: u8,
        #[config(default)]
        value: bool,
    }

    #[facade::engine::stream_job(
        crate = "facade::engine",
        name = "orders",
        reader = 4,
        restart = fixed_delay(reset_after = "1h"),
    )]
    pub(super) fn job(_: &facade::engine::Job, _: &Config) {}
}

#[test]
fn expands_with_reexported_crate_and_shadowed_names() {
    assert_eq!(load_settings(shadowed_names::job, &select_profile("local")).get("reader"), Ok(4));
}

#[test]
fn expands_inside_declarative_macro() {
    macro_rules! declare_job {
        ($function:ident, $name:literal, $interval:expr, $config:ty) => {
            #[stream_job(name = $name, interval = $interval, input = "words")]
            fn $function(_: &Job, _: $config) {}
        };
    }
    declare_job!(config, "orders", "2s", &Config);
    assert_eq!(load_settings(config, &select_profile("local")).checkpoints.interval, Duration::from_secs(2));
}
