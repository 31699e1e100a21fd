//! The destination of a Kafka sink.

use std::sync::Arc;

use checkpoint_core::CheckpointingMode;

use super::constraints::{ConstraintsCache, TopicConstraints};
use crate::connectors::kafka::cluster::Cluster;
use crate::error::Result;

/// The topic to which a sink writes, and the cluster that hosts it.
#[derive(Clone)]
pub(super) struct SinkTopic {
    pub cluster: Cluster,
    pub name: String,
    pub constraints_cache: Arc<ConstraintsCache>,
}

impl SinkTopic {
    /// Returns the sink's transactional id, which is also the id of the group that stores its commit marker.
    ///
    /// The id is unambiguous, because a job id cannot contain a colon.
    pub fn transactional_id(&self) -> String {
        format!("{}:{}", self.cluster.settings.job_id, self.cluster.transactional_name)
    }

    pub fn is_exactly_once(&self) -> bool {
        self.cluster.settings.checkpoints.mode == CheckpointingMode::ExactlyOnce
    }

    /// Returns the topic's constraints, from the cache or else from the broker.
    pub fn get_constraints(&self) -> Result<TopicConstraints> {
        self.constraints_cache.get_or_fetch(&self.cluster, &self.name)
    }
}
