//! Edge cases of windows. The module `properties` compares windows with a reference model on seeded random input.

mod end_of_input;
mod generators;
mod model;
mod properties;

use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use model::Event;
use stream_job::ErrorKind;
use stream_job::prelude::*;
use stream_job::testing::TestJob;
use stream_job::window::WindowAssigner;

/// A key, the start and the end of a window, and the number of records in that window.
type CountRow = (u8, i64, i64, u64);

/// A timestamp in microseconds, which lies far in the future when it is read as milliseconds.
const FAR_FUTURE_MILLIS: i64 = 1_700_000_000_000_000;

fn from_millis(millis: i64) -> Duration {
    Duration::from_millis(millis as u64)
}

fn build_tumbling(size_millis: i64) -> WindowAssigner {
    TumblingEventTimeWindows::of(from_millis(size_millis))
}

fn add_event_source(job: &Job, name: &str) -> Stream<Event> {
    let strategy = WatermarkStrategy::for_monotonous_timestamps();
    job.test_source(name).assign_timestamps_and_watermarks(|event: &Event| event.1, strategy)
}

/// Builds one event with the key 0 for each of `timestamps`.
fn build_events(timestamps: impl IntoIterator<Item = i64>) -> Vec<Event> {
    timestamps.into_iter().map(|timestamp| (0, timestamp, 0)).collect()
}

/// Writes `counts` to the sink `rows` as [`CountRow`]s.
fn write_counts(counts: Stream<(u8, TimeWindow, u64)>) {
    counts.map(|(key, window, count)| (key, window.start, window.end, count)).test_sink("rows");
}

/// Builds a job that counts the records of the source `events` per key and window.
fn build_count_job(assigner: WindowAssigner) -> TestJob {
    TestJob::new(move |job| {
        let windows = add_event_source(job, "events").key_by(|event| event.0).window(assigner);
        write_counts(windows.aggregate("counts", Count));
    })
}

#[track_caller]
fn assert_validation_error(job: &TestJob, fragment: &str) {
    let error = job.try_start().err().unwrap();
    assert!(error.kind() == ErrorKind::Settings && error.to_string().contains(fragment), "{error}");
}

#[test]
fn fires_window_when_record_passes_its_end() {
    let mut harness = build_count_job(build_tumbling(10)).start();
    harness.feed("events", build_events([0, 9])).feed("events", build_events([9]));
    assert_eq!(harness.output::<CountRow>("rows"), []);
    assert_eq!(harness.feed("events", build_events([10])).timed_output::<CountRow>("rows"), [(9, (0, 0, 10, 3))]);
}

#[test]
fn emits_results_in_time_order_and_on_time_for_downstream_window() {
    let job = TestJob::new(|job| {
        let windows = add_event_source(job, "events").key_by(|event| event.0).window(build_tumbling(10));
        let (counts, counts_copy) = windows.aggregate("counts", Count).fork();
        write_counts(counts_copy);
        let totals =
            counts.window_all(build_tumbling(20)).fold("totals", |total: &mut u64, (_, _, count)| *total += count);
        totals.map(|((), window, total)| (window.start, total)).test_sink("totals out");
    });
    let events = (0..100i64).map(|time| ((time % 3) as u8, time, 0u32));
    let mut harness = job.start();
    assert!(
        harness.feed("events", events.clone()).timed_output::<CountRow>("rows").is_sorted_by_key(|(time, _)| *time)
    );
    let mut harness = job.workers(3).start();
    harness.feed("events", events);
    assert_eq!(harness.output::<(i64, u64)>("totals out"), [(0, 20), (20, 20), (40, 20), (60, 20)]);
}

#[test]
fn keeps_reduce_call_count_independent_of_window_overlap() {
    static CALL_COUNT: AtomicU64 = AtomicU64::new(0);
    let job = TestJob::new(|job| {
        let assigner = SlidingEventTimeWindows::of(from_millis(5000), from_millis(1));
        let sums = add_event_source(job, "events").map(|_| 1u64).window_all(assigner).reduce("sums", |left, right| {
            CALL_COUNT.fetch_add(1, Ordering::Relaxed);
            left + right
        });
        sums.map(|((), _, sum)| sum).test_sink("rows");
    });
    let sums = job.start().feed("events", build_events(0..10_000)).end_input().output::<u64>("rows");
    assert_eq!(sums.len(), 14_999);
    assert_eq!(sums.iter().sum::<u64>(), 5000 * 10_000);
    assert!(CALL_COUNT.load(Ordering::Relaxed) < 3 * 14_999, "{CALL_COUNT:?}");
}

#[test]
fn preserves_record_order_and_keeps_head_entry_small_in_large_window() {
    let job = TestJob::new(|job| {
        let windows = add_event_source(job, "events").map(|event| event.2).key_by(|_| 0u8).window(build_tumbling(10));
        windows.apply("buffer", |_, _, numbers, out| out.extend(numbers)).test_sink("rows");
    });
    let build_numbered_events = |numbers: std::ops::Range<u32>| numbers.map(|number| (0u8, 5i64, number));
    let mut harness = job.start();
    harness.feed("events", build_numbered_events(0..10_000)).checkpoint().restore();
    harness.feed("events", build_numbered_events(10_000..20_000));
    assert!(harness.state::<serde_json::Value>("buffer", 0).unwrap().to_string().len() < 2_000);
    assert!(harness.end_input().output::<u32>("rows").into_iter().eq(0..20_000));
}

#[test]
fn restores_reduced_record_that_serializes_as_nil() {
    let job = TestJob::new(|job| {
        let windows = add_event_source(job, "events").map(|_| None::<u8>).window_all(build_tumbling(10));
        windows.reduce("first", |first, _| first).map(|((), _, first)| first).test_sink("rows");
    });
    let mut harness = job.start();
    harness.feed("events", build_events([1])).checkpoint().restore().end_input();
    assert_eq!(harness.output::<Option<u8>>("rows"), [None]);
}

#[test]
fn rejects_invalid_window_parameters() {
    let hour = from_millis(3_600_000);
    for (assigner, fragment) in [
        (build_tumbling(0), "window `counts`: its size is 0"),
        (SlidingEventTimeWindows::of(hour, from_millis(0)), "its slide is 0"),
        (EventTimeSessionWindows::with_gap(from_millis(0)), "its gap is 0"),
        (TumblingEventTimeWindows::of(Duration::MAX), "over the limit of 10,000 years"),
        (TumblingEventTimeWindows::of(Duration::from_micros(1500)), "whole number of milliseconds"),
        (SlidingEventTimeWindows::of(hour * 24, from_millis(1)), "86400000 windows"),
        (build_tumbling(10).with_negative_offset(from_millis(10)), "must be less than its size"),
        (EventTimeSessionWindows::with_gap(hour).with_offset(from_millis(1)), "take no offset"),
    ] {
        assert_validation_error(&build_count_job(assigner), fragment);
    }
    let add_keyed_source = |job: &Job| add_event_source(job, "events").key_by(|event| event.0);
    let job = TestJob::new(move |job| {
        let windows = add_keyed_source(job).window(build_tumbling(1)).allowed_lateness(Duration::MAX);
        write_counts(windows.aggregate("w", Count));
    });
    assert_validation_error(&job, "allowed lateness");
    for size in [0, u64::MAX] {
        let job =
            TestJob::new(move |job| add_keyed_source(job).count_window(size).aggregate("w", Count).test_sink("rows"));
        assert_validation_error(&job, "must be from 1 to");
    }
    let job = TestJob::new(move |job| {
        let sessions = add_keyed_source(job).window(EventTimeSessionWindows::with_gap(hour));
        write_counts(sessions.fold("w", |count: &mut u64, _| *count += 1));
    });
    assert_validation_error(&job, "use `aggregate` or `reduce`");
}

#[test]
fn rejects_event_time_window_without_timestamps() {
    let add_untimed_source = |job: &Job| job.test_source::<u8>("keys").key_by(|key| *key);
    let job = TestJob::new(move |job| {
        write_counts(add_untimed_source(job).window(build_tumbling(10)).aggregate("counts", Count));
    });
    assert_validation_error(&job, "call `assign_timestamps_and_watermarks` before `key_by`");
    let job = TestJob::new(move |job| {
        let joined = add_event_source(job, "events").key_by(|event| event.0).join(add_untimed_source(job));
        joined.window(build_tumbling(10)).apply("pairs", |_, key| *key).test_sink("rows");
    });
    assert_validation_error(&job, "one side of a `join` has timestamps");
}

#[test]
fn processes_far_future_timestamp_without_advancing_watermark() {
    // This timestamp is in the past by the system clock, but decades ahead of the harness's simulated clock.
    let start = 1_700_000_000_000;
    let mut harness = build_count_job(build_tumbling(10)).start();
    harness.feed("events", build_events([FAR_FUTURE_MILLIS]));
    harness.feed("events", build_events([start, FAR_FUTURE_MILLIS, start + 10]));
    assert_eq!(harness.new_output::<CountRow>("rows"), [(0, start, start + 10, 1)]);
    harness.checkpoint().restore().feed("events", build_events([start + 11])).end_input();
    assert_eq!(
        harness.new_output::<CountRow>("rows"),
        [(0, start + 10, start + 20, 2), (0, FAR_FUTURE_MILLIS, FAR_FUTURE_MILLIS + 10, 2)]
    );
}

#[test]
fn advances_watermark_only_for_timestamps_within_max_lead() {
    const DAY_MILLIS: i64 = 86_400_000;
    let default_strategy = WatermarkStrategy::for_monotonous_timestamps();
    for (strategy, lead_millis, expected_row_count) in [
        (default_strategy, DAY_MILLIS, 1),
        (default_strategy, DAY_MILLIS + 1, 0),
        (default_strategy.with_max_lead(Duration::MAX), FAR_FUTURE_MILLIS, 1),
    ] {
        let job = TestJob::new(move |job| {
            let events = job.test_source("events").assign_timestamps_and_watermarks(|event: &Event| event.1, strategy);
            write_counts(events.key_by(|event| event.0).window(build_tumbling(10)).aggregate("counts", Count));
        });
        let now = FAR_FUTURE_MILLIS;
        let mut harness = job.start();
        harness.set_clock(now).feed("events", build_events([now, now + lead_millis]));
        assert_eq!(harness.output::<CountRow>("rows").len(), expected_row_count, "lead of {lead_millis} ms");
    }
}

#[test]
fn accepts_timestamps_at_supported_bounds_and_rejects_extremes() {
    let max_size = Duration::from_secs(10_000 * 365 * 86_400);
    let max_timestamp = 1 << 62;
    let sliding = SlidingEventTimeWindows::of(max_size, max_size / 2).with_negative_offset(max_size / 4);
    let sessions = EventTimeSessionWindows::with_gap(max_size);
    for (assigner, expected_row_count) in [(build_tumbling(1), 2), (sliding, 4), (sessions, 2)] {
        let events = build_events([-max_timestamp, max_timestamp]);
        let mut harness = build_count_job(assigner).start();
        harness.feed("events", events.clone()).watermark(i64::MAX).feed("events", events);
        assert_eq!(harness.end_input().output::<CountRow>("rows").len(), expected_row_count);
        for time in [i64::MIN, i64::MAX] {
            let error = build_count_job(assigner).start().fails(|harness| harness.feed("events", build_events([time])));
            assert!(error.kind() == ErrorKind::Input && error.to_string().contains(&time.to_string()), "{error}");
        }
    }
}

#[test]
fn rejects_restore_with_different_window_assigner() {
    let build_sliding = |size, slide| SlidingEventTimeWindows::of(from_millis(size), from_millis(slide));
    let mut harness = build_count_job(build_sliding(20, 10)).start();
    harness.feed("events", build_events([5])).checkpoint();
    for other_assigner in [
        build_sliding(30, 10),
        build_sliding(20, 5),
        build_sliding(20, 10).with_offset(from_millis(1)),
        SlidingProcessingTimeWindows::of(from_millis(20), from_millis(10)),
    ] {
        let error = harness.fails(|harness| harness.restore_with(|_| build_count_job(other_assigner)));
        assert_eq!(error.kind(), ErrorKind::Checkpoint);
        assert!(error.to_string().contains("event-time windows of 20ms every 10ms"), "{error}");
    }
    harness.restore_with(|_| build_count_job(build_sliding(20, 10))).end_input();
    assert_eq!(harness.output::<CountRow>("rows").len(), 2);
}
