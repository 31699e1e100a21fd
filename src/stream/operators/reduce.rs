//! The `reduce` operator.

use crate::state::{Data, Key};
use crate::stream::{KeyedStream, Stream};

impl<K: Key, T: Data + Clone> KeyedStream<K, T> {
    /// Performs a rolling reduce: for each record, emits `combine(previous_result, record)`, where `previous_result` is
    /// the last value emitted for the same key.
    ///
    /// The first record of a key is emitted unchanged. `name` identifies the state in checkpoints, like Flink's `uid`.
    ///
    /// ```
    /// # use stream_job::prelude::*;
    /// # use stream_job::testing::TestJob;
    /// let mut test = TestJob::new(|job| {
    ///     job.test_source::<(char, u64)>("bids").key_by(|(item, _)| *item).reduce("max", Ord::max).test_sink("out");
    /// })
    /// .start();
    /// test.feed("bids", [('a', 5_u64), ('a', 3), ('a', 8)]);
    /// assert_eq!(test.output::<(char, u64)>("out"), [('a', 5), ('a', 5), ('a', 8)]);
    /// ```
    #[doc(alias("ReduceFunction", "minBy", "maxBy"))]
    pub fn reduce(self, name: &str, combine: impl Fn(T, T) -> T + Send + Sync + 'static) -> Stream<T> {
        self.map_with_state("reduce", name, move |state: &mut Option<T>, _key, record| {
            let result = match state.take() {
                Some(previous_result) => combine(previous_result, record),
                None => record,
            };
            state.insert(result).clone()
        })
    }
}
