//! Handles the records that arrive too late for a window or an interval join.

use std::sync::Arc;

use crate::dataflow::{BufferedOutput, OperatorCounter, OutputPort};
use crate::error::{Error, Result};
use crate::time::format_timestamp;

/// The remedies for a record that belongs to a time range which an earlier run drained at the end of its input.
pub const DRAINED_RECORD_HELP: &str = "If the input grows between runs, `reset` the job, clear its output and always \
    run it with --keep-windows-open. To continue and treat such records as late, read the late stream \
    (`side_output_late_data`).";

/// Counts the late records of one operator on one worker, and sends them to the late stream if the job reads it.
pub struct LateRecordHandler<T> {
    counter: Arc<OperatorCounter>,
    /// The late stream, if an operator is connected to it. Set by [`start`](Self::start).
    late_output: Option<BufferedOutput<T>>,
    /// The port of the late stream, until [`start`](Self::start) checks whether it is connected.
    unchecked_port: Option<OutputPort<T>>,
}

impl<T> LateRecordHandler<T> {
    pub fn new(counter: Arc<OperatorCounter>, late_port: Option<OutputPort<T>>) -> Self {
        Self { counter, late_output: None, unchecked_port: late_port }
    }

    /// Enables the late stream if it is connected. Must be called once, after all operators have been built.
    pub fn start(&mut self) {
        self.late_output = self.unchecked_port.take().filter(OutputPort::is_connected).map(BufferedOutput::new);
    }

    /// Returns whether the job reads the late stream.
    pub fn has_late_output(&self) -> bool {
        self.late_output.is_some()
    }

    /// Handles a record that is behind `watermark`. Only the operator's first late record is logged.
    #[inline(never)]
    pub fn handle_late_record(&mut self, record: T, timestamp: i64, watermark: i64) -> Result<()> {
        let is_first = self.counter.add(1) == 0;
        if is_first {
            let operator = &self.counter.operator_name;
            let outcome = if self.has_late_output() {
                "sent to the late stream"
            } else {
                "dropped; to keep them, increase the watermark delay, or use `side_output_late_data` or a window's \
                 `allowed_lateness`"
            };
            tracing::warn!(
                operator,
                record_timestamp = timestamp,
                watermark,
                "`{operator}`: a record with the timestamp {} arrived late, at the watermark {}. \
                 Late records are counted and {outcome}",
                format_timestamp(timestamp),
                format_timestamp(watermark),
            );
        }
        match &mut self.late_output {
            Some(late_output) => late_output.push(record, Some(timestamp)),
            None => Ok(()),
        }
    }

    /// Handles a record in a time range that an earlier run drained at the end of its input. Returns an error unless
    /// the job reads the late stream.
    #[inline(never)]
    pub fn handle_drained_record(&mut self, record: T, timestamp: i64) -> Result<()> {
        let operator = &self.counter.operator_name;
        let Some(late_output) = &mut self.late_output else {
            return Err(Error::input(format!(
                "`{operator}`: a record with the timestamp {} is in a time range that an earlier run drained at the \
                 end of its input, so the results of that run may be incomplete.\n{DRAINED_RECORD_HELP}",
                format_timestamp(timestamp),
            )));
        };
        let is_first = self.counter.add(1) == 0;
        if is_first {
            tracing::warn!(
                operator,
                record_timestamp = timestamp,
                "`{operator}`: a record with the timestamp {} belongs to a window that an earlier run drained at the \
                 end of its input. Such records are counted as late and sent to the late stream; if the input grows \
                 between runs, pass --keep-windows-open to every run",
                format_timestamp(timestamp),
            );
        }
        late_output.push(record, Some(timestamp))
    }

    pub fn flush(&mut self) -> Result<()> {
        self.late_output.as_mut().map_or(Ok(()), BufferedOutput::flush)
    }
}
