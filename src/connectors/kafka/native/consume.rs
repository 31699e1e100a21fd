//! Consumes messages in batches. `rdkafka`'s `poll` returns one message, and allocates and reads the clock for each.

use std::collections::HashSet;
use std::ffi::CStr;
use std::ptr::{self, NonNull};
use std::time::Duration;

use rdkafka::bindings as sys;
use rdkafka::error::{KafkaError, KafkaResult, RDKafkaErrorCode as ErrorCode};

use super::handle::{Client, Handle, create_queue, create_topic_handle, get_last_error, to_timeout_millis};
use crate::io::{Message, frame};

/// Small enough that a batch is still in the CPU cache when it is freed.
const MAX_BATCH_MESSAGE_COUNT: usize = 1024;

/// Fetches selected partitions into one queue. The client must not have a `group.id`.
pub struct BatchConsumer<'client> {
    batch: Vec<FetchedMessage>,
    /// The topic index and number of each partition that is being fetched.
    started_partitions: HashSet<(usize, i32)>,
    queue: Handle<'client, sys::rd_kafka_queue_t>,
    topics: Vec<Handle<'client, sys::rd_kafka_topic_t>>,
}

impl<'client> BatchConsumer<'client> {
    /// Creates a consumer that fetches nothing yet. The other methods identify a topic by its index in `topics`.
    pub fn new(client: &'client Client, topics: &[String]) -> KafkaResult<Self> {
        let topics = topics.iter().map(|name| create_topic_handle(client, name)).collect::<KafkaResult<_>>()?;
        Ok(Self {
            batch: Vec::with_capacity(MAX_BATCH_MESSAGE_COUNT),
            started_partitions: HashSet::new(),
            queue: create_queue(client)?,
            topics,
        })
    }

    /// Returns whether the partition is being fetched.
    pub fn is_started(&self, topic_index: usize, partition: i32) -> bool {
        self.started_partitions.contains(&(topic_index, partition))
    }

    /// Starts fetching a partition at `offset`. If it is already being fetched, it is stopped first.
    pub fn start_partition(&mut self, topic_index: usize, partition: i32, offset: i64) -> KafkaResult<()> {
        self.stop_partition(topic_index, partition);
        let topic = self.topics[topic_index].as_ptr();
        // SAFETY: both handles are valid, and the partition is stopped, as the function requires.
        if unsafe { sys::rd_kafka_consume_start_queue(topic, partition, offset, self.queue.as_ptr()) } != 0 {
            return Err(get_last_error());
        }
        self.started_partitions.insert((topic_index, partition));
        Ok(())
    }

    /// Stops fetching a partition, and discards its queued messages.
    pub fn stop_partition(&mut self, topic_index: usize, partition: i32) {
        if self.started_partitions.remove(&(topic_index, partition)) {
            // SAFETY: the handle is valid and the partition was started. The call fails only if the partition no longer
            // exists, in which case it is already stopped.
            unsafe { sys::rd_kafka_consume_stop(self.topics[topic_index].as_ptr(), partition) };
        }
    }

    /// Waits up to `timeout` for a message, and returns the queued messages as non-empty chunks with their topic index.
    ///
    /// A chunk is either consecutive data messages of one partition, or a single message with an error code.
    pub fn poll_batch(&mut self, timeout: Duration) -> impl Iterator<Item = (Option<usize>, &[FetchedMessage])> {
        self.batch.clear();
        // librdkafka blocks until it has all requested messages, so only the request for the first one has a timeout.
        self.fill_batch(1, to_timeout_millis(timeout));
        self.fill_batch(MAX_BATCH_MESSAGE_COUNT, 0);
        let is_same_chunk = |left: &FetchedMessage, right: &FetchedMessage| {
            left.as_raw().rkt == right.as_raw().rkt
                && left.partition() == right.partition()
                && !left.has_error_code()
                && !right.has_error_code()
        };
        let topics = &self.topics;
        self.batch.chunk_by(is_same_chunk).map(|chunk| {
            let topic_index = topics.iter().position(|topic| topic.as_ptr() == chunk[0].as_raw().rkt);
            (topic_index, chunk)
        })
    }

    /// Appends messages until the batch has `target_length` of them or the timeout elapses.
    fn fill_batch(&mut self, target_length: usize, timeout_millis: i32) {
        let length = self.batch.len();
        let slots = &mut self.batch.spare_capacity_mut()[..target_length - length];
        // SAFETY: `FetchedMessage` is a transparent pointer, and the function writes as many owned messages to `slots`
        // as it returns.
        unsafe {
            let queue = self.queue.as_ptr();
            let message_count =
                sys::rd_kafka_consume_batch_queue(queue, timeout_millis, slots.as_mut_ptr().cast(), slots.len());
            self.batch.set_len(length + usize::try_from(message_count).unwrap_or(0));
        }
    }
}

impl Drop for BatchConsumer<'_> {
    fn drop(&mut self) {
        for (topic_index, partition) in self.started_partitions.clone() {
            self.stop_partition(topic_index, partition);
        }
    }
}

/// A data message, or a message with an error code. librdkafka also reports the end of a partition as an error code.
#[repr(transparent)]
pub struct FetchedMessage(NonNull<sys::rd_kafka_message_t>);

impl FetchedMessage {
    fn as_raw(&self) -> &sys::rd_kafka_message_t {
        // SAFETY: `self` owns the message, which stays valid until `self` is dropped.
        unsafe { self.0.as_ref() }
    }

    fn has_error_code(&self) -> bool {
        self.as_raw().err != sys::rd_kafka_resp_err_t::RD_KAFKA_RESP_ERR_NO_ERROR
    }

    /// Returns the error code, or `None` for a data message.
    pub fn error_code(&self) -> Option<ErrorCode> {
        self.has_error_code().then(|| self.as_raw().err.into())
    }

    pub fn partition(&self) -> i32 {
        self.as_raw().partition
    }

    pub fn offset(&self) -> i64 {
        self.as_raw().offset
    }

    /// Returns the combined size of the key and the payload.
    pub fn size_bytes(&self) -> usize {
        self.as_raw().len + self.as_raw().key_len
    }

    /// Returns the message without its topic and headers.
    #[inline]
    pub fn as_message(&self) -> Message<'_> {
        let raw = self.as_raw();
        // SAFETY: the message is valid, and the out parameter for the timestamp type may be null.
        let timestamp = unsafe { sys::rd_kafka_message_timestamp(raw, ptr::null_mut()) };
        // SAFETY: the key is null or in a buffer that the message keeps alive.
        let key = unsafe { to_optional_slice(raw.key.cast(), raw.key_len) };
        // SAFETY: the payload is null or in a buffer that the message keeps alive.
        let payload = unsafe { to_optional_slice(raw.payload.cast(), raw.len) };
        let timestamp = (timestamp >= 0).then_some(timestamp);
        Message { partition: raw.partition, offset: raw.offset, key, payload, timestamp, ..Message::default() }
    }

    /// Appends the encoded headers of the message to `output`.
    pub fn write_headers(&self, output: &mut Vec<u8>) -> KafkaResult<()> {
        let mut headers = ptr::null_mut();
        // SAFETY: the message owns the parsed headers, which stay valid for its lifetime.
        match unsafe { sys::rd_kafka_message_headers(self.0.as_ptr(), &raw mut headers) }.into() {
            ErrorCode::NoError => {}
            ErrorCode::NoEnt => return Ok(()),
            code => return Err(KafkaError::MessageConsumption(code)),
        }
        // SAFETY: for an index below the header count, `rd_kafka_header_get_all` returns a C string as the name, and a
        // value that is null or has `length` bytes.
        unsafe {
            for index in 0..sys::rd_kafka_header_cnt(headers) {
                let mut name = ptr::null();
                let mut value = ptr::null();
                let mut length = 0;
                sys::rd_kafka_header_get_all(headers, index, &raw mut name, &raw mut value, &raw mut length);
                let name = CStr::from_ptr(name).to_string_lossy();
                frame::write_header(&name, to_optional_slice(value.cast(), length), output);
            }
        }
        Ok(())
    }
}

impl Drop for FetchedMessage {
    fn drop(&mut self) {
        // SAFETY: the caller of `rd_kafka_consume_batch_queue` owns the messages, and must destroy each exactly once.
        unsafe { sys::rd_kafka_message_destroy(self.0.as_ptr()) }
    }
}

/// # Safety
/// `pointer` must be null, or point to `length` bytes that are valid for `'a`.
unsafe fn to_optional_slice<'a>(pointer: *const u8, length: usize) -> Option<&'a [u8]> {
    // SAFETY: the caller guarantees that a non-null `pointer` is valid for `length` bytes.
    (!pointer.is_null()).then(|| unsafe { std::slice::from_raw_parts(pointer, length) })
}
