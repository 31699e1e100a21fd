//! Windows match the reference model on seeded random input, across restarts, backends and worker counts.

use fastrand::Rng;
use stream_job::prelude::*;
use stream_job::testing::{Harness, TestJob};
use stream_job::window::{Side, WindowedStream};

use super::generators::{EventGenerator, build_assigner, generate_window_kind};
use super::model::{Event, Firing, WindowKind, WindowModel};
use super::{add_event_source, from_millis};
use crate::support::{inject_random_restart, randomize_settings};

const SEED_COUNT: u64 = 40;

#[derive(Debug, Clone, Copy, PartialEq)]
enum WindowFunction {
    Aggregate,
    Reduce,
    Fold,
    Process,
}

const WINDOW_FUNCTIONS: [WindowFunction; 4] =
    [WindowFunction::Aggregate, WindowFunction::Reduce, WindowFunction::Fold, WindowFunction::Process];

/// Concatenates the records of a window.
struct Concatenate;

impl AggregateFunction<Vec<u32>> for Concatenate {
    type Accumulator = Vec<u32>;
    type Output = Vec<u32>;

    fn create_accumulator(&self) -> Vec<u32> {
        Vec::new()
    }

    fn add(&self, accumulator: &mut Vec<u32>, record: Vec<u32>) {
        accumulator.extend(record);
    }

    fn merge(&self, accumulator: &mut Vec<u32>, later: &Vec<u32>) {
        accumulator.extend(later);
    }

    fn get_result(&self, accumulator: Vec<u32>) -> Vec<u32> {
        accumulator
    }
}

/// Maps each event to the record `[key, id]`, so that `reduce` can concatenate records, and partitions by key.
fn key_events(events: Stream<Event>) -> KeyedStream<u8, Vec<u32>> {
    events.map(|(key, _, id)| vec![key.into(), id]).key_by(|record| record[0] as u8)
}

/// Extracts the ids from concatenated `[key, id]` records.
fn extract_ids(records: Vec<u32>) -> Vec<u32> {
    records.into_iter().skip(1).step_by(2).collect()
}

fn concatenate_records(left: Vec<u32>, right: Vec<u32>) -> Vec<u32> {
    [left, right].concat()
}

fn sort_items<T: Ord>(mut items: Vec<T>) -> Vec<T> {
    items.sort();
    items
}

fn apply_window_function(windows: WindowedStream<u8, Vec<u32>>, function: WindowFunction) -> Stream<Firing> {
    let results = match function {
        WindowFunction::Aggregate => windows.aggregate("windows", Concatenate),
        WindowFunction::Reduce => windows.reduce("windows", concatenate_records),
        WindowFunction::Fold => windows.fold("windows", |records: &mut Vec<u32>, record| records.extend(record)),
        WindowFunction::Process => {
            windows.process("windows", |key, window, records, out| out.push((*key, window, records.concat())))
        }
    };
    results.map(|(key, window, records)| (key, window.start, window.end, sort_items(extract_ids(records))))
}

/// Asserts that the output so far equals the firings of `model`, and that exactly the keys with windows have state.
#[track_caller]
fn assert_matches_model(harness: &Harness, model: &WindowModel, case: &str) {
    assert_eq!(harness.sorted_output::<Firing>("rows"), sort_items(model.firings.clone()), "{case}");
    assert_eq!(harness.state_keys::<u8>("windows"), model.list_keys(), "{case}");
}

fn check_event_time_windows(function: WindowFunction) {
    for seed in 0..SEED_COUNT {
        let rng = &mut Rng::with_seed(seed * 4 + function as u64);
        let kind = generate_window_kind(rng, function != WindowFunction::Fold);
        let lateness_millis = rng.i64(-20..30).max(0);
        let case = format!("seed {seed}: {kind:?} with an allowed lateness of {lateness_millis} ms");
        let job = TestJob::new(move |job| {
            let windows =
                key_events(add_event_source(job, "events")).window(build_assigner(kind, TimeDomain::EventTime));
            let (windows, late_records) =
                windows.allowed_lateness(from_millis(lateness_millis)).side_output_late_data();
            apply_window_function(windows, function).test_sink("rows");
            late_records.map(|record| record[1]).test_sink("late");
        });
        let mut harness = randomize_settings(job.manual_watermarks(), rng).start();
        let mut model = WindowModel::new(kind, lateness_millis);
        let mut generator = EventGenerator::new();
        for _ in 0..20 {
            let events = generator.generate_batch(rng);
            for &event in &events {
                model.add_event(event);
            }
            inject_random_restart(harness.feed("events", events), rng);
            let watermark = generator.base_time - rng.i64(0..20);
            model.advance_watermark(watermark);
            assert_matches_model(harness.watermark(watermark), &model, &case);
        }
        model.advance_watermark(i64::MAX);
        assert_matches_model(harness.end_input(), &model, &case);
        assert_eq!(harness.state_size(), 0, "{case}");
        let expected_late = model.late_events.iter().map(|&(_, time, id)| (time, id)).collect();
        assert_eq!(sort_items(harness.timed_output::<u32>("late")), sort_items(expected_late), "{case}");
        let firings = harness.timed_output::<Firing>("rows");
        assert!(firings.iter().all(|(time, (_, _, window_end, _))| *time == window_end - 1), "{case}");
    }
}

#[test]
fn aggregate_matches_model_in_event_time() {
    check_event_time_windows(WindowFunction::Aggregate);
}

#[test]
fn reduce_matches_model_in_event_time() {
    check_event_time_windows(WindowFunction::Reduce);
}

#[test]
fn fold_matches_model_in_event_time() {
    check_event_time_windows(WindowFunction::Fold);
}

#[test]
fn process_matches_model_in_event_time() {
    check_event_time_windows(WindowFunction::Process);
}

#[test]
fn processing_time_windows_match_model() {
    for seed in 0..SEED_COUNT {
        let rng = &mut Rng::with_seed(seed);
        let function = WINDOW_FUNCTIONS[seed as usize % 4];
        let kind = generate_window_kind(rng, function != WindowFunction::Fold);
        let case = format!("seed {seed}: {function:?} of {kind:?}");
        let job = TestJob::new(move |job| {
            let windows =
                key_events(job.test_source("events")).window(build_assigner(kind, TimeDomain::ProcessingTime));
            apply_window_function(windows, function).test_sink("rows");
        });
        let mut harness = randomize_settings(job, rng).start();
        let mut model = WindowModel::new(kind, 0);
        let mut generator = EventGenerator::new();
        for _ in 0..12 {
            let events = generator.generate_batch(rng);
            for &(key, _, id) in &events {
                model.add_event((key, harness.now(), id));
            }
            // Without this checkpoint, a restart would replay the events at a later processing time.
            harness.feed("events", events).checkpoint().advance_clock(from_millis(rng.i64(0..15)));
            model.advance_watermark(harness.now() - 1);
            inject_random_restart(&mut harness, rng);
            assert_matches_model(&harness, &model, &case);
        }
        model.advance_watermark(i64::MAX);
        assert_matches_model(harness.end_input(), &model, &case);
        assert_eq!(harness.state_size(), 0, "{case}");
    }
}

#[test]
fn count_windows_match_model() {
    for seed in 0..SEED_COUNT {
        let rng = &mut Rng::with_seed(seed);
        let function = WINDOW_FUNCTIONS[seed as usize % 4];
        let base_slide = rng.usize(1..6);
        let base_size = [base_slide, rng.usize(1..12), 10 * base_slide + 1][rng.usize(..3)];
        let scale = if seed % 9 == 3 { 70 } else { 1 };
        let size = base_size * scale;
        let slide = base_slide * scale;
        let job = TestJob::new(move |job| {
            let keyed = key_events(job.test_source("events"));
            let windows = if size == slide {
                keyed.count_window(size as u64)
            } else {
                keyed.sliding_count_window(size as u64, slide as u64)
            };
            let results = match function {
                WindowFunction::Aggregate => windows.aggregate("windows", Concatenate),
                WindowFunction::Reduce => windows.reduce("windows", concatenate_records),
                WindowFunction::Fold => {
                    windows.fold("windows", |records: &mut Vec<u32>, record| records.extend(record))
                }
                WindowFunction::Process => {
                    windows.process("windows", |key, records, out| out.push((*key, records.concat())))
                }
            };
            results.map(|(key, records)| (key, extract_ids(records))).test_sink("rows");
        });
        let mut harness = randomize_settings(job, rng).start();
        let mut ids_by_key = vec![Vec::new(); 4];
        let mut expected = Vec::new();
        let mut generator = EventGenerator::new();
        for _ in 0..25 {
            let events = generator.generate_batch(rng);
            for &(key, _, id) in &events {
                let ids = &mut ids_by_key[usize::from(key)];
                ids.push(id);
                if ids.len() % slide == 0 {
                    expected.push((key, ids[ids.len().saturating_sub(size)..].to_vec()));
                }
            }
            inject_random_restart(harness.feed("events", events), rng);
        }
        let case = format!("seed {seed}: {function:?} with size {size} and slide {slide}");
        assert_eq!(harness.end_input().sorted_output::<(u8, Vec<u32>)>("rows"), sort_items(expected), "{case}");
        if size == slide {
            let has_partial_window = |key: &u8| ids_by_key[usize::from(*key)].len() % slide > 0;
            let expected_keys: Vec<u8> = (0..4).filter(has_partial_window).collect();
            assert_eq!(harness.state_keys::<u8>("windows"), expected_keys, "{case}");
        }
    }
}

/// Builds a job that applies both `join` and `co_group` to the sources `even` and `odd`, which hold the events with
/// even and with odd ids.
fn build_join_job(kind: WindowKind, lateness_millis: i64) -> TestJob {
    TestJob::new(move |job| {
        let assigner = build_assigner(kind, TimeDomain::EventTime);
        let lateness = from_millis(lateness_millis);
        let (even, even_copy) = add_event_source(job, "even").fork();
        let (odd, odd_copy) = add_event_source(job, "odd").fork();
        let [even, even_copy, odd, odd_copy] =
            [even, even_copy, odd, odd_copy].map(|events| events.key_by(|event| event.0));
        let (joined, late_events) = even.join(odd).window(assigner).allowed_lateness(lateness).side_output_late_data();
        joined.apply("pairs", |left, right| (left.2, right.2)).test_sink("pairs out");
        late_events.test_sink("late");
        let grouped = even_copy.co_group(odd_copy).window(assigner).allowed_lateness(lateness);
        let firings = grouped.apply("windows", |key, window, even, odd, out| {
            assert!(even.iter().all(|event| event.2 % 2 == 0) && odd.iter().all(|event| event.2 % 2 == 1));
            let ids = even.iter().chain(&odd).map(|event| event.2).collect();
            out.push((*key, window.start, window.end, sort_items(ids)));
        });
        firings.test_sink("rows");
    })
}

#[test]
fn join_and_co_group_match_model() {
    for seed in 0..SEED_COUNT {
        let rng = &mut Rng::with_seed(seed);
        let kind = generate_window_kind(rng, true);
        let lateness_millis = rng.i64(-20..20).max(0);
        let case = format!("seed {seed}: {kind:?} with an allowed lateness of {lateness_millis} ms");
        let mut harness = randomize_settings(build_join_job(kind, lateness_millis).manual_watermarks(), rng).start();
        let mut model = WindowModel::new(kind, lateness_millis);
        let mut generator = EventGenerator::new();
        let mut watermarks = [i64::MIN; 2];
        for _ in 0..12 {
            let events = generator.generate_batch(rng);
            for (parity, source_name) in ["even", "odd"].into_iter().enumerate() {
                let source_events: Vec<_> =
                    events.iter().take(10).filter(|event| event.2 as usize % 2 == parity).copied().collect();
                for &event in &source_events {
                    model.add_event(event);
                }
                watermarks[parity] = watermarks[parity].max(generator.base_time - rng.i64(0..30));
                model.advance_watermark(watermarks[0].min(watermarks[1]));
                harness.feed(source_name, source_events).source_watermark(source_name, watermarks[parity]);
            }
            inject_random_restart(&mut harness, rng);
            assert_matches_model(&harness, &model, &case);
        }
        model.advance_watermark(i64::MAX);
        assert_matches_model(harness.end_input(), &model, &case);
        let mut expected_pairs = Vec::new();
        for (.., ids) in &model.firings {
            let id_pairs = ids.iter().flat_map(|left| ids.iter().map(|right| (*left, *right)));
            expected_pairs.extend(id_pairs.filter(|(left, right)| left % 2 == 0 && right % 2 == 1));
        }
        assert_eq!(harness.sorted_output::<(u32, u32)>("pairs out"), sort_items(expected_pairs), "{case}");
        let tag_side = |event: Event| if event.2.is_multiple_of(2) { Side::Left(event) } else { Side::Right(event) };
        let expected_late = model.late_events.into_iter().map(tag_side).collect();
        assert_eq!(harness.sorted_output::<Side<Event, Event>>("late"), sort_items(expected_late), "{case}");
    }
}
