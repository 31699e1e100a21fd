//! The Kafka source and sink, tested against a real broker.

mod broker;
mod crashes;
mod examples;
mod fixture;
mod hanging_transaction;
mod recovery;
mod security;
mod sink;
mod source;
mod source_driver;
mod topic;
