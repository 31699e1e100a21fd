//! Resolves the start offset of each partition when a reader opens, so that the run's initial checkpoint contains it.

use checkpoint_core::KafkaStart;
use rdkafka::Offset;

use super::KafkaPosition;
use super::assignment::{PartitionAssignment, TopicMetadata};
use super::consumer_group::{ConsumerGroup, resolve_group_id};
use super::fetch_queue::PartitionQueue;
use super::fetcher::resolve_out_of_range_offset;
use crate::connectors::kafka::client::REQUEST_TIMEOUT;
use crate::error::{Error, Result};

struct StartOffset {
    offset: i64,
    /// Where the offset comes from, for the log.
    origin: String,
}

impl StartOffset {
    fn new(offset: i64, origin: &str) -> Self {
        Self { offset, origin: origin.to_owned() }
    }
}

/// Creates a queue for each of this worker's partitions, positioned at the partition's start offset.
pub(super) fn create_partition_queues(
    assignment: &PartitionAssignment,
    group: &ConsumerGroup,
    restored_positions: &[KafkaPosition],
) -> Result<Vec<PartitionQueue>> {
    let is_bounded = assignment.input.until_end;
    let mut queues = Vec::new();
    for (topic_index, topic) in assignment.topics.iter().enumerate() {
        let partitions = assignment.select_partitions(topic_index, topic.partition_count);
        let positions: Vec<_> = restored_positions.iter().filter(|position| position.topic == topic.name).collect();
        let end_offsets =
            assignment.client.fetch_boundary_offsets(&topic.name, &partitions, Offset::End, REQUEST_TIMEOUT)?;
        let starts = if positions.is_empty() {
            resolve_configured_offsets(assignment, group, &topic.name, &partitions, &end_offsets)?
        } else if is_topic_recreated(topic, &positions) {
            check_recreated_topic_allowed(assignment, &topic.name)?;
            fetch_earliest_offsets(assignment, &topic.name, &partitions)?
        } else {
            check_partitions_exist(topic, &positions)?;
            partitions.iter().map(|partition| find_restored_offset(&positions, *partition)).collect()
        };
        for ((partition, mut start), end_offset) in partitions.into_iter().zip(starts).zip(end_offsets) {
            // A bounded input would not fetch from this partition, so the broker would never report the invalid offset.
            if is_bounded && !positions.is_empty() && start.offset > end_offset {
                let earliest_offset = resolve_out_of_range_offset(assignment, topic_index, partition, start.offset)?;
                start = StartOffset::new(earliest_offset, "the earliest");
            }
            assignment.log_start_offset(topic_index, partition, start.offset, &start.origin);
            let stop_offset = is_bounded.then_some(end_offset);
            let remaining_count = stop_offset.map_or(0, |stop_offset| (stop_offset - start.offset).max(0));
            assignment.context.progress.add_total(remaining_count.cast_unsigned());
            queues.push(PartitionQueue::new(topic_index, partition, start.offset, Some(end_offset), stop_offset));
        }
    }
    Ok(queues)
}

fn find_restored_offset(positions: &[&KafkaPosition], partition: i32) -> StartOffset {
    match positions.iter().find(|position| position.partition == partition) {
        Some(position) => StartOffset::new(position.offset, "the checkpoint"),
        // Starting at the earliest offset instead of 0 would silently skip records that the broker has already deleted.
        None => StartOffset::new(0, "a new partition"),
    }
}

/// Resolves the `start` parameter of the source's URL, for a topic that has no restored position.
fn resolve_configured_offsets(
    assignment: &PartitionAssignment,
    group: &ConsumerGroup,
    topic: &str,
    partitions: &[i32],
    end_offsets: &[i64],
) -> Result<Vec<StartOffset>> {
    let latest_offsets = || end_offsets.iter().map(|offset| StartOffset::new(*offset, "the latest")).collect();
    match assignment.input.start {
        KafkaStart::Earliest => fetch_earliest_offsets(assignment, topic, partitions),
        KafkaStart::Latest => Ok(latest_offsets()),
        KafkaStart::Timestamp(timestamp) => {
            let position = Offset::Offset(timestamp.max(0));
            let offsets = assignment.client.fetch_offsets(topic, partitions, position, REQUEST_TIMEOUT)?;
            Ok(merge_with_fallbacks(offsets, "the time in the URL", latest_offsets()))
        }
        KafkaStart::Committed => {
            let origin = format!("committed for the group {}", resolve_group_id(&assignment.cluster));
            let offsets = group.fetch_external_offsets(&assignment.cluster, topic, partitions)?;
            Ok(merge_with_fallbacks(offsets, &origin, fetch_earliest_offsets(assignment, topic, partitions)?))
        }
    }
}

/// Labels each of `offsets` with `origin`, and replaces each `None` with the corresponding entry of `fallbacks`.
fn merge_with_fallbacks(offsets: Vec<Option<i64>>, origin: &str, fallbacks: Vec<StartOffset>) -> Vec<StartOffset> {
    let pairs = offsets.into_iter().zip(fallbacks);
    pairs.map(|(offset, fallback)| offset.map_or(fallback, |offset| StartOffset::new(offset, origin))).collect()
}

fn fetch_earliest_offsets(
    assignment: &PartitionAssignment,
    topic: &str,
    partitions: &[i32],
) -> Result<Vec<StartOffset>> {
    let offsets = assignment.client.fetch_boundary_offsets(topic, partitions, Offset::Beginning, REQUEST_TIMEOUT)?;
    Ok(offsets.into_iter().map(|offset| StartOffset::new(offset, "the earliest")).collect())
}

/// Returns whether `positions` belong to another topic that had the same name.
fn is_topic_recreated(topic: &TopicMetadata, positions: &[&KafkaPosition]) -> bool {
    topic.id.is_some() && positions.iter().any(|position| position.topic_id.is_some() && position.topic_id != topic.id)
}

/// Logs a warning if the source's URL has `lost=skip`, and fails otherwise.
fn check_recreated_topic_allowed(assignment: &PartitionAssignment, topic: &str) -> Result<()> {
    let message = format!("topic {topic} is not the one that the checkpoint has read: it was recreated, or moved");
    if !assignment.input.skip_lost {
        return Err(Error::input(format!("{message}; add `?lost=skip` to the URL to read it from its oldest record")));
    }
    tracing::warn!(source = %assignment.context.name, topic, "{message}; reading it from its oldest record");
    Ok(())
}

/// Fails if `positions` refer to a partition that `topic` does not have.
fn check_partitions_exist(topic: &TopicMetadata, positions: &[&KafkaPosition]) -> Result<()> {
    let TopicMetadata { name, partition_count, .. } = topic;
    match positions.iter().find(|position| position.partition >= *partition_count) {
        // The error is retryable, because a broker that has just started may have stale metadata.
        Some(KafkaPosition { partition, .. }) => Err(Error::io(format!(
            "the checkpoint has read partition {partition} of topic {name}, but Kafka lists only {partition_count}"
        ))),
        None => Ok(()),
    }
}
