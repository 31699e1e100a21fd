//! The part of the sink that runs on a worker thread, which encodes and validates records.

use std::sync::Arc;

use super::block;
use super::constraints::TopicConstraints;
use super::producer::Producer;
use crate::error::{Error, Result};
use crate::io::{Encode, Outgoing, SinkWriter, Staging, frame};
use crate::time::now_millis;

/// A block ends with the message that makes it reach this size.
const TARGET_BLOCK_BYTES: usize = 64 << 10;

pub(super) struct KafkaWriter<F> {
    format: Arc<F>,
    constraints: TopicConstraints,
    /// In at-least-once mode, the producer that sends messages immediately. Without it, messages are staged.
    producer: Option<Producer>,
    sink_name: String,
    /// A reusable buffer for the message that is being encoded.
    message: Outgoing,
    /// A reusable buffer for the framed messages of the current block.
    frames: Vec<u8>,
}

impl<F> KafkaWriter<F> {
    pub fn new(format: Arc<F>, constraints: TopicConstraints, producer: Option<Producer>, sink_name: &str) -> Self {
        Self {
            format,
            constraints,
            producer,
            sink_name: sink_name.to_owned(),
            message: Outgoing::default(),
            frames: Vec::new(),
        }
    }
}

impl<T, F: Encode<T>> SinkWriter<T> for KafkaWriter<F> {
    fn write(&mut self, mut records: &[T], _timestamps: &[i64], staging: &mut Staging) -> Result<()> {
        let sink_name = &self.sink_name;
        let now = now_millis();
        while !records.is_empty() {
            self.frames.clear();
            while self.frames.len() < TARGET_BLOCK_BYTES
                && let Some(record) = records.split_off_first()
            {
                self.message.clear();
                self.format
                    .encode_message(record, &mut self.message)
                    .map_err(|reason| Error::job(format!("`{sink_name}` cannot encode a record: {reason}")))?;
                let message = self.message.as_message();
                self.constraints.validate_message(&message, now).map_err(|reason| {
                    Error::input(format!("`{sink_name}` cannot write a record to Kafka: {reason}"))
                })?;
                frame::write_message(&message, &mut self.frames);
            }
            match &self.producer {
                Some(producer) => producer.send_frames(&self.frames)?,
                None => block::write_block(&self.frames, now, staging.buffer("")),
            }
        }
        Ok(())
    }

    fn flush(&mut self) -> Result<()> {
        self.producer.as_ref().map_or(Ok(()), Producer::flush)
    }
}
