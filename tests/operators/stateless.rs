//! The stateless operators.

use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};

use stream_job::prelude::*;
use stream_job::testing::TestJob;

/// Exceeds the size of one batch.
const RECORD_COUNT: i64 = 1500;

/// Adds the source `name`. Each number is its own timestamp.
fn add_number_source(job: &Job, name: &str) -> Stream<i64> {
    job.test_source(name)
        .assign_timestamps_and_watermarks(|number| *number, WatermarkStrategy::for_monotonous_timestamps())
}

/// Asserts that `operator` emits the records that `model` returns for each input, with the timestamp of that input.
#[track_caller]
fn assert_matches_model(operator: impl Fn(Stream<i64>) -> Stream<i64> + 'static, model: fn(i64) -> Vec<i64>) {
    let mut harness = TestJob::new(move |job| operator(add_number_source(job, "in")).test_sink("out")).start();
    let expected = (0..RECORD_COUNT).flat_map(|time| model(time).into_iter().map(move |record| (time, record)));
    assert_eq!(harness.feed("in", 0..RECORD_COUNT).timed_output::<i64>("out"), expected.collect::<Vec<_>>());
}

#[test]
fn preserves_record_order_and_timestamps() {
    let keep_every_third = |number: i64| if number % 3 == 1 { vec![number] } else { Vec::new() };
    assert_matches_model(|numbers| numbers.map(|number| -number), |number| vec![-number]);
    assert_matches_model(|numbers| numbers.filter(|number| number % 3 == 1), keep_every_third);
    assert_matches_model(|numbers| numbers.filter_map(|number| (number % 3 == 1).then_some(number)), keep_every_third);
    assert_matches_model(
        |numbers| numbers.flat_map(|number, out| out.extend(0..number % 4)),
        |number| (0..number % 4).collect(),
    );
}

#[test]
fn inspect_visits_every_record_without_modifying_it() {
    let sum = Arc::new(AtomicI64::new(0));
    let shared_sum = Arc::clone(&sum);
    let add_to_sum = move |number: &i64| {
        shared_sum.fetch_add(*number, Ordering::Relaxed);
    };
    assert_matches_model(move |numbers| numbers.inspect(add_to_sum.clone()), |number| vec![number]);
    assert_eq!(sum.load(Ordering::Relaxed), (0..RECORD_COUNT).sum::<i64>());
}

#[test]
fn fork_sends_every_record_to_both_branches() {
    let job = TestJob::new(|job| {
        let (left, right) = add_number_source(job, "in").fork();
        left.filter(|number| *number > 1).test_sink("left");
        right.test_sink("right");
    });
    let mut harness = job.start();
    assert_eq!(harness.feed("in", [1i64, 2]).timed_output::<i64>("left"), [(2, 2)]);
    assert_eq!(harness.timed_output::<i64>("right"), [(1, 1), (2, 2)]);
}

#[test]
fn union_across_stages_forwards_all_records_and_minimum_watermark() {
    let job = TestJob::new(|job| {
        let shuffled = add_number_source(job, "shuffled")
            .key_by(|number| *number)
            .reduce("identity", |_, number| number)
            .rebalance();
        let process = add_number_source(job, "direct").union(shuffled).key_by(|_| ()).process("wait");
        process
            .on_timer(|timer, _, out| out.push(timer.time))
            .process_element(|number, ctx, _| {
                assert_eq!(ctx.timestamp(), Some(number));
                ctx.register_event_time_timer(number);
            })
            .test_sink("out");
    });
    for worker_count in [1, 3] {
        let mut harness = job.clone().workers(worker_count).start();
        harness.feed("direct", (0..RECORD_COUNT).step_by(2)).feed("shuffled", (1..100i64).step_by(2));
        assert_eq!(harness.output::<i64>("out"), (0..99).collect::<Vec<_>>());
        harness.feed("shuffled", (101..RECORD_COUNT).step_by(2)).end_input();
        assert_eq!(harness.output::<i64>("out"), (0..RECORD_COUNT).collect::<Vec<_>>());
    }
}

#[test]
fn union_rejects_timestamps_on_only_one_input() {
    let job = TestJob::new(|job| add_number_source(job, "timed").union(job.test_source("untimed")).test_sink("out"));
    assert!(job.try_start().err().unwrap().to_string().contains("one side of a `union` has timestamps"));
}

#[test]
fn rebalance_distributes_records_round_robin() {
    let mut harness = TestJob::new(|job| add_number_source(job, "in").rebalance().test_sink("out")).workers(3).start();
    // The harness runs the workers sequentially, so the output is grouped by worker.
    let expected = [2, 5, 0, 3, 1, 4].map(|number| (number, number));
    assert_eq!(harness.feed("in", 0..6i64).timed_output::<i64>("out"), expected);
}
