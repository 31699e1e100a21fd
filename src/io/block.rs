//! The unit in which a file is read and distributed to the workers.

use serde::{Deserialize, Serialize};

use super::framing::line_ranges;

/// A byte range of a file that starts and ends at record boundaries.
#[derive(Debug, Default, Serialize, Deserialize)]
#[doc(alias = "FileBlock")]
pub struct Block {
    /// The path or URL of the file.
    pub file: String,
    /// The offset of `bytes` in the file. For a compressed file, it counts decompressed bytes.
    pub offset: u64,
    /// The 1-based number of the first line in `bytes`.
    pub line: u64,
    /// The header of the file, for formats that have one. It is never part of `bytes`.
    #[serde(with = "serde_bytes")]
    pub header: Vec<u8>,
    /// The undecoded records.
    #[serde(with = "serde_bytes")]
    pub bytes: Vec<u8>,
}

impl Block {
    /// Returns the number and the bytes of each line, without its terminator.
    pub fn lines(&self) -> impl Iterator<Item = (u64, &[u8])> {
        (self.line..).zip(line_ranges(&self.bytes).map(|range| &self.bytes[range]))
    }

    /// Formats the file name and `line_number` for an error message or a [`BadRecord`](super::BadRecord).
    pub fn position(&self, line_number: u64) -> String {
        format!("{}, line {line_number}", self.file)
    }
}
