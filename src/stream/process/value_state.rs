//! Keyed state that holds one value for each key.

use std::marker::PhantomData;

use super::builder::Process;
use super::context::{ProcessContext, StateAccess};
use super::handle::{HandleId, impl_copy_for_handle};
use super::storage::StateStorage;
use super::ttl::{NoTtl, StateEntry, StateTtl, TtlPolicy};
use crate::error::Result;
use crate::state::{Data, Key, KeyHash, SharedTable, Table, WorkerState};

/// A handle to keyed state that holds one value of type `V` for each key.
///
/// It is created by [`Process::value_state`], and is `Copy`, so several closures can capture it. Every method operates
/// on the value of the current key in `ctx`. `P` is [`NoTtl`] or [`StateTtl`].
///
/// ```
/// # use stream_job::prelude::*;
/// /// Emits a reading only if it differs from the previous reading of the same sensor.
/// fn detect_changes(readings: KeyedStream<Text, i64>) -> Stream<i64> {
///     let mut process = readings.process("changes");
///     let previous = process.value_state("previous");
///     process.process_element(move |reading, ctx, out| {
///         if previous.value(ctx) != Some(reading) {
///             previous.update(ctx, reading);
///             out.push(reading);
///         }
///     })
/// }
/// ```
pub struct ValueState<V, P = NoTtl> {
    id: HandleId,
    ttl_policy: P,
    value_type: PhantomData<fn(V) -> V>,
}
impl_copy_for_handle!(ValueState<V; P>);

impl<K: Key, T: Send + 'static, U: Send + 'static> Process<K, T, U> {
    /// Declares a [`ValueState`]. The operator's name and `name` together identify it in checkpoints.
    #[doc(alias("getState", "ValueStateDescriptor"))]
    pub fn value_state<V: Data>(&mut self, name: &str) -> ValueState<V> {
        self.add_value_state(name, "value state", NoTtl)
    }

    /// Declares a [`ValueState`] whose values expire after `ttl`, which is a `Duration` or a [`StateTtl`].
    pub fn value_state_with_ttl<V: Data>(&mut self, name: &str, ttl: impl Into<StateTtl>) -> ValueState<V, StateTtl> {
        self.add_value_state(name, "value state with a TTL", ttl.into())
    }

    /// `kind` is stored in checkpoints, and must match for the state to be restored.
    fn add_value_state<V: Data, P: TtlPolicy>(&mut self, name: &str, kind: &str, ttl_policy: P) -> ValueState<V, P> {
        let id = self.add_state::<SharedTable<K, P::Entry<V>>, P>(name, ttl_policy, |plan, qualified_name| {
            plan.add_state::<K>(qualified_name, kind, P::value_layout::<V>())
        });
        ValueState { id, ttl_policy, value_type: PhantomData }
    }
}

impl<V: Data, P: TtlPolicy> ValueState<V, P> {
    /// Returns a clone of the value, or `None` if there is no value.
    pub fn value<K: Key>(self, ctx: &ProcessContext<'_, K>) -> Option<V>
    where
        V: Clone,
    {
        self.read(ctx, |value| value.cloned())
    }

    /// Calls `function` with a reference to the value, which avoids a clone, and returns its result.
    pub fn read<K: Key, R>(self, ctx: &ProcessContext<'_, K>, function: impl FnOnce(Option<&V>) -> R) -> R {
        if self.ttl_policy.refreshes_on_read() {
            return self.modify(ctx, |value| function(value.as_ref()));
        }
        self.access_table(ctx, |table, access| {
            let entry = table.get(access.hash, access.key)?;
            Ok(function(entry.and_then(|entry| entry.value(access.cutoff))))
        })
    }

    /// Sets the value.
    pub fn update<K: Key>(self, ctx: &ProcessContext<'_, K>, value: V) {
        self.modify(ctx, |slot| *slot = Some(value));
    }

    /// Calls `function` to set, change or remove the value in place, and returns its result.
    ///
    /// This needs only one lookup. It counts as a write even if `function` changes nothing.
    pub fn modify<K: Key, R>(self, ctx: &ProcessContext<'_, K>, function: impl FnOnce(&mut Option<V>) -> R) -> R {
        self.access_table(ctx, |table, access| {
            let slot = table.entry(access.hash, access.key)?;
            Ok(StateEntry::modify_slot(slot, access.cutoff, access.processing_time, function))
        })
    }

    /// Removes the value and returns it.
    pub fn take<K: Key>(self, ctx: &ProcessContext<'_, K>) -> Option<V> {
        self.modify(ctx, Option::take)
    }

    /// Removes the value.
    pub fn clear<K: Key>(self, ctx: &ProcessContext<'_, K>) {
        self.take(ctx);
    }

    #[inline]
    fn access_table<K: Key, R>(
        self,
        ctx: &ProcessContext<'_, K>,
        operation: impl FnOnce(&mut Table<K, P::Entry<V>>, StateAccess<'_, K>) -> Result<R>,
    ) -> R {
        ctx.access_state(self.id, self.ttl_policy, |table: &mut SharedTable<K, P::Entry<V>>, access| {
            operation(&mut table.borrow_mut(), access)
        })
    }
}

impl<K: Key, E: StateEntry> StateStorage<K> for SharedTable<K, E> {
    type Header = E;

    fn open(state: &mut WorkerState, name: &str) -> Result<Self> {
        state.create_table(name)
    }

    fn header_table(&self) -> &Self {
        self
    }

    fn may_contain_expired_entries(entry: &E, cutoff: i64) -> bool {
        entry.has_expired(cutoff)
    }

    fn remove_expired_entries(&mut self, hash: KeyHash, key: &K, cutoff: i64) -> Result<()> {
        self.borrow_mut().entry(hash, key)?.take_if(|entry| entry.has_expired(cutoff));
        Ok(())
    }
}
