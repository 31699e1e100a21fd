//! Sink output that a checkpoint stores until it is published.

use std::io::{self, Read};
use std::sync::Arc;

use crate::checkpoint::{FileRef, SegmentId};
use crate::store::Store;

/// An immutable part of one writer's output, and the unit that a [`Publisher`](super::Publisher) publishes.
#[derive(Clone)]
#[doc(alias = "Committable")]
pub struct Segment {
    id: SegmentId,
    label: String,
    store: Arc<dyn Store>,
    /// The files in `store` whose concatenation is the segment's content.
    files: Vec<FileRef>,
}

impl Segment {
    pub(crate) fn new(id: SegmentId, label: String, store: Arc<dyn Store>, files: Vec<FileRef>) -> Self {
        Self { id, label, store, files }
    }

    /// Returns the segment's id, which is unique within a sink and stable across restarts and rescaling.
    pub fn id(&self) -> SegmentId {
        self.id
    }

    /// Returns the label that the writer passed to [`Staging::buffer`](super::Staging::buffer).
    pub fn label(&self) -> &str {
        &self.label
    }

    /// Returns the size in bytes, which is never 0.
    pub fn size(&self) -> u64 {
        self.files.iter().map(|file| file.size).sum()
    }

    /// Returns a reader of the segment's content. If the content is corrupt, a read fails before the end is reached.
    pub fn open(&self) -> impl Read + Send + use<> {
        SegmentReader {
            store: Arc::clone(&self.store),
            remaining_files: self.files.clone().into_iter(),
            current_reader: None,
        }
    }
}

/// Reads the files of a segment in sequence, and opens each one lazily.
struct SegmentReader {
    store: Arc<dyn Store>,
    remaining_files: std::vec::IntoIter<FileRef>,
    current_reader: Option<Box<dyn Read + Send>>,
}

impl Read for SegmentReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            if let Some(reader) = &mut self.current_reader {
                let byte_count = reader.read(buffer)?;
                if byte_count > 0 || buffer.is_empty() {
                    return Ok(byte_count);
                }
            }
            let Some(file) = self.remaining_files.next() else { return Ok(0) };
            self.current_reader = Some(Box::new(file.open(&*self.store)?));
        }
    }
}
