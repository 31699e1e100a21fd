//! Safe wrappers for the librdkafka functions that the `rdkafka` crate does not expose.
//!
//! This directory contains all of the connector's `unsafe` code.
#![allow(unsafe_code)]

mod consume;
mod describe;
mod handle;
mod produce;

pub(super) use consume::{BatchConsumer, FetchedMessage};
pub(super) use describe::{AclOperation, TopicDescription, describe_topic};
pub(super) use produce::{enqueue_batch, flush_without_linger};
