//! Keyed state that holds a list for each key.

use std::marker::PhantomData;

use super::builder::Process;
use super::context::{ProcessContext, StateAccess};
use super::handle::{HandleId, impl_copy_for_handle};
use super::storage::StateStorage;
use super::ttl::{NoTtl, StateEntry, StateTtl, TtlPolicy};
use crate::error::Result;
use crate::state::{Data, Key, KeyHash, ListHeader, PagedLists, SharedTable, WorkerState};

/// A handle to keyed state that holds a list of `V` for each key.
///
/// It is created by [`Process::list_state`], and is `Copy`, so several closures can capture it. Every method operates
/// on the list of the current key in `ctx`. The cost of appending does not depend on the length of the list. `P` is
/// [`NoTtl`] or [`StateTtl`].
///
/// ```
/// # use stream_job::prelude::*;
/// /// Collects each user's items until the user checks out.
/// fn collect_carts(events: KeyedStream<u64, Text>) -> Stream<Vec<Text>> {
///     let mut process = events.process("carts");
///     let items = process.list_state("items");
///     process.process_element(move |event, ctx, out| match &*event {
///         "checkout" => out.push(items.take(ctx)),
///         _ => items.add(ctx, event),
///     })
/// }
/// ```
pub struct ListState<V, P = NoTtl> {
    id: HandleId,
    ttl_policy: P,
    item_type: PhantomData<fn(V) -> V>,
}
impl_copy_for_handle!(ListState<V; P>);

impl<K: Key, T: Send + 'static, U: Send + 'static> Process<K, T, U> {
    /// Declares a [`ListState`]. The operator's name and `name` together identify it in checkpoints.
    #[doc(alias("getListState", "ListStateDescriptor"))]
    pub fn list_state<V: Data>(&mut self, name: &str) -> ListState<V> {
        self.add_list_state(name, "list state", NoTtl)
    }

    /// Declares a [`ListState`] whose items each expire after `ttl`, which is a `Duration` or a [`StateTtl`].
    pub fn list_state_with_ttl<V: Data>(&mut self, name: &str, ttl: impl Into<StateTtl>) -> ListState<V, StateTtl> {
        self.add_list_state(name, "list state with a TTL", ttl.into())
    }

    /// `kind` is stored in checkpoints, and must match for the state to be restored.
    fn add_list_state<V: Data, P: TtlPolicy>(&mut self, name: &str, kind: &str, ttl_policy: P) -> ListState<V, P> {
        let id = self.add_state::<PagedLists<K, P::Entry<V>>, P>(name, ttl_policy, |plan, qualified_name| {
            plan.add_paged_state::<K>(qualified_name, kind, P::value_layout::<V>().in_lists())
        });
        ListState { id, ttl_policy, item_type: PhantomData }
    }
}

impl<V: Data, P: TtlPolicy> ListState<V, P> {
    /// Appends `item` to the list.
    pub fn add<K: Key>(self, ctx: &ProcessContext<'_, K>, item: V) {
        self.access_lists(ctx, |lists, access| {
            lists.push(access.hash, access.key, StateEntry::new(item, access.processing_time))
        });
    }

    /// Appends all `items` to the list.
    pub fn add_all<K: Key>(self, ctx: &ProcessContext<'_, K>, items: impl IntoIterator<Item = V>) {
        for item in items {
            self.add(ctx, item);
        }
    }

    /// Replaces the contents of the list with `items`.
    pub fn update<K: Key>(self, ctx: &ProcessContext<'_, K>, items: impl IntoIterator<Item = V>) {
        self.clear(ctx);
        self.add_all(ctx, items);
    }

    /// Returns clones of all items, in insertion order.
    pub fn get<K: Key>(self, ctx: &ProcessContext<'_, K>) -> Vec<V>
    where
        V: Clone,
    {
        let mut items = Vec::new();
        self.for_each(ctx, |item| items.push(item.clone()));
        items
    }

    /// Calls `function` with a reference to each item, in insertion order.
    pub fn for_each<K: Key>(self, ctx: &ProcessContext<'_, K>, mut function: impl FnMut(&V)) {
        if self.ttl_policy.refreshes_on_read() {
            // Rewriting the list restarts the TTL of every item.
            self.add_all(ctx, self.take(ctx));
        }
        self.access_lists(ctx, |lists, access| {
            lists.for_each(access.hash, access.key, |entry| {
                if let Some(item) = entry.value(access.cutoff) {
                    function(item);
                }
            })
        });
    }

    /// Returns whether the list has no items.
    pub fn is_empty<K: Key>(self, ctx: &ProcessContext<'_, K>) -> bool {
        // Items expire in insertion order, so only the last one has to be checked.
        self.access_lists(ctx, |lists, access| {
            lists.with_last(access.hash, access.key, |last| last.is_none_or(|entry| entry.has_expired(access.cutoff)))
        })
    }

    /// Removes all items and returns them in insertion order.
    pub fn take<K: Key>(self, ctx: &ProcessContext<'_, K>) -> Vec<V> {
        self.access_lists(ctx, |lists, access| {
            let entries = lists.take(access.hash, access.key)?;
            Ok(entries.into_iter().filter_map(|entry| entry.into_value(access.cutoff)).collect())
        })
    }

    /// Removes all items.
    pub fn clear<K: Key>(self, ctx: &ProcessContext<'_, K>) {
        self.access_lists(ctx, |lists, access| lists.clear(access.hash, access.key));
    }

    #[inline]
    fn access_lists<K: Key, R>(
        self,
        ctx: &ProcessContext<'_, K>,
        operation: impl FnOnce(&mut PagedLists<K, P::Entry<V>>, StateAccess<'_, K>) -> Result<R>,
    ) -> R {
        ctx.access_state(self.id, self.ttl_policy, operation)
    }
}

impl<K: Key, E: StateEntry> StateStorage<K> for PagedLists<K, E> {
    type Header = ListHeader<E>;

    fn open(state: &mut WorkerState, name: &str) -> Result<Self> {
        Self::open(state, name)
    }

    fn header_table(&self) -> &SharedTable<K, ListHeader<E>> {
        &self.headers
    }

    fn may_contain_expired_entries(header: &ListHeader<E>, cutoff: i64) -> bool {
        // `first` returns `None` if the first item is on a page, which this check does not read.
        header.first().is_none_or(|entry| entry.has_expired(cutoff))
    }

    fn remove_expired_entries(&mut self, hash: KeyHash, key: &K, cutoff: i64) -> Result<()> {
        self.remove_while(hash, key, |entry| entry.has_expired(cutoff))
    }
}
