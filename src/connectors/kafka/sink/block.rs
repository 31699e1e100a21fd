//! The format of a Kafka segment, which is a sequence of blocks of framed messages.
//!
//! The checksum of a segment can be verified only at its end, but a large segment is published in several transactions.
//! Each block therefore has its own checksum, so that corrupt data is never committed.

use std::io::Read;

use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::error::{Error, Result};

/// The header is three little-endian 64-bit fields: the length of the frames, the staging time, and a checksum of the
/// frames that is seeded with that time.
const HEADER_BYTES: usize = 24;

/// Appends a block of `frames` to `output`. `staged_at` is in milliseconds since the Unix epoch.
pub fn write_block(frames: &[u8], staged_at: i64, output: &mut Vec<u8>) {
    let staged_at = staged_at.cast_unsigned();
    for field in [frames.len() as u64, staged_at, xxh3_64_with_seed(frames, staged_at)] {
        output.extend_from_slice(&field.to_le_bytes());
    }
    output.extend_from_slice(frames);
}

/// Reads and verifies the blocks of a segment, one at a time.
pub(super) struct SegmentBlockReader<R> {
    reader: R,
    segment_bytes: u64,
    /// The byte offset of the end of the current block.
    pub end_offset: u64,
    /// The framed messages of the current block.
    pub frames: Vec<u8>,
    /// The time at which the current block was staged, in milliseconds since the Unix epoch.
    pub staged_at: i64,
}

impl<R: Read> SegmentBlockReader<R> {
    /// Creates a reader that is positioned before the first block.
    pub fn new(reader: R, segment_bytes: u64) -> Self {
        Self { reader, segment_bytes, end_offset: 0, frames: Vec::new(), staged_at: 0 }
    }

    /// Returns whether no block follows the current one.
    pub fn is_at_end(&self) -> bool {
        self.end_offset >= self.segment_bytes
    }

    /// Reads the next block, which must exist.
    pub fn read_next_block(&mut self) -> Result<()> {
        let mut header = [[0; 8]; HEADER_BYTES / 8];
        self.reader.read_exact(header.as_flattened_mut())?;
        let [length, staged_at, checksum] = header.map(u64::from_le_bytes);
        let start_offset = self.end_offset;
        let end_offset = (start_offset + HEADER_BYTES as u64).saturating_add(length);
        let corruption_error =
            || Error::checkpoint(format!("staged Kafka output is corrupt in the block at byte {start_offset}"));
        if end_offset > self.segment_bytes {
            return Err(corruption_error());
        }
        self.frames.resize(length as usize, 0);
        self.reader.read_exact(&mut self.frames)?;
        if xxh3_64_with_seed(&self.frames, staged_at) != checksum {
            return Err(corruption_error());
        }
        self.end_offset = end_offset;
        self.staged_at = staged_at.cast_signed();
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read_blocks(bytes: &[u8]) -> Result<Vec<(i64, Vec<u8>)>> {
        let mut reader = SegmentBlockReader::new(bytes, bytes.len() as u64);
        let mut blocks = Vec::new();
        while !reader.is_at_end() {
            reader.read_next_block()?;
            blocks.push((reader.staged_at, reader.frames.clone()));
        }
        Ok(blocks)
    }

    #[test]
    fn round_trips_blocks_and_detects_every_bit_flip() {
        let mut bytes = Vec::new();
        write_block(b"first", 5, &mut bytes);
        write_block(b"second", 6, &mut bytes);
        assert_eq!(read_blocks(&bytes).unwrap(), [(5, b"first".to_vec()), (6, b"second".to_vec())]);
        for bit in 0..bytes.len() * 8 {
            let mut corrupt_bytes = bytes.clone();
            corrupt_bytes[bit / 8] ^= 1 << (bit % 8);
            assert_eq!(read_blocks(&corrupt_bytes).unwrap_err().kind(), crate::ErrorKind::Checkpoint, "bit {bit}");
        }
    }

    #[test]
    fn fuzz_blocks() {
        let mut sample = Vec::new();
        write_block(b"some frames", 5, &mut sample);
        // Only the last block is compared, because the segment's checksum detects missing or repeated blocks.
        crate::fuzz::check_checksummed_parser(&[sample], |bytes| read_blocks(bytes).ok()?.pop());
    }
}
