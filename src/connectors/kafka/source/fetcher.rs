//! The thread that copies messages from librdkafka to the fetch queue.

use std::time::Duration;

use rdkafka::Offset;
use rdkafka::consumer::Consumer;
use rdkafka::error::{KafkaError, RDKafkaErrorCode as ErrorCode};

use super::assignment::PartitionAssignment;
use super::fetch_queue::{FetchQueue, FetchState, PartitionQueue};
use crate::connectors::kafka::client::REQUEST_TIMEOUT;
use crate::connectors::kafka::native::{BatchConsumer, FetchedMessage};
use crate::error::{Error, ErrorKind, Result};
use crate::io::{Headers, Message, MessageBatch};

/// Fetching is suspended while the partitions that are not paused have this many bytes buffered.
pub(super) const MAX_READ_AHEAD_BYTES: usize = 2 << 20;
/// A paused partition is fetched until it buffers this many bytes, because stopping it discards librdkafka's queue.
const MAX_PAUSED_PARTITION_BYTES: usize = 512 << 10;
/// A batch ends with the message that makes it reach this size.
const TARGET_BATCH_BYTES: usize = 128 << 10;
/// The maximum encoded size of a message's offset, flags, timestamp and lengths.
const MAX_FRAME_OVERHEAD_BYTES: usize = 32;
/// The maximum time that the thread blocks before it checks the fetch queue again.
const POLL_INTERVAL: Duration = Duration::from_millis(100);

/// A change to the set of partitions that librdkafka fetches.
enum FetchChange {
    Start { topic_index: usize, partition: i32, offset: i64 },
    Stop { topic_index: usize, partition: i32 },
}

/// Fetches messages until `queue` is closed or a bounded input is fully fetched.
pub(super) fn run_fetch_loop(assignment: &PartitionAssignment, queue: &FetchQueue) -> Result<()> {
    let PartitionAssignment { client, input, .. } = assignment;
    let convert_error = |error: KafkaError| to_retryable_error(assignment, &input.to_string(), &error);
    let mut consumer = BatchConsumer::new(client.consumer.client(), &input.topics).map_err(convert_error)?;
    while let Some(mut state) = queue.wait_for_capacity(MAX_READ_AHEAD_BYTES, POLL_INTERVAL) {
        if input.until_end && state.partitions.iter().all(PartitionQueue::is_fully_fetched) {
            break;
        }
        if client.context().take_connection_lost_flag() {
            // The end offsets may be stale, so the lag of an unbounded input is unknown until they are refreshed.
            for partition_queue in &mut state.partitions {
                partition_queue.end_offset = partition_queue.stop_offset;
            }
        }
        let has_capacity = state.readable_bytes() < MAX_READ_AHEAD_BYTES;
        let changes = compute_fetch_changes(&state, &consumer);
        drop(state);
        for change in changes {
            match change {
                FetchChange::Start { topic_index, partition, offset } => {
                    consumer.start_partition(topic_index, partition, offset).map_err(convert_error)?;
                }
                FetchChange::Stop { topic_index, partition } => consumer.stop_partition(topic_index, partition),
            }
        }
        client.poll_events();
        if has_capacity {
            poll_messages(assignment, queue, &mut consumer)?;
        }
    }
    Ok(())
}

fn compute_fetch_changes(state: &FetchState, consumer: &BatchConsumer<'_>) -> Vec<FetchChange> {
    let mut changes = Vec::new();
    for queue in &state.partitions {
        let &PartitionQueue { topic_index, partition, fetch_offset, is_paused, .. } = queue;
        let is_buffer_full = queue.buffered_bytes() >= MAX_PAUSED_PARTITION_BYTES;
        if consumer.is_started(topic_index, partition) {
            if queue.is_fully_fetched() || (is_paused && is_buffer_full) {
                changes.push(FetchChange::Stop { topic_index, partition });
            }
        } else if !queue.is_fully_fetched() && !is_buffer_full {
            changes.push(FetchChange::Start { topic_index, partition, offset: fetch_offset });
        }
    }
    changes
}

/// Moves one batch from `consumer` to `queue`, and wakes the worker if the batch is not empty.
fn poll_messages(assignment: &PartitionAssignment, queue: &FetchQueue, consumer: &mut BatchConsumer<'_>) -> Result<()> {
    let mut out_of_range_partitions = Vec::new();
    let mut should_wake_worker = false;
    for (topic_index, messages) in consumer.poll_batch(POLL_INTERVAL) {
        let first_message = &messages[0];
        let partition = first_message.partition();
        match (topic_index, first_message.error_code()) {
            (Some(topic_index), None) => enqueue_messages(assignment, queue, topic_index, messages)?,
            (Some(topic_index), Some(ErrorCode::PartitionEOF)) => {
                if let Some(partition_queue) = queue.lock().find_partition(topic_index, partition) {
                    partition_queue.skip_to_offset(first_message.offset());
                    partition_queue.end_offset = Some(partition_queue.fetch_offset);
                    partition_queue.has_reached_end = true;
                }
            }
            (Some(topic_index), Some(ErrorCode::AutoOffsetReset)) => {
                out_of_range_partitions.push((topic_index, partition));
            }
            // Any other error fails the attempt, because librdkafka would skip a batch that it cannot read.
            (topic_index, code) => {
                let resource = match topic_index {
                    Some(topic_index) => assignment.format_partition(topic_index, partition),
                    None => assignment.input.to_string(),
                };
                let error = KafkaError::MessageConsumption(code.unwrap_or(ErrorCode::Unknown));
                return Err(to_retryable_error(assignment, &resource, &error));
            }
        }
        should_wake_worker = true;
    }
    if should_wake_worker {
        assignment.context.waker.wake();
    }
    for (topic_index, partition) in out_of_range_partitions {
        consumer.stop_partition(topic_index, partition);
        reset_fetch_offset(assignment, queue, topic_index, partition)?;
    }
    Ok(())
}

/// Copies `messages`, which are consecutive messages of one partition, to that partition's queue.
fn enqueue_messages(
    assignment: &PartitionAssignment,
    queue: &FetchQueue,
    topic_index: usize,
    messages: &[FetchedMessage],
) -> Result<()> {
    let partition = messages[0].partition();
    let Some(stop_offset) = queue.lock().find_partition(topic_index, partition).map(|queue| queue.stop_offset) else {
        return Ok(());
    };
    let stop_index = messages.partition_point(|message| stop_offset.is_none_or(|stop| message.offset() < stop));
    let (mut remaining, past_stop_offset) = messages.split_at(stop_index);
    let mut headers = Vec::new();
    while let Some(first_message) = remaining.first() {
        let estimated_bytes = remaining.len() * (first_message.size_bytes() + MAX_FRAME_OVERHEAD_BYTES);
        let capacity = estimated_bytes.min(2 * TARGET_BATCH_BYTES);
        let mut batch = MessageBatch::new(&assignment.topics[topic_index].name, partition, capacity);
        let mut next_offset = 0;
        while batch.size_bytes() < TARGET_BATCH_BYTES
            && let Some(message) = remaining.split_off_first()
        {
            if assignment.with_headers {
                headers.clear();
                message.write_headers(&mut headers).map_err(|error| {
                    let partition_name = assignment.format_partition(topic_index, partition);
                    let offset = message.offset();
                    Error::from_source(ErrorKind::Input, error)
                        .context(format_args!("the headers at {partition_name}, offset {offset} cannot be read"))
                })?;
            }
            batch.push(&Message { headers: Headers(&headers), ..message.as_message() });
            next_offset = message.offset() + 1;
        }
        if let Some(partition_queue) = queue.lock().find_partition(topic_index, partition) {
            partition_queue.push_batch(batch, next_offset);
        }
    }
    if let Some(message) = past_stop_offset.first()
        && let Some(partition_queue) = queue.lock().find_partition(topic_index, partition)
    {
        partition_queue.skip_to_offset(message.offset());
    }
    Ok(())
}

/// Moves a partition whose fetch offset is out of range to its earliest offset, or fails if that is not allowed.
fn reset_fetch_offset(
    assignment: &PartitionAssignment,
    queue: &FetchQueue,
    topic_index: usize,
    partition: i32,
) -> Result<()> {
    let Some(fetch_offset) = queue.lock().find_partition(topic_index, partition).map(|queue| queue.fetch_offset) else {
        return Ok(());
    };
    let earliest_offset = resolve_out_of_range_offset(assignment, topic_index, partition, fetch_offset)?;
    if let Some(partition_queue) = queue.lock().find_partition(topic_index, partition) {
        partition_queue.fetch_offset = earliest_offset;
        partition_queue.has_reached_end = false;
    }
    Ok(())
}

/// Returns the partition's earliest offset, to use instead of an `offset` that the broker does not have.
///
/// This loses or repeats records, so it fails unless the source's URL has `lost=skip`.
pub(super) fn resolve_out_of_range_offset(
    assignment: &PartitionAssignment,
    topic_index: usize,
    partition: i32,
    offset: i64,
) -> Result<i64> {
    let topic = assignment.topics[topic_index].name.as_str();
    let earliest_offset =
        assignment.client.fetch_boundary_offsets(topic, &[partition], Offset::Beginning, REQUEST_TIMEOUT)?[0];
    let partition_name = assignment.format_partition(topic_index, partition);
    let message = match earliest_offset - offset {
        lost_count @ 1.. => {
            let last_lost_offset = earliest_offset - 1;
            format!(
                "Kafka has deleted {lost_count} unread offsets of {partition_name} ({offset} to {last_lost_offset})"
            )
        }
        _ => format!("{partition_name} has been truncated, and no longer reaches offset {offset}"),
    };
    if !assignment.input.skip_lost {
        return Err(Error::input(format!(
            "{message}; add `?lost=skip` to the URL to continue from offset {earliest_offset}"
        )));
    }
    let source = assignment.context.name.as_str();
    tracing::warn!(source, topic, partition, offset, "{message}; continuing from offset {earliest_offset}");
    Ok(earliest_offset)
}

/// Converts `error` to a retryable error. If its cause is permanent, the checks of the next attempt detect that.
fn to_retryable_error(assignment: &PartitionAssignment, resource: &str, error: &KafkaError) -> Error {
    Error::from_source(ErrorKind::Io, assignment.client.context().convert_error(resource, error))
}
