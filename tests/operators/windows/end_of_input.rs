//! How the end of input drains windows, and how later runs treat the drained windows.

use stream_job::ErrorKind;
use stream_job::prelude::*;
use stream_job::testing::{Harness, TestJob};

use super::model::Event;
use super::{
    CountRow, FAR_FUTURE_MILLIS, add_event_source, build_count_job, build_events, build_tumbling, from_millis,
    write_counts,
};

/// Runs `job` to the end of an input with events at `timestamps`, then restores it for a second run.
fn start_second_run(job: &TestJob, timestamps: &[i64]) -> Harness {
    let mut harness = job.start();
    harness.feed("events", build_events(timestamps.to_vec())).end_input().restore();
    harness
}

/// Asserts that an event at `timestamp` fails the job because a previous run drained its window.
#[track_caller]
fn assert_event_rejected(mut harness: Harness, timestamp: i64) {
    let error = harness.fails(|harness| harness.feed("events", build_events([timestamp])));
    assert!(error.kind() == ErrorKind::Input && error.to_string().contains("--keep-windows-open"), "{error}");
}

#[test]
fn fails_later_run_on_record_for_drained_window() {
    let sliding = SlidingEventTimeWindows::of(from_millis(20), from_millis(10));
    let sessions = EventTimeSessionWindows::with_gap(from_millis(10));
    for (assigner, last_drained_time, next_window) in
        [(build_tumbling(10), 19, 20..30), (sliding, 29, 20..40), (sessions, 25, 26..36)]
    {
        assert_event_rejected(start_second_run(&build_count_job(assigner), &[15]), last_drained_time);
        let mut harness = start_second_run(&build_count_job(assigner), &[15]);
        harness.new_output::<CountRow>("rows");
        harness.feed("events", build_events([last_drained_time + 1])).end_input();
        assert_eq!(harness.new_output::<CountRow>("rows")[0], (0, next_window.start, next_window.end, 1));
    }
}

#[test]
fn fails_later_run_on_record_behind_restored_watermark() {
    let sliding = SlidingEventTimeWindows::of(from_millis(20), from_millis(10));
    let sessions = EventTimeSessionWindows::with_gap(from_millis(10));
    for assigner in [build_tumbling(10), sliding, sessions] {
        assert_event_rejected(start_second_run(&build_count_job(assigner), &[1000]), 101);
    }
}

#[test]
fn fails_interval_join_on_record_made_late_by_end_of_its_input() {
    let job = TestJob::new(|job| {
        let [left, right] = ["other", "events"].map(|name| add_event_source(job, name).key_by(|event| event.0));
        left.interval_join(right).between(0, 5).process("join", |_, _, out| out.push(1)).test_sink("pairs");
    });
    let mut harness = job.start();
    harness.feed("events", build_events([100])).end_source("events");
    harness.feed("other", build_events([1000])).end_source("other").restore();
    assert_event_rejected(harness, 101);
}

/// Builds a job that counts the union of the sources `events` and `extra`.
fn build_two_source_job(is_union_before_timestamps: bool) -> TestJob {
    TestJob::new(move |job| {
        let events = if is_union_before_timestamps {
            let events = job.test_source::<Event>("events").union(job.test_source("extra"));
            events.assign_timestamps_and_watermarks(|event| event.1, WatermarkStrategy::for_monotonous_timestamps())
        } else {
            add_event_source(job, "events").union(add_event_source(job, "extra"))
        };
        write_counts(events.key_by(|event| event.0).window(build_tumbling(10)).aggregate("counts", Count));
    })
}

#[test]
fn preserves_window_watermark_when_source_is_added() {
    for is_union_before_timestamps in [false, true] {
        let mut harness = build_count_job(build_tumbling(10)).start();
        harness.feed("events", build_events([5, 15])).checkpoint();
        harness.restore_with(|_| build_two_source_job(is_union_before_timestamps));
        harness.feed("extra", build_events([6, 16])).end_input();
        assert_eq!(harness.output::<CountRow>("rows"), [(0, 0, 10, 1), (0, 10, 20, 2)]);

        let mut harness = build_count_job(build_tumbling(10)).start();
        harness.feed("events", build_events([15])).end_input();
        harness.restore_with(|_| build_two_source_job(is_union_before_timestamps));
        assert_event_rejected(harness, 16);
    }
}

fn build_late_output_job(has_late_sink: bool) -> TestJob {
    TestJob::new(move |job| {
        let assigner = SlidingEventTimeWindows::of(from_millis(20), from_millis(10));
        let windows = add_event_source(job, "events").key_by(|event| event.0).window(assigner);
        let (windows, late_events) = windows.side_output_late_data();
        write_counts(windows.aggregate("counts", Count));
        if has_late_sink {
            late_events.test_sink("late");
        }
    })
}

#[test]
fn emits_record_for_drained_window_as_late_if_late_output_is_used() {
    let mut harness = start_second_run(&build_late_output_job(true), &[15]);
    harness.feed("events", build_events([16, 25])).end_input();
    assert_eq!(harness.output::<Event>("late"), build_events([16]));
    assert_eq!(harness.output::<CountRow>("rows"), [(0, 0, 20, 1), (0, 10, 30, 1), (0, 20, 40, 1)]);
    assert_event_rejected(start_second_run(&build_late_output_job(false), &[15]), 16);
}

#[test]
fn continues_windows_in_later_run_with_keep_windows_open() {
    let mut harness = start_second_run(&build_count_job(build_tumbling(10)).keep_windows_open(), &[5, 15]);
    assert_eq!(harness.output::<CountRow>("rows"), [(0, 0, 10, 1)]);
    harness.feed("events", build_events([16, 20])).end_input();
    assert_eq!(harness.output::<CountRow>("rows"), [(0, 0, 10, 1), (0, 10, 20, 2)]);
}

#[test]
fn drains_downstream_window_that_received_only_drained_results() {
    let job = TestJob::new(|job| {
        let assigner = EventTimeSessionWindows::with_gap(from_millis(10));
        let sessions = add_event_source(job, "events").key_by(|event| event.0).window(assigner);
        let session_counts = sessions.aggregate("sessions", Count).key_by(|(key, _, _)| *key);
        write_counts(session_counts.window(build_tumbling(100)).aggregate("counts", Count));
    });
    // The sessions of the events at 95 and at 150 both end in the downstream window from 100 to 200.
    let mut harness = start_second_run(&job, &[95]);
    let error = harness.feed("events", build_events([150])).fails(Harness::end_input);
    assert!(error.to_string().contains("window `counts`"), "{error}");
    let mut harness = start_second_run(&job, &[95]);
    harness.feed("events", build_events([195])).end_input();
    assert_eq!(harness.output::<CountRow>("rows"), [(0, 100, 200, 1), (0, 200, 300, 1)]);
}

#[test]
fn drains_windows_of_finished_source_before_their_results_become_late() {
    let job = TestJob::new(|job| {
        let windows = add_event_source(job, "bounded").key_by(|event| event.0).window(build_tumbling(10));
        let bounded_keys = windows.aggregate("bounded_counts", Count).map(|(key, _, _)| key);
        let keys = bounded_keys.union(add_event_source(job, "unbounded").map(|event| event.0));
        write_counts(keys.key_by(|key| *key).window(build_tumbling(10)).aggregate("counts", Count));
    });
    let mut harness = job.start();
    harness.feed("bounded", build_events([5])).feed("unbounded", build_events([5, 50])).end_source("bounded");
    assert_eq!(harness.output::<CountRow>("rows"), [(0, 0, 10, 2)]);
    harness.checkpoint().restore().end_input();
    assert_eq!(harness.output::<CountRow>("rows"), [(0, 0, 10, 2), (0, 50, 60, 1)]);
}

#[test]
fn fails_later_runs_until_drained_processing_time_window_ends() {
    let tumbling = TumblingProcessingTimeWindows::of(from_millis(10));
    let sliding = SlidingProcessingTimeWindows::of(from_millis(20), from_millis(10));
    let sessions = ProcessingTimeSessionWindows::with_gap(from_millis(10));
    for (assigner, first_accepted_time) in [(tumbling, 20), (sliding, 30), (sessions, 26)] {
        let mut harness = build_count_job(assigner).workers(2).start();
        harness.set_clock(15).feed("events", build_events([0])).end_input().new_output::<CountRow>("rows");
        // A run without input succeeds and preserves the drained range.
        harness.restore().end_input().restore().set_clock(first_accepted_time - 1);
        let error = harness.fails(|harness| harness.feed("events", build_events([0])));
        assert!(error.kind() == ErrorKind::Input && error.to_string().contains("again in 1 s"), "{error}");
        let rows = harness.set_clock(first_accepted_time).restore().end_input().new_output::<CountRow>("rows");
        assert!(!rows.is_empty() && rows.iter().all(|&(_, start, _, count)| start > 15 && count == 1), "{rows:?}");
    }
}

#[test]
fn preserves_drained_range_when_window_is_renamed() {
    let assigner = TumblingProcessingTimeWindows::of(from_millis(10));
    let renamed_job = TestJob::new(move |job| {
        job.rename("counts", "totals");
        let windows = add_event_source(job, "events").key_by(|event| event.0).window(assigner);
        write_counts(windows.aggregate("totals", Count));
    });
    let mut harness = start_second_run(&build_count_job(assigner), &[0]);
    harness.restore_with(|_| renamed_job);
    assert_event_rejected(harness, 0);
}

#[test]
fn excludes_gap_before_far_future_timestamp_from_drained_range() {
    for assigner in [build_tumbling(10), EventTimeSessionWindows::with_gap(from_millis(10))] {
        let job = build_count_job(assigner);
        assert_event_rejected(start_second_run(&job, &[15, FAR_FUTURE_MILLIS]), FAR_FUTURE_MILLIS + 9);
        let mut harness = start_second_run(&job, &[15, FAR_FUTURE_MILLIS]);
        harness.feed("events", build_events([30, FAR_FUTURE_MILLIS + 20])).end_input();
        assert_eq!(harness.output::<CountRow>("rows").len(), 4);
    }
    let mut harness = start_second_run(&build_late_output_job(true), &[FAR_FUTURE_MILLIS]);
    harness.feed("events", build_events([5, FAR_FUTURE_MILLIS + 1, 6])).end_input();
    assert_eq!(harness.output::<Event>("late"), build_events([FAR_FUTURE_MILLIS + 1]));
    assert_eq!(harness.output::<CountRow>("rows")[2..], [(0, -10, 10, 2), (0, 0, 20, 2)]);
}
