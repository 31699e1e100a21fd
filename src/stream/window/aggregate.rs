//! Functions that aggregate a window incrementally.

use crate::state::{Data, ValueLayout};

/// Incrementally aggregates the records of a window into an accumulator, like Flink's `AggregateFunction`.
///
/// Unlike in Flink, [`merge`](Self::merge) is used for sliding windows as well as for session windows: overlapping
/// windows share partial accumulators, so that each record is added only once.
///
/// ```
/// # use stream_job::prelude::*;
/// struct MaxLength;
///
/// impl AggregateFunction<Text> for MaxLength {
///     type Accumulator = usize;
///     type Output = usize;
///
///     fn create_accumulator(&self) -> usize {
///         0
///     }
///
///     fn add(&self, max_length: &mut usize, word: Text) {
///         self.merge(max_length, &word.len());
///     }
///
///     fn merge(&self, max_length: &mut usize, later: &usize) {
///         *max_length = (*max_length).max(*later);
///     }
///
///     fn get_result(&self, max_length: usize) -> usize {
///         max_length
///     }
/// }
/// ```
pub trait AggregateFunction<T>: Send + Sync + 'static {
    /// The intermediate state of an open window. It is stored in checkpoints.
    type Accumulator: Data + Clone;
    /// The result of a window.
    type Output: Send + 'static;

    /// Creates the accumulator of an empty window.
    fn create_accumulator(&self) -> Self::Accumulator;

    /// Adds `record` to `accumulator`.
    fn add(&self, accumulator: &mut Self::Accumulator, record: T);

    /// Merges `later` into `accumulator`. `later` covers a later time range of the same window.
    fn merge(&self, accumulator: &mut Self::Accumulator, later: &Self::Accumulator);

    /// Converts `accumulator` into the window's result.
    fn get_result(&self, accumulator: Self::Accumulator) -> Self::Output;

    /// Returns the location of the job's own type within a serialized accumulator, for state migration.
    #[doc(hidden)]
    fn value_layout() -> ValueLayout
    where
        Self: Sized,
    {
        ValueLayout::of::<Self::Accumulator>()
    }
}

/// An [`AggregateFunction`] that counts the records of a window.
///
/// See [`WindowedStream`](super::WindowedStream) for an example.
#[derive(Debug, Clone, Copy)]
pub struct Count;

impl<T> AggregateFunction<T> for Count {
    type Accumulator = u64;
    type Output = u64;

    fn create_accumulator(&self) -> u64 {
        0
    }

    fn add(&self, count: &mut u64, _record: T) {
        *count += 1;
    }

    fn merge(&self, count: &mut u64, later: &u64) {
        *count += later;
    }

    fn get_result(&self, count: u64) -> u64 {
        count
    }
}

/// Adapts a reduce function, which combines two records into one, to [`AggregateFunction`].
pub(super) struct ReduceAdapter<F>(pub F);

impl<T: Data + Clone, F: Fn(T, T) -> T + Send + Sync + 'static> AggregateFunction<T> for ReduceAdapter<F> {
    /// The 1-tuple distinguishes a record that serializes as nil, such as `None`, from an empty accumulator.
    type Accumulator = Option<(T,)>;
    type Output = T;

    fn create_accumulator(&self) -> Self::Accumulator {
        None
    }

    #[inline]
    fn add(&self, accumulator: &mut Self::Accumulator, record: T) {
        *accumulator = Some(match accumulator.take() {
            Some((earlier,)) => (self.0(earlier, record),),
            None => (record,),
        });
    }

    fn merge(&self, accumulator: &mut Self::Accumulator, later: &Self::Accumulator) {
        if let Some((later,)) = later {
            self.add(accumulator, later.clone());
        }
    }

    fn get_result(&self, accumulator: Self::Accumulator) -> T {
        let Some((result,)) = accumulator else { unreachable!("a window that fires has at least one record") };
        result
    }

    fn value_layout() -> ValueLayout {
        ValueLayout::of::<T>().nested_in(&["0"])
    }
}
