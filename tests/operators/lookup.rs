//! Broadcast lookup tables.

use std::collections::BTreeMap;

use stream_job::testing::TestJob;

use crate::support::{
    inject_random_low_memory_restart, pad_number, parse_padded, randomize_low_memory_settings, sort_by_key,
};

/// The key, its number in the table if it has one, and the row count of the table.
type LookupResult = (u32, Option<u32>, usize);

/// Builds a job that looks up keys in a table of `(key, number)` rows. A row with the number 0 deletes its key.
/// With `has_extra_stages`, the keys pass through two more stages before the lookup.
fn build_lookup_job(has_extra_stages: bool, waits_for_table: bool) -> TestJob {
    TestJob::new(move |job| {
        let rows = job.test_source::<(u32, u32)>("rows").map(|(key, number)| (key, pad_number(number)));
        let table = rows.key_by(|row| row.0).broadcast("table").remove_when(|row| parse_padded(&row.1) == 0);
        let keys = job.test_source::<u32>("keys");
        let keys = if has_extra_stages { keys.rebalance().rebalance() } else { keys };
        let table = if waits_for_table { table } else { table.without_waiting() };
        keys.lookup(table, |key, table, out| {
            out.push((key, table.get(&key).map(|row| parse_padded(&row.1)), table.iter().count()));
        })
        .test_sink("results");
    })
}

#[test]
fn lookup_matches_model_across_restarts() {
    for seed in 0..4 {
        let rng = &mut fastrand::Rng::with_seed(seed);
        let job = build_lookup_job(seed % 2 == 0, seed % 4 < 2);
        let mut harness = randomize_low_memory_settings(&job, rng).start();
        let mut table = BTreeMap::new();
        let mut expected = Vec::new();
        for _ in 0..20 {
            let rows: Vec<_> = (0..100).map(|_| (rng.u32(..600), rng.u32(..4))).collect();
            table.extend(rows.clone());
            table.retain(|_, number| *number != 0);
            let keys: Vec<_> = (0..20).map(|_| rng.u32(..600)).collect();
            expected.extend(keys.iter().map(|key| (*key, table.get(key).copied(), table.len())));
            inject_random_low_memory_restart(harness.feed("rows", rows).feed("keys", keys), &job, rng);
        }
        let expected = sort_by_key(expected, |result| *result);
        assert_eq!(harness.sorted_output::<LookupResult>("results"), expected, "seed {seed}");
        assert_eq!(harness.state_size(), table.len());
    }
}

#[test]
fn waits_for_table_to_load_unless_disabled() {
    for (waits_for_table, expected) in [(true, (1, Some(7), 1)), (false, (1, None, 0))] {
        let mut harness = build_lookup_job(false, waits_for_table).workers(2).start();
        harness.feed("keys", [1u32]).feed("rows", [(1u32, 7u32)]);
        assert_eq!(harness.output::<LookupResult>("results"), [expected]);
    }
}

#[test]
fn rejects_waiting_for_table_that_shares_source_with_stream() {
    let job = TestJob::new(|job| {
        let (rows, keys) = job.test_source::<u8>("both").fork();
        keys.lookup(rows.key_by(|row| *row).broadcast("table"), |key, _, out| out.push(key)).test_sink("out");
    });
    let error = job.try_start().err().unwrap().to_string();
    assert!(error.contains("both need the source `both`") && error.contains("without_waiting"), "{error}");
}
