//! The `filter` operator.

use std::sync::Arc;

use crate::dataflow::Batch;
use crate::stream::Stream;

impl<T: Send + 'static> Stream<T> {
    /// Keeps only the records for which `predicate` returns `true`.
    ///
    /// ```
    /// # use stream_job::prelude::*;
    /// # use stream_job::testing::TestJob;
    /// let mut test = TestJob::new(|job| {
    ///     job.test_source::<u64>("in").filter(|number| number % 2 == 0).test_sink("out");
    /// })
    /// .start();
    /// test.feed("in", [1_u64, 2, 3, 4]);
    /// assert_eq!(test.output::<u64>("out"), [2, 4]);
    /// ```
    #[doc(alias = "FilterFunction")]
    pub fn filter(self, predicate: impl Fn(&T) -> bool + Send + Sync + 'static) -> Self {
        let predicate = Arc::new(predicate);
        self.add_unary_node("filter", None, move |_, output_port| {
            let predicate = Arc::clone(&predicate);
            Ok(move |batch: &mut Batch<T>| {
                // The timestamps are compacted in place, in the same pass as the records.
                let mut read_index = 0;
                let mut write_index = 0;
                batch.records.retain(|record| {
                    let is_retained = predicate(record);
                    if let Some(&timestamp) = batch.timestamps.get(read_index) {
                        batch.timestamps[write_index] = timestamp;
                    }
                    read_index += 1;
                    write_index += usize::from(is_retained);
                    is_retained
                });
                batch.timestamps.truncate(write_index);
                output_port.push(batch)
            })
        })
    }
}
