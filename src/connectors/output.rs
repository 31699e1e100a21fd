//! The [`Sink`] that dispatches to the connector for an [`Output`].

use std::sync::Arc;

use checkpoint_core::Output;

use super::files::{FilePublisher, FileSinkWriter};
#[cfg(feature = "kafka")]
use super::kafka::KafkaSink;
use super::missing_feature::missing_kafka_feature_error;
use super::rows::to_encode_error;
use super::stdout::{PrintedHeader, StdoutWriter};
use crate::error::{Error, Result};
use crate::io::{ConnectorContext, Encode, FileLayout, Outgoing, Publisher, Rolling, Sink, SinkWriter, Staging};
use crate::store;

/// Encodes records with the format `F`, and writes them to the destination that an [`Output`] names.
pub struct OutputSink<F> {
    output: Output,
    format: Arc<F>,
    printed_header: PrintedHeader,
    #[cfg(feature = "kafka")]
    kafka: Option<KafkaSink<F>>,
}

impl<F> OutputSink<F> {
    /// Creates a sink for `output` without opening it.
    pub fn new(output: &Output, format: F) -> Self {
        let format = Arc::new(format);
        Self {
            output: output.clone(),
            #[cfg(feature = "kafka")]
            kafka: match output {
                Output::Kafka(kafka) => Some(KafkaSink::new(kafka.clone(), Arc::clone(&format))),
                _ => None,
            },
            format,
            printed_header: PrintedHeader::default(),
        }
    }
}

impl<T, F: Encode<T>> Sink<T> for OutputSink<F> {
    fn writer(&self, context: &ConnectorContext) -> Result<Box<dyn SinkWriter<T>>> {
        #[cfg(feature = "kafka")]
        if let Some(kafka) = &self.kafka {
            return kafka.writer(context);
        }
        let format = Arc::clone(&self.format);
        Ok(match &self.output {
            Output::Stdout => Box::new(StdoutWriter::new(format, Arc::clone(&self.printed_header))),
            Output::Discard => Box::new(DiscardWriter),
            Output::Files(_) => {
                Box::new(FileSinkWriter::new(format, get_file_layout(&*self.format, context)?.partitioning))
            }
            Output::Kafka(kafka) => return Err(missing_kafka_feature_error(kafka)),
        })
    }

    fn publisher(&self, context: &ConnectorContext) -> Result<Option<Box<dyn Publisher>>> {
        #[cfg(feature = "kafka")]
        if let Some(kafka) = &self.kafka {
            return kafka.publisher(context);
        }
        match &self.output {
            Output::Stdout | Output::Discard => Ok(None),
            Output::Files(location) => {
                let store = store::open(location, &context.settings.stores)?;
                Ok(Some(Box::new(FilePublisher::new(store, context, self.format.extension()))))
            }
            Output::Kafka(kafka) => Err(missing_kafka_feature_error(kafka)),
        }
    }

    fn encode_for_test(&self, record: &T) -> Result<Option<Vec<u8>>> {
        let mut message = Outgoing::default();
        self.format.encode_message(record, &mut message).map_err(to_encode_error)?;
        Ok(Some(message.payload))
    }

    fn segment_format(&self) -> &'static str {
        match &self.output {
            // These values are stored in manifests.
            Output::Files(_) => "",
            Output::Kafka(_) => "kafka",
            Output::Stdout | Output::Discard => "none",
        }
    }

    fn rolling(&self) -> Rolling {
        match &self.output {
            // `check` and `writer` report an invalid layout.
            Output::Files(_) => self.format.layout().unwrap_or_default().rolling,
            _ => Rolling::default(),
        }
    }

    fn check(&self, context: &ConnectorContext) -> Result<()> {
        get_file_layout(&*self.format, context)?;
        #[cfg(feature = "kafka")]
        if let Some(kafka) = &self.kafka {
            return kafka.check(context);
        }
        match &self.output {
            Output::Stdout | Output::Discard => Ok(()),
            Output::Files(location) => {
                FilePublisher::check_output_directory(&*store::open(location, &context.settings.stores)?)
            }
            Output::Kafka(kafka) => Err(missing_kafka_feature_error(kafka)),
        }
    }
}

/// Returns the file layout of `format`, or a settings error that names the sink if the layout is invalid.
fn get_file_layout<T>(format: &impl Encode<T>, context: &ConnectorContext) -> Result<FileLayout> {
    format
        .layout()
        .map_err(|message| Error::settings(format_args!("the sink `{}` has an invalid {message}", context.name)))
}

/// The writer of the output `discard`, which drops all records.
struct DiscardWriter;

impl<T> SinkWriter<T> for DiscardWriter {
    fn write(&mut self, _records: &[T], _timestamps: &[i64], _staging: &mut Staging) -> Result<()> {
        Ok(())
    }
}
