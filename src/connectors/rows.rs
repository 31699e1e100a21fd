//! Encodes records for outputs that are byte streams: files and standard output.

use crate::error::{Error, Result};
use crate::io::Encode;

/// Counts the leading `records` that have the same header as the first, and writes that header and its terminator to
/// `header`. It stays empty if the format has no header.
pub(super) fn count_records_with_same_header<T>(
    format: &impl Encode<T>,
    records: &[T],
    header: &mut Vec<u8>,
) -> Result<usize> {
    header.clear();
    let Some((first, rest)) = records.split_first() else { return Ok(0) };
    format.header(first, header).map_err(to_encode_error)?;
    let mut record_count = 1;
    let mut next_header = Vec::new();
    for record in rest {
        next_header.clear();
        format.header(record, &mut next_header).map_err(to_encode_error)?;
        if next_header.len() != header.len() || (!next_header.is_empty() && next_header != *header) {
            break;
        }
        record_count += 1;
    }
    if !header.is_empty() {
        header.extend_from_slice(format.terminator());
    }
    Ok(record_count)
}

/// Encodes `records` and appends them to `buffer`, each followed by the format's terminator.
pub(super) fn encode_records<T>(format: &impl Encode<T>, records: &[T], buffer: &mut Vec<u8>) -> Result<()> {
    for record in records {
        format.encode(record, buffer).map_err(to_encode_error)?;
        buffer.extend_from_slice(format.terminator());
    }
    Ok(())
}

/// Converts the error `message` of a format to an [`Error`].
#[cold]
pub(super) fn to_encode_error(message: String) -> Error {
    Error::job(message).context("cannot write a record")
}
