//! The manifest of a checkpoint: a header line with the format version and a checksum, followed by JSON.
//!
//! The serialized field names are part of the checkpoint format, which `docs/checkpoint-format.md` describes.

use std::collections::BTreeMap;
use std::io::Read;
use std::ops::Range;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::{CheckpointId, FileRef, SegmentId, StateDescriptor};
use crate::error::{Error, ErrorKind, Result};
use crate::store::Store;

const MAGIC: &str = "stream-job checkpoint";
/// The only version of the checkpoint format that this build reads and writes.
pub const FORMAT_VERSION: u32 = 1;
/// Enough for the positions of about a million input files.
const MAX_MANIFEST_BYTES: usize = 256 << 20;

/// The metadata of a checkpoint, including references to all of its files.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Manifest {
    pub id: CheckpointId,
    pub job_id: String,
    #[serde(rename = "cause")]
    pub trigger: CheckpointTrigger,
    /// The commit time in milliseconds since the Unix epoch.
    #[serde(rename = "created")]
    pub created_at: i64,
    /// Identifies the executable that wrote the checkpoint.
    #[serde(rename = "build")]
    pub build_id: String,
    /// The tables in `key_group_states`, as declared by the build that wrote their files.
    pub states: Vec<StateEntry>,
    /// The content of the tables, partitioned by the key group ranges of the workers that wrote it.
    #[serde(rename = "shards")]
    pub key_group_states: Vec<KeyGroupState>,
    /// The positions of each source, by source name.
    pub sources: BTreeMap<String, Vec<Position>>,
    /// The state of each watermark tracker, by name.
    #[serde(rename = "clocks")]
    pub watermarks: BTreeMap<String, WatermarkState>,
    /// All segments that are not known to be published, in publishing order.
    #[serde(rename = "output")]
    pub pending_segments: Vec<PendingSegment>,
    /// The checkpoints that garbage collection retains, oldest first. The last entry is this checkpoint.
    #[serde(rename = "kept")]
    pub retained: Vec<RetainedCheckpoint>,
}

/// A source's position, as JSON that only the source interprets.
pub type Position = Box<RawValue>;

/// The reason for which a checkpoint was taken.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum CheckpointTrigger {
    /// An attempt started, and committed its restored state as checkpoint 0.
    #[default]
    Start,
    /// The checkpoint interval elapsed.
    Interval,
    /// The input ended, or the process received a shutdown signal.
    Stop,
    /// The user discarded the job's state.
    Reset,
    /// The user restored another checkpoint or a savepoint.
    Restore,
}

/// The declaration of one state table.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct StateEntry {
    pub name: String,
    /// The prefix of the table's encoded keys.
    pub id: u16,
    #[serde(flatten)]
    pub descriptor: StateDescriptor,
}

/// The state files of a range of key groups.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct KeyGroupState {
    #[serde(rename = "groups")]
    pub key_groups: Range<u32>,
    pub format: StateFileFormat,
    pub files: Vec<FileRef>,
}

/// The format of the files in a [`KeyGroupState`].
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum StateFileFormat {
    /// Sorted runs, oldest first.
    #[serde(rename = "runs")]
    SortedRuns,
    /// The files of a RocksDB database.
    #[serde(rename = "rocksdb")]
    RocksDb,
}

/// The state of one watermark tracker. Times are in milliseconds since the Unix epoch, and `None` precedes all times.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct WatermarkState {
    pub watermark: Option<i64>,
    /// The maximum timestamp of all records so far.
    #[serde(rename = "latest")]
    pub max_timestamp: Option<i64>,
    /// The value of `max_timestamp` when the end of the input last fired all windows.
    #[serde(rename = "closed_through")]
    pub drained_until: Option<i64>,
    /// The maximum timestamp of each unfinished split.
    #[serde(rename = "splits")]
    pub split_timestamps: BTreeMap<String, i64>,
    /// The names of the stateful operators that used this watermark.
    #[serde(rename = "followers", default)]
    pub dependent_operators: Vec<String>,
}

/// A segment of a sink's output that is not known to be published.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct PendingSegment {
    /// The current name of the sink.
    pub sink: String,
    /// The name under which a since renamed sink wrote the segment. The output's commit marker has that name.
    #[serde(rename = "written_as", default, skip_serializing_if = "Option::is_none")]
    pub original_sink: Option<String>,
    pub id: SegmentId,
    /// The sink's `segment_format` at the time of writing.
    #[serde(rename = "kind", default, skip_serializing_if = "String::is_empty")]
    pub format: String,
    /// Whether a later checkpoint may have appended to the segment and published it under another id.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_open: bool,
    /// The label under which the sink's writer staged the segment.
    pub label: String,
    /// The files whose concatenation is the content of the segment.
    pub parts: Vec<FileRef>,
}

/// A checkpoint that garbage collection must not delete.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct RetainedCheckpoint {
    pub id: CheckpointId,
    /// For the last checkpoint before a reset, restore or new build: the end of its extended retention, in milliseconds
    /// since the Unix epoch.
    #[serde(rename = "until")]
    pub expires_at: Option<i64>,
}

impl Manifest {
    /// Returns the state files, followed by the files of the pending segments.
    pub fn files(&self) -> impl Iterator<Item = &FileRef> {
        let state_files = self.key_group_states.iter().flat_map(|state| &state.files);
        state_files.chain(self.pending_segments.iter().flat_map(|segment| &segment.parts))
    }

    /// Returns the total size of [`files`](Self::files).
    pub fn size_bytes(&self) -> u64 {
        self.files().map(|file| file.size).sum()
    }

    /// Returns the content of the manifest file. It fails if [`decode`](Self::decode) would reject the size.
    pub fn encode(&self) -> Result<Vec<u8>> {
        let body = serde_json::to_vec(self).map_err(|error| Error::from_source(ErrorKind::Job, error))?;
        let header = format!("{MAGIC} {FORMAT_VERSION} {:08x}\n", crc32fast::hash(&body));
        if header.len() + body.len() > MAX_MANIFEST_BYTES {
            return Err(Error::input(format!(
                "the checkpoint's manifest would be larger than the limit of {} MiB; move files that have been read \
                 out of the input, or reduce the size of the positions of custom sources",
                MAX_MANIFEST_BYTES >> 20
            )));
        }
        Ok([header.as_bytes(), &body].concat())
    }

    /// Reads the file at `path`, but stops one byte past the size limit, which is enough for `decode` to reject it.
    pub(super) fn read_bytes(store: &dyn Store, path: &str) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        store.open(path, 0)?.take(MAX_MANIFEST_BYTES as u64 + 1).read_to_end(&mut bytes)?;
        Ok(bytes)
    }

    /// Parses and validates the content of a manifest file. `url` names the file in error messages.
    pub fn decode(bytes: &[u8], url: &str) -> Result<Self> {
        let corruption_error = |reason: &str| Error::checkpoint(format!("{url} is corrupt: {reason}"));
        let (header, body) = bytes.split_at(memchr::memchr(b'\n', bytes).map_or(0, |index| index + 1));
        let (version, checksum) = parse_header(header).ok_or_else(|| corruption_error("it has no manifest header"))?;
        if version != FORMAT_VERSION {
            return Err(Error::checkpoint(format!(
                "{url} has format version {version}, and this build reads version {FORMAT_VERSION}; \
                 use the release of stream-job that wrote it, or a later one"
            )));
        }
        if bytes.len() > MAX_MANIFEST_BYTES {
            return Err(corruption_error(&format!("it is larger than the limit of {} MiB", MAX_MANIFEST_BYTES >> 20)));
        }
        if checksum != format!("{:08x}\n", crc32fast::hash(body)) {
            return Err(corruption_error("its checksum does not match"));
        }
        let manifest: Self =
            serde_json::from_slice(body).map_err(|error| corruption_error(&error.to_string()).with_source(error))?;
        // A savepoint is untrusted input, and its file names are used as paths.
        if let Some(FileRef { name, .. }) = manifest.files().find(|file| !has_safe_path(file)) {
            return Err(corruption_error(&format!("it references the file {name:?}, which is outside its directory")));
        }
        Ok(manifest)
    }
}

/// Returns the format version and the remainder of the header line, which is the checksum and the line terminator.
fn parse_header(header: &[u8]) -> Option<(u32, &str)> {
    let fields = str::from_utf8(header).ok()?.strip_prefix(MAGIC)?.strip_prefix(' ')?;
    let (version, checksum) = fields.split_once(' ')?;
    Some((version.parse().ok()?, checksum))
}

/// Returns whether the name and the kind of `file` are free of path traversal.
fn has_safe_path(file: &FileRef) -> bool {
    let is_normal_component =
        |component: &str| !matches!(component, "" | "." | "..") && !component.contains(['\\', ':']);
    file.name.split('/').all(is_normal_component) && !file.kind().contains('/')
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::store::LocalStore;

    #[test]
    fn decode_detects_every_bit_flip_and_truncation() {
        let bytes = Manifest { job_id: "orders".into(), ..Manifest::default() }.encode().unwrap();
        assert_eq!(Manifest::decode(&bytes, "m").unwrap().job_id, "orders");
        for offset in 0..bytes.len() {
            assert!(Manifest::decode(&bytes[..offset], "m").is_err(), "truncated to {offset} bytes");
            for bit in 0..8 {
                let mut corrupt_bytes = bytes.clone();
                corrupt_bytes[offset] ^= 1 << bit;
                assert!(Manifest::decode(&corrupt_bytes, "m").is_err(), "bit {bit} of byte {offset}");
            }
        }
    }

    #[test]
    fn decode_rejects_newer_format_version() {
        let error = Manifest::decode(b"stream-job checkpoint 2 00000000\n", "m").unwrap_err();
        assert!(error.to_string().contains("format version 2, and this build reads version 1"), "{error}");
    }

    #[test]
    fn read_bytes_stops_after_size_limit() {
        let directory = tempfile::tempdir().unwrap();
        let path = directory.path().join("m");
        std::fs::write(&path, Manifest::default().encode().unwrap()).unwrap();
        std::fs::File::options().write(true).open(path).unwrap().set_len(2 * MAX_MANIFEST_BYTES as u64).unwrap();
        let bytes = Manifest::read_bytes(&LocalStore::new(directory.path()), "m").unwrap();
        assert_eq!(bytes.len(), MAX_MANIFEST_BYTES + 1);
        let error = Manifest::decode(&bytes, "m").unwrap_err();
        assert_eq!(error.to_string(), "m is corrupt: it is larger than the limit of 256 MiB");
    }

    #[test]
    fn encode_rejects_manifest_over_size_limit() {
        let position = RawValue::from_string(format!("{:?}", "x".repeat(1 << 20))).unwrap();
        let sources = [("in".into(), vec![position; MAX_MANIFEST_BYTES >> 20])].into();
        let manifest = Manifest { sources, ..Manifest::default() };
        assert!(manifest.encode().err().unwrap().to_string().contains("larger than the limit of 256 MiB"));
    }
}
