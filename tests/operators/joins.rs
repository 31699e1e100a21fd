//! The interval join and connected streams.

use stream_job::prelude::*;
use stream_job::testing::TestJob;
use stream_job::window::Side;

use crate::support::{
    inject_random_low_memory_restart, pad_number, parse_padded, randomize_low_memory_settings, sort_by_key,
};

/// A key, a timestamp and a number.
type Event = (u8, i64, u32);

/// Adds the source `name` of [`Event`]s, pads their numbers, and partitions them by key.
fn add_keyed_source(job: &Job, name: &str) -> KeyedStream<u8, (u8, i64, String)> {
    job.test_source::<Event>(name)
        .assign_timestamps_and_watermarks(|event| event.1, WatermarkStrategy::for_monotonous_timestamps())
        .map(|(key, time, number)| (key, time, pad_number(number)))
        .key_by(|event| event.0)
}

#[derive(Clone, Copy)]
struct JoinBounds {
    lower: i64,
    upper: i64,
    is_lower_exclusive: bool,
    is_upper_exclusive: bool,
}

fn build_interval_join_job(bounds: JoinBounds) -> TestJob {
    let job = TestJob::new(move |job| {
        let join = add_keyed_source(job, "left").interval_join(add_keyed_source(job, "right"));
        let join = join.between(bounds.lower, bounds.upper);
        let join = if bounds.is_lower_exclusive { join.lower_bound_exclusive() } else { join };
        let join = if bounds.is_upper_exclusive { join.upper_bound_exclusive() } else { join };
        let (join, late_events) = join.side_output_late_data();
        late_events.map(|(Side::Left(event) | Side::Right(event))| parse_padded(&event.2)).test_sink("late");
        join.process("join", |left, right, out| out.push((parse_padded(&left.2), parse_padded(&right.2))))
            .test_sink("pairs");
    });
    job.manual_watermarks()
}

#[test]
fn interval_join_matches_model_across_restarts() {
    for seed in 0..10 {
        let rng = &mut fastrand::Rng::with_seed(seed);
        let lower = rng.i64(-8..5);
        let is_lower_exclusive = rng.bool();
        let is_upper_exclusive = rng.bool();
        let upper = lower + rng.i64(0..9);
        let job = build_interval_join_job(JoinBounds { lower, upper, is_lower_exclusive, is_upper_exclusive });
        let mut harness = randomize_low_memory_settings(&job, rng).start();
        let inclusive_lower = lower + i64::from(is_lower_exclusive);
        let inclusive_upper = upper - i64::from(is_upper_exclusive);
        let mut buffers = [Vec::<Event>::new(), Vec::new()];
        let mut expected_pairs = Vec::new();
        let mut expected_late = Vec::new();
        // With one key and a high out-of-orderness, a buffer spans several pages.
        let (key_count, out_of_orderness) = if seed % 2 == 0 { (1, 300) } else { (6, 30) };
        let mut numbers = 0..;
        let mut watermark = 0;
        harness.watermark(watermark);
        for _ in 0..24 {
            let side_index = rng.usize(..2);
            let event_count = rng.usize(..150);
            let generate_event = |number| (rng.u8(..key_count), watermark + rng.i64(-3..out_of_orderness), number);
            let events: Vec<Event> = numbers.by_ref().take(event_count).map(generate_event).collect();
            for &event in &events {
                if event.1 < watermark {
                    expected_late.push(event.2);
                    continue;
                }
                for &buffered_event in &buffers[1 - side_index] {
                    let (left, right) = if side_index == 0 { (event, buffered_event) } else { (buffered_event, event) };
                    if left.0 == right.0 && (inclusive_lower..=inclusive_upper).contains(&(right.1 - left.1)) {
                        expected_pairs.push((left.1.max(right.1), (left.2, right.2)));
                    }
                }
                buffers[side_index].push(event);
            }
            inject_random_low_memory_restart(harness.feed(["left", "right"][side_index], events), &job, rng);
            if rng.bool() {
                watermark += rng.i64(1..out_of_orderness / 3);
                buffers[0].retain(|event| event.1 + inclusive_upper.max(0) > watermark);
                buffers[1].retain(|event| event.1 - inclusive_lower.min(0) > watermark);
                harness.watermark(watermark);
            }
        }
        let pairs = sort_by_key(harness.timed_output::<(u32, u32)>("pairs"), |pair| *pair);
        assert!(pairs == sort_by_key(expected_pairs, |pair| *pair), "seed {seed}");
        assert_eq!(harness.sorted_output::<u32>("late"), expected_late, "seed {seed}");
        assert_eq!(harness.watermark(watermark + out_of_orderness + 20).state_size(), 0, "seed {seed}");
    }
}

#[test]
fn interval_join_pairs_records_from_different_runs() {
    let bounds = JoinBounds { lower: 0, upper: 10, is_lower_exclusive: false, is_upper_exclusive: false };
    let mut harness = build_interval_join_job(bounds).start();
    harness.feed::<Event>("left", [(1, 100, 1)]).end_input();
    harness.restore().feed::<Event>("right", [(1, 99, 2), (1, 100, 3), (1, 110, 4), (1, 111, 5), (2, 105, 6)]);
    assert_eq!(harness.timed_output::<(u32, u32)>("pairs"), [(100, (1, 3)), (110, (1, 4))]);
}

#[test]
fn interval_join_requires_timestamps_and_ordered_bounds() {
    let job = TestJob::new(|job| {
        let without_timestamps = job.test_source::<u8>("right").key_by(|key| *key);
        let join = add_keyed_source(job, "left").interval_join(without_timestamps).between(5, -5);
        join.process::<()>("join", |_, _, _| ()).test_sink("pairs");
    });
    let error = job.try_start().err().unwrap().to_string();
    assert!(error.contains("needs timestamps on both") && error.contains("lower bound first"), "{error}");
}

#[test]
fn connected_streams_share_state_across_restarts() {
    let job = TestJob::new(|job| {
        // The limits pass through one more stage than the events, and have no timestamps.
        let limits = job.test_source::<(u8, u32)>("limits").key_by(|limit| limit.0).reduce("max_limit", Ord::max);
        let mut process = add_keyed_source(job, "events").connect(limits.key_by(|limit| limit.0)).process("limiter");
        let limit_state = process.value_state("limit");
        process
            .process_elements(
                move |(key, _, padded), ctx, out| {
                    let number = parse_padded(&padded);
                    if Some(number) > limit_state.value(ctx) {
                        out.push((key, number));
                    }
                },
                move |(_, max_limit), ctx, _| limit_state.update(ctx, max_limit),
            )
            .test_sink("exceeding");
    });
    for seed in 0..4 {
        let rng = &mut fastrand::Rng::with_seed(seed);
        let mut harness = randomize_low_memory_settings(&job, rng).start();
        let mut limits = [None; 20];
        let mut expected = Vec::new();
        for round in 0..25 {
            let key = rng.u8(..20);
            let limit = rng.u32(..100);
            limits[key as usize] = limits[key as usize].max(Some(limit));
            let events: Vec<Event> = (0..30).map(|_| (rng.u8(..20), round, rng.u32(..100))).collect();
            let exceeding_events = events.iter().filter(|(key, _, number)| Some(*number) > limits[*key as usize]);
            expected.extend(exceeding_events.map(|&(key, time, number)| (time, (key, number))));
            inject_random_low_memory_restart(harness.feed("limits", [(key, limit)]).feed("events", events), &job, rng);
        }
        let output = sort_by_key(harness.timed_output::<(u8, u32)>("exceeding"), |(_, (key, _))| *key);
        assert_eq!(output, sort_by_key(expected, |(_, (key, _))| *key));
    }
}

#[test]
fn connected_streams_fire_timers_at_minimum_watermark() {
    let job = TestJob::new(|job| {
        let process = add_keyed_source(job, "left").connect(add_keyed_source(job, "right")).process("connected");
        process
            .on_timer(|timer, _, out| out.push(timer.time))
            .process_elements(
                |event, ctx, _| ctx.register_event_time_timer(event.1),
                |event, ctx, _| ctx.delete_event_time_timer(event.1),
            )
            .test_sink("fired");
    });
    let mut harness = job.start();
    harness.feed::<Event>("left", [(1, 10, 0), (1, 20, 0), (1, 30, 0), (1, 99, 0)]);
    assert!(harness.output::<i64>("fired").is_empty());
    assert_eq!(harness.feed::<Event>("right", [(1, 20, 0), (2, 31, 0)]).output::<i64>("fired"), [10, 30]);
}

#[test]
fn connected_streams_map_to_common_type() {
    let job = TestJob::new(|job| {
        let numbers_and_letters = job.test_source::<u8>("numbers").connect(job.test_source::<char>("letters"));
        let strings = numbers_and_letters.map(|number| number.to_string(), String::from);
        strings
            .connect(job.test_source::<usize>("counts"))
            .flat_map(|string, out| out.push(string), |count, out| out.extend(vec!["x".to_owned(); count]))
            .test_sink("out");
    });
    let mut harness = job.start();
    harness.feed("numbers", [1u8]).feed("counts", [2usize]).feed("letters", ['a']);
    assert_eq!(harness.output::<String>("out"), ["1", "x", "x", "a"]);
}
