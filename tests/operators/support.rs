//! Helpers for the property tests of the operators.

use fastrand::Rng;
use stream_job::testing::{Harness, TestJob};

/// The state backends that this build supports.
pub const BACKENDS: &[&str] = if cfg!(feature = "rocksdb") { &["fs", "rocksdb"] } else { &["fs"] };

/// A few hundred values of this size exceed the memory budget that [`with_small_memory_budget`] sets.
const PADDING_BYTES: usize = 600;

/// Returns `job` with a random worker count and a random backend.
pub fn randomize_settings(job: TestJob, rng: &mut Rng) -> TestJob {
    job.workers(rng.usize(1..=3)).backend(BACKENDS[rng.usize(..BACKENDS.len())])
}

/// Returns `job` on `backend`. RocksDB gets so little memory that its cache evicts entries constantly.
pub fn with_small_memory_budget(job: TestJob, backend: &str) -> TestJob {
    let job = if backend == "rocksdb" { job.set("rocksdb.memory", "1mb") } else { job };
    job.backend(backend)
}

/// Returns a copy of `job` with a random backend, a small memory budget and a random worker count.
pub fn randomize_low_memory_settings(job: &TestJob, rng: &mut Rng) -> TestJob {
    with_small_memory_budget(job.clone(), BACKENDS[rng.usize(..BACKENDS.len())]).workers(rng.usize(1..=3))
}

/// Takes a checkpoint with probability 1/4. Then, with probability 1/6, crashes the job and restores it with the
/// settings of [`randomize_settings`].
pub fn inject_random_restart(harness: &mut Harness, rng: &mut Rng) {
    inject_random_restart_with(harness, rng, randomize_settings);
}

/// Like [`inject_random_restart`], but restores `job` with the settings of [`randomize_low_memory_settings`].
pub fn inject_random_low_memory_restart(harness: &mut Harness, job: &TestJob, rng: &mut Rng) {
    inject_random_restart_with(harness, rng, |_, rng| randomize_low_memory_settings(job, rng));
}

fn inject_random_restart_with(
    harness: &mut Harness,
    rng: &mut Rng,
    reconfigure: impl Fn(TestJob, &mut Rng) -> TestJob,
) {
    if rng.u8(..4) == 0 {
        harness.checkpoint();
    }
    if rng.u8(..6) == 0 {
        harness.restore_with(|job| reconfigure(job, rng));
    }
}

/// Formats `number` followed by [`PADDING_BYTES`] of padding.
pub fn pad_number(number: u32) -> String {
    format!("{number}{}", "-".repeat(PADDING_BYTES))
}

/// Parses the output of [`pad_number`].
pub fn parse_padded(padded: &str) -> u32 {
    padded[..padded.len() - PADDING_BYTES].parse().unwrap()
}

/// Returns `records` sorted by key. The sort is stable, so the records of one key keep their order.
pub fn sort_by_key<K: Ord + Copy, T>(mut records: Vec<T>, get_key: impl Fn(&T) -> K) -> Vec<T> {
    records.sort_by_key(get_key);
    records
}
