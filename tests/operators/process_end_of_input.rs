//! How the start and the end of input affect `process` and the windows downstream of it.

use std::time::Duration;

use stream_job::prelude::*;
use stream_job::testing::{Harness, TestJob};

/// Adds the source `timed`, in which each record is its own timestamp.
fn add_timed_source(job: &Job) -> Stream<i64> {
    let strategy = WatermarkStrategy::for_monotonous_timestamps();
    job.test_source::<i64>("timed").assign_timestamps_and_watermarks(|time| *time, strategy)
}

/// Writes the start and the record count of each tumbling window of 10 ms to the sink `rows`.
fn count_per_window(stream: Stream<i64>) {
    let windows = stream.window_all(TumblingEventTimeWindows::of(Duration::from_millis(10)));
    windows.aggregate("counts", Count).map(|(_, window, count)| (window.start, count)).test_sink("rows");
}

fn get_window_counts(harness: &mut Harness) -> Vec<(i64, u64)> {
    harness.sorted_output("rows")
}

/// Registers an event-time timer at `get_timer_time(record)` for each record. Each timer emits its time.
fn delay_with_timers(stream: Stream<i64>, get_timer_time: fn(i64) -> i64) -> Stream<i64> {
    let process = stream.key_by(|time| *time).process("delay");
    process
        .on_timer(|timer, _, out| out.push(timer.time))
        .process_element(move |time, ctx, _| ctx.register_event_time_timer(get_timer_time(time)))
}

/// Builds a job with two inputs. A record of `timed` registers an event-time timer. A record of `untimed`, which has no
/// timestamp, registers a processing-time timer and is forwarded.
fn build_connected_job() -> TestJob {
    TestJob::new(|job| {
        let connected = add_timed_source(job).key_by(|_| ()).connect(job.test_source::<i64>("untimed").key_by(|_| ()));
        let output = connected.process("connected").on_timer(|timer, _, out| out.push(timer.time)).process_elements(
            |time, ctx, _| ctx.register_event_time_timer(time + 60),
            |time, ctx, out| {
                ctx.register_processing_time_timer(time);
                out.push(time);
            },
        );
        count_per_window(output);
    })
}

#[test]
fn assigns_valid_timestamp_to_output_before_first_watermark() {
    let mut harness = build_connected_job().manual_watermarks().start();
    harness.feed("untimed", [5i64]).feed("timed", [105i64]).set_clock(5).end_input();
    assert_eq!(get_window_counts(&mut harness), [(0, 1), (100, 1), (160, 1)]);
}

#[test]
fn assigns_valid_timestamp_to_output_of_timers_at_extreme_times() {
    for get_timer_time in [(|_| i64::MAX) as fn(i64) -> i64, |_| i64::MIN + 1] {
        let job = TestJob::new(move |job| count_per_window(delay_with_timers(add_timed_source(job), get_timer_time)));
        assert_eq!(get_window_counts(job.start().feed("timed", [105i64]).end_input()), [(100, 1)]);
    }
}

#[test]
fn drains_timers_and_windows_only_after_both_inputs_end() {
    let mut harness = build_connected_job().start();
    harness.feed("timed", [105i64]).end_source("timed").feed("untimed", [5i64]).set_clock(5);
    assert_eq!(get_window_counts(&mut harness), []);
    assert_eq!(get_window_counts(harness.end_input()), [(100, 2), (160, 1)]);
}

/// Counts the timers that fire if 100 are pending at the end of input, and each firing timer registers new timers at
/// the times that `get_next_times` returns.
fn count_drained_timers(get_next_times: fn(i64) -> Vec<i64>) -> usize {
    let job = TestJob::new(move |job| {
        let process = add_timed_source(job).key_by(|_| ()).process("chains").on_timer(move |timer, ctx, out| {
            for time in get_next_times(timer.time) {
                ctx.register_event_time_timer(time);
            }
            out.push(timer.time);
        });
        process.process_element(|time, ctx, _| ctx.register_event_time_timer(time + 1000)).test_sink("fired");
    });
    job.start().feed("timed", 0..100i64).end_input().output::<i64>("fired").len()
}

#[test]
fn limits_each_timer_chain_separately_at_end_of_input() {
    assert_eq!(count_drained_timers(|time| if time < 2000 { vec![time + 1000] } else { vec![] }), 200);
    assert_eq!(count_drained_timers(|time| vec![time + 1000]), 1700);
    let get_branching_times =
        |time| if time == 1000 || time >= 2000 { (0..3).map(|index| time * 3 + index).collect() } else { vec![] };
    assert_eq!(count_drained_timers(get_branching_times), 100_100);
}

#[test]
fn keeps_window_closed_in_later_run_if_only_drained_timers_reached_it() {
    for has_union in [false, true] {
        let job = TestJob::new(move |job| {
            let (timer_branch, empty_branch) = add_timed_source(job).fork();
            let delayed = delay_with_timers(timer_branch, |time| time.max(160));
            count_per_window(if has_union { delayed.union(empty_branch.filter(|_| false)) } else { delayed });
        });
        let mut harness = job.start();
        harness.feed("timed", [100i64]).end_input().restore().end_input().restore();
        let error = harness.feed("timed", [165i64]).fails(Harness::end_input).to_string();
        assert!(error.contains("from 160 (1970-01-01T00:00:00.160Z) to 170 ("), "{error}");
        assert!(error.contains("--keep-windows-open"), "{error}");
        let mut harness = job.start();
        harness.feed("timed", [100i64]).end_input().restore();
        assert_eq!(get_window_counts(harness.feed("timed", [170i64]).end_input()), [(160, 1), (170, 1)]);
    }
}

#[test]
fn drained_timers_do_not_close_windows_of_sibling_branch() {
    let job = TestJob::new(|job| {
        let (timer_branch, window_branch) = add_timed_source(job).fork();
        delay_with_timers(timer_branch.filter(|time| *time == 100), |time| time + 60).test_sink("fired");
        count_per_window(window_branch);
    });
    let mut harness = job.start();
    harness.feed("timed", [100i64]).end_input().restore();
    assert_eq!(get_window_counts(harness.feed("timed", [110i64]).end_input()), [(100, 1), (110, 1)]);
}

#[test]
fn fails_later_run_on_record_older_than_drained_timers() {
    let job = TestJob::new(|job| delay_with_timers(add_timed_source(job), |time| time + 60).test_sink("fired"));
    let job = job.workers(3);
    let start_second_run = |job: &TestJob| {
        let mut harness = job.start();
        harness.feed("timed", [100i64]).end_input().restore();
        harness
    };
    let error = start_second_run(&job).fails(|harness| harness.feed("timed", [160i64])).to_string();
    assert!(error.contains("process `delay`") && error.contains("up to 160"), "{error}");
    assert!(error.contains("--keep-windows-open"), "{error}");

    // Once the watermark has passed the drained timers, an older record is only late, as it would be in a single run.
    let mut harness = start_second_run(&job);
    harness.feed("timed", [161i64]).feed("timed", [150i64]).end_input();
    assert_eq!(harness.sorted_output::<i64>("fired"), [160, 210, 221]);

    let mut harness = start_second_run(&job.keep_windows_open());
    assert_eq!(harness.feed("timed", [160i64, 300]).sorted_output::<i64>("fired"), [160, 220]);
}
