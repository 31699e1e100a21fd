//! The [`Source`] that dispatches to the connector for an [`Input`].

use std::sync::Arc;

use checkpoint_core::Input;
use serde::{Deserialize, Serialize};

use super::files::{FileLister, FileSourcePosition, FileSourceReader};
#[cfg(feature = "kafka")]
use super::kafka::{KafkaPosition, KafkaReader, KafkaSource};
use super::missing_feature::missing_kafka_feature_error;
use crate::error::{Error, Result};
use crate::io::{ConnectorContext, Decode, Framing, RawBatch, Source, SourceOutput, SourceReader, Supply};

/// Reads undecoded batches from the files or Kafka topics that an [`Input`] names.
pub struct InputSource {
    input: Input,
    framing: Arc<dyn Framing>,
    #[cfg(feature = "kafka")]
    kafka: Option<KafkaSource>,
}

impl InputSource {
    /// Creates a source for `input` without opening it. Files are split into blocks by the framing of `format`.
    pub fn new<T, F: Decode<T>>(input: &Input, format: Arc<F>) -> Self {
        Self {
            input: input.clone(),
            framing: format.framing().into(),
            #[cfg(feature = "kafka")]
            kafka: match input {
                Input::Kafka(kafka) => Some(KafkaSource::new(kafka.clone(), format.reads_headers())),
                Input::Files(_) => None,
            },
        }
    }

    /// Returns whether only worker 0 reads, so that its batches must be distributed to the other workers.
    pub fn has_single_reader(&self) -> bool {
        matches!(self.input, Input::Files(_))
    }

    /// Unwraps `positions`, and fails if any of them is not a Kafka position.
    #[cfg(feature = "kafka")]
    fn extract_kafka_positions(&self, positions: Vec<InputPosition>) -> Result<Vec<KafkaPosition>> {
        let extract_position = |InputPosition(position)| match position {
            Position::Kafka(position) => Ok(position),
            _ => Err(self.position_mismatch_error()),
        };
        positions.into_iter().map(extract_position).collect()
    }

    /// Returns the framing that finds the record boundaries in this source's files.
    pub(crate) fn framing(&self) -> Arc<dyn Framing> {
        Arc::clone(&self.framing)
    }

    fn position_mismatch_error(&self) -> Error {
        Error::checkpoint(format_args!(
            "the input is now {}, but the checkpoint holds positions for another kind of input; \
             set the previous input again, or start over with the `reset` command",
            self.input
        ))
    }
}

/// The checkpointed read position of an [`InputSource`].
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(transparent)]
pub struct InputPosition(Position);

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Position {
    Files(FileSourcePosition),
    #[cfg(feature = "kafka")]
    Kafka(KafkaPosition),
    /// The position of any other kind of source that had the same name.
    #[serde(untagged)]
    Other(serde_json::Value),
}

/// One worker's reader of an [`InputSource`].
pub struct InputReader(Reader);

enum Reader {
    /// The reader of every worker but worker 0 when the input is files.
    Empty,
    Files(Box<FileSourceReader>),
    #[cfg(feature = "kafka")]
    Kafka(KafkaReader),
}

impl Source for InputSource {
    type Record = RawBatch;
    type Position = InputPosition;
    type Reader = InputReader;

    fn open(&self, context: &ConnectorContext, positions: Vec<InputPosition>) -> Result<InputReader> {
        #[cfg(feature = "kafka")]
        if let Some(kafka) = &self.kafka {
            return Ok(InputReader(Reader::Kafka(kafka.open(context, self.extract_kafka_positions(positions)?)?)));
        }
        Ok(InputReader(match &self.input {
            Input::Files(_) if context.worker > 0 => Reader::Empty,
            Input::Files(location) => {
                let mut position = FileSourcePosition::default();
                for InputPosition(restored) in positions {
                    let Position::Files(file_position) = restored else { return Err(self.position_mismatch_error()) };
                    position = file_position;
                }
                let lister = FileLister::open(location, context)?;
                Reader::Files(Box::new(FileSourceReader::new(lister, Arc::clone(&self.framing), context, position)))
            }
            Input::Kafka(kafka) => return Err(missing_kafka_feature_error(kafka)),
        }))
    }

    #[cfg(feature = "kafka")]
    fn committed(&self, context: &ConnectorContext, positions: Vec<InputPosition>) -> Result<()> {
        self.kafka.as_ref().map_or(Ok(()), |kafka| kafka.committed(context, self.extract_kafka_positions(positions)?))
    }

    #[cfg(feature = "kafka")]
    fn find_previous_run(&self, context: &ConnectorContext) -> Result<Option<String>> {
        self.kafka.as_ref().map_or(Ok(None), |kafka| kafka.find_previous_run(context))
    }

    fn check_positions(&self, positions: &[InputPosition]) -> Result<()> {
        let matches_input = |InputPosition(position): &InputPosition| match (&self.input, position) {
            (Input::Files(_), Position::Files(_)) => true,
            #[cfg(feature = "kafka")]
            (Input::Kafka(_), Position::Kafka(_)) => true,
            _ => false,
        };
        if positions.iter().all(matches_input) { Ok(()) } else { Err(self.position_mismatch_error()) }
    }

    fn check(&self, context: &ConnectorContext) -> Result<()> {
        #[cfg(feature = "kafka")]
        if let Some(kafka) = &self.kafka {
            return kafka.check(context);
        }
        match &self.input {
            // Only worker 0 reads files, so the other processes do not need access to them.
            Input::Files(_) if !context.local_workers.contains(&0) => Ok(()),
            Input::Files(location) => FileLister::open(location, context)?.check_readable(),
            Input::Kafka(kafka) => Err(missing_kafka_feature_error(kafka)),
        }
    }
}

impl SourceReader for InputReader {
    type Record = RawBatch;
    type Position = InputPosition;

    fn read(&mut self, output: &mut SourceOutput<RawBatch>) -> Result<Supply> {
        match &mut self.0 {
            Reader::Empty => Ok(Supply::Ended),
            Reader::Files(reader) => reader.read(output),
            #[cfg(feature = "kafka")]
            Reader::Kafka(reader) => reader.read(output),
        }
    }

    fn positions(&mut self) -> Result<Vec<InputPosition>> {
        Ok(match &mut self.0 {
            Reader::Empty => Vec::new(),
            Reader::Files(reader) => vec![InputPosition(Position::Files(reader.position()))],
            #[cfg(feature = "kafka")]
            Reader::Kafka(reader) => reader.positions()?.into_iter().map(Position::Kafka).map(InputPosition).collect(),
        })
    }

    #[cfg(feature = "kafka")]
    fn lag(&self) -> Option<u64> {
        match &self.0 {
            Reader::Kafka(reader) => reader.lag(),
            _ => None,
        }
    }
}
