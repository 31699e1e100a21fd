//! Splits one open file into blocks of complete records.

use super::decompression::DecompressingReader;
use super::position::{FINGERPRINT_BYTES, FilePosition, LineEndState, compute_fingerprint};
use crate::error::{Error, Result};
use crate::io::{Block, Framing, count_lines};
use crate::store::Store;

/// The maximum size of a record, which may span several lines.
const MAX_RECORD_BYTES: usize = 64 << 20;
/// The length of a CRLF.
const MAX_TERMINATOR_BYTES: usize = 2;
const UTF8_BOM: &[u8] = "\u{FEFF}".as_bytes();

/// The options for splitting a file into blocks.
#[derive(Clone, Copy)]
pub(super) struct BlockOptions<'a> {
    pub framing: &'a dyn Framing,
    /// The target size of a block. A block ends at a record boundary, so its actual size differs.
    pub block_bytes: usize,
    /// Whether the job runs with `--follow`.
    pub follow: bool,
}

/// The result of reading one block.
pub(super) enum ReadOutcome {
    Block(Block),
    /// The file currently has no more complete records.
    EndOfFile,
    /// The file was replaced, truncated or deleted after it was listed.
    StaleListing,
}

/// Reads the blocks of one file and advances its [`FilePosition`].
pub(super) struct BlockReader {
    file: DecompressingReader,
    /// The bytes after the position that have been read from `file` but not yet returned in a block.
    buffer: Vec<u8>,
    is_at_eof: bool,
    /// The consumed bytes that the position's fingerprint covers.
    fingerprint_bytes: Vec<u8>,
    header: Vec<u8>,
    /// The offset of the first record, after any BOM and header. It is `None` while the header is still being written.
    body_offset: Option<u64>,
    is_header_terminated: bool,
}

impl BlockReader {
    /// Reads the header of `file`, which must be at offset 0, and seeks to `position`. Returns `None` if `file` is not
    /// the file that `position` describes.
    pub fn open(
        file: DecompressingReader,
        store: &dyn Store,
        position: &mut FilePosition,
        options: BlockOptions<'_>,
    ) -> Result<Option<Self>> {
        let mut reader = Self {
            file,
            buffer: Vec::new(),
            is_at_eof: false,
            fingerprint_bytes: Vec::new(),
            header: Vec::new(),
            body_offset: None,
            is_header_terminated: true,
        };
        reader.read_header(options)?;
        if !position.matches_fingerprint(&reader.buffer) {
            return Ok(None);
        }
        reader.fingerprint_bytes = reader.buffer[..position.fingerprint_length()].to_vec();

        let offset = position.consumed.length;
        let buffered_bytes = reader.buffer.len() as u64;
        reader.buffer.drain(..offset.min(buffered_bytes) as usize);
        if offset > buffered_bytes && !reader.file.skip_to(store, &position.name, offset)? {
            return Ok(None);
        }

        let expected_identity = &position.metadata.identity;
        if expected_identity.is_some()
            && store.head(&position.name)?.and_then(|file| file.identity) != *expected_identity
        {
            return Ok(None);
        }
        position.is_compressed = reader.file.is_compressed();
        Ok(Some(reader))
    }

    pub fn is_at_eof(&self) -> bool {
        self.is_at_eof
    }

    /// Returns the number of bytes that have been read from the file before decompression.
    pub fn raw_offset(&self) -> u64 {
        self.file.raw_offset()
    }

    /// Reads the next block and advances `position` past it.
    pub fn read_block(&mut self, position: &mut FilePosition, options: BlockOptions<'_>) -> Result<ReadOutcome> {
        let Some(body_offset) = self.body_offset else { return self.handle_end_of_file(position, options) };
        let min_buffer_bytes = options.block_bytes.max(MAX_TERMINATOR_BYTES);
        if !self.is_at_eof && self.buffer.len() < min_buffer_bytes {
            self.fill_buffer(min_buffer_bytes, position.line_count)?;
        }
        if self.skip_non_record_bytes(position, body_offset)? {
            // An empty block lets the format reject an invalid header even if the file has no records.
            let block = self.create_block(Vec::new(), position.consumed.length, position.line_count + 1);
            return Ok(ReadOutcome::Block(block));
        }
        let offset = position.consumed.length;
        let line_number = position.line_count + 1;
        let bytes = loop {
            let complete_length = options.framing.whole_records(&self.header, &self.buffer);
            if complete_length > 0 {
                break self.consume_bytes(complete_length, true, position);
            }
            if !self.is_at_eof {
                self.fill_buffer(options.block_bytes, position.line_count)?;
                continue;
            }
            if !position.is_compressed && self.raw_offset() < position.metadata.size_bytes {
                return Ok(ReadOutcome::StaleListing);
            }
            if self.buffer.is_empty() || self.may_grow(options) {
                return self.handle_end_of_file(position, options);
            }
            // The last record has no terminator.
            break self.consume_bytes(self.buffer.len(), false, position);
        };
        Ok(ReadOutcome::Block(self.create_block(bytes, offset, line_number)))
    }

    fn read_header(&mut self, options: BlockOptions<'_>) -> Result<()> {
        self.fill_buffer(FINGERPRINT_BYTES, 0)?;
        let has_utf16_bom = matches!(self.buffer[..], [0xFF, 0xFE, ..] | [0xFE, 0xFF, ..]);
        if has_utf16_bom {
            return Err(Error::input(format_args!("{} is encoded in UTF-16; convert it to UTF-8", self.file.url)));
        }
        let header_offset = if self.buffer.starts_with(UTF8_BOM) { UTF8_BOM.len() } else { 0 };
        let header_length = loop {
            match options.framing.header_length(&self.buffer[header_offset..]) {
                Some(length) => break length,
                None if !self.is_at_eof => self.fill_buffer(FINGERPRINT_BYTES, 0)?,
                None if self.may_grow(options) => return Ok(()),
                None => {
                    self.is_header_terminated = false;
                    break self.buffer.len() - header_offset;
                }
            }
        };
        let body_offset = header_offset + header_length;
        self.header = self.buffer[header_offset..body_offset].to_vec();
        self.body_offset = Some(body_offset as u64);
        Ok(())
    }

    /// Returns whether the reader should wait for an incomplete last record to be completed.
    fn may_grow(&self, options: BlockOptions<'_>) -> bool {
        self.file.is_truncated || (options.follow && !self.file.is_compressed())
    }

    /// Reads `min_byte_count` more bytes, or doubles the buffer if that is more, so that reading a long record takes
    /// linear time. `consumed_line_count` is only for the error message.
    fn fill_buffer(&mut self, min_byte_count: usize, consumed_line_count: u64) -> Result<()> {
        let remaining_capacity = (MAX_RECORD_BYTES + MAX_TERMINATOR_BYTES).saturating_sub(self.buffer.len());
        if remaining_capacity == 0 {
            return Err(Error::input(format_args!(
                "{}, line {}: the record is longer than the limit of {} MiB; split or remove it, or close an unclosed \
                 quotation mark, and run the job again",
                self.file.url,
                consumed_line_count + 1,
                MAX_RECORD_BYTES >> 20
            )));
        }
        let byte_count = min_byte_count.max(self.buffer.len()).min(remaining_capacity);
        self.is_at_eof = !self.file.read_into(byte_count, &mut self.buffer)?;
        Ok(())
    }

    /// Consumes the bytes at `position` that belong to no record: the BOM and header, or a terminator that was appended
    /// to a line that is already consumed. Returns whether there were any.
    fn skip_non_record_bytes(&mut self, position: &mut FilePosition, body_offset: u64) -> Result<bool> {
        let terminator_length = self.get_appended_terminator_length(position)?;
        let unread_header_length = body_offset.saturating_sub(position.consumed.length) as usize;
        let length = terminator_length.max(unread_header_length);
        if length == 0 {
            return Ok(false);
        }
        let completes_crlf = position.line_end == LineEndState::CarriageReturn && terminator_length > 0;
        let is_unterminated_header = !self.is_header_terminated && unread_header_length > 0;
        let is_trailing_cr = length == terminator_length && self.buffer == b"\r";
        self.consume_bytes(length, !is_unterminated_header && !is_trailing_cr, position);
        if completes_crlf {
            // The CR was already counted as a line terminator.
            position.line_count -= 1;
        }
        Ok(true)
    }

    /// Returns the length of a terminator that was appended to the last consumed line. Fails if the line itself grew.
    fn get_appended_terminator_length(&self, position: &FilePosition) -> Result<usize> {
        use LineEndState::{CarriageReturn, Unterminated};
        match (position.line_end, &self.buffer[..]) {
            (Unterminated, [b'\r', b'\n', ..]) => Ok(2),
            (Unterminated, [b'\r', ..]) | (Unterminated | CarriageReturn, [b'\n', ..]) => Ok(1),
            (Unterminated, [_, ..]) => Err(Error::input(format_args!(
                "{}, line {}: this line had no line break when it was read, and has grown since; insert a line break \
                 after byte {} of the file, or start over with the `reset` command. With `--follow`, a job waits \
                 for the line break",
                self.file.url,
                position.line_count + 1,
                position.consumed.length
            ))),
            _ => Ok(0),
        }
    }

    /// Removes the first `length` bytes from the buffer and advances `position` past them. If `is_terminated` is
    /// `false`, the last byte determines the position's [`LineEndState`].
    fn consume_bytes(&mut self, length: usize, is_terminated: bool, position: &mut FilePosition) -> Vec<u8> {
        let remainder = self.buffer.split_off(length);
        let bytes = std::mem::replace(&mut self.buffer, remainder);
        if self.fingerprint_bytes.len() < FINGERPRINT_BYTES {
            self.fingerprint_bytes.extend(bytes.iter().take(FINGERPRINT_BYTES - self.fingerprint_bytes.len()));
            position.fingerprint = compute_fingerprint(&self.fingerprint_bytes);
        }
        position.consumed_before_last_block = Some(position.consumed);
        position.consumed.update(&bytes);
        position.line_count += count_lines(&bytes);
        position.line_end = match bytes.last() {
            _ if is_terminated || bytes == UTF8_BOM => LineEndState::Terminated,
            Some(b'\n') => LineEndState::Terminated,
            Some(b'\r') => LineEndState::CarriageReturn,
            _ => LineEndState::Unterminated,
        };
        bytes
    }

    fn create_block(&self, bytes: Vec<u8>, offset: u64, line_number: u64) -> Block {
        Block { file: self.file.url.clone(), offset, line: line_number, header: self.header.clone(), bytes }
    }

    fn handle_end_of_file(&self, position: &mut FilePosition, options: BlockOptions<'_>) -> Result<ReadOutcome> {
        if self.file.is_truncated && !options.follow {
            return Err(Error::input(format_args!(
                "{}, line {}: the compressed data is truncated; replace the file with a complete copy and run the job \
                 again",
                self.file.url,
                position.line_count + 1
            )));
        }
        position.is_complete = self.buffer.is_empty() && !self.file.is_truncated;
        Ok(ReadOutcome::EndOfFile)
    }
}
