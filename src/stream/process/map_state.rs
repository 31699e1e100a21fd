//! Keyed state that holds a map for each key.

use std::marker::PhantomData;

use super::builder::Process;
use super::context::{ProcessContext, StateAccess};
use super::handle::{HandleId, impl_copy_for_handle};
use super::storage::StateStorage;
use super::ttl::{NoTtl, StateEntry, StateTtl, TtlPolicy};
use crate::error::Result;
use crate::state::{Data, Key, KeyHash, MapHeader, PagedMaps, SharedTable, WorkerState};

/// A handle to keyed state that holds a map from `M` to `V` for each key.
///
/// It is created by [`Process::map_state`], and is `Copy`, so several closures can capture it. Every method operates on
/// the map of the current key in `ctx`. The entries are unordered, and the cost of reading or writing one does not
/// depend on the size of the map. `P` is [`NoTtl`] or [`StateTtl`].
///
/// ```
/// # use stream_job::prelude::*;
/// /// Counts each user's views of each page.
/// fn count_views(pages: KeyedStream<u64, Text>) -> Stream<(u64, Text, u32)> {
///     let mut process = pages.process("views");
///     let counts = process.map_state::<Text, u32>("counts");
///     process.process_element(move |page, ctx, out| {
///         let count = counts.get(ctx, &page).unwrap_or(0) + 1;
///         counts.put(ctx, page.clone(), count);
///         out.push((*ctx.current_key(), page, count));
///     })
/// }
/// ```
pub struct MapState<M, V, P = NoTtl> {
    id: HandleId,
    ttl_policy: P,
    entry_type: PhantomData<fn(M) -> V>,
}
impl_copy_for_handle!(MapState<M, V; P>);

impl<K: Key, T: Send + 'static, U: Send + 'static> Process<K, T, U> {
    /// Declares a [`MapState`]. The operator's name and `name` together identify it in checkpoints.
    #[doc(alias("getMapState", "MapStateDescriptor"))]
    pub fn map_state<M: Key, V: Data>(&mut self, name: &str) -> MapState<M, V> {
        self.add_map_state(name, "map state", NoTtl)
    }

    /// Declares a [`MapState`] whose entries each expire after `ttl`, which is a `Duration` or a [`StateTtl`].
    pub fn map_state_with_ttl<M: Key, V: Data>(
        &mut self,
        name: &str,
        ttl: impl Into<StateTtl>,
    ) -> MapState<M, V, StateTtl> {
        self.add_map_state(name, "map state with a TTL", ttl.into())
    }

    /// `kind` is stored in checkpoints, and must match for the state to be restored.
    fn add_map_state<M: Key, V: Data, P: TtlPolicy>(
        &mut self,
        name: &str,
        kind: &str,
        ttl_policy: P,
    ) -> MapState<M, V, P> {
        let id = self.add_state::<PagedMaps<K, M, P::Entry<V>>, P>(name, ttl_policy, |plan, qualified_name| {
            plan.add_paged_state::<K>(qualified_name, kind, P::value_layout::<V>().in_maps::<M>())
        });
        MapState { id, ttl_policy, entry_type: PhantomData }
    }
}

impl<M: Key, V: Data, P: TtlPolicy> MapState<M, V, P> {
    /// Returns a clone of the value for `map_key`, or `None` if there is no such entry.
    pub fn get<K: Key>(self, ctx: &ProcessContext<'_, K>, map_key: &M) -> Option<V>
    where
        V: Clone,
    {
        self.read(ctx, map_key, |value| value.cloned())
    }

    /// Calls `function` with a reference to the value for `map_key`, which avoids a clone, and returns its result.
    pub fn read<K: Key, R>(
        self,
        ctx: &ProcessContext<'_, K>,
        map_key: &M,
        function: impl FnOnce(Option<&V>) -> R,
    ) -> R {
        if self.ttl_policy.refreshes_on_read() {
            return self.modify(ctx, map_key, |value| function(value.as_ref()));
        }
        self.access_maps(ctx, |maps, access| {
            maps.get(access.hash, access.key, map_key, |entry| {
                function(entry.and_then(|entry| entry.value(access.cutoff)))
            })
        })
    }

    /// Returns whether the map has an entry for `map_key`.
    pub fn contains<K: Key>(self, ctx: &ProcessContext<'_, K>, map_key: &M) -> bool {
        self.read(ctx, map_key, |value| value.is_some())
    }

    /// Sets the value for `map_key`, and returns the previous value.
    #[doc(alias = "insert")]
    pub fn put<K: Key>(self, ctx: &ProcessContext<'_, K>, map_key: M, value: V) -> Option<V> {
        self.modify(ctx, &map_key, |slot| slot.replace(value))
    }

    /// Removes the entry for `map_key`, and returns its value.
    pub fn remove<K: Key>(self, ctx: &ProcessContext<'_, K>, map_key: &M) -> Option<V> {
        self.modify(ctx, map_key, Option::take)
    }

    /// Calls `function` to set, change or remove the value for `map_key` in place, and returns its result.
    ///
    /// This counts as a write even if `function` changes nothing.
    pub fn modify<K: Key, R>(
        self,
        ctx: &ProcessContext<'_, K>,
        map_key: &M,
        function: impl FnOnce(&mut Option<V>) -> R,
    ) -> R {
        self.access_maps(ctx, |maps, access| {
            maps.modify(access.hash, access.key, map_key, |slot| {
                StateEntry::modify_slot(slot, access.cutoff, access.processing_time, function)
            })
        })
    }

    /// Returns clones of all entries, in arbitrary order.
    #[doc(alias("keys", "values"))]
    pub fn entries<K: Key>(self, ctx: &ProcessContext<'_, K>) -> Vec<(M, V)>
    where
        V: Clone,
    {
        let mut entries = Vec::new();
        self.for_each(ctx, |map_key, value| entries.push((map_key.clone(), value.clone())));
        entries
    }

    /// Calls `function` with references to the key and the value of each entry, in arbitrary order.
    #[doc(alias = "iterator")]
    pub fn for_each<K: Key>(self, ctx: &ProcessContext<'_, K>, mut function: impl FnMut(&M, &V)) {
        self.access_maps(ctx, |maps, access| {
            let StateAccess { hash, key, processing_time, cutoff } = access;
            if self.ttl_policy.refreshes_on_read() {
                maps.for_each_mut(hash, key, |entry| entry.refresh_ttl(cutoff, processing_time))?;
            }
            maps.for_each(hash, key, |map_key, entry| {
                if let Some(value) = entry.value(cutoff) {
                    function(map_key, value);
                }
            })
        });
    }

    /// Keeps only the entries for which `predicate` returns `true`.
    pub fn retain<K: Key>(self, ctx: &ProcessContext<'_, K>, mut predicate: impl FnMut(&M, &V) -> bool) {
        self.access_maps(ctx, |maps, access| {
            maps.retain(access.hash, access.key, |map_key, entry| {
                entry.value(access.cutoff).is_some_and(|value| predicate(map_key, value))
            })
        });
    }

    /// Returns the number of entries. If the state has a TTL, this scans the whole map.
    pub fn len<K: Key>(self, ctx: &ProcessContext<'_, K>) -> usize {
        if self.ttl_policy.ttl().is_some() {
            // `retain` removes the expired entries.
            self.retain(ctx, |_, _| true);
        }
        self.access_maps(ctx, |maps, access| maps.len(access.hash, access.key)) as usize
    }

    /// Returns whether the map has no entries.
    pub fn is_empty<K: Key>(self, ctx: &ProcessContext<'_, K>) -> bool {
        !self.access_maps(ctx, |maps, access| {
            maps.any(access.hash, access.key, |_, entry| !entry.has_expired(access.cutoff))
        })
    }

    /// Removes all entries.
    pub fn clear<K: Key>(self, ctx: &ProcessContext<'_, K>) {
        self.access_maps(ctx, |maps, access| maps.clear(access.hash, access.key));
    }

    #[inline]
    fn access_maps<K: Key, R>(
        self,
        ctx: &ProcessContext<'_, K>,
        operation: impl FnOnce(&mut PagedMaps<K, M, P::Entry<V>>, StateAccess<'_, K>) -> Result<R>,
    ) -> R {
        ctx.access_state(self.id, self.ttl_policy, operation)
    }
}

impl<K: Key, M: Key, E: StateEntry> StateStorage<K> for PagedMaps<K, M, E> {
    type Header = MapHeader<M, E>;

    fn open(state: &mut WorkerState, name: &str) -> Result<Self> {
        Self::open(state, name)
    }

    fn header_table(&self) -> &SharedTable<K, MapHeader<M, E>> {
        &self.headers
    }

    fn may_contain_expired_entries(header: &MapHeader<M, E>, cutoff: i64) -> bool {
        // `inline_entries` returns `None` if the map has further pages, which this check does not read.
        header.inline_entries().is_none_or(|entries| entries.iter().any(|(_, entry)| entry.has_expired(cutoff)))
    }

    fn remove_expired_entries(&mut self, hash: KeyHash, key: &K, cutoff: i64) -> Result<()> {
        self.retain(hash, key, |_, entry| !entry.has_expired(cutoff))
    }
}
