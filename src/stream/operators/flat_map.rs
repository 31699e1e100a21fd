//! The `flat_map` operator.

use std::sync::Arc;

use crate::dataflow::Batch;
use crate::stream::{Emitter, Stream};

impl<T: Send + 'static> Stream<T> {
    /// Transforms each record into zero or more records, which `function` passes to its [`Emitter`].
    ///
    /// ```
    /// # use stream_job::prelude::*;
    /// # use stream_job::testing::TestJob;
    /// let mut test = TestJob::new(|job| {
    ///     job.test_source::<&str>("in").flat_map(|line, out| out.extend(line.split(' '))).test_sink("out");
    /// })
    /// .start();
    /// test.feed("in", ["to be", "or"]);
    /// assert_eq!(test.output::<&str>("out"), ["to", "be", "or"]);
    /// ```
    #[doc(alias = "FlatMapFunction")]
    pub fn flat_map<U: Send + 'static>(
        self,
        function: impl Fn(T, &mut Emitter<U>) + Send + Sync + 'static,
    ) -> Stream<U> {
        let function = Arc::new(function);
        self.add_unary_node("flat_map", None, move |_, output_port| {
            let function = Arc::clone(&function);
            let mut emitter = Emitter::new();
            Ok(move |input: &mut Batch<T>| emitter.flat_map_batch(input, &output_port, &*function))
        })
    }
}
