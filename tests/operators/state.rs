//! Value, list and map state, and the state of `fold` and `reduce`.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use stream_job::prelude::*;
use stream_job::testing::TestJob;

use crate::support::{
    BACKENDS, inject_random_low_memory_restart, pad_number, parse_padded, randomize_low_memory_settings, sort_by_key,
    with_small_memory_budget,
};

const TTL_MILLIS: i64 = 1000;

/// An operation on the states of one key. A pair of numbers is a half-open range.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
enum Operation {
    UpdateValue(u32),
    GetValue,
    TakeValue,
    AddToList(u32, u32),
    GetList,
    TakeList,
    UpdateList(u32),
    PutEntries(u32, u32),
    RemoveEntries(u32, u32),
    GetEntry(u32),
    GetEntries,
    RetainMultiples(u32),
    ClearMap,
    GetSizes,
}

fn generate_operation(rng: &mut fastrand::Rng) -> Operation {
    let number = rng.u32(..400);
    let count = if rng.bool() { rng.u32(..4) } else { rng.u32(..200) };
    match rng.u8(..24) {
        0 | 1 => Operation::UpdateValue(number),
        2 | 3 => Operation::GetValue,
        4 => Operation::TakeValue,
        5..=8 => Operation::AddToList(number, number + count),
        9 => Operation::GetList,
        10 => Operation::TakeList,
        11 => Operation::UpdateList(number),
        12..=15 => Operation::PutEntries(number, number + count),
        16 => Operation::RemoveEntries(number / 2, number + count),
        17 | 18 => Operation::GetEntry(number),
        19 | 20 => Operation::GetEntries,
        21 => Operation::RetainMultiples(count + 1),
        22 if rng.bool() => Operation::ClearMap,
        _ => Operation::GetSizes,
    }
}

/// Builds a job that applies each [`Operation`] to the states of its key and emits the result. The arguments name the
/// methods that declare the three states. It is a macro because states with a TTL have different types.
macro_rules! build_operations_job {
    ($value:ident, $list:ident, $map:ident $(, $ttl:expr)?) => {
        TestJob::new(move |job| {
            let operations = job.test_source::<(u8, Operation)>("operations");
            let mut process = operations.key_by(|(key, _)| *key).process("states");
            let value = process.$value::<String>("value" $(, $ttl)?);
            let list = process.$list::<String>("list" $(, $ttl)?);
            let map = process.$map::<u32, String>("map" $(, $ttl)?);
            let results = process.process_element(move |(key, operation), ctx, out| {
                let mut result = Vec::new();
                match operation {
                    Operation::UpdateValue(number) => value.update(ctx, pad_number(number)),
                    Operation::GetValue => result.extend(value.value(ctx)),
                    Operation::TakeValue => result.extend(value.take(ctx)),
                    Operation::AddToList(start, end) => list.add_all(ctx, (start..end).map(pad_number)),
                    Operation::GetList => result = list.get(ctx),
                    Operation::TakeList => result = list.take(ctx),
                    Operation::UpdateList(number) => list.update(ctx, [pad_number(number)]),
                    Operation::PutEntries(start, end) => {
                        for map_key in start..end {
                            result.extend(map.put(ctx, map_key, pad_number(map_key + end)));
                        }
                    }
                    Operation::RemoveEntries(start, end) => {
                        result.extend((start..end).filter_map(|map_key| map.remove(ctx, &map_key)));
                    }
                    Operation::GetEntry(map_key) => result.extend(map.get(ctx, &map_key)),
                    Operation::GetEntries => result.extend(BTreeMap::from_iter(map.entries(ctx)).into_values()),
                    Operation::RetainMultiples(divisor) => map.retain(ctx, |map_key, _| map_key % divisor == 0),
                    Operation::ClearMap => map.clear(ctx),
                    Operation::GetSizes => {
                        let sizes = [list.is_empty(ctx).into(), map.is_empty(ctx).into(), map.len(ctx) as u32];
                        result.extend(sizes.map(pad_number));
                    }
                }
                out.push((key, result.iter().map(|padded| parse_padded(padded)).collect::<Vec<_>>()));
            });
            results.test_sink("results");
        })
    };
}

fn build_job_without_ttl() -> TestJob {
    build_operations_job!(value_state, list_state, map_state)
}

fn build_job_with_ttl(ttl: StateTtl) -> TestJob {
    build_operations_job!(value_state_with_ttl, list_state_with_ttl, map_state_with_ttl, ttl)
}

/// The reference model of the states of one key. Each number is paired with the time at which its TTL started.
#[derive(Default)]
struct StateModel {
    value: Option<(u32, i64)>,
    list: Vec<(u32, i64)>,
    map: BTreeMap<u32, (u32, i64)>,
}

impl StateModel {
    fn apply_operation(&mut self, operation: Operation, now: i64, ttl_millis: i64, updates_on_read: bool) -> Vec<u32> {
        let Self { value, list, map } = self;
        value.take_if(|(_, updated_at)| now - *updated_at >= ttl_millis);
        list.retain(|(_, updated_at)| now - updated_at < ttl_millis);
        map.retain(|_, (_, updated_at)| now - *updated_at < ttl_millis);
        let read_entry = |(number, updated_at): &mut (u32, i64)| {
            if updates_on_read {
                *updated_at = now;
            }
            *number
        };
        match operation {
            Operation::UpdateValue(number) => *value = Some((number, now)),
            Operation::GetValue => return value.iter_mut().map(read_entry).collect(),
            Operation::TakeValue => return value.take().iter_mut().map(read_entry).collect(),
            Operation::AddToList(start, end) => list.extend((start..end).map(|number| (number, now))),
            Operation::GetList => return list.iter_mut().map(read_entry).collect(),
            Operation::TakeList => return list.drain(..).map(|(number, _)| number).collect(),
            Operation::UpdateList(number) => *list = vec![(number, now)],
            Operation::PutEntries(start, end) => {
                return (start..end).filter_map(|map_key| Some(map.insert(map_key, (map_key + end, now))?.0)).collect();
            }
            Operation::RemoveEntries(start, end) => {
                return (start..end).filter_map(|map_key| Some(map.remove(&map_key)?.0)).collect();
            }
            Operation::GetEntry(map_key) => return map.get_mut(&map_key).into_iter().map(read_entry).collect(),
            Operation::GetEntries => return map.values_mut().map(read_entry).collect(),
            Operation::RetainMultiples(divisor) => map.retain(|map_key, _| map_key % divisor == 0),
            Operation::ClearMap => map.clear(),
            Operation::GetSizes => return vec![list.is_empty().into(), map.is_empty().into(), map.len() as u32],
        }
        Vec::new()
    }
}

fn check_against_model(job: &TestJob, ttl_millis: i64, updates_on_read: bool) {
    for seed in 0..4 {
        let rng = &mut fastrand::Rng::with_seed(seed);
        let mut harness = randomize_low_memory_settings(job, rng).start();
        let mut models = BTreeMap::<u8, StateModel>::new();
        let mut expected = Vec::new();
        for _ in 0..30 {
            let operations: Vec<_> = (0..12).map(|_| (rng.u8(..4), generate_operation(rng))).collect();
            for &(key, operation) in &operations {
                let model = models.entry(key).or_default();
                expected.push((key, model.apply_operation(operation, harness.now(), ttl_millis, updates_on_read)));
            }
            inject_random_low_memory_restart(harness.feed("operations", operations), job, rng);
            if rng.u8(..3) == 0 {
                // Without this checkpoint, a restart would replay the operations at the later time.
                harness.checkpoint().advance_clock(Duration::from_millis(*rng.choice(&[1, 249, 250, 500]).unwrap()));
            }
        }
        let results = sort_by_key(harness.output::<(u8, Vec<u32>)>("results"), |(key, _)| *key);
        assert!(results == sort_by_key(expected, |(key, _)| *key), "seed {seed}");
        if ttl_millis == TTL_MILLIS {
            harness.checkpoint().advance_clock(Duration::from_millis(TTL_MILLIS as u64));
        } else {
            let clear_all = [Operation::TakeValue, Operation::TakeList, Operation::ClearMap];
            harness.feed("operations", (0..4u8).flat_map(|key| clear_all.map(|operation| (key, operation))));
        }
        assert_eq!(harness.state_size(), 0, "seed {seed}");
    }
}

#[test]
fn states_match_model_across_restarts() {
    check_against_model(&build_job_without_ttl(), i64::MAX, false);
}

#[test]
fn states_with_ttl_match_model_across_restarts() {
    check_against_model(&build_job_with_ttl(Duration::from_millis(TTL_MILLIS as u64).into()), TTL_MILLIS, false);
}

#[test]
fn states_with_ttl_updated_on_read_match_model_across_restarts() {
    let ttl = StateTtl::new(Duration::from_millis(TTL_MILLIS as u64)).update_ttl_on_read_and_write();
    check_against_model(&build_job_with_ttl(ttl), TTL_MILLIS, true);
}

#[test]
fn removes_expired_state_from_memory_and_checkpoints_without_access() {
    let build_job = |ttl_seconds| {
        TestJob::new(move |job| {
            let mut process = job.test_source::<u32>("keys").key_by(|key| *key).process::<()>("once");
            let seen_state = process.value_state_with_ttl("seen", Duration::from_secs(ttl_seconds));
            process.process_element(move |_, ctx, _| seen_state.update(ctx, ())).test_sink("out");
        })
    };
    for backend in BACKENDS {
        let mut harness = with_small_memory_budget(build_job(60), backend).start();
        harness.feed("keys", 0..40_000u32).set_clock(30_000).feed("keys", 100..105u32).checkpoint().set_clock(60_000);
        assert_eq!(harness.state_keys::<u32>("once/seen"), [100, 101, 102, 103, 104]);
        // With the longer TTL, any expired entry that remained in the checkpoint would be visible again.
        assert_eq!(harness.checkpoint().restore_with(|_| build_job(600).backend(*backend)).state_size(), 5);
    }
}

#[test]
fn splits_large_lists_and_maps_into_pages_and_frees_them() {
    let mut harness = build_job_without_ttl().start();
    harness.feed("operations", [(0u8, Operation::AddToList(0, 10)), (0, Operation::PutEntries(0, 10))]);
    assert_eq!(harness.state_size(), 2);
    harness.feed("operations", [(0u8, Operation::AddToList(0, 6400)), (0, Operation::PutEntries(0, 1600))]);
    assert_eq!(harness.state_keys::<(u8, u64)>("states/list/pages").len(), 100);
    assert_eq!(harness.state_keys::<(u8, u64)>("states/map/pages").len(), 99);
    harness.feed("operations", [(0u8, Operation::UpdateList(1)), (0, Operation::RemoveEntries(2, 1600))]);
    assert_eq!(harness.state_size(), 2);
}

#[test]
fn rejects_adding_ttl_to_checkpointed_state() {
    let mut harness = build_job_without_ttl().start();
    harness.feed("operations", [(0u8, Operation::UpdateValue(1))]).checkpoint();
    let error = harness.fails(|harness| harness.restore_with(|_| build_job_with_ttl(Duration::from_secs(1).into())));
    assert!(error.to_string().contains("`states/value` holds the state of a value state, and is now"), "{error}");
}

#[test]
fn fold_and_reduce_match_model_across_restarts() {
    let job = TestJob::new(|job| {
        let (fold_input, reduce_input) = job.test_source::<(u32, u32)>("numbers").fork();
        fold_input
            .key_by(|(key, _)| *key)
            .fold("fold", |sum: &mut Option<String>, (_, number)| {
                *sum = Some(pad_number(sum.as_deref().map_or(0, parse_padded) + number))
            })
            .map(|(key, sum)| (key, parse_padded(&sum.unwrap())))
            .test_sink("folded");
        reduce_input
            .map(|(key, number)| (key, pad_number(number)))
            .key_by(|(key, _)| *key)
            .reduce("reduce", |(key, sum), (_, number)| (key, pad_number(parse_padded(&sum) + parse_padded(&number))))
            .map(|(key, sum)| (key, parse_padded(&sum)))
            .test_sink("reduced");
    });
    for seed in 0..4 {
        let rng = &mut fastrand::Rng::with_seed(seed);
        let mut harness = randomize_low_memory_settings(&job, rng).start();
        let mut sums = BTreeMap::new();
        let mut expected = Vec::new();
        for _ in 0..25 {
            let records: Vec<_> = (0..rng.u32(..300)).map(|_| (rng.u32(..800), rng.u32(..100))).collect();
            for (key, number) in &records {
                expected.push((*key, *sums.entry(*key).and_modify(|sum| *sum += number).or_insert(*number)));
            }
            inject_random_low_memory_restart(harness.feed("numbers", records), &job, rng);
        }
        let expected = sort_by_key(expected, |(key, _)| *key);
        for sink in ["folded", "reduced"] {
            assert!(
                sort_by_key(harness.output::<(u32, u32)>(sink), |(key, _)| *key) == expected,
                "{sink}, seed {seed}"
            );
        }
    }
}
