//! The thread that discovers new partitions and refreshes the end offsets from which the lag is computed.

use std::time::Duration;

use rdkafka::Offset;

use super::assignment::PartitionAssignment;
use super::fetch_queue::{FetchQueue, PartitionQueue};
use crate::error::{Error, Result};

const DEFAULT_DISCOVERY_INTERVAL: Duration = Duration::from_secs(5);
/// The timeout is short, because a stopping job waits for the request in flight.
const DISCOVERY_REQUEST_TIMEOUT: Duration = Duration::from_secs(2);

enum DiscoveryError {
    /// A request failed. The next round retries it.
    RequestFailed(Error),
    /// The topic has a new id, so the reader's offsets are invalid.
    TopicRecreated,
}

impl From<Error> for DiscoveryError {
    fn from(error: Error) -> Self {
        Self::RequestFailed(error)
    }
}

/// Refreshes all topics periodically, until `queue` is closed.
pub(super) fn run_discovery_loop(assignment: &PartitionAssignment, queue: &FetchQueue) -> Result<()> {
    let interval = match assignment.cluster.get_integer_property("topic.metadata.refresh.interval.ms") {
        Some(millis @ 1..) => Duration::from_millis(millis),
        _ => DEFAULT_DISCOVERY_INTERVAL,
    };
    for (topic_index, topic) in assignment.topics.iter().enumerate().cycle() {
        let delay = if topic_index == 0 { interval } else { Duration::ZERO };
        if queue.wait_until_closed(delay) {
            break;
        }
        match refresh_topic(assignment, queue, topic_index) {
            Ok(()) => {}
            Err(DiscoveryError::TopicRecreated) => {
                return Err(Error::io(format!("topic {} was deleted and recreated", topic.name)));
            }
            Err(DiscoveryError::RequestFailed(error)) => {
                let source = assignment.context.name.as_str();
                tracing::debug!(source, topic = %topic.name, %error, "`{source}` cannot compute its lag: {error}");
                for partition_queue in &mut queue.lock().partitions {
                    if partition_queue.topic_index == topic_index {
                        partition_queue.end_offset = None;
                    }
                }
            }
        }
    }
    Ok(())
}

/// Adds a queue for each new partition of a topic, and updates the end offsets of all its assigned partitions.
fn refresh_topic(
    assignment: &PartitionAssignment,
    queue: &FetchQueue,
    topic_index: usize,
) -> Result<(), DiscoveryError> {
    let client = &assignment.client;
    let topic = &assignment.topics[topic_index];
    let partition_count = client.fetch_partition_count(&topic.name, DISCOVERY_REQUEST_TIMEOUT)?;
    let partitions = assignment.select_partitions(topic_index, partition_count);
    if let Some(current_id) = client.describe_topic(&topic.name, DISCOVERY_REQUEST_TIMEOUT)?.id
        && topic.id.as_ref().is_some_and(|original_id| *original_id != current_id)
    {
        return Err(DiscoveryError::TopicRecreated);
    }
    for &partition in &partitions {
        let mut state = queue.lock();
        if state.find_partition(topic_index, partition).is_none() {
            state.partitions.push(PartitionQueue::new(topic_index, partition, 0, None, None));
            assignment.log_start_offset(topic_index, partition, 0, "a new partition");
        }
    }
    let end_offsets =
        client.fetch_boundary_offsets(&topic.name, &partitions, Offset::End, DISCOVERY_REQUEST_TIMEOUT)?;
    for (partition, end_offset) in partitions.into_iter().zip(end_offsets) {
        if let Some(partition_queue) = queue.lock().find_partition(topic_index, partition) {
            partition_queue.end_offset = Some(end_offset);
        }
    }
    Ok(())
}
