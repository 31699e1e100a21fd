//! [`Stream::sink`]: writes a stream to a built-in output.

use checkpoint_core::Output;

use super::output::OutputSink;
use crate::io::Encode;
use crate::stream::Stream;

impl<T: Send + 'static> Stream<T> {
    /// Writes the records to `output`, which is a directory, a Kafka topic, `stdout` or `discard`, in `format`.
    /// Checkpoints identify the sink's unpublished output by `name`.
    ///
    /// ```
    /// # use stream_job::prelude::*;
    /// fn write_totals(totals: Stream<(Text, u64)>, output: &Output) {
    ///     totals.sink("totals", output, Csv.with_columns(&["word", "count"]));
    /// }
    /// ```
    pub fn sink(self, name: &str, output: &Output, format: impl Encode<T>) {
        self.plan.borrow_mut().writes_to_stdout |= matches!(output, Output::Stdout);
        self.add_sink(name, OutputSink::new(output, format));
    }
}
