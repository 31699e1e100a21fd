//! The `map` operator.

use std::sync::Arc;

use crate::dataflow::Batch;
use crate::stream::Stream;

impl<T: Send + 'static> Stream<T> {
    /// Transforms each record with `function`.
    ///
    /// ```
    /// # use stream_job::prelude::*;
    /// # use stream_job::testing::TestJob;
    /// let mut test = TestJob::new(|job| {
    ///     job.test_source::<u64>("in").map(|euros| euros * 100).test_sink("out");
    /// })
    /// .start();
    /// test.feed("in", [1_u64, 2]);
    /// assert_eq!(test.output::<u64>("out"), [100, 200]);
    /// ```
    #[doc(alias = "MapFunction")]
    pub fn map<U: Send + 'static>(self, function: impl Fn(T) -> U + Send + Sync + 'static) -> Stream<U> {
        let function = Arc::new(function);
        self.add_unary_node("map", None, move |_, output_port| {
            let function = Arc::clone(&function);
            let mut output = Batch::default();
            Ok(move |input: &mut Batch<T>| {
                output.take_metadata(input);
                output.records.extend(input.records.drain(..).map(&*function));
                output_port.push(&mut output)
            })
        })
    }
}
