//! The traits of sources.

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::context::ConnectorContext;
use super::source_output::SourceOutput;
use crate::error::Result;

/// An input that can be replayed from a checkpointed position.
///
/// ```
/// # use stream_job::prelude::*;
/// use stream_job::Result;
/// use stream_job::io::{ConnectorContext, Source, SourceOutput, SourceReader, Supply};
///
/// /// Emits the numbers below one million on worker 0.
/// struct NumberSource;
/// struct NumberReader {
///     next_number: Option<u64>,
/// }
///
/// impl Source for NumberSource {
///     type Record = u64;
///     type Position = u64;
///     type Reader = NumberReader;
///
///     fn open(&self, context: &ConnectorContext, saved_positions: Vec<u64>) -> Result<NumberReader> {
///         let start = saved_positions.first().copied().unwrap_or(0);
///         Ok(NumberReader { next_number: (context.worker == 0).then_some(start) })
///     }
/// }
///
/// impl SourceReader for NumberReader {
///     type Record = u64;
///     type Position = u64;
///
///     fn read(&mut self, output: &mut SourceOutput<u64>) -> Result<Supply> {
///         let Some(start @ ..1_000_000) = self.next_number else { return Ok(Supply::Ended) };
///         output.extend(0, start..start + 1000);
///         self.next_number = Some(start + 1000);
///         Ok(Supply::More)
///     }
///
///     fn positions(&mut self) -> Result<Vec<u64>> {
///         Ok(self.next_number.into_iter().collect())
///     }
/// }
///
/// fn read_numbers(job: &Job) -> Stream<u64> {
///     job.add_source("numbers", NumberSource)
/// }
/// ```
pub trait Source: Send + Sync + 'static {
    /// The type of the records.
    type Record: Send + 'static;
    /// The read position in one part of the input, such as a partition. Checkpoints store it as JSON.
    type Position: Serialize + DeserializeOwned;
    /// The reader that runs on each worker.
    type Reader: SourceReader<Record = Self::Record, Position = Self::Position> + 'static;

    /// Opens the reader of one worker. Every worker receives all `saved_positions` and selects those that are assigned
    /// to it, so the number of workers may change between runs. For a new job, `saved_positions` is empty.
    #[doc(alias = "create_reader")]
    fn open(&self, context: &ConnectorContext, saved_positions: Vec<Self::Position>) -> Result<Self::Reader>;

    /// Fails if `open` would reject `saved_positions`. Every run calls this before it fences the previous run.
    fn check_positions(&self, _saved_positions: &[Self::Position]) -> Result<()> {
        Ok(())
    }

    /// Receives the `positions` of a committed checkpoint, for example to acknowledge them. It does not run on a worker
    /// thread, and may not be called for every checkpoint. An error is logged and does not fail the job.
    #[doc(alias = "notify_checkpoint_complete")]
    fn committed(&self, _context: &ConnectorContext, _positions: Vec<Self::Position>) -> Result<()> {
        Ok(())
    }

    /// Describes any evidence in the input, such as committed offsets, of a previous run of this job id. A job that
    /// finds such evidence and has no checkpoint fails instead of starting with empty state.
    fn find_previous_run(&self, _context: &ConnectorContext) -> Result<Option<String>> {
        Ok(None)
    }

    /// Checks that the input is readable, without side effects. Every run calls this before it fences the previous run.
    fn check(&self, _context: &ConnectorContext) -> Result<()> {
        Ok(())
    }
}

/// Reads the part of a [`Source`] that is assigned to one worker.
pub trait SourceReader {
    /// The type of the records.
    type Record;
    /// The read position in one part of the input.
    type Position;

    /// Pushes the available records, at most a few thousand, to `output`. It must not block to wait for more.
    #[doc(alias = "poll_next")]
    fn read(&mut self, output: &mut SourceOutput<Self::Record>) -> Result<Supply>;

    /// Returns, for every part of the input that is assigned to this reader, the position after the last pushed record.
    #[doc(alias = "snapshot_state")]
    fn positions(&mut self) -> Result<Vec<Self::Position>>;

    /// Returns the number of records that this reader has yet to read, if it is known. The call must be cheap.
    #[doc(alias = "pending_records")]
    fn lag(&self) -> Option<u64> {
        None
    }
}

/// Whether a reader has more records. It corresponds to Flink's `InputStatus`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[doc(alias = "InputStatus")]
pub enum Supply {
    /// More records may be available, so `read` is called again immediately.
    #[doc(alias = "MORE_AVAILABLE")]
    More,
    /// No records are available now. `read` is called again when the reader uses its [`Waker`](super::Waker), or within
    /// 100 ms.
    #[doc(alias = "NOTHING_AVAILABLE")]
    Waiting,
    /// The reader has reached the end of its input. `read` is not called again.
    #[doc(alias = "END_OF_INPUT")]
    Ended,
}
