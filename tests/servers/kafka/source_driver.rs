//! Calls the Kafka source directly, as the runtime would.

use std::sync::Arc;

use checkpoint_core::{Input, JobSettings};
use stream_job::__private::{KafkaPosition, KafkaReader, KafkaSource};
use stream_job::Result;
use stream_job::io::{ConnectorContext, RawBatch, Source, SourceOutput, SourceReader, Supply};

use super::broker::generate_unique_name;
use crate::job_support::{sort_lines, wait_until};

pub fn create_source(url: &str) -> KafkaSource {
    let Ok(Input::Kafka(input)) = url.parse() else { panic!("{url} is not a Kafka input") };
    KafkaSource::new(input, true)
}

/// Creates the connector context of a new job with a unique name and the given Kafka client properties.
pub fn create_context(client_properties: &[(&str, &str)]) -> ConnectorContext {
    let mut settings = JobSettings::for_test(&generate_unique_name("job"), "unused");
    let client_properties = client_properties.iter().map(|(key, value)| (key.to_string(), value.to_string()));
    settings.kafka.client_properties.extend(client_properties);
    ConnectorContext::new(Arc::new(settings), "in")
}

/// Reads until `reader` has returned at least `min_count` values, has reached the end of its input, or has failed.
pub fn read_values(reader: &mut KafkaReader, min_count: usize) -> Result<Vec<String>> {
    let mut values = Vec::new();
    let mut output = SourceOutput::default();
    let mut status = Ok(Supply::More);
    wait_until("the messages are read", || {
        loop {
            status = reader.read(&mut output);
            for batch in output.take_records() {
                let RawBatch::Messages(messages) = batch else { panic!("the Kafka source returned a file block") };
                let payloads = messages.iter().map(|message| message.payload.unwrap().to_vec());
                values.extend(payloads.map(|payload| String::from_utf8(payload).unwrap()));
            }
            match status {
                _ if values.len() >= min_count => return true,
                Ok(Supply::More) => {}
                Ok(Supply::Waiting) => return false,
                _ => return true,
            }
        }
    });
    status.map(|_| values)
}

/// Reads a bounded input from `restored_positions`. Returns the sorted values and the final positions.
pub fn read_to_end(
    url: &str,
    context: &ConnectorContext,
    restored_positions: &[KafkaPosition],
) -> Result<(Vec<String>, Vec<KafkaPosition>)> {
    let mut reader = create_source(url).open(context, restored_positions.to_vec())?;
    Ok((sort_lines(read_values(&mut reader, usize::MAX)?), reader.positions()?))
}
