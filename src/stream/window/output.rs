//! The output of a window operator.

use super::TimeWindow;
use crate::dataflow::{BufferedOutput, OutputPort};
use crate::error::Result;
use crate::stream::Emitter;

/// A function that converts the key, the bounds and the value `V` of a fired window into records of type `U`.
pub trait ResultFn<K, V, U>: Fn(&K, TimeWindow, V, &mut WindowOutput<U>) -> Result<()> + Send + Sync + 'static {}

impl<K, V, U, F> ResultFn<K, V, U> for F where
    F: Fn(&K, TimeWindow, V, &mut WindowOutput<U>) -> Result<()> + Send + Sync + 'static
{
}

/// Buffers the records that fired windows emit, and assigns their timestamp.
pub struct WindowOutput<U> {
    /// The timestamp for subsequent records. The operator sets it before each window fires.
    pub timestamp: Option<i64>,
    output: BufferedOutput<U>,
    emitter: Emitter<U>,
}

impl<U> WindowOutput<U> {
    pub fn new(output_port: OutputPort<U>) -> Self {
        Self { timestamp: None, output: BufferedOutput::new(output_port), emitter: Emitter::new() }
    }

    #[inline]
    pub fn push(&mut self, record: U) -> Result<()> {
        self.output.push(record, self.timestamp)
    }

    /// Calls `function` with an emitter, and pushes all records that it emits.
    pub fn emit_with(&mut self, function: impl FnOnce(&mut Emitter<U>)) -> Result<()> {
        function(&mut self.emitter);
        for record in self.emitter.drain() {
            self.output.push(record, self.timestamp)?;
        }
        Ok(())
    }

    pub fn flush(&mut self) -> Result<()> {
        self.output.flush()
    }
}
