//! Shared by the S3 and HDFS stores: the async runtime, timeouts, retries and resumable downloads.

mod client;
mod reader;
mod request_error;

use std::io::Read;

use bytes::Bytes;
pub(super) use client::RetryingClient;
pub(super) use reader::{ByteStream, ResumingReader};
pub(super) use request_error::{RequestError, RequestResult};

use crate::error::Result;

/// The maximum number of small requests that one store call has in flight.
pub(super) const MAX_CONCURRENT_REQUEST_COUNT: usize = 16;

/// Reads the next `part_bytes` bytes of `content`, or fewer at its end.
pub(super) fn read_part(content: &mut dyn Read, part_bytes: usize) -> Result<Bytes> {
    let mut part = Vec::new();
    content.take(part_bytes as u64).read_to_end(&mut part)?;
    Ok(part.into())
}
