//! The `fork` operator.

use crate::dataflow::Batch;
use crate::stream::Stream;

impl<T: Clone + Send + 'static> Stream<T> {
    /// Duplicates the stream. Both returned streams contain every record.
    ///
    /// Use it where a Flink job would apply two operators to the same `DataStream`.
    ///
    /// ```
    /// # use stream_job::prelude::*;
    /// fn write_to_two_sinks(lines: Stream<Text>, topic: &Output, archive: &Output) {
    ///     let (live, archived) = lines.fork();
    ///     live.sink("live", topic, Lines);
    ///     archived.sink("archived", archive, Lines);
    /// }
    /// ```
    #[doc(alias("tee", "duplicate"))]
    pub fn fork(self) -> (Self, Self) {
        self.unary_with_side_output("fork", |first_port, second_port| {
            move |batch: &mut Batch<T>| {
                first_port.push(&mut batch.clone())?;
                second_port.push(batch)
            }
        })
    }
}
