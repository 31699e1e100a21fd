//! The file source. It reads one file or a directory, and tracks appends, renames, rotations and deletions.
//!
//! A single [`FileSourceReader`] reads for the entire job. It takes listings from the [`FileLister`], lets [`tracking`]
//! reconcile them with the known positions, and splits each file into blocks for the workers to decode.

mod block_reader;
mod decompression;
mod lister;
mod position;
mod prefetch;
mod reader;
mod rotation_names;
mod sampling;
mod split;
#[cfg(test)]
mod tests;
mod tracking;

pub use lister::FileLister;
pub use position::FileSourcePosition;
pub use reader::FileSourceReader;
