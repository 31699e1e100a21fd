//! The source's consumer group.
//!
//! Offsets are committed for lag monitoring. They are used as start offsets only to migrate from another application.

use std::sync::{Arc, Mutex, PoisonError};

use rdkafka::TopicPartitionList;

use super::KafkaPosition;
use crate::connectors::kafka::client::{ConsumerClient, OffsetAndMetadata, REQUEST_TIMEOUT, add_offset};
use crate::connectors::kafka::cluster::Cluster;
use crate::error::Result;

/// The prefix of the metadata of every offset that a stream job commits. The job id follows it.
const METADATA_PREFIX: &str = "stream-job ";

/// A lazily created client for the consumer group.
#[derive(Default)]
pub(super) struct ConsumerGroup {
    client: Mutex<Option<Arc<ConsumerClient>>>,
}

/// Returns the `group.id` property, which defaults to the job id.
pub(super) fn resolve_group_id(cluster: &Cluster) -> String {
    cluster.get_property("group.id").unwrap_or_else(|| cluster.settings.job_id.clone())
}

fn format_commit_metadata(cluster: &Cluster) -> String {
    format!("{METADATA_PREFIX}{}", cluster.settings.job_id)
}

impl ConsumerGroup {
    pub fn get_or_create_client(&self, cluster: &Cluster) -> Result<Arc<ConsumerClient>> {
        let mut cached_client = self.client.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(client) = &*cached_client {
            return Ok(Arc::clone(client));
        }
        let client = Arc::new(ConsumerClient::for_group(cluster, &resolve_group_id(cluster), "read_committed")?);
        *cached_client = Some(Arc::clone(&client));
        Ok(client)
    }

    /// Commits the offsets of `positions`, with metadata that identifies this job.
    pub fn commit_positions(&self, cluster: &Cluster, positions: &[KafkaPosition]) -> Result<()> {
        if positions.is_empty() {
            return Ok(());
        }
        let metadata = format_commit_metadata(cluster);
        let mut offsets = TopicPartitionList::with_capacity(positions.len());
        for position in positions {
            add_offset(&mut offsets, &position.topic, position.partition, position.offset, &metadata)?;
        }
        self.get_or_create_client(cluster)?.commit_offsets(&offsets)
    }

    /// Returns the offset that an application other than a stream job has committed for each of `partitions`.
    ///
    /// The offsets of a stream job are ignored, because they are only valid together with the state in its checkpoint.
    /// Starting from them with empty state would omit all earlier records from the results.
    pub fn fetch_external_offsets(
        &self,
        cluster: &Cluster,
        topic: &str,
        partitions: &[i32],
    ) -> Result<Vec<Option<i64>>> {
        let commits = self.get_or_create_client(cluster)?.fetch_committed_offsets(topic, partitions)?;
        let is_external = |commit: &OffsetAndMetadata| !commit.metadata.starts_with(METADATA_PREFIX);
        Ok(commits.into_iter().map(|commit| commit.filter(is_external).map(|commit| commit.offset)).collect())
    }

    /// Returns a description of an offset that this job id has committed for one of `topics`, if there is one.
    pub fn find_commit_of_job(&self, cluster: &Cluster, topics: &[String]) -> Result<Option<String>> {
        let client = self.get_or_create_client(cluster)?;
        let job_metadata = format_commit_metadata(cluster);
        for topic in topics {
            let partitions: Vec<i32> = (0..client.fetch_partition_count(topic, REQUEST_TIMEOUT)?).collect();
            for (partition, commit) in client.fetch_committed_offsets(topic, &partitions)?.into_iter().enumerate() {
                if let Some(OffsetAndMetadata { offset, metadata }) = commit
                    && metadata == job_metadata
                {
                    return Ok(Some(format!(
                        "it committed offset {offset} of topic {topic}, partition {partition} to the Kafka group {}",
                        resolve_group_id(cluster)
                    )));
                }
            }
        }
        Ok(None)
    }
}
