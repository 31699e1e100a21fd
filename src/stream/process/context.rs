//! The [`ProcessContext`] type, through which user functions access the key, time, timers and state.

use std::any::Any;

use super::handle::HandleId;
use super::operator_state::OperatorState;
use super::storage::{DeclaredState, StateStorage};
use super::ttl::TtlPolicy;
use super::unwind::{throw_error, unwrap_or_throw};
use crate::error::{Error, Result};
use crate::state::{Key, KeyHash};

/// The context of the record or timer that is being processed. It combines Flink's `Context` and `TimerService`.
///
/// It provides the current key, the current time, timers and side outputs, and it is the first argument of every state
/// method. All times are in milliseconds since the Unix epoch.
///
/// See [`Process`](super::Process) for an example with timers.
#[doc(alias("Context", "TimerService"))]
pub struct ProcessContext<'a, K> {
    pub(super) operator_state: &'a OperatorState<K>,
    pub(super) hash: KeyHash,
    pub(super) key: &'a K,
    pub(super) timestamp: Option<i64>,
    /// The timestamp of the records that are emitted in this context.
    pub(super) output_timestamp: Option<i64>,
}

/// The key and the time of one state access.
pub(super) struct StateAccess<'a, K> {
    pub hash: KeyHash,
    pub key: &'a K,
    pub processing_time: i64,
    /// An entry that was written at or before this time has expired.
    pub cutoff: i64,
}

impl<'a, K: Key> ProcessContext<'a, K> {
    /// Returns the key of the current record or timer.
    #[doc(alias = "getCurrentKey")]
    pub fn current_key(&self) -> &'a K {
        self.key
    }

    /// Returns the timestamp of the current record, or the time of the current event-time timer.
    ///
    /// It is `None` for a record without a timestamp and for a processing-time timer.
    pub fn timestamp(&self) -> Option<i64> {
        self.timestamp
    }

    /// Returns the current watermark. It starts at `i64::MIN`, and is `i64::MAX` at the end of a bounded input.
    pub fn current_watermark(&self) -> i64 {
        self.operator_state.watermark
    }

    /// Returns the current processing time. The wall clock is read once for each batch of records.
    pub fn current_processing_time(&self) -> i64 {
        self.operator_state.processing_time
    }

    /// Registers a timer for the current key that fires when the watermark next advances to `time` or beyond.
    ///
    /// A key has at most one event-time timer for each `time`. On a stream without timestamps, `time` must be
    /// `i64::MAX`, which fires at the end of a bounded input. The job fails if the process function has no
    /// [`on_timer`](super::Process::on_timer).
    pub fn register_event_time_timer(&self, time: i64) {
        self.require_timer_function();
        if self.operator_state.watermark_index.is_none() && time != i64::MAX {
            throw_error(Error::settings(
                "an event-time timer would never fire, because the stream has no timestamps; \
                 call `assign_timestamps_and_watermarks` before `key_by`",
            ));
        }
        self.operator_state.event_time_timers.borrow_mut().register_timer(time, self.hash, self.key);
    }

    /// Registers a timer for the current key that fires when the wall clock reaches `time`.
    ///
    /// A key has at most one processing-time timer for each `time`. The job fails if the process function has no
    /// [`on_timer`](super::Process::on_timer).
    pub fn register_processing_time_timer(&self, time: i64) {
        self.require_timer_function();
        self.operator_state.processing_time_timers.borrow_mut().register_timer(time, self.hash, self.key);
    }

    /// Deletes the current key's event-time timer for `time`, if there is one.
    pub fn delete_event_time_timer(&self, time: i64) {
        self.operator_state.event_time_timers.borrow_mut().delete_timer(time, self.hash, self.key);
    }

    /// Deletes the current key's processing-time timer for `time`, if there is one.
    pub fn delete_processing_time_timer(&self, time: i64) {
        self.operator_state.processing_time_timers.borrow_mut().delete_timer(time, self.hash, self.key);
    }

    #[inline]
    fn require_timer_function(&self) {
        if !self.operator_state.has_timer_function {
            throw_error(Error::settings(
                "a timer was registered, but the operator has no timer function; \
                 add `on_timer` before `process_element`",
            ));
        }
    }

    /// Returns the state or side output that `id` refers to, which `get_by_index` looks up in this operator.
    #[inline]
    pub(super) fn resolve_handle<T: 'static>(
        &self,
        id: HandleId,
        get_by_index: impl FnOnce(usize) -> Option<&'a dyn Any>,
    ) -> &'a T {
        if id.node_index == self.operator_state.node_index
            && let Some(target) = get_by_index(id.index).and_then(<dyn Any>::downcast_ref)
        {
            return target;
        }
        throw_error(Error::settings(
            "the function uses a state or side output of another operator; declare it on this operator",
        ))
    }

    /// Calls `operation` on the storage of the state `id`. An error unwinds the user function, which therefore never
    /// observes incorrect state.
    #[inline]
    pub(super) fn access_state<S: StateStorage<K>, P: TtlPolicy, R>(
        &self,
        id: HandleId,
        ttl_policy: P,
        operation: impl FnOnce(&mut S, StateAccess<'_, K>) -> Result<R>,
    ) -> R {
        let state: &DeclaredState<S, P> =
            self.resolve_handle(id, |index| Some(&**self.operator_state.states.get(index)? as &dyn Any));
        let mut storage = unwrap_or_throw(state.borrow_storage());
        let processing_time = self.operator_state.processing_time;
        let cutoff = ttl_policy.expiration_cutoff(processing_time);
        let access = StateAccess { hash: self.hash, key: self.key, processing_time, cutoff };
        unwrap_or_throw(operation(&mut storage, access))
    }
}
