//! The file format of a sorted run.
//!
//! Each entry has a header of two LEB128 numbers: the key's length, and the value's length plus one, or 0 for a
//! tombstone. The storage key and the value follow.

use std::fs::File;
use std::io::Read;
use std::sync::Arc;

use crate::checkpoint::{LocalFile, LocalFileWriter, WorkingDirectory};
use crate::error::{Context, Error, Result};
use crate::serialization::varint;
use crate::state::changes::MAX_ENTRY_BYTES;

const WRITE_BUFFER_BYTES: usize = 256 << 10;
/// Smaller than the write buffer, because a merge reads dozens of files at once.
const READ_BUFFER_BYTES: u64 = 64 << 10;
/// Two lengths of up to five bytes each.
const MAX_HEADER_BYTES: usize = 10;

/// Writes a sorted run to a new file in the working directory.
pub struct SortedRunWriter {
    file: LocalFileWriter,
    buffer: Vec<u8>,
}

impl SortedRunWriter {
    pub fn new(working_directory: &Arc<WorkingDirectory>) -> Self {
        Self { file: working_directory.create_file(), buffer: Vec::new() }
    }

    /// Adds a value, or a tombstone if `value` is `None`. `storage_key` must be greater than the previous key.
    #[inline]
    pub fn push(&mut self, storage_key: &[u8], value: Option<&[u8]>) -> Result<()> {
        if self.buffer.len() >= WRITE_BUFFER_BYTES {
            self.file.append(&self.buffer)?;
            self.buffer.clear();
        }
        varint::write_u32(&mut self.buffer, storage_key.len() as u32);
        varint::write_u32(&mut self.buffer, value.map_or(0, |value| value.len() as u32 + 1));
        self.buffer.extend_from_slice(storage_key);
        self.buffer.extend_from_slice(value.unwrap_or_default());
        Ok(())
    }

    /// Returns the finished file, or `None` if it has no entries.
    pub fn finish(mut self) -> Result<Option<LocalFile>> {
        if self.buffer.is_empty() {
            return Ok(None);
        }
        self.file.append(&self.buffer)?;
        Ok(Some(self.file.finish()))
    }
}

/// A cursor over the entries of a sorted run.
pub struct SortedRunReader {
    file: File,
    buffer: Vec<u8>,
    /// The offsets of the current entry in `buffer`.
    key_start: usize,
    value_start: usize,
    entry_end: usize,
    is_tombstone: bool,
}

impl SortedRunReader {
    /// Opens a cursor that is positioned before the first entry.
    pub fn open(local_file: &LocalFile) -> Result<Self> {
        let path = local_file.path();
        let file = File::open(path).context(|| format!("cannot read the local state file {}", path.display()))?;
        Ok(Self { file, buffer: Vec::new(), key_start: 0, value_start: 0, entry_end: 0, is_tombstone: false })
    }

    /// Moves to the next entry. Returns `false` at the end of the file.
    #[inline]
    pub fn advance(&mut self) -> Result<bool> {
        let corrupt_error = || Error::checkpoint("a state file has a truncated or corrupt entry");
        let unread = self.fill_buffer(MAX_HEADER_BYTES)?;
        if unread.is_empty() {
            return Ok(false);
        }
        let mut after_header = unread;
        let key_length = varint::read_u32(&mut after_header).ok_or_else(corrupt_error)? as usize;
        let value_length_plus_one = varint::read_u32(&mut after_header).ok_or_else(corrupt_error)?;
        let header_length = unread.len() - after_header.len();
        let entry_length = header_length + key_length + value_length_plus_one.saturating_sub(1) as usize;
        if entry_length > MAX_ENTRY_BYTES + MAX_HEADER_BYTES || self.fill_buffer(entry_length)?.len() < entry_length {
            return Err(corrupt_error());
        }
        let entry_start = self.entry_end;
        self.key_start = entry_start + header_length;
        self.value_start = self.key_start + key_length;
        self.entry_end = entry_start + entry_length;
        self.is_tombstone = value_length_plus_one == 0;
        Ok(true)
    }

    /// Returns the buffered bytes after the current entry: at least `min_length`, unless the file ends first.
    #[inline]
    fn fill_buffer(&mut self, min_length: usize) -> Result<&[u8]> {
        if self.buffer.len() - self.entry_end < min_length {
            self.read_next_block(min_length)?;
        }
        Ok(&self.buffer[self.entry_end..])
    }

    /// Discards the consumed bytes, and reads at least `min_length` more bytes unless the file ends first.
    #[cold]
    fn read_next_block(&mut self, min_length: usize) -> Result<()> {
        self.buffer.drain(..self.entry_end);
        self.key_start = 0;
        self.value_start = 0;
        self.entry_end = 0;
        self.buffer.reserve_exact(READ_BUFFER_BYTES as usize);
        (&self.file).take(READ_BUFFER_BYTES.max(min_length as u64)).read_to_end(&mut self.buffer)?;
        Ok(())
    }

    /// Returns the storage key of the current entry.
    #[inline]
    pub fn key(&self) -> &[u8] {
        &self.buffer[self.key_start..self.value_start]
    }

    /// Returns the value of the current entry, or `None` for a tombstone.
    #[inline]
    pub fn value(&self) -> Option<&[u8]> {
        (!self.is_tombstone).then(|| &self.buffer[self.value_start..self.entry_end])
    }
}
