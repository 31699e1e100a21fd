//! The `filter_map` operator.

use std::sync::Arc;

use crate::dataflow::Batch;
use crate::stream::Stream;

impl<T: Send + 'static> Stream<T> {
    /// Transforms each record with `function`, and drops the records for which it returns `None`.
    ///
    /// ```
    /// # use stream_job::prelude::*;
    /// # use stream_job::testing::TestJob;
    /// let mut test = TestJob::new(|job| {
    ///     job.test_source::<&str>("in").filter_map(|line| line.parse::<u64>().ok()).test_sink("out");
    /// })
    /// .start();
    /// test.feed("in", ["1", "two", "3"]);
    /// assert_eq!(test.output::<u64>("out"), [1, 3]);
    /// ```
    pub fn filter_map<U: Send + 'static>(self, function: impl Fn(T) -> Option<U> + Send + Sync + 'static) -> Stream<U> {
        let function = Arc::new(function);
        self.add_unary_node("filter_map", None, move |_, output_port| {
            let function = Arc::clone(&function);
            let mut output = Batch::default();
            Ok(move |input: &mut Batch<T>| {
                output.take_metadata(input);
                // The timestamps are compacted in place, in the same pass as the records.
                let timestamps = output.timestamps.as_mut_slice();
                let mut write_index = 0;
                output.records.extend(input.records.drain(..).enumerate().filter_map(|(read_index, record)| {
                    let mapped_record = function(record)?;
                    if let Some(&timestamp) = timestamps.get(read_index) {
                        timestamps[write_index] = timestamp;
                        write_index += 1;
                    }
                    Some(mapped_record)
                }));
                output.timestamps.truncate(write_index);
                output_port.push(&mut output)
            })
        })
    }
}
