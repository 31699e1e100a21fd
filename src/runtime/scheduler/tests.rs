use std::cell::Cell;
use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use ReaderEvent::{ReaderFinished, Records, State};

use super::source_status::find_min_by_timestamp;
use super::{SchedulerRequests, TickScheduler};
use crate::dataflow::{Plan, PlannedSource, SourceReport, Split, TickReport, TickStart, TimestampStats, WatermarkKind};
use crate::io::SplitState::{self, Backlog, CaughtUp, Finished, Stopped};
use crate::io::SplitUpdate;
use crate::testing::NullConnector;

const WORKER_COUNT: usize = 2;
/// The watermark that merges both sources. The watermark of a single source has the index of that source.
const MERGED_INDEX: usize = 2;

/// Two splits of source 0, and one of source 1. The id of a split is also the index of the worker that reads it.
const A: Split = Split { source_index: 0, id: 0 };
const B: Split = Split { source_index: 0, id: 1 };
const OTHER: Split = Split { source_index: 1, id: 0 };

/// Always requests a tick.
#[derive(Default)]
struct StubRequests {
    checkpoint_number: Cell<Option<u64>>,
}

impl SchedulerRequests for StubRequests {
    fn is_reading(&self) -> bool {
        true
    }

    fn take_wake_request(&self) -> bool {
        true
    }

    fn take_checkpoint_request(&self) -> Option<u64> {
        self.checkpoint_number.take()
    }
}

/// What a source reader reports in a tick.
#[derive(Clone, Copy)]
enum ReaderEvent {
    State(Split, SplitState),
    /// A split, its maximum timestamp and its record count.
    Records(Split, i64, u64),
    /// A source index and a worker index.
    ReaderFinished(usize, usize),
}

/// Returns the events with which all readers of a source finish.
fn finish_source(source_index: usize) -> [ReaderEvent; WORKER_COUNT] {
    std::array::from_fn(|worker_index| ReaderFinished(source_index, worker_index))
}

/// A scheduler for two sources, each with a watermark delay of 10 ms and an idle timeout of 1 s.
struct SchedulerFixture {
    plan: Arc<Plan>,
    scheduler: TickScheduler,
    requests: StubRequests,
    completed_tick_count: u64,
    now: i64,
    /// Pairs of source index and worker index.
    finished_readers: Vec<(usize, usize)>,
}

impl SchedulerFixture {
    fn new(keep_windows_open: bool) -> Self {
        let mut plan = Plan::default();
        for (source_index, name) in ["first", "second"].into_iter().enumerate() {
            let source = Arc::new(NullConnector::<()>::default());
            plan.sources.push(PlannedSource { name: name.to_owned(), port_id: 0, predecessors: Vec::new(), source });
            plan.add_watermark(WatermarkKind::Assigned {
                sources: vec![source_index],
                delay_millis: 10,
                idle_timeout: Some(Duration::from_secs(1)),
            });
        }
        plan.add_watermark(WatermarkKind::Merged([0, 1]));
        let plan = Arc::new(plan);
        let scheduler = TickScheduler::new(&plan, WORKER_COUNT, &BTreeMap::new(), keep_windows_open);
        Self {
            plan,
            scheduler,
            requests: StubRequests::default(),
            completed_tick_count: 0,
            now: 0,
            finished_readers: Vec::new(),
        }
    }

    /// Replaces the scheduler with one that is restored from its watermark state.
    fn restart(&mut self) {
        self.scheduler = TickScheduler::new(&self.plan, WORKER_COUNT, &self.scheduler.snapshot_watermarks(), false);
        self.completed_tick_count = 0;
        self.finished_readers.clear();
    }

    fn start_tick(&mut self) -> Option<TickStart> {
        self.scheduler.start_next_tick(&self.requests, self.now)
    }

    /// Completes the oldest tick in flight, with reports that contain `events`.
    fn complete_tick(&mut self, events: &[ReaderEvent]) {
        let mut reports: [TickReport; WORKER_COUNT] = std::array::from_fn(|worker_index| {
            let sources = self.plan.sources.iter().map(|_| SourceReport { worker_index, ..SourceReport::default() });
            TickReport { sources: sources.collect(), ..TickReport::default() }
        });
        for event in events {
            match *event {
                State(Split { source_index, id }, state) => {
                    let update = SplitUpdate { split: id, name: format!("part {id}"), state };
                    reports[id as usize].sources[source_index].split_updates.push(update);
                }
                Records(split, max_timestamp, record_count) => {
                    let report = &mut reports[split.id as usize];
                    report.sources[split.source_index].splits_read.push(split.id);
                    report.timestamp_stats.push(TimestampStats {
                        watermark_index: split.source_index,
                        split,
                        max_timestamp,
                        future_timestamp: None,
                        record_count,
                    });
                }
                ReaderFinished(source_index, worker_index) => self.finished_readers.push((source_index, worker_index)),
            }
        }
        for &(source_index, worker_index) in &self.finished_readers {
            reports[worker_index].sources[source_index].is_finished = true;
        }
        for report in reports {
            self.scheduler.handle_report(self.completed_tick_count, report);
        }
        self.completed_tick_count += 1;
    }

    /// Runs a tick with `events` and then an empty tick. Returns the start of the second, which shows their effect.
    fn apply_events(&mut self, events: &[ReaderEvent]) -> TickStart {
        self.start_tick().unwrap();
        self.complete_tick(events);
        let tick = self.start_tick().unwrap();
        self.complete_tick(&[]);
        tick
    }

    /// Applies `events`, and returns the resulting watermark of source 0.
    fn compute_watermark(&mut self, events: &[ReaderEvent]) -> i64 {
        self.apply_events(events).watermarks[0].watermark
    }
}

#[test]
fn advances_watermark_monotonically_with_slowest_split() {
    let mut fixture = SchedulerFixture::new(false);
    assert_eq!(fixture.compute_watermark(&[State(A, Backlog), State(B, Backlog), Records(A, 500, 1)]), i64::MIN);
    assert_eq!(fixture.compute_watermark(&[Records(B, 100, 1)]), 89);
    assert_eq!(fixture.compute_watermark(&[Records(B, 50, 1)]), 89);
    assert_eq!(fixture.compute_watermark(&[State(B, Finished)]), 489);
    assert_eq!(fixture.compute_watermark(&[State(B, Backlog), Records(B, 200, 1)]), 489);
}

#[test]
fn marks_split_idle_only_without_backlog() {
    let mut fixture = SchedulerFixture::new(false);
    fixture.apply_events(&[State(A, Backlog), State(B, Backlog), Records(A, 500, 1), Records(B, 100, 1)]);
    fixture.now = 5000;
    assert_eq!(fixture.compute_watermark(&[State(B, CaughtUp)]), 89);
    fixture.now = 5999;
    assert_eq!(fixture.compute_watermark(&[]), 89);
    fixture.now = 6000;
    assert_eq!(fixture.compute_watermark(&[]), 489);
    assert_eq!(fixture.compute_watermark(&[Records(B, 600, 1), Records(A, 900, 1)]), 589);
}

#[test]
fn merges_watermarks_to_slower_input_unless_it_is_idle() {
    let mut fixture = SchedulerFixture::new(false);
    let tick = fixture.apply_events(&[State(A, Backlog), Records(A, 500, 1), Records(OTHER, 100, 1)]);
    assert_eq!(tick.watermarks[MERGED_INDEX].watermark, 89);
    fixture.now = 1000;
    assert_eq!(fixture.apply_events(&[]).watermarks[MERGED_INDEX].watermark, 489);
}

#[test]
fn restores_split_timestamps_after_restart() {
    let mut fixture = SchedulerFixture::new(false);
    fixture.apply_events(&[State(A, CaughtUp), State(B, CaughtUp), Records(A, 500, 1), Records(B, 100, 1)]);
    // The second restart happens before any source is read.
    fixture.restart();
    fixture.restart();
    assert_eq!(fixture.start_tick().unwrap().watermarks[0].watermark, 89);
    fixture.complete_tick(&[State(A, CaughtUp), State(B, CaughtUp)]);
    assert_eq!(fixture.compute_watermark(&[]), 89);
    assert_eq!(fixture.compute_watermark(&[Records(B, 900, 1)]), 489);
}

#[test]
fn pauses_split_far_ahead_until_slowest_backlog_catches_up() {
    let mut fixture = SchedulerFixture::new(false);
    let initial_events = [State(A, Backlog), State(OTHER, Backlog), Records(OTHER, 100, 1), Records(A, 200, 100_000)];
    assert_eq!(fixture.apply_events(&initial_events).pause_changes, []);
    assert_eq!(fixture.apply_events(&[Records(A, 300, 200_000)]).pause_changes, [(A, true)]);
    assert_eq!(fixture.apply_events(&[Records(OTHER, 150, 900_000)]).pause_changes, []);
    assert_eq!(fixture.apply_events(&[Records(OTHER, 200, 1)]).pause_changes, [(A, false)]);
    assert_eq!(fixture.apply_events(&[Records(A, 400, 900_000)]).pause_changes, [(A, true)]);
    assert_eq!(fixture.apply_events(&[State(OTHER, CaughtUp)]).pause_changes, [(A, false)]);
}

#[test]
fn does_not_pause_split_with_only_future_timestamps() {
    let mut fixture = SchedulerFixture::new(false);
    let initial_events =
        [State(A, Backlog), State(B, Backlog), Records(A, 500, 900_000), Records(B, i64::MIN, 900_000)];
    assert_eq!(fixture.apply_events(&initial_events).pause_changes, [(A, true)]);
    assert_eq!(fixture.apply_events(&[Records(B, i64::MIN, 900_000)]).pause_changes, []);
    let tick = fixture.apply_events(&[State(B, CaughtUp)]);
    assert_eq!((tick.pause_changes, tick.watermarks[0].watermark), (vec![(A, false)], i64::MIN));
    assert_eq!(fixture.compute_watermark(&[State(B, Finished)]), 489);
}

#[test]
fn samples_unread_splits_after_many_records() {
    let mut fixture = SchedulerFixture::new(false);
    assert_eq!(
        fixture.apply_events(&[State(A, Backlog), State(B, Backlog), Records(A, 100, 400_000)]).splits_to_sample,
        []
    );
    assert_eq!(fixture.apply_events(&[Records(A, 200, 400_000)]).splits_to_sample, [B]);
    assert_eq!(fixture.apply_events(&[Records(B, 150, 1)]).splits_to_sample, []);
    assert_eq!(fixture.apply_events(&[Records(A, 300, 900_000)]).splits_to_sample, []);
}

#[test]
fn ignores_splits_of_finished_reader() {
    let mut fixture = SchedulerFixture::new(false);
    let initial_events = [State(A, Backlog), State(B, Backlog), Records(B, 100, 1), Records(A, 500, 900_000)];
    assert_eq!(fixture.apply_events(&initial_events).pause_changes, [(A, true)]);
    let tick = fixture.apply_events(&[ReaderFinished(0, 1)]);
    assert_eq!((tick.pause_changes, tick.watermarks[0].watermark), (vec![(A, false)], 489));
}

#[test]
fn limits_watermark_by_stopped_split_if_windows_are_kept_open() {
    let record_events = [Records(A, 500, 1), Records(B, 100, 1)];
    let finish_events = finish_source(0);
    for stop_events in [&[State(B, Stopped)][..], &finish_events] {
        let events = [&record_events[..], stop_events].concat();
        assert_eq!(
            [true, false].map(|keep_windows_open| SchedulerFixture::new(keep_windows_open).compute_watermark(&events)),
            [89, 489]
        );
    }
    assert_eq!(
        SchedulerFixture::new(true).compute_watermark(&[&record_events[..], &[State(B, Finished)]].concat()),
        489
    );
}

#[test]
fn drains_each_watermark_once_when_its_sources_finish() {
    for keep_windows_open in [false, true] {
        let mut fixture = SchedulerFixture::new(keep_windows_open);
        fixture.apply_events(&[Records(A, 500, 1), Records(OTHER, 700, 1)]);
        let tick = fixture.apply_events(&finish_source(0));
        assert_eq!(
            (tick.is_end_of_input, tick.draining_watermarks),
            (false, if keep_windows_open { vec![] } else { vec![0] })
        );
        assert!(!fixture.scheduler.has_finished());
        let tick = fixture.apply_events(&finish_source(1));
        assert_eq!(
            (tick.is_end_of_input, tick.draining_watermarks),
            (!keep_windows_open, if keep_windows_open { vec![] } else { vec![1, MERGED_INDEX] })
        );
        assert!(fixture.scheduler.has_finished() && fixture.start_tick().is_none());
        fixture.restart();
        let drained_until: Vec<_> =
            fixture.start_tick().unwrap().watermarks.iter().map(|update| update.drained_until).collect();
        assert_eq!(drained_until, if keep_windows_open { [i64::MIN; 3] } else { [500, 700, 700] });
    }
}

#[test]
fn drains_watermarks_in_separate_tick_before_requested_checkpoint() {
    let mut fixture = SchedulerFixture::new(false);
    fixture.start_tick().unwrap();
    fixture.requests.checkpoint_number.set(Some(7));
    fixture.complete_tick(&[Records(A, 500, 1), ReaderFinished(0, 0), ReaderFinished(0, 1)]);
    let tick = fixture.start_tick().unwrap();
    assert_eq!(
        (tick.checkpoint_number, tick.draining_watermarks, tick.sources_to_read),
        (None, vec![0], vec![false, false])
    );
    assert!(fixture.start_tick().is_none());
    fixture.complete_tick(&[]);
    let tick = fixture.start_tick().unwrap();
    assert_eq!((tick.checkpoint_number, tick.draining_watermarks), (Some(7), vec![]));
}

#[test]
fn limits_ticks_in_flight_and_runs_checkpoint_tick_alone() {
    let mut fixture = SchedulerFixture::new(false);
    let in_flight_count = std::iter::from_fn(|| fixture.start_tick()).take(100).count();
    assert_eq!(in_flight_count, 4);
    fixture.requests.checkpoint_number.set(Some(7));
    for _ in 0..in_flight_count {
        assert!(fixture.start_tick().is_none());
        fixture.complete_tick(&[]);
    }
    let tick = fixture.start_tick().unwrap();
    assert_eq!((tick.checkpoint_number, tick.sources_to_read), (Some(7), vec![false, false]));
    assert!(fixture.start_tick().is_none());
    fixture.complete_tick(&[]);
    assert_eq!(fixture.start_tick().unwrap().checkpoint_number, None);
}

#[test]
fn keeps_merged_watermark_at_slower_input_when_both_finish() {
    let finish_events = [finish_source(0), finish_source(1)].concat();
    let mut fixture = SchedulerFixture::new(false);
    fixture.apply_events(&[Records(A, 1000, 1), Records(OTHER, 100, 1)]);
    assert_eq!(fixture.apply_events(&finish_events).watermarks[MERGED_INDEX].watermark, 89);
}

#[test]
fn stops_search_for_slowest_split_at_first_unread_split() {
    // Returns the index of the result, and how many timestamps were not visited.
    let find_min = |timestamps: &[i64]| {
        let mut entries = timestamps.iter().enumerate();
        let min_entry = find_min_by_timestamp(entries.by_ref(), |(_, timestamp)| **timestamp);
        (min_entry.map(|(index, _)| index), entries.len())
    };
    assert_eq!(find_min(&[5, 3, 3, 4]), (Some(1), 0));
    assert_eq!(find_min(&[5, i64::MIN, i64::MIN, 4]), (Some(1), 2));
}
