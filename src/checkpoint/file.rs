//! References to a checkpoint's data files, and reads that verify them.

use std::io::{self, Read};

use serde::{Deserialize, Serialize};

use crate::error::{Error, ErrorKind, Result};
use crate::store::Store;

const MAX_READ_BUFFER_BYTES: u64 = 256 << 10;

/// An immutable file that a manifest references.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct FileRef {
    /// The path relative to the checkpoint directory.
    pub name: String,
    /// The length in bytes.
    pub size: u64,
    /// The CRC-32 of the content.
    pub checksum: u32,
}

impl FileRef {
    /// Opens the file for streaming. If the file is corrupt, the read that would return its last bytes fails instead.
    pub fn open(&self, store: &dyn Store) -> Result<impl Read + Send + use<>> {
        let url = store.display_url(&self.name);
        let inner = store.open(&self.name, 0).map_err(|error| match error.kind() {
            ErrorKind::NotFound => Error::checkpoint(format!("{url} is missing")).with_source(error),
            _ => error,
        })?;
        Ok(VerifyingReader { inner, expected: self.clone(), url, bytes_read: 0, hasher: crc32fast::Hasher::new() })
    }

    /// Reads the entire file to verify its size and checksum.
    pub fn verify(&self, store: &dyn Store) -> Result<()> {
        self.verify_with_progress(store, |_| {})
    }

    /// Reads the entire file to verify its size and checksum, and passes the byte count of each read to `on_read`.
    pub fn verify_with_progress(&self, store: &dyn Store, mut on_read: impl FnMut(u64)) -> Result<()> {
        let mut reader = self.open(store)?;
        let mut buffer = vec![0; self.size.clamp(1, MAX_READ_BUFFER_BYTES) as usize];
        while let byte_count @ 1.. = reader.read(&mut buffer)? {
            on_read(byte_count as u64);
        }
        Ok(())
    }
}

/// A reader that fails if the content does not have the size and checksum of `expected`.
struct VerifyingReader {
    inner: Box<dyn Read + Send>,
    expected: FileRef,
    url: String,
    bytes_read: u64,
    hasher: crc32fast::Hasher,
}

impl Read for VerifyingReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let byte_count = self.inner.read(buffer)?;
        self.bytes_read += byte_count as u64;
        self.hasher.update(&buffer[..byte_count]);
        let expected = &self.expected;
        let is_end_of_file = byte_count == 0 && !buffer.is_empty();
        let reason = if self.bytes_read > expected.size {
            format!("it is longer than the {} bytes that were written", expected.size)
        } else if self.bytes_read < expected.size && is_end_of_file {
            format!("it has {} of the {} bytes that were written", self.bytes_read, expected.size)
        } else if self.bytes_read == expected.size && self.hasher.clone().finalize() != expected.checksum {
            "its checksum does not match".to_owned()
        } else {
            return Ok(byte_count);
        };
        Err(Error::checkpoint(format!("{} is corrupt: {reason}", self.url)).into())
    }
}
