//! State time-to-live (TTL), and the formats in which values with and without a TTL are stored.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::state::{Data, ValueLayout};

/// The TTL policy of state that never expires. It is the default type parameter of the state handles.
#[derive(Debug, Clone, Copy)]
pub struct NoTtl;

/// The time-to-live of a state, measured in processing time. Flink calls it `StateTtlConfig`.
///
/// Each list item and each map entry expires independently. An expired value is never returned, and is removed
/// incrementally in the background. Methods that take a TTL also accept a `Duration`.
///
/// ```
/// # use std::time::Duration;
/// # use stream_job::prelude::*;
/// # use stream_job::testing::TestJob;
/// let mut test = TestJob::new(|job| {
///     let mut process = job.test_source::<char>("in").key_by(|id| *id).process("deduplicate");
///     let is_emitted = process.value_state_with_ttl("is-emitted", StateTtl::new(Duration::from_secs(60)));
///     let unique_ids = process.process_element(move |id, ctx, out| {
///         if is_emitted.value(ctx).is_none() {
///             is_emitted.update(ctx, true);
///             out.push(id);
///         }
///     });
///     unique_ids.test_sink("out");
/// })
/// .start();
/// test.feed("in", ['a', 'a']).advance_clock(Duration::from_secs(61)).feed("in", ['a']);
/// assert_eq!(test.output::<char>("out"), ['a', 'a']);
/// ```
#[doc(alias("StateTtlConfig", "enableTimeToLive"))]
#[derive(Debug, Clone, Copy)]
#[must_use]
pub struct StateTtl {
    pub(super) millis: i64,
    refreshes_on_read: bool,
}

impl StateTtl {
    /// Creates a policy under which a value expires `ttl` after it was last written.
    #[doc(alias = "OnCreateAndWrite")]
    pub fn new(ttl: Duration) -> Self {
        Self { millis: ttl.as_millis().try_into().unwrap_or(i64::MAX), refreshes_on_read: false }
    }

    /// Also restarts a value's TTL whenever the value is read.
    #[doc(alias = "OnReadAndWrite")]
    pub fn update_ttl_on_read_and_write(self) -> Self {
        Self { refreshes_on_read: true, ..self }
    }
}

impl From<Duration> for StateTtl {
    fn from(ttl: Duration) -> Self {
        Self::new(ttl)
    }
}

/// Either [`NoTtl`] or [`StateTtl`]. It is a type parameter so that state without a TTL stores no timestamps.
pub trait TtlPolicy: Copy + Send + Sync + 'static {
    /// The format in which a value of type `V` is stored.
    type Entry<V: Data>: StateEntry<Value = V>;

    fn ttl(self) -> Option<StateTtl>;

    /// Returns the location of the value within a serialized entry, for state migration.
    fn value_layout<V: Data>() -> ValueLayout {
        ValueLayout::of::<V>()
    }

    /// Returns the latest write time of a value that has expired at `processing_time`.
    #[inline]
    fn expiration_cutoff(self, processing_time: i64) -> i64 {
        self.ttl().map_or(i64::MIN, |ttl| processing_time.saturating_sub(ttl.millis))
    }

    #[inline]
    fn refreshes_on_read(self) -> bool {
        self.ttl().is_some_and(|ttl| ttl.refreshes_on_read)
    }
}

impl TtlPolicy for NoTtl {
    type Entry<V: Data> = PermanentValue<V>;

    #[inline]
    fn ttl(self) -> Option<StateTtl> {
        None
    }
}

impl TtlPolicy for StateTtl {
    type Entry<V: Data> = TtlValue<V>;

    #[inline]
    fn ttl(self) -> Option<StateTtl> {
        Some(self)
    }

    fn value_layout<V: Data>() -> ValueLayout {
        ValueLayout::of::<V>().nested_in(&["0"])
    }
}

/// A value in its stored format. In all methods, an entry has expired if it was written at or before `cutoff`.
pub trait StateEntry: Data {
    type Value;

    fn new(value: Self::Value, write_time: i64) -> Self;

    /// Returns the value, or `None` if it has expired.
    fn value(&self, cutoff: i64) -> Option<&Self::Value>;

    /// Converts the entry into its value, or `None` if it has expired.
    fn into_value(self, cutoff: i64) -> Option<Self::Value>;

    fn has_expired(&self, cutoff: i64) -> bool {
        self.value(cutoff).is_none()
    }

    /// Sets the entry's write time, unless the entry has expired.
    fn refresh_ttl(&mut self, _cutoff: i64, _write_time: i64) {}

    /// Calls `modify` on the unexpired value in `slot`, and stores the result with the new `write_time`.
    #[inline]
    fn modify_slot<R>(
        slot: &mut Option<Self>,
        cutoff: i64,
        write_time: i64,
        modify: impl FnOnce(&mut Option<Self::Value>) -> R,
    ) -> R {
        let mut value = slot.take().and_then(|entry| entry.into_value(cutoff));
        let result = modify(&mut value);
        *slot = value.map(|value| Self::new(value, write_time));
        result
    }
}

/// A value without a TTL. It is serialized as the value alone.
#[derive(Serialize, Deserialize)]
#[serde(transparent)]
pub struct PermanentValue<V>(V);

impl<V: Data> StateEntry for PermanentValue<V> {
    type Value = V;

    fn new(value: V, _write_time: i64) -> Self {
        Self(value)
    }

    fn value(&self, _cutoff: i64) -> Option<&V> {
        Some(&self.0)
    }

    fn into_value(self, _cutoff: i64) -> Option<V> {
        Some(self.0)
    }
}

/// A value and the processing time of its last write. It must remain a tuple struct, which is its checkpoint format.
#[derive(Serialize, Deserialize)]
pub struct TtlValue<V>(V, i64);

impl<V: Data> StateEntry for TtlValue<V> {
    type Value = V;

    fn new(value: V, write_time: i64) -> Self {
        Self(value, write_time)
    }

    fn value(&self, cutoff: i64) -> Option<&V> {
        let Self(value, last_write_time) = self;
        (*last_write_time > cutoff).then_some(value)
    }

    fn into_value(self, cutoff: i64) -> Option<V> {
        let Self(value, last_write_time) = self;
        (last_write_time > cutoff).then_some(value)
    }

    fn refresh_ttl(&mut self, cutoff: i64, write_time: i64) {
        let Self(_, last_write_time) = self;
        if *last_write_time > cutoff {
            *last_write_time = write_time;
        }
    }
}
