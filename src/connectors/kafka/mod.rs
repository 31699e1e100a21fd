//! The Kafka source and sink, built on librdkafka.

mod client;
mod client_context;
mod cluster;
mod native;
mod sink;
mod source;
#[cfg(test)]
mod tests;

pub use sink::KafkaSink;
#[cfg(test)]
pub(crate) use sink::{block, broker, commit_marker::CommitMarker};
pub use source::{KafkaPosition, KafkaReader, KafkaSource};
