//! Produces messages in batches. `rdkafka`'s `send` looks up the topic and reads the clock for each message.

use std::ptr;
use std::time::Duration;

use rdkafka::bindings as sys;
use rdkafka::error::{KafkaError, KafkaResult, RDKafkaErrorCode as ErrorCode};

use super::handle::{Client, create_topic_handle, to_timeout_millis};
use crate::io::Message;

/// The partition number that lets the configured partitioner choose.
const UNASSIGNED_PARTITION: i32 = -1;

/// Enqueues copies of the keys and payloads of `messages`. The batch API supports neither headers nor timestamps.
///
/// Returns the length of the enqueued prefix of `messages`, which is shorter than `messages` if the queue is full.
pub fn enqueue_batch(
    producer: &Client,
    topic: &str,
    partition: Option<i32>,
    messages: &[Message<'_>],
) -> KafkaResult<usize> {
    let topic = create_topic_handle(producer, topic)?;
    let partition = partition.unwrap_or(UNASSIGNED_PARTITION);
    let to_pointer = |bytes: Option<&[u8]>| bytes.map_or(ptr::null_mut(), |bytes| bytes.as_ptr().cast_mut().cast());
    let to_raw_message = |message: &Message<'_>| sys::rd_kafka_message_t {
        err: sys::rd_kafka_resp_err_t::RD_KAFKA_RESP_ERR_NO_ERROR,
        rkt: ptr::null_mut(),
        partition,
        payload: to_pointer(message.payload),
        len: message.payload.map_or(0, <[u8]>::len),
        key: to_pointer(message.key),
        key_len: message.key.map_or(0, <[u8]>::len),
        offset: 0,
        _private: ptr::null_mut(),
    };
    let mut batch: Vec<_> = messages.iter().take(i32::MAX as usize).map(to_raw_message).collect();
    let message_count = batch.len() as i32;
    // SAFETY: the function only reads the keys and payloads, copies them before it returns, and writes each `err`.
    let enqueued_count = unsafe {
        sys::rd_kafka_produce_batch(
            topic.as_ptr(),
            partition,
            sys::RD_KAFKA_MSG_F_COPY,
            batch.as_mut_ptr(),
            message_count,
        )
    };
    if enqueued_count == message_count {
        return Ok(batch.len());
    }
    // A full queue also fails all later messages, which preserves the order. Any other error may have left a gap.
    let error_codes = || batch.iter().map(|message| ErrorCode::from(message.err));
    match error_codes().find(|code| !matches!(code, ErrorCode::NoError | ErrorCode::QueueFull)) {
        Some(code) => Err(KafkaError::MessageProduction(code)),
        None => Ok(error_codes().take_while(|code| *code == ErrorCode::NoError).count()),
    }
}

/// Makes the producer ignore `linger.ms` until all messages are delivered or `timeout` elapses.
///
/// `rdkafka`'s `flush` suspends lingering so briefly that the broker threads rarely observe it.
pub fn flush_without_linger(producer: &Client, timeout: Duration) {
    // SAFETY: `producer` is valid. The ignored result only reports whether messages remain in the queue.
    unsafe { sys::rd_kafka_flush(producer.native_ptr(), to_timeout_millis(timeout)) };
}
