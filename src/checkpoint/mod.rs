//! Checkpoint storage: manifests, fencing, uploads and garbage collection. The content of data files is opaque here.

mod epoch_marker;
mod external;
mod fence;
mod file;
mod garbage_collector;
mod ids;
pub(crate) mod layout;
mod manifest;
mod protocol_rule;
mod retention;
mod savepoint;
mod schema;
mod storage;
mod upload;
mod working_directory;
mod writer;

pub use external::ExternalCheckpoint;
pub use fence::Fence;
pub use file::FileRef;
pub use ids::{CheckpointId, RunId, SegmentId};
pub use layout::data_file_path;
pub use manifest::{
    CheckpointTrigger, FORMAT_VERSION, KeyGroupState, Manifest, PendingSegment, Position, StateEntry, StateFileFormat,
    WatermarkState,
};
#[cfg(test)]
pub use protocol_rule::ProtocolRule;
pub(crate) use protocol_rule::is_rule_disabled;
pub use savepoint::{MAX_CONCURRENT_COPY_COUNT, write_savepoint};
pub use schema::{Field, Schema, StateDescriptor, Type};
pub use storage::CheckpointStorage;
pub use upload::{Upload, Uploader};
pub use working_directory::{LocalFile, LocalFileWriter, WorkingDirectory, for_each_block};
pub use writer::CheckpointWriter;
