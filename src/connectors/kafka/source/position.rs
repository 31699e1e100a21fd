//! The checkpointed state of the Kafka source.

use serde::{Deserialize, Serialize};

/// The read position in one partition. The field names are part of the checkpoint format.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct KafkaPosition {
    /// The topic name.
    pub topic: String,
    /// The partition number.
    pub partition: i32,
    /// The next offset to read.
    pub offset: i64,
    /// The topic id, which detects a recreated topic of the same name. It is `None` if the broker has no topic ids.
    pub topic_id: Option<String>,
}
