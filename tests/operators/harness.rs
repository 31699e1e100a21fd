//! Tests of the test harness.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use stream_job::ErrorKind;
use stream_job::prelude::*;
use stream_job::testing::TestJob;

use crate::support::{BACKENDS, inject_random_restart};

#[derive(JobConfig)]
struct Config {
    input: Input,
    output: Output,
    #[config(default = ",")]
    separator: String,
}

#[stream_job(name = "word-count", interval = "3s")]
fn word_count(job: &Job, config: &Config) {
    job.source("lines", &config.input, Lines)
        .flat_map(|line, out| out.extend(line.split(config.separator.as_str()).map(Text::from)))
        .key_by(|word| word.clone())
        .fold("counts", |count: &mut u64, _word| *count += 1)
        .sink("totals", &config.output, Csv);
}

/// Builds a job that keeps the running sum of each key in the state `state_name`.
fn build_sum_job(state_name: &'static str) -> TestJob {
    TestJob::new(move |job| {
        job.test_source::<(u64, u64)>("numbers")
            .key_by(|(key, _)| *key)
            .fold(state_name, |sum: &mut u64, (_, number)| *sum += number)
            .test_sink("out");
    })
}

#[test]
fn runs_annotated_job_with_given_settings() {
    let mut harness = TestJob::of(word_count).set("separator", ";").start();
    harness.feed_lines("lines", ["a;b,c", "a"]);
    assert_eq!(harness.lines("totals"), ["a,1", "\"b,c\",1", "a,2"]);
    assert_eq!(harness.new_output::<(Text, u64)>("totals").len(), 3);
    harness.feed_lines("lines", ["a"]);
    assert_eq!(harness.new_output::<(Text, u64)>("totals"), [("a".into(), 3)]);
    assert_eq!(harness.state("counts", "a"), Some(3));
    assert_eq!(harness.state::<u64>("counts", "z"), None);
    assert_eq!(harness.state_keys::<String>("counts"), ["a", "b,c"]);
}

#[test]
fn does_not_access_configured_input_output_or_checkpoint_path() {
    let directory = tempfile::tempdir().unwrap();
    std::fs::write(directory.path().join("in"), "real\n").unwrap();
    let [input, output, path] = ["in", "out", "checkpoints"].map(|name| directory.path().join(name));
    let mut harness = TestJob::of(word_count).set("input", input).set("output", output).set("path", path).start();
    harness.feed_lines("lines", ["fed"]).checkpoint().restore().end_input();
    assert_eq!(harness.lines("totals"), ["fed,1"]);
    assert_eq!(std::fs::read_dir(directory.path()).unwrap().count(), 1);
}

#[test]
fn discards_uncommitted_output_on_crash_and_replays_input_on_restore() {
    for backend in BACKENDS {
        let mut harness = build_sum_job("sums").backend(*backend).start();
        harness.feed("numbers", [(1u64, 5u64)]).checkpoint().feed("numbers", [(1u64, 2u64)]);
        assert_eq!(harness.committed_output::<(u64, u64)>("out"), [(1, 5)]);
        assert_eq!(harness.crash().output::<(u64, u64)>("out"), [(1, 5)]);
        assert_eq!(harness.restore().output::<(u64, u64)>("out"), [(1, 5), (1, 7)]);
        assert_eq!(harness.checkpoint().restore().state("sums", 1), Some(7));
        assert_eq!(harness.state_size(), 1);
    }
}

#[test]
fn duplicates_output_on_restore_in_at_least_once_mode() {
    let mut harness = build_sum_job("sums").set("mode", "at-least-once").start();
    harness.feed("numbers", [(1u64, 5u64)]).restore();
    assert_eq!(harness.output::<(u64, u64)>("out"), [(1, 5), (1, 5)]);
}

#[test]
fn resumes_in_later_run_after_end_of_input() {
    let mut harness = build_sum_job("sums").start();
    harness.feed("numbers", [(1u64, 5u64)]).end_input().restore().feed("numbers", [(1u64, 1u64)]).end_input();
    assert_eq!(harness.committed_output::<(u64, u64)>("out"), [(1, 5), (1, 6)]);
}

#[test]
fn preserves_sums_across_restarts_and_rescaling() {
    for seed in 0..5 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let mut harness = build_sum_job("sums").start();
        let mut totals = BTreeMap::new();
        let mut expected = Vec::new();
        for _ in 0..30 {
            let numbers: Vec<_> = (0..rng.usize(..20)).map(|_| (rng.u64(..30), rng.u64(..9))).collect();
            for &(key, number) in &numbers {
                expected.push((key, *totals.entry(key).and_modify(|sum| *sum += number).or_insert(number)));
            }
            inject_random_restart(harness.feed("numbers", numbers), &mut rng);
        }
        expected.sort_unstable();
        assert_eq!(harness.sorted_output::<(u64, u64)>("out"), expected, "seed {seed}");
        assert_eq!(harness.state_keys::<u64>("sums"), totals.into_keys().collect::<Vec<_>>(), "seed {seed}");
    }
}

#[test]
fn rejects_build_that_would_lose_state_and_restores_previous_build() {
    let mut harness = build_sum_job("sums").start();
    harness.feed("numbers", [(1u64, 5u64)]).checkpoint();
    let error = harness.fails(|harness| harness.restore_with(|_| build_sum_job("renamed")));
    assert!(error.to_string().contains("the state of `sums`"), "{error}");
    assert_eq!(harness.restore_with(|_| build_sum_job("sums")).state("sums", 1), Some(5));
}

#[test]
fn decodes_raw_lines_with_header_and_line_numbers() {
    #[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
    struct Order {
        id: u32,
        amount: i64,
    }
    let job = TestJob::new(|job| {
        job.source::<Order>("orders", &"orders.csv".parse().unwrap(), Csv)
            .assign_timestamps_and_watermarks(|order| order.amount, WatermarkStrategy::for_monotonous_timestamps())
            .map(|order| order.id)
            .test_sink("ids");
    });
    let mut harness = job.workers(2).start();
    harness.feed_lines("orders", ["amount,id", "10,1"]).feed("orders", [Order { id: 2, amount: 20 }]);
    harness.feed_lines("orders", ["30,3"]).advance_clock(Duration::from_secs(1));
    assert_eq!(harness.timed_output::<u32>("ids"), [(10, 1), (20, 2), (30, 3)]);
    let error = harness.fails(|harness| harness.feed_lines("orders", ["many,4"]));
    assert_eq!(error.kind(), ErrorKind::Input);
    assert!(error.to_string().contains("line 4"), "{error}");
}

#[test]
fn rejects_type_that_fails_serialization_round_trip_with_one_worker() {
    #[derive(Clone, Serialize, Deserialize)]
    struct OneWay {
        #[serde(skip_serializing)]
        id: u8,
    }
    let job = TestJob::new(|job| {
        job.test_source("in").key_by(|record: &OneWay| record.id).reduce("last", |_, last| last).test_sink("out");
    });
    let error = job.start().fails(|harness| harness.feed("in", [OneWay { id: 1 }]));
    assert!(error.to_string().contains("OneWay)` cannot be sent to another process"), "{error}");
}

#[test]
fn reports_panic_as_job_failure() {
    let job = TestJob::new(|job| job.test_source("in").map(|number: i32| 1 / number).test_sink("out"));
    assert!(job.start().fails(|harness| harness.feed("in", [0])).to_string().contains("divide by zero"));
}

#[test]
fn rejects_unknown_setting_at_startup() {
    let error = TestJob::of(word_count).set("seperator", ";").try_start().err().unwrap();
    assert!(error.to_string().contains("separator"), "{error}");
}

#[test]
#[should_panic(expected = "its records are `(u64, u64)`, not `(i32, i32)`")]
fn panics_if_fed_records_of_wrong_type() {
    build_sum_job("sums").start().feed("numbers", [(1, 1)]);
}

#[test]
#[should_panic(expected = "the job has no sink `oot`; it has `out`")]
fn lists_valid_names_for_unknown_sink() {
    build_sum_job("sums").start().lines("oot");
}
