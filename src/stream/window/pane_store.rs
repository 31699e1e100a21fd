//! Defines what a window stores for its records.
//!
//! A *pane* is the unit of window state. It holds the data of either one whole window, or one time slice that several
//! overlapping windows share.

use std::marker::PhantomData;
use std::sync::Arc;

use super::AggregateFunction;
use crate::dataflow::{Plan, TaskBuilder};
use crate::error::Result;
use crate::state::{Data, KeyHash, ValueLayout};

/// The key whose windows are being processed, and its hash.
pub type CurrentKey<'a, K> = (KeyHash, &'a K);

/// Whether and how the panes of a [`PaneStore`] can be merged.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum MergeBehavior {
    /// Panes cannot be merged, so each window has its own pane, and a record is added to each of its windows.
    Unsupported,
    /// A merged pane is about as small as one input pane, so merge results are worth caching.
    Aggregates,
    /// A merged pane is as large as all of its input panes together.
    Concatenates,
}

/// Creates, updates, merges and evaluates the panes of one operator on one worker.
pub trait PaneStore<K, T>: Sized + 'static {
    /// The user function, which all workers share.
    type Function: Send + Sync + 'static;
    type Pane: Data + Clone;
    /// The value of a window that fires.
    type Output;

    const MERGE_BEHAVIOR: MergeBehavior;

    /// Returns the location of the job's own type within a serialized pane, for state migration.
    fn value_layout() -> ValueLayout {
        ValueLayout::of::<Self::Pane>()
    }

    /// Declares any tables that the store needs in addition to the operator's table of panes.
    fn declare_tables(_plan: &mut Plan, _operator_name: &str) {}

    fn open(function: &Arc<Self::Function>, builder: &mut TaskBuilder<'_>, operator_name: &str) -> Result<Self>;

    /// Creates an empty pane.
    fn create_pane(&self) -> Self::Pane;

    fn add_record(&mut self, key: CurrentKey<'_, K>, pane: &mut Self::Pane, record: T) -> Result<()>;

    /// Merges `later`, which covers a later time range, into `pane`.
    fn merge_panes(&self, pane: &mut Self::Pane, later: &Self::Pane);

    /// Converts `pane` into a window's value. If `is_last_use` is set, this also releases the pane's storage.
    /// Otherwise `pane` is a copy, and the storage stays in use.
    fn evaluate_pane(&mut self, key: CurrentKey<'_, K>, pane: Self::Pane, is_last_use: bool) -> Result<Self::Output>;

    /// Releases the storage of `pane` without evaluating it.
    fn release_pane(&mut self, _key: CurrentKey<'_, K>, _pane: Self::Pane) -> Result<()> {
        Ok(())
    }
}

/// The store for `aggregate` and `reduce`: each pane is the accumulator of an [`AggregateFunction`].
pub struct AggregateStore<A> {
    function: Arc<A>,
}

impl<K, T, A: AggregateFunction<T>> PaneStore<K, T> for AggregateStore<A> {
    type Function = A;
    type Pane = A::Accumulator;
    type Output = A::Output;

    const MERGE_BEHAVIOR: MergeBehavior = MergeBehavior::Aggregates;

    fn value_layout() -> ValueLayout {
        A::value_layout()
    }

    fn open(function: &Arc<A>, _builder: &mut TaskBuilder<'_>, _operator_name: &str) -> Result<Self> {
        Ok(Self { function: Arc::clone(function) })
    }

    fn create_pane(&self) -> Self::Pane {
        self.function.create_accumulator()
    }

    #[inline]
    fn add_record(&mut self, _key: CurrentKey<'_, K>, pane: &mut Self::Pane, record: T) -> Result<()> {
        self.function.add(pane, record);
        Ok(())
    }

    fn merge_panes(&self, pane: &mut Self::Pane, later: &Self::Pane) {
        self.function.merge(pane, later);
    }

    fn evaluate_pane(&mut self, _key: CurrentKey<'_, K>, pane: Self::Pane, _is_last_use: bool) -> Result<A::Output> {
        Ok(self.function.get_result(pane))
    }
}

/// The store for `fold`: each pane is a value of type `S` that the function `F` updates.
pub struct FoldStore<S, F> {
    update: Arc<F>,
    value_type: PhantomData<S>,
}

impl<K, T, S: Data + Default + Clone, F: Fn(&mut S, T) + Send + Sync + 'static> PaneStore<K, T> for FoldStore<S, F> {
    type Function = F;
    type Pane = S;
    type Output = S;

    const MERGE_BEHAVIOR: MergeBehavior = MergeBehavior::Unsupported;

    fn open(function: &Arc<F>, _builder: &mut TaskBuilder<'_>, _operator_name: &str) -> Result<Self> {
        Ok(Self { update: Arc::clone(function), value_type: PhantomData })
    }

    fn create_pane(&self) -> S {
        S::default()
    }

    #[inline]
    fn add_record(&mut self, _key: CurrentKey<'_, K>, pane: &mut S, record: T) -> Result<()> {
        (self.update)(pane, record);
        Ok(())
    }

    fn merge_panes(&self, _pane: &mut S, _later: &S) {
        unreachable!("a fold has one pane for each window, and validation rejects it for session windows")
    }

    fn evaluate_pane(&mut self, _key: CurrentKey<'_, K>, pane: S, _is_last_use: bool) -> Result<S> {
        Ok(pane)
    }
}
