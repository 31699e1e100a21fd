//! Counters that a job defines and the metrics endpoint reports.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};

/// A counter is split into this many atomics, so that threads rarely write to the same one.
const STRIPE_COUNT: usize = 32;

static NEXT_THREAD_INDEX: AtomicUsize = AtomicUsize::new(0);

thread_local! {
    static STRIPE_INDEX: usize = NEXT_THREAD_INDEX.fetch_add(1, Ordering::Relaxed) % STRIPE_COUNT;
}

/// One atomic of a counter. It is aligned to its own cache line to prevent false sharing between workers.
#[derive(Debug, Default)]
#[repr(align(128))]
struct Stripe(AtomicU64);

/// A counter that the status page and `/metrics` show. [`Job::counter`](crate::Job::counter) creates one.
///
/// It starts at zero in each process and is not checkpointed, so records that are replayed after a restart are
/// counted again.
///
/// ```
/// # use stream_job::prelude::*;
/// fn count_bytes(job: &Job, lines: Stream<Text>) -> Stream<Text> {
///     let bytes = job.counter("bytes");
///     lines.inspect(move |line| bytes.add(line.len() as u64))
/// }
/// ```
#[derive(Debug, Clone, Default)]
pub struct Counter(Arc<[Stripe; STRIPE_COUNT]>);

impl Counter {
    /// Adds one.
    #[inline]
    pub fn inc(&self) {
        self.add(1);
    }

    /// Adds `amount`.
    #[inline]
    pub fn add(&self, amount: u64) {
        self.0[STRIPE_INDEX.with(|index| *index)].0.fetch_add(amount, Ordering::Relaxed);
    }

    /// Returns the current count, summed over all workers of this process.
    pub fn get(&self) -> u64 {
        self.0.iter().map(|stripe| stripe.0.load(Ordering::Relaxed)).fold(0, u64::wrapping_add)
    }
}
