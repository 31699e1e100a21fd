//! The built-in formats, for [`Job::source`](crate::Job::source) and [`Stream::sink`](crate::Stream::sink).
//!
//! Those two methods choose the connector (files, Kafka or standard output) from the `Input` or `Output` that they are
//! given. To write another connector or format, see [`io`](crate::io).

mod allocator;
mod files;
mod input;
#[cfg(feature = "kafka")]
pub(crate) mod kafka;
mod missing_feature;
pub(crate) mod output;
mod rows;
mod sink;
mod source;
mod stdout;

pub use crate::formats::{Arrange, Csv, Envelope, Json, Lines, MessageOrigin, WithFileLayout, WithMetadata};
#[cfg(test)]
pub(crate) use files::FilePublisher;
#[cfg(test)]
pub(crate) use input::InputPosition;
pub(crate) use input::InputSource;
