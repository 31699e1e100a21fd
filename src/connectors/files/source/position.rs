//! The checkpointed state of a file source.
//!
//! Checkpoints store these types as JSON, so their serialized names must not change.

use std::time::UNIX_EPOCH;

use serde::{Deserialize, Deserializer, Serialize};

use crate::store::ObjectMeta;
use crate::time::now_millis;

/// The number of leading bytes that a file's fingerprint covers. A fingerprint distinguishes most files without reading
/// them completely.
pub(super) const FINGERPRINT_BYTES: usize = 512;

/// A file that is deleted and recreated within this time may be the same file, as when an editor saves it.
const RECREATE_GRACE_PERIOD_MILLIS: i64 = 5_000;

/// The read positions of all files of an input.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct FileSourcePosition {
    /// The canonical path or URL of the input.
    pub(super) root: String,
    /// The files in the latest listing.
    pub(super) files: Vec<FilePosition>,
    /// Files that are no longer listed but may reappear, oldest first.
    #[serde(rename = "gone", default, skip_serializing_if = "Vec::is_empty")]
    pub(super) removed_files: Vec<FilePosition>,
}

/// The read position of one file.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(super) struct FilePosition {
    /// The path relative to the input directory, or to the parent directory of a single-file input.
    pub name: String,
    /// The file's metadata at the last time that the file was known to start with the `consumed` prefix.
    #[serde(rename = "stamp")]
    pub metadata: FileMetadata,
    /// The prefix of the file that has been read.
    #[serde(rename = "read")]
    pub consumed: PrefixChecksum,
    /// The hash of the first [`FINGERPRINT_BYTES`] of the consumed prefix.
    #[serde(rename = "opening")]
    pub fingerprint: u64,
    /// The number of line terminators in the consumed prefix.
    #[serde(rename = "lines", deserialize_with = "deserialize_line_count")]
    pub line_count: u64,
    /// Whether the file was read to its end.
    #[serde(rename = "complete", default, skip_serializing_if = "is_default")]
    pub is_complete: bool,
    #[serde(rename = "compressed", default, skip_serializing_if = "is_default")]
    pub is_compressed: bool,
    #[serde(rename = "tail", default, skip_serializing_if = "is_default")]
    pub line_end: LineEndState,
    /// The time of the first listing that lacked the file, in milliseconds since the Unix epoch.
    #[serde(rename = "vanished", default, skip_serializing_if = "is_default")]
    pub removed_at_millis: Option<i64>,
    /// The value of `consumed` before the latest block was read. When a large file grows, verification resumes from
    /// this checksum instead of hashing the entire prefix again.
    #[serde(skip)]
    pub consumed_before_last_block: Option<PrefixChecksum>,
}

impl FilePosition {
    /// Returns whether the reader has consumed any bytes of the file.
    pub fn is_started(&self) -> bool {
        self.consumed.length > 0
    }

    /// Returns whether the file had unread bytes in the latest listing.
    pub fn has_unread_bytes(&self) -> bool {
        !self.is_complete && (self.is_compressed || self.metadata.size_bytes > self.consumed.length)
    }

    /// Returns the number of bytes that `fingerprint` covers.
    pub fn fingerprint_length(&self) -> usize {
        self.consumed.length.min(FINGERPRINT_BYTES as u64) as usize
    }

    /// Returns whether a file that starts with `first_bytes` has this position's fingerprint.
    pub fn matches_fingerprint(&self, first_bytes: &[u8]) -> bool {
        !self.is_started()
            || first_bytes
                .get(..self.fingerprint_length())
                .is_some_and(|bytes| compute_fingerprint(bytes) == self.fingerprint)
    }

    /// Returns whether `file`, which has the name of this removed file, may be the same file. After the grace period,
    /// a file that has an identity must also have the same modification time.
    pub fn may_have_reappeared_as(&self, file: &ObjectMeta) -> bool {
        let is_within_grace_period = self
            .removed_at_millis
            .is_none_or(|removed_at| now_millis().saturating_sub(removed_at) < RECREATE_GRACE_PERIOD_MILLIS);
        is_within_grace_period || file.identity.is_none() || get_modified_nanos(file) == self.metadata.modified_nanos
    }

    /// Returns a copy of this position that is marked as removed at the current time.
    pub fn to_removed(&self) -> Self {
        Self { removed_at_millis: Some(now_millis()), ..self.clone() }
    }
}

/// The properties of a file that a listing shows. If none of them has changed, the content is assumed to be unchanged.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct FileMetadata {
    /// An id that a rename preserves, such as an inode number, if the store has one.
    #[serde(default, skip_serializing_if = "is_default")]
    pub identity: Option<String>,
    #[serde(rename = "size")]
    pub size_bytes: u64,
    /// The modification time in nanoseconds since the Unix epoch.
    #[serde(rename = "modified")]
    pub modified_nanos: u64,
}

impl From<&ObjectMeta> for FileMetadata {
    fn from(file: &ObjectMeta) -> Self {
        Self { identity: file.identity.clone(), size_bytes: file.size, modified_nanos: get_modified_nanos(file) }
    }
}

/// The length and CRC-32 of a prefix of a file's decompressed content.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub(super) struct PrefixChecksum {
    /// The length in bytes.
    #[serde(rename = "bytes")]
    pub length: u64,
    pub crc: u32,
}

impl PrefixChecksum {
    /// Extends the prefix by `bytes`.
    pub fn update(&mut self, bytes: &[u8]) {
        let mut hasher = crc32fast::Hasher::new_with_initial(self.crc);
        hasher.update(bytes);
        self.crc = hasher.finalize();
        self.length += bytes.len() as u64;
    }
}

/// How the last consumed line ends.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum LineEndState {
    /// The line has a complete terminator.
    #[default]
    #[serde(rename = "ended")]
    Terminated,
    /// The line ends with a CR, and an LF may still be appended.
    #[serde(rename = "return")]
    CarriageReturn,
    /// The line has no terminator. It was already emitted, so only a terminator may be appended to it.
    #[serde(rename = "open")]
    Unterminated,
}

pub(super) fn compute_fingerprint(first_bytes: &[u8]) -> u64 {
    xxhash_rust::xxh3::xxh3_64(first_bytes)
}

/// Returns the modification time of `file` in nanoseconds since the Unix epoch, or 0 if it is earlier.
pub(super) fn get_modified_nanos(file: &ObjectMeta) -> u64 {
    file.modified.duration_since(UNIX_EPOCH).map_or(0, |elapsed| elapsed.as_nanos() as u64)
}

/// Rejects a count above `i64::MAX`, so that reading more lines cannot overflow it.
fn deserialize_line_count<'de, D: Deserializer<'de>>(deserializer: D) -> Result<u64, D::Error> {
    i64::deserialize(deserializer)?.try_into().map_err(serde::de::Error::custom)
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn preserves_stored_json_keys() {
        let create_file_json = |line_end: &str| {
            json!({
                "name": "a",
                "stamp": { "identity": "i", "size": 1, "modified": 2 },
                "read": { "bytes": 3, "crc": 4 },
                "opening": 5,
                "lines": 6,
                "complete": true,
                "compressed": true,
                "tail": line_end,
                "vanished": 7,
            })
        };
        let expected =
            json!({ "root": "/in", "files": [create_file_json("return")], "gone": [create_file_json("open")] });
        let position: FileSourcePosition = serde_json::from_value(expected.clone()).unwrap();
        assert_eq!(serde_json::to_value(position).unwrap(), expected);
        assert_eq!(serde_json::to_value(LineEndState::Terminated).unwrap(), "ended");
    }
}
