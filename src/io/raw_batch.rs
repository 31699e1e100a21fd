//! Undecoded input, in batches that are large enough to send to another worker.

use serde::{Deserialize, Serialize};

use super::block::Block;
use super::format::{Decode, Decoded};
use super::message::Message;
use super::message_batch::MessageBatch;
use crate::error::{Error, Result};

/// Complete, undecoded records of one file or partition.
#[derive(Debug, Serialize, Deserialize)]
pub enum RawBatch {
    /// Records from a file.
    Block(Block),
    /// Records from a message queue.
    Messages(MessageBatch),
}

impl RawBatch {
    /// Decodes every record with `format` and appends the results to `output`. An error, unlike a bad record, always
    /// fails the job.
    pub fn decode<T>(&self, format: &impl Decode<T>, output: &mut Decoded<T>) -> Result<()> {
        match self {
            Self::Block(block) => {
                format.decode_block(block, output).map_err(|message| Error::input(message).context(&block.file))?;
            }
            Self::Messages(batch) => decode_messages(batch, format, output),
        }
        Ok(())
    }
}

fn decode_messages<T>(batch: &MessageBatch, format: &impl Decode<T>, output: &mut Decoded<T>) {
    output.records.reserve(batch.message_count());
    for message in batch.iter() {
        let Message { topic, partition, offset, payload, .. } = message;
        let format_position = || format!("topic {topic}, partition {partition}, offset {offset}");
        output.add(format.decode_message(&message), payload.unwrap_or_default(), format_position);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Decodes a decimal number. Its error message quotes the entire payload.
    struct NumberFormat;

    impl Decode<u64> for NumberFormat {
        fn decode(&self, bytes: &[u8]) -> Result<u64, String> {
            let digits = String::from_utf8_lossy(bytes);
            digits.parse().map_err(|_| format!("the value {digits} is not a number"))
        }
    }

    /// Decodes one message for each of the `payloads`, starting at offset 8.
    fn decode_payloads(payloads: &[Option<&[u8]>]) -> Decoded<u64> {
        let mut batch = MessageBatch::new("orders", 3, 0);
        for (offset, &payload) in (8..).zip(payloads) {
            batch.push(&Message { offset, payload, ..Message::default() });
        }
        let mut output = Decoded::default();
        RawBatch::Messages(batch).decode(&NumberFormat, &mut output).unwrap();
        output
    }

    #[test]
    fn reports_partition_and_offset_of_bad_message() {
        let output = decode_payloads(&[None, Some(b"2")]);
        assert_eq!(output.records, [2]);
        assert_eq!(output.bad_records[0].position, "topic orders, partition 3, offset 8");
    }

    #[test]
    fn truncates_long_cause_of_bad_message() {
        let payload = "应".repeat(10_000);
        let output = decode_payloads(&[Some(payload.as_bytes())]);
        let bad_record = &output.bad_records[0];
        assert_eq!(bad_record.raw, payload.as_bytes());
        assert!(bad_record.cause.len() <= 1003, "the cause has {} bytes", bad_record.cause.len());
        let (prefix, suffix) = bad_record.cause.split_once("...").unwrap();
        assert!(prefix.starts_with("the value 应"), "{prefix}");
        assert!(suffix.ends_with("应 is not a number"), "{suffix}");
    }
}
