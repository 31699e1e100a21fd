//! The methods that read the output and the state of a job under test.

use std::any::type_name;

use parking_lot::{MappedMutexGuard, MutexGuard};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::harness::{Harness, panic_on_unknown_name};
use super::output::CapturedOutput;
use crate::dataflow::CapturedBatch;

impl Harness {
    /// Returns the records that `sink` has received in all runs, except those that a crash discarded.
    ///
    /// The records of one key are in order. With several workers, records of different keys may be reordered.
    #[track_caller]
    pub fn output<T: Clone + 'static>(&self, sink: &str) -> Vec<T> {
        downcast_records(sink, &self.lock_output(sink).batches)
    }

    /// Returns the [`output`](Self::output) in ascending order, which does not depend on the number of workers.
    #[track_caller]
    pub fn sorted_output<T: Clone + Ord + 'static>(&self, sink: &str) -> Vec<T> {
        let mut records = self.output(sink);
        records.sort();
        records
    }

    /// Returns the part of the [`output`](Self::output) that no earlier call of this method returned.
    #[track_caller]
    pub fn new_output<T: Clone + 'static>(&mut self, sink: &str) -> Vec<T> {
        let output = &mut *self.lock_output(sink);
        let first_new_index = std::mem::replace(&mut output.returned_count, output.batches.len());
        downcast_records(sink, &output.batches[first_new_index..])
    }

    /// Returns the part of the [`output`](Self::output) that readers can see, and that a crash does not discard.
    #[track_caller]
    pub fn committed_output<T: Clone + 'static>(&self, sink: &str) -> Vec<T> {
        let output = self.lock_output(sink);
        downcast_records(sink, &output.batches[..output.committed_count])
    }

    /// Returns the [`output`](Self::output) as pairs of event time and record.
    #[track_caller]
    pub fn timed_output<T: Clone + 'static>(&self, sink: &str) -> Vec<(i64, T)> {
        let records = self.output(sink);
        let timestamps: Vec<i64> =
            self.lock_output(sink).batches.iter().flat_map(|batch| batch.timestamps.clone()).collect();
        assert!(timestamps.len() == records.len(), "the records of the sink `{sink}` have no event time");
        timestamps.into_iter().zip(records).collect()
    }

    /// Returns the [`output`](Self::output) as the sink's format encodes it, without headers or line terminators.
    #[track_caller]
    pub fn lines(&self, sink: &str) -> Vec<String> {
        let mut lines = Vec::new();
        for batch in &self.lock_output(sink).batches {
            let Some(encoded) = &batch.encoded else { panic!("the sink `{sink}` has no format; use `output`") };
            lines.extend(encoded.iter().map(|line| String::from_utf8_lossy(line).into_owned()));
        }
        lines
    }

    /// Returns the current value of the state `name` for `key`.
    ///
    /// The key and the value may have any type that serializes like the job's type, such as `&str` for a `Text` key or
    /// `serde_json::Value` for the value.
    #[track_caller]
    pub fn state<V: DeserializeOwned>(&self, name: &str, key: impl Serialize) -> Option<V> {
        let encoded_key = rmp_serde::to_vec_named(&key).ok();
        let [_, value] =
            self.export_entries(name).into_iter().find(|[entry_key, _]| Some(entry_key) == encoded_key.as_ref())?;
        Some(decode_entry(name, &value))
    }

    /// Returns the keys that have a value in the state `name`, in ascending order.
    #[track_caller]
    pub fn state_keys<K: DeserializeOwned + Ord>(&self, name: &str) -> Vec<K> {
        let mut keys = Vec::new();
        for [key, _] in self.export_entries(name) {
            keys.push(decode_entry(name, &key));
        }
        keys.sort();
        keys
    }

    /// Returns the number of entries in all states, with which a test can check that the job frees its state.
    #[track_caller]
    pub fn state_size(&self) -> usize {
        self.expect_run().plan.states.iter().map(|state| self.export_entries(&state.name).len()).sum()
    }

    #[track_caller]
    fn lock_output(&self, name: &str) -> MappedMutexGuard<'_, CapturedOutput> {
        match MutexGuard::try_map(self.outputs.lock(), |outputs| outputs.get_mut(name)) {
            Ok(output) => output,
            Err(outputs) => panic_on_unknown_name("sink", name, outputs.keys()),
        }
    }

    /// Returns the key and the value of each entry of the state `name`, as MessagePack.
    #[track_caller]
    fn export_entries(&self, name: &str) -> Vec<[Vec<u8>; 2]> {
        let run = self.expect_run();
        if !run.plan.states.iter().any(|state| state.name == name) {
            panic_on_unknown_name("state", name, run.plan.states.iter().map(|state| &state.name));
        }
        let worker_entries = run.executor.tasks.iter().map(|task| task.state.export_entries(name));
        match worker_entries.collect::<Result<Vec<_>, _>>() {
            Ok(worker_entries) => worker_entries.concat(),
            Err(error) => panic!("cannot read the state `{name}`: {error}"),
        }
    }
}

#[track_caller]
fn downcast_records<T: Clone + 'static>(sink: &str, batches: &[CapturedBatch]) -> Vec<T> {
    let mut records = Vec::new();
    for batch in batches {
        let Some(batch_records) = batch.records.downcast_ref::<Vec<T>>() else {
            panic!("the records of the sink `{sink}` are `{}`, not `{}`", batch.record_type, type_name::<T>());
        };
        records.extend_from_slice(batch_records);
    }
    records
}

#[track_caller]
fn decode_entry<T: DeserializeOwned>(state_name: &str, bytes: &[u8]) -> T {
    match rmp_serde::from_slice(bytes) {
        Ok(value) => value,
        Err(error) => {
            panic!("cannot deserialize an entry of the state `{state_name}` as `{}`: {error}", type_name::<T>())
        }
    }
}
