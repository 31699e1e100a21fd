//! Model-based tests that compare a worker's state with a `BTreeMap`, on both backends, with small memory budgets and
//! with snapshots in progress.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use checkpoint_core::{Backend, JobSettings};
use fastrand::Rng;
use tempfile::TempDir;

use super::{KeyGroupFiles, KeyHash, KeyHasher, ScanCursor, SharedTable, StateContext, TracedSchema, WorkerState};
use crate::checkpoint::{CheckpointId, KeyGroupState, RunId, StateDescriptor, StateEntry};
use crate::error::Result;
use crate::store::LocalStore;

const BACKENDS: &[Backend] = if cfg!(feature = "rocksdb") { &[Backend::Fs, Backend::RocksDb] } else { &[Backend::Fs] };
const TABLE_NAMES: [&str; 2] = ["a", "b"];

/// The expected content of each table.
type Model = [BTreeMap<u32, String>; 2];

type SnapshotReceiver = mpsc::Receiver<Result<KeyGroupFiles>>;

/// The table methods with which a stage accesses its keys.
#[derive(Clone, Copy)]
enum AccessPattern {
    LocateSlots,
    PrefetchedEntry,
    Entry,
    Set,
    Get,
}

/// The patterns to choose from at random. `LocateSlots` has double weight.
const ACCESS_PATTERNS: [AccessPattern; 6] = {
    use AccessPattern::*;
    [LocateSlots, LocateSlots, PrefetchedEntry, Entry, Set, Get]
};

/// Returns a hash that collides for each three consecutive keys.
fn hash_key(key: u32) -> KeyHash {
    KeyHasher::default().hash(&(key / 3)).unwrap()
}

/// The state of a job with one worker and two tables.
struct StateFixture {
    state: WorkerState,
    tables: [SharedTable<u32, String>; 2],
    context: Arc<StateContext>,
    checkpoint_id: CheckpointId,
}

impl StateFixture {
    fn start(directory: &TempDir, backend: Backend, memory_bytes: u64, restored_state: Vec<KeyGroupState>) -> Self {
        let mut policy = JobSettings::for_test("t", "t").checkpoints;
        policy.backend = backend;
        policy.rocksdb.memory_bytes = memory_bytes;
        let mut context = StateContext::new(policy, Arc::new(LocalStore::new(directory.path())), 1).unwrap();
        for (id, name) in (0..).zip(TABLE_NAMES) {
            let descriptor = StateDescriptor {
                declared_name: name.into(),
                kind: String::new(),
                version: 1,
                key: TracedSchema::of::<u32>().schema,
                map_key: None,
                value: TracedSchema::of::<String>().schema,
            };
            context.states.push(StateEntry { name: name.into(), id, descriptor });
        }
        context.restored_state = restored_state;
        let context = Arc::new(context);
        let mut state = WorkerState::new(Arc::clone(&context), 0, 1);
        let tables = TABLE_NAMES.map(|name| state.create_table(name).unwrap());
        state.restore().unwrap();
        let checkpoint_id = CheckpointId { run: RunId { random: fastrand::u32(..), ..RunId::default() }, number: 0 };
        Self { state, tables, context, checkpoint_id }
    }

    fn begin_checkpoint(&mut self) -> SnapshotReceiver {
        let (sender, receiver) = mpsc::channel();
        self.checkpoint_id.number += 1;
        let on_complete = move |result| {
            // A test may drop the receiver of a checkpoint that it does not restore.
            let _ = sender.send(result);
        };
        self.state.begin_checkpoint(self.checkpoint_id, on_complete).unwrap();
        receiver
    }

    fn finish_checkpoint(&mut self, receiver: &SnapshotReceiver) -> KeyGroupState {
        while self.state.continue_snapshot().unwrap() {}
        let snapshot = receiver.recv().unwrap().unwrap();
        self.context.uploader.wait_for_uploads(&snapshot.files, Instant::now() + Duration::from_secs(600)).unwrap();
        snapshot.to_manifest_entry()
    }

    fn take_checkpoint(&mut self) -> KeyGroupState {
        let receiver = self.begin_checkpoint();
        self.finish_checkpoint(&receiver)
    }

    fn read_contents(&self) -> Model {
        let decode_entry =
            |[key, value]: [Vec<u8>; 2]| (rmp_serde::from_slice(&key).unwrap(), rmp_serde::from_slice(&value).unwrap());
        TABLE_NAMES.map(|name| self.state.export_entries(name).unwrap().into_iter().map(decode_entry).collect())
    }

    /// Simulates one stage: accesses random keys below `key_count` in one table, and then runs the maintenance.
    fn run_random_stage(&mut self, model: &mut Model, key_count: u32, random: &mut Rng) {
        self.access_random_keys(model, key_count, random);
        self.state.run_maintenance().unwrap();
    }

    fn access_random_keys(&self, model: &mut Model, key_count: u32, random: &mut Rng) {
        let table_index = random.usize(..2);
        let pattern = ACCESS_PATTERNS[usize::from(random.u8(..6))];
        let deletions_per_six_writes = random.u8(..4);
        let model = &mut model[table_index];
        let mut table = self.tables[table_index].borrow_mut();
        let keys: Vec<u32> = (0..random.usize(..300)).map(|_| random.u32(..key_count)).collect();
        let hashed_keys = keys.iter().map(|key| (hash_key(*key), key));
        let mut slot_indexes = Vec::new();
        match pattern {
            AccessPattern::LocateSlots => table.locate_slots(hashed_keys, &mut slot_indexes).unwrap(),
            AccessPattern::PrefetchedEntry => table.prefetch(hashed_keys).unwrap(),
            _ => {}
        }
        for (position, key) in keys.iter().enumerate() {
            let hash = hash_key(*key);
            let length = if random.u8(..) == 0 { random.usize(..3000) } else { random.usize(..40) };
            let has_value = random.u8(..6) >= deletions_per_six_writes;
            let value = has_value.then(|| format!("{}{}", random.u16(..), "-".repeat(length)));
            let expected = model.get(key).cloned();
            match pattern {
                AccessPattern::LocateSlots => {
                    assert_eq!(std::mem::replace(table.entry_at(slot_indexes[position]), value.clone()), expected);
                }
                AccessPattern::PrefetchedEntry | AccessPattern::Entry => {
                    assert_eq!(std::mem::replace(table.entry(hash, key).unwrap(), value.clone()), expected);
                }
                AccessPattern::Set => table.set(hash, key, value.clone()),
                AccessPattern::Get => {
                    assert_eq!(table.peek(hash, key, |value| value.cloned()).unwrap(), expected);
                    assert_eq!(table.get(hash, key).unwrap(), expected.as_ref());
                    continue;
                }
            }
            match value {
                Some(value) => model.insert(*key, value),
                None => model.remove(key),
            };
        }
    }

    /// Sets each of `keys` in the first table to the result of `create_value`.
    fn set_values(&mut self, keys: Range<u32>, create_value: impl Fn() -> Option<String>) {
        for key in keys {
            self.tables[0].borrow_mut().set(hash_key(key), &key, create_value());
        }
    }
}

impl Drop for StateFixture {
    fn drop(&mut self) {
        self.context.uploader.close();
    }
}

#[test]
fn restores_state_as_of_checkpoint_start_despite_later_writes() {
    for seed in 0..8 {
        let directory = tempfile::tempdir().unwrap();
        let mut random = Rng::with_seed(seed);
        let key_count = [600, 4000][seed as usize / 2 % 2];
        let mut model = Model::default();
        let mut restored_state = Vec::new();
        for round in 0..4 {
            // Most rounds keep the backend of the previous round, so that its files are reused.
            let backend = BACKENDS[(seed as usize + round / 3) % BACKENDS.len()];
            let memory_bytes = *random.choice(&[60_000, 250_000, 1_000_000]).unwrap();
            let mut fixture = StateFixture::start(&directory, backend, memory_bytes, restored_state);
            assert!(fixture.read_contents() == model, "seed {seed}, round {round}");
            let mut checkpoints = Vec::new();
            for step in 0..60 {
                fixture.run_random_stage(&mut model, key_count, &mut random);
                if step == 50 || random.u8(..12) == 0 {
                    checkpoints.push((fixture.begin_checkpoint(), model.clone()));
                } else if random.bool() {
                    fixture.state.continue_snapshot().unwrap();
                }
            }
            assert!(fixture.read_contents() == model, "seed {seed}, round {round}");
            let checkpoint_index = random.usize(checkpoints.len() / 2..checkpoints.len());
            let (receiver, checkpointed_model) = checkpoints.swap_remove(checkpoint_index);
            restored_state = vec![fixture.finish_checkpoint(&receiver)];
            model = checkpointed_model;
        }
    }
}

#[test]
fn scans_all_keys_in_memory_and_in_backing_store() {
    for &backend in BACKENDS {
        for memory_bytes in [60_000, 400_000] {
            let directory = tempfile::tempdir().unwrap();
            let mut random = Rng::with_seed(1);
            let mut model = Model::default();
            let mut fixture = StateFixture::start(&directory, backend, memory_bytes, Vec::new());
            for _ in 0..60 {
                fixture.run_random_stage(&mut model, 3000, &mut random);
            }
            let table = fixture.tables[0].borrow();
            let mut cursor = ScanCursor::START;
            while !matches!(cursor, ScanCursor::Finished) {
                for (_, key) in table.scan_keys(&mut cursor, 50, |_| true).unwrap() {
                    model[0].remove(&key);
                }
            }
            assert_eq!(model[0].len(), 0, "{backend:?} with {memory_bytes} bytes");
        }
    }
}

#[test]
fn shrinks_checkpoints_after_deletions_without_further_writes() {
    let sum_file_sizes = |state: KeyGroupState| state.files.iter().map(|file| file.size).sum::<u64>();
    for &backend in BACKENDS {
        let directory = tempfile::tempdir().unwrap();
        let mut fixture = StateFixture::start(&directory, backend, 1 << 20, Vec::new());
        fixture.set_values(0..1000, || Some((0..1000).map(|_| fastrand::alphanumeric()).collect()));
        assert!(sum_file_sizes(fixture.take_checkpoint()) > 900_000);
        for keys in [0..300, 300..600, 600..800] {
            fixture.set_values(keys, || None);
            fixture.take_checkpoint();
        }
        let deadline = Instant::now() + Duration::from_secs(120);
        while sum_file_sizes(fixture.take_checkpoint()) > 500_000 {
            assert!(Instant::now() < deadline, "{backend:?}");
            std::thread::sleep(Duration::from_millis(10));
        }
        assert_eq!(fixture.read_contents()[0].len(), 200);
    }
}

#[test]
fn frees_slots_of_deleted_keys_without_new_keys() {
    let directory = tempfile::tempdir().unwrap();
    let mut fixture = StateFixture::start(&directory, Backend::Fs, 0, Vec::new());
    for (keys, value) in [(0..5000, Some(String::new())), (10..5000, None)] {
        fixture.set_values(keys, || value.clone());
        fixture.take_checkpoint();
        fixture.state.run_maintenance().unwrap();
    }
    assert_eq!(fixture.tables[0].borrow().slot_count(), 10);
}

#[cfg(feature = "rocksdb")]
#[test]
fn keeps_memory_budget_within_one_long_stage() {
    let directory = tempfile::tempdir().unwrap();
    let mut fixture = StateFixture::start(&directory, Backend::RocksDb, 1 << 20, Vec::new());
    for key in 0..3000 {
        fixture.set_values(key..key + 1, || Some("-".repeat(1000)));
        assert!(fixture.tables[0].borrow().slot_count() < 300);
    }
    for key in 0..3000 {
        let mut table = fixture.tables[0].borrow_mut();
        assert_eq!(table.get(hash_key(key), &key).unwrap().map(String::len), Some(1000));
        assert!(table.slot_count() < 300);
    }
}

#[cfg(feature = "rocksdb")]
#[test]
fn bounds_file_count_with_one_new_key_per_checkpoint() {
    let directory = tempfile::tempdir().unwrap();
    let mut fixture = StateFixture::start(&directory, Backend::RocksDb, 1 << 20, Vec::new());
    for index in 0..24 {
        fixture.set_values(3 * index..3 * index + 1, || Some(String::new()));
        fixture.take_checkpoint();
    }
    let deadline = Instant::now() + Duration::from_secs(120);
    while fixture.take_checkpoint().files.len() > 20 {
        assert!(Instant::now() < deadline);
        std::thread::sleep(Duration::from_millis(10));
    }
    assert_eq!(fixture.read_contents()[0].len(), 24);
}
