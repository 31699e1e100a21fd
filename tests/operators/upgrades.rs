//! Migrations apply to user values in every kind of state, and changes that would lose state are rejected.

use std::collections::HashSet;
use std::fmt::Display;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use stream_job::prelude::*;
use stream_job::testing::TestJob;
use stream_job::{Data, Key};

use crate::support::BACKENDS;

const HOUR: Duration = Duration::from_secs(3600);

/// The bounds of the value type that a migration changes.
trait Item: Data + Clone + Default + Display + From<u8> {}

impl<T: Data + Clone + Default + Display + From<u8>> Item for T {}

const STATE_NAMES: [&str; 12] = [
    "fold",
    "reduce",
    "tumbling",
    "sessions",
    "buffer",
    "count",
    "process/value",
    "process/list",
    "process/map",
    "process/ttl_list",
    "join/left",
    "join/right",
];

fn format_items(items: impl IntoIterator<Item: Display>) -> String {
    items.into_iter().map(|item| format!(" {item}")).collect()
}

/// Builds a graph that stores items in each of [`STATE_NAMES`] and has emitted them by the end of input. Each input
/// record is its own timestamp.
fn build_graph_with_all_states<V: Item>(job: &Job) {
    let times = job.source("in", &"in".parse().unwrap(), Json).map(|time: i64| time);
    let mut trunk =
        Some(times.assign_timestamps_and_watermarks(|time| *time, WatermarkStrategy::for_monotonous_timestamps()));
    let mut fork_branch = || {
        let (branch, remainder) = trunk.take().unwrap().fork();
        trunk = Some(remainder);
        branch.map(|_| V::from(1)).key_by(|_| 0_u8)
    };
    let mut process = fork_branch().process("process");
    let value = process.value_state::<V>("value");
    let list = process.list_state("list");
    let map = process.map_state("map");
    let ttl_list = process.list_state_with_ttl("ttl_list", HOUR);
    let process_output = process.process_element(move |item: V, ctx, out| {
        if ctx.timestamp() > Some(0) {
            let map_values = map.entries(ctx).into_iter().map(|(_, item): (usize, V)| item);
            let items = value.value(ctx).into_iter().chain(list.get(ctx)).chain(map_values).chain(ttl_list.get(ctx));
            out.push(format_items(items));
        }
        value.update(ctx, item.clone());
        list.add(ctx, item.clone());
        map.put(ctx, map.len(ctx), item.clone());
        ttl_list.add(ctx, item);
    });
    let keep_first = |first: &mut V, item: V| {
        if first.to_string() == "0" {
            *first = item;
        }
    };
    let hourly_windows = TumblingEventTimeWindows::of(HOUR);
    let other_outputs = [
        fork_branch().fold("fold", keep_first).map(|(_, first)| format_items([first])),
        fork_branch().reduce("reduce", |first, _| first).map(|first| format_items([first])),
        fork_branch().window(hourly_windows).fold("tumbling", keep_first).map(|(.., first)| format_items([first])),
        fork_branch()
            .window(EventTimeSessionWindows::with_gap(HOUR))
            .reduce("sessions", |first, _| first)
            .map(|(.., first)| format_items([first])),
        fork_branch().window(hourly_windows).process("buffer", |_, _, items, out| out.push(format_items(items))),
        fork_branch().count_window(201).process("count", |_, items, out| out.push(format_items(items))),
        fork_branch()
            .interval_join(fork_branch())
            .between(-1, 1)
            .process("join", |left, right, out| out.push(format_items([left, right]))),
    ];
    other_outputs.into_iter().fold(process_output, Stream::union).sink("out", &"discard".parse().unwrap(), Lines);
}

#[test]
fn applies_migrations_once_and_in_version_order_to_all_state_kinds() {
    let upgraded_job = TestJob::new(|job| {
        for state_name in STATE_NAMES {
            job.migrate_state(state_name, 3, |item: u16| f64::from(item) + 0.5);
            job.migrate_state(state_name, 2, |item: u8| u16::from(item) * 7);
        }
        build_graph_with_all_states::<f64>(job);
    });
    for backend in BACKENDS {
        let mut harness = TestJob::new(build_graph_with_all_states::<u8>).backend(*backend).start();
        // 200 records make the lists and the map span several pages.
        harness.feed("in", [0_i64; 200]).checkpoint().new_output::<String>("out");
        // The upgraded job restarts once before its first checkpoint, and once after it.
        harness.restore_with(|_| upgraded_job.clone().backend(*backend)).restore().checkpoint().restore();
        let output = harness.feed("in", [1_i64]).end_input().new_output::<String>("out").concat();
        let count_occurrences = |item: &str| output.split(' ').filter(|token| *token == item).count();
        // Five states hold one migrated item each, and seven hold all 200.
        assert_eq!(count_occurrences("7.5"), 5 + 7 * 200, "{backend}");
        // The new record appears in two windows and in each joined pair.
        assert_eq!(count_occurrences("1"), 2 + 2 * 200 + 2, "{backend}");
    }
}

/// Builds a job with two branches that count records per second. Each branch has a name and an out-of-orderness in
/// seconds. With `has_second_source`, each branch also reads a source of its own.
fn build_two_branch_job(branches: [(&'static str, u64); 2], has_second_source: bool) -> TestJob {
    TestJob::new(move |job| {
        let (first_input, second_input) = job.test_source::<i64>("in").fork();
        for (input, (name, out_of_orderness_seconds)) in [first_input, second_input].into_iter().zip(branches) {
            let strategy =
                WatermarkStrategy::for_bounded_out_of_orderness(Duration::from_secs(out_of_orderness_seconds));
            let assign_timestamps = |times: Stream<i64>| times.assign_timestamps_and_watermarks(|time| *time, strategy);
            let times = if has_second_source {
                let extra_times = assign_timestamps(job.test_source(&format!("extra {name}")));
                assign_timestamps(input).union(extra_times)
            } else {
                assign_timestamps(input)
            };
            let counts = times.window_all(TumblingEventTimeWindows::of(Duration::from_secs(1))).aggregate(name, Count);
            counts.map(|((), window, count)| (window.start, count)).test_sink(&format!("{name} out"));
        }
    })
}

#[test]
fn restores_window_watermark_after_swapping_branches_or_adding_source() {
    let strict = ("strict", 0);
    let lenient = ("lenient", 60);
    for (branches, has_second_source) in [([lenient, strict], false), ([strict, lenient], true)] {
        let mut harness = build_two_branch_job([strict, lenient], false).start();
        harness.feed("in", [0_i64, 5000]).checkpoint();
        harness.restore_with(|_| build_two_branch_job(branches, has_second_source));
        harness.feed("in", [1_i64]).end_input();
        assert_eq!(harness.output::<(i64, u64)>("strict out"), [(0, 1), (5000, 1)], "{has_second_source}");
        assert_eq!(harness.output::<(i64, u64)>("lenient out"), [(0, 2), (5000, 1)], "{has_second_source}");
    }
}

/// Builds a job with one state, whose keys have the type `K` and whose values have the type `V`.
fn build_fold_job<K: Key + Default, V: Data + Default + Clone>(
    state_name: &'static str,
    declare_upgrades: fn(&Job),
) -> TestJob {
    TestJob::new(move |job| {
        declare_upgrades(job);
        let keyed = job.source("in", &"in".parse().unwrap(), Json).key_by(|_: &u8| K::default());
        keyed.fold(state_name, |_: &mut V, _| ()).map(|_| 0).sink("out", &"discard".parse().unwrap(), Lines);
    })
}

#[test]
fn frees_dropped_state_and_does_not_restore_it_under_reused_id() {
    for backend in BACKENDS {
        let mut harness = build_fold_job::<u8, u8>("old", |_| ()).backend(*backend).start();
        harness.feed("in", [1_u8]).checkpoint();
        assert_eq!(harness.state_size(), 1);
        harness.restore_with(|_| build_fold_job::<u8, u8>("new", |job| job.drop_state("old")).backend(*backend));
        assert_eq!(harness.restore().checkpoint().state_size(), 0);
        // The state `newer` reuses the id of `old`.
        harness.restore_with(|_| build_fold_job::<u8, u8>("newer", |job| job.drop_state("new")).backend(*backend));
        assert_eq!(harness.state_size(), 0);
    }
}

/// Takes a checkpoint of `old_job`, and returns the message of the error with which `new_job` rejects it.
#[track_caller]
fn get_restore_error(old_job: &TestJob, new_job: TestJob) -> String {
    old_job.start().checkpoint().fails(|harness| harness.restore_with(|_| new_job)).to_string()
}

#[test]
fn rejects_changed_key_type() {
    let old_job = build_fold_job::<u32, u8>("counts", |_| ());
    let error = get_restore_error(&old_job, build_fold_job::<i32, u8>("counts", |_| ()));
    assert!(error.contains("the key of `counts` has changed") && error.contains("`u32` and is now `i32`"), "{error}");
}

#[test]
fn rejects_changed_interval_join_bounds() {
    let build_join_job = |upper_bound| {
        TestJob::new(move |job| {
            let strategy = WatermarkStrategy::for_monotonous_timestamps();
            let times = job.test_source::<i64>("in").assign_timestamps_and_watermarks(|time| *time, strategy);
            let (left, right) = times.fork();
            let pairs = left.key_by(|_| ()).interval_join(right.key_by(|_| ())).between(0, upper_bound);
            pairs.process("join", |left, _, out| out.push(*left)).test_sink("out");
        })
    };
    let error = get_restore_error(&build_join_job(10), build_join_job(20));
    assert!(error.contains(" to 10ms), and is now") && error.contains("to 20ms"), "{error}");
}

#[test]
fn rejects_missing_migration() {
    let version_1 = build_fold_job::<u8, u8>("a", |_| ());
    let only_version_3 = build_fold_job::<u8, u32>("a", |job| job.migrate_state("a", 3, |old: u16| u32::from(old)));
    let error = get_restore_error(&version_1, only_version_3);
    assert!(error.contains("`a` is at version 1, and this build lacks its migration to version 2"), "{error}");

    let version_2 = build_fold_job::<u8, u16>("a", |job| job.migrate_state("a", 2, |old: u8| u16::from(old)));
    let error = get_restore_error(&version_2, build_fold_job::<u8, u16>("a", |_| ()));
    assert!(error.contains("has been migrated to version 2, and this build knows version 1"), "{error}");
}

/// A type whose deserialization rejects every sample value that the schema tracer tries.
#[derive(Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String")]
struct ValidatedCode(String);

impl TryFrom<String> for ValidatedCode {
    type Error = &'static str;

    fn try_from(value: String) -> std::result::Result<Self, Self::Error> {
        if value.starts_with("code-") { Ok(Self(value)) } else { Err("expected the prefix `code-`") }
    }
}

#[test]
fn rejects_types_and_upgrade_calls_that_would_lose_state() {
    let build_with_upgrades = |declare_upgrades| build_fold_job::<u8, u8>("a", declare_upgrades);
    let cases = [
        (build_fold_job::<HashSet<u8>, u8>("a", |_| ()), "`BTreeSet`"),
        (build_fold_job::<(ValidatedCode, u8), u8>("a", |_| ()), "prevents the tracing of the elements after it"),
        (build_fold_job::<u8, Option<Option<u8>>>("a", |_| ()), "would be restored as `None`"),
        (build_with_upgrades(|job| job.drop_state("a")), "at every start"),
        (build_with_upgrades(|job| job.rename("a", "b")), "still has a `a`"),
        (build_with_upgrades(|job| job.rename("b", "c")), "nothing named `c`"),
        (build_with_upgrades(|job| job.migrate_state("b", 2, |old: u8| old)), "its states are [`a`]"),
        (build_with_upgrades(|job| job.migrate_state("a", 1, |old: u8| old)), "begins at version 1"),
        (
            build_with_upgrades(|job| job.migrate_state("a", 2, |old: u8| old.to_string())),
            "is incompatible with the state",
        ),
    ];
    for (job, fragment) in cases {
        let error = job.try_start().err().unwrap().to_string();
        assert!(error.contains(fragment), "{error}");
    }
}
