//! State survives a serialization round trip unchanged, or the checkpoint fails.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use stream_job::prelude::*;
use stream_job::testing::TestJob;

use crate::support::BACKENDS;

#[derive(Clone, Default, Serialize, Deserialize)]
struct LastValue {
    seen: Option<Value>,
}

fn store_last_value(job: &Job) {
    let values = job.test_source::<Vec<Value>>("in").key_by(|_| ());
    values.fold("last", |last: &mut LastValue, mut values| last.seen = values.pop()).test_sink("out");
}

#[test]
fn rejects_some_null_that_would_restore_as_none() {
    for &backend in BACKENDS {
        let mut harness = TestJob::new(store_last_value).backend(backend).start();
        harness.feed("in", [Vec::<Value>::new()]).checkpoint();
        let error = harness.feed("in", [vec![Value::Null]]).fails(|harness| harness.checkpoint()).to_string();
        assert!(error.contains("`last`: the field `seen` is `Some` of something empty"), "{error}");
    }
}

#[test]
fn rejects_migration_that_returns_some_null() {
    let mut harness = TestJob::new(store_last_value).start();
    let upgraded_job = TestJob::new(|job| {
        job.migrate_state("last", 2, |_: LastValue| LastValue { seen: Some(Value::Null) });
        store_last_value(job);
    });
    harness.feed("in", [Vec::<Value>::new()]).checkpoint();
    let error = harness.fails(|harness| harness.restore_with(|_| upgraded_job));
    assert!(error.to_string().contains("the field `seen` is `Some` of something empty"), "{error}");
}

#[test]
fn restores_envelope_with_null_value_distinct_from_tombstone() {
    let job = TestJob::new(|job| {
        let messages = job.test_source::<Envelope<Value>>("in").key_by(|_| ());
        messages.count_window(3).process("three", |(), records, out| out.push(records)).test_sink("out");
    });
    let messages = [Envelope::new(Value::Null), Envelope::tombstone("k"), Envelope::new(1.into())];
    let mut harness = job.start();
    harness.feed("in", messages[..2].to_vec()).checkpoint().restore().feed("in", messages[2..].to_vec());
    assert_eq!(harness.output::<Vec<Envelope<Value>>>("out"), [messages]);
}

#[test]
fn rejects_key_that_skips_field_when_serialized() {
    let job = TestJob::new(|job| {
        let messages = job.test_source::<Envelope<u8>>("in").key_by(Envelope::clone);
        messages.fold("counts", |count: &mut u64, _| *count += 1).test_sink("out");
    });
    let mut harness = job.start();
    harness.feed("in", [Envelope::new(1_u8)]).checkpoint().restore();
    let error = harness.feed("in", [Envelope::<u8>::tombstone("k")]).fails(|harness| harness.checkpoint());
    assert!(error.to_string().contains("the field `value` of a key is omitted"), "{error}");
}
