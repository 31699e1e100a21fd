//! Uses real Flink as the test oracle for event time. Both engines receive the same records and watermarks. They must
//! emit the same results, with the same timestamps, between the same two watermarks.

mod queries;

use std::time::Duration;

use fastrand::Rng;
use stream_job::prelude::*;
use stream_job::testing::TestJob;

use crate::jvm::FLINK_2;
use queries::{Event, Query, WindowFunction, WindowOptions};

const SEED_COUNT: u64 = 3;
const RECORD_COUNT: i64 = 250;

#[derive(Clone, Copy)]
enum StreamElement {
    Record(Event),
    Watermark(i64),
}

struct Case {
    query: Query,
    /// If set, each engine generates its own watermarks with this bound, and `elements` contains none.
    out_of_orderness_millis: Option<u64>,
    seed: u64,
    elements: Vec<StreamElement>,
}

/// One result of a query.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Row {
    /// The last watermark before the result.
    watermark: i64,
    timestamp: i64,
    value: String,
}

fn build_queries() -> Vec<Query> {
    let build_options = |size, slide, offset| WindowOptions { size, slide, offset, allowed_lateness: 0 };
    let tumbling = build_options(10, 10, 0);
    let tumbling_with_offset = build_options(10, 10, -3);
    let sliding_by_divisor = build_options(12, 4, 0);
    let sliding_by_non_divisor = build_options(10, 4, 1);
    let sliding_with_gaps = build_options(3, 8, 0);
    let sliding_with_large_overlap = build_options(30, 2, 0);
    let session = build_options(4, 0, 0);

    let mut queries = vec![Query::Timers];
    for options in [
        tumbling,
        tumbling_with_offset,
        sliding_by_divisor,
        sliding_by_non_divisor,
        sliding_with_gaps,
        sliding_with_large_overlap,
        session,
    ] {
        queries.extend([0, 7].map(|allowed_lateness| Query::Window(WindowOptions { allowed_lateness, ..options })));
    }
    queries.extend([(4, 4), (5, 2), (2, 5), (20, 2)].map(|(size, slide)| Query::Count { size, slide }));
    // Session joins are omitted: the pairs of a late record depend on how Flink interleaves its two inputs.
    queries.extend([Query::Join(tumbling), Query::Join(sliding_by_non_divisor), Query::CoGroup(tumbling)]);
    let bounds = [(-5, 5, false), (-5, 5, true), (2, 9, false), (-9, -2, false), (0, 0, false)];
    queries.extend(bounds.map(|(lower, upper, is_exclusive)| Query::IntervalJoin { lower, upper, is_exclusive }));
    queries
}

fn generate_cases() -> Vec<Case> {
    let mut cases = Vec::new();
    for (query_index, query) in (0..).zip(build_queries()) {
        cases.extend((0..SEED_COUNT).map(|seed| Case::generate(query, None, query_index * SEED_COUNT + seed)));
        if matches!(query, Query::Timers | Query::Window(WindowOptions { size: 10 | 4, offset: 0, .. })) {
            cases.push(Case::generate(query, Some(6), query_index));
        }
    }
    cases
}

impl Case {
    /// Generates records whose timestamps start below zero and mostly increase. Some records are slightly behind the
    /// watermark, and a few are far behind it.
    fn generate(query: Query, out_of_orderness_millis: Option<u64>, seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed);
        let mut elements = Vec::new();
        let mut watermark = i64::MIN;
        for value in 0..RECORD_COUNT {
            let base_time = value - 40;
            let max_delay = if rng.u8(..6) == 0 { 45 } else { 10 };
            elements.push(StreamElement::Record(Event {
                is_left: rng.bool(),
                key: rng.i64(0..4),
                time: base_time - rng.i64(0..max_delay),
                value,
            }));
            let next_watermark = base_time - rng.i64(2..12);
            if out_of_orderness_millis.is_none() && rng.u8(..4) == 0 && next_watermark > watermark {
                watermark = next_watermark;
                elements.push(StreamElement::Watermark(watermark));
            }
        }
        Self { query, out_of_orderness_millis, seed, elements }
    }

    /// Formats the case as one input line of `java/Oracle.java`.
    fn format_input_line(&self) -> String {
        let elements = self.elements.iter().map(|element| match element {
            StreamElement::Record(Event { is_left, key, time, value }) => {
                format!(";{} {key} {time} {value}", if *is_left { "L" } else { "R" })
            }
            StreamElement::Watermark(time) => format!(";W {time}"),
        });
        let out_of_orderness = self.out_of_orderness_millis.map_or("-".to_owned(), |millis| millis.to_string());
        format!("{};{out_of_orderness}{}\n", self.query.format_arguments(), elements.collect::<String>())
    }

    /// Runs the case in this engine. At random points, the job checkpoints and restores with a random worker count.
    fn run_job(&self, function: WindowFunction) -> Vec<Row> {
        let Self { query, out_of_orderness_millis, seed, .. } = *self;
        let mut rng = Rng::with_seed(seed);
        let job = TestJob::new(move |job| {
            let out_of_orderness = Duration::from_millis(out_of_orderness_millis.unwrap_or(0));
            let strategy = WatermarkStrategy::for_bounded_out_of_orderness(out_of_orderness);
            let events = job.test_source("in").assign_timestamps_and_watermarks(|event: &Event| event.time, strategy);
            query.build_stream(events, function).test_sink("out");
        });
        let job = if out_of_orderness_millis.is_some() { job } else { job.manual_watermarks() };
        let mut test = job.workers(2).start();
        let mut watermark = i64::MIN;
        let mut row_watermarks = Vec::new();
        for element in &self.elements {
            let next_watermark = match *element {
                StreamElement::Record(event) => {
                    test.feed("in", [event]);
                    out_of_orderness_millis.map_or(watermark, |millis| watermark.max(event.time - millis as i64 - 1))
                }
                StreamElement::Watermark(time) => {
                    test.watermark(time);
                    time
                }
            };
            row_watermarks.extend(test.new_output::<String>("out").iter().map(|_| watermark));
            watermark = next_watermark;
            if rng.u8(..150) == 0 {
                test.checkpoint().restore_with(|job| job.workers(rng.usize(1..=3)));
            }
        }
        let output = test.end_input().timed_output::<String>("out");
        row_watermarks.resize(output.len(), watermark);
        let rows = row_watermarks.into_iter().zip(output);
        rows.map(|(watermark, (timestamp, value))| Row { watermark, timestamp, value }).collect()
    }
}

/// Runs all `cases` in one Flink process, and returns the rows of each.
fn run_in_flink(cases: &[Case]) -> Vec<Vec<Row>> {
    let input: String = cases.iter().map(Case::format_input_line).collect();
    let mut rows_by_case = vec![Vec::new(); cases.len()];
    for line in FLINK_2.run_program("Oracle", &[], &input).stdout.lines() {
        let [case_index, watermark, timestamp, value] = line.splitn(4, ' ').collect::<Vec<_>>()[..] else {
            panic!("expected four fields in the output line {line:?}")
        };
        rows_by_case[case_index.parse::<usize>().unwrap()].push(Row {
            watermark: watermark.parse().unwrap(),
            timestamp: timestamp.parse().unwrap(),
            value: value.to_owned(),
        });
    }
    rows_by_case
}

/// Sorts `rows`, and removes the one intended difference between the engines: the timestamp of a count window's result
/// is the maximum timestamp in Flink, and the timestamp of the window's last record here.
fn normalize_rows(mut rows: Vec<Row>, query: Query) -> Vec<Row> {
    if matches!(query, Query::Count { .. }) {
        for row in &mut rows {
            row.timestamp = 0;
        }
    }
    rows.sort();
    rows
}

#[test]
#[ignore = "needs Java and Maven"]
fn matches_flink_results_for_windows_joins_and_timers() {
    let cases = generate_cases();
    let mut differences = Vec::new();
    for (case, flink_rows) in cases.iter().zip(run_in_flink(&cases)) {
        let Case { query, out_of_orderness_millis, seed, .. } = *case;
        let expected = normalize_rows(flink_rows, query);
        let late_count = expected.iter().filter(|row| row.value.starts_with("late")).count();
        assert!(expected.len() > late_count, "{query:?} has no results");
        let expects_late_records =
            matches!(query, Query::Window(WindowOptions { size: ..=12, .. }) | Query::IntervalJoin { .. });
        assert!(late_count > 0 || !expects_late_records, "{query:?} has no late records");
        for &function in query.window_functions() {
            let actual = normalize_rows(case.run_job(function), query);
            let row_count = actual.len().max(expected.len());
            if let Some(index) = (0..row_count).find(|&index| actual.get(index) != expected.get(index)) {
                differences.push(format!(
                    "{query:?}, {function:?}, out-of-orderness {out_of_orderness_millis:?}, seed {seed}: \
                     got {:?}, expected {:?}",
                    actual.get(index),
                    expected.get(index)
                ));
            }
        }
    }
    assert!(differences.is_empty(), "the first difference of each case:\n{}", differences.join("\n"));
}
