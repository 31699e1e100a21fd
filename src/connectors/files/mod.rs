//! The file source and the file sink, which work on any [`Store`](crate::store::Store).

mod paths;
mod sink;
mod source;

pub(crate) use sink::{FilePublisher, FileSinkWriter};
pub(super) use source::{FileLister, FileSourcePosition, FileSourceReader};
