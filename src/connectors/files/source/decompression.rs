//! Reads a file, and decompresses it if it is in gzip or zstd format.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use super::position::{FINGERPRINT_BYTES, PrefixChecksum};
use crate::error::{Context, Error, Result};
use crate::store::Store;

/// The size of the buffer for bytes that are read only to be skipped or hashed.
const SCRATCH_BUFFER_BYTES: u64 = 128 << 10;

/// An open file. All offsets count decompressed bytes, except [`raw_offset`](Self::raw_offset).
pub(super) struct DecompressingReader {
    /// The path or URL of the file.
    pub url: String,
    /// Whether the compressed stream ended prematurely, as it does while the file is being written.
    pub is_truncated: bool,
    reader: Box<dyn Read + Send>,
    is_in_memory: bool,
    offset: u64,
    /// The number of bytes that the decompressor has read, or `None` if the file is not compressed.
    compressed_offset: Option<Arc<AtomicU64>>,
}

impl DecompressingReader {
    /// Opens the file `name` at offset 0.
    pub fn open(store: &dyn Store, name: &str) -> Result<Self> {
        Self::from_raw_reader(store.display_url(name), open_raw_reader(store, name, 0)?)
    }

    /// Opens the file `name`, and returns it with its first [`FINGERPRINT_BYTES`], which have been read.
    pub fn open_with_first_bytes(store: &dyn Store, name: &str) -> Result<(Self, Vec<u8>)> {
        let mut reader = Self::open(store, name)?;
        let mut first_bytes = Vec::new();
        reader.read_into(FINGERPRINT_BYTES, &mut first_bytes)?;
        Ok((reader, first_bytes))
    }

    /// Creates a reader for a file whose entire `raw_bytes` have been fetched.
    pub fn from_bytes(url: String, raw_bytes: Vec<u8>) -> Result<Self> {
        Ok(Self { is_in_memory: true, ..Self::from_raw_reader(url, Box::new(io::Cursor::new(raw_bytes)))? })
    }

    /// Detects the compression from the magic number and not from the extension, because rotation changes a file's
    /// name.
    fn from_raw_reader(url: String, mut raw_reader: Box<dyn Read + Send>) -> Result<Self> {
        let mut magic_number = Vec::new();
        raw_reader.by_ref().take(4).read_to_end(&mut magic_number).context(|| format!("cannot read {url}"))?;
        let is_gzip = matches!(magic_number[..], [0x1F, 0x8B, 0x08, _]);
        // A zstd file starts with a data frame or a skippable frame.
        let is_zstd = matches!(magic_number[..], [0x28, 0xB5, 0x2F, 0xFD] | [0x50..=0x5F, 0x2A, 0x4D, 0x18]);
        let inner = io::Cursor::new(magic_number).chain(raw_reader);
        let compressed_offset = (is_gzip || is_zstd).then(Arc::default);
        let reader: Box<dyn Read + Send> = match compressed_offset.clone() {
            None => Box::new(inner),
            Some(offset) if is_gzip => Box::new(flate2::read::MultiGzDecoder::new(CountingReader { inner, offset })),
            Some(offset) => Box::new(zstd::Decoder::new(CountingReader { inner, offset })?),
        };
        Ok(Self { url, is_truncated: false, reader, is_in_memory: false, offset: 0, compressed_offset })
    }

    pub fn is_compressed(&self) -> bool {
        self.compressed_offset.is_some()
    }

    /// Returns the number of bytes that have been read from the file before decompression.
    pub fn raw_offset(&self) -> u64 {
        self.compressed_offset.as_ref().map_or(self.offset, |offset| offset.load(Ordering::Relaxed))
    }

    /// Appends up to `byte_count` bytes to `buffer`. Returns `false` if the file ended before that many were read.
    pub fn read_into(&mut self, byte_count: usize, buffer: &mut Vec<u8>) -> Result<bool> {
        let initial_length = buffer.len();
        buffer.reserve_exact(byte_count);
        if let Err(error) = self.reader.by_ref().take(byte_count as u64).read_to_end(buffer) {
            self.handle_read_error(error)?;
        }
        let read_byte_count = buffer.len() - initial_length;
        self.offset += read_byte_count as u64;
        Ok(read_byte_count == byte_count)
    }

    /// Sets `is_truncated` if `error` is the premature end of a compressed stream. Returns any other error with
    /// context.
    fn handle_read_error(&mut self, error: io::Error) -> Result<()> {
        let error = match error.downcast::<Error>() {
            Ok(store_error) => return Err(store_error),
            Err(error) => error,
        };
        let url = &self.url;
        // A decoder passes an error of the operating system through, and that does not mean corrupt data.
        if !self.is_compressed() || error.raw_os_error().is_some() {
            return Err(Error::from(error).context(format_args!("cannot read {url}")));
        }
        if error.kind() == io::ErrorKind::UnexpectedEof {
            self.is_truncated = true;
            return Ok(());
        }
        let message = if error.to_string().contains("too much memory") {
            format!("{url} needs a zstd window above the limit of 128 MiB; compress it again with at most `--long=27`")
        } else {
            let offset = self.raw_offset();
            format!("{url} cannot be decompressed past byte {offset} ({error}); replace it with an intact copy")
        };
        Err(Error::input(message).with_source(error))
    }

    /// Advances to `target_offset`, which must not be before the current offset. Returns `false` if the file is found
    /// to be shorter. A seek does not detect that, so `true` does not prove that the file is long enough.
    pub fn skip_to(&mut self, store: &dyn Store, name: &str, target_offset: u64) -> Result<bool> {
        if !self.is_compressed() && !self.is_in_memory && target_offset > self.offset {
            self.reader = open_raw_reader(store, name, target_offset)?;
            self.offset = target_offset;
        }
        self.read_to(target_offset, |_| ())
    }

    /// Advances to `target_offset` and adds the bytes to `checksum`, which must end at the current offset. Returns
    /// `false` if the file is shorter.
    pub fn hash_to(&mut self, target_offset: u64, checksum: &mut PrefixChecksum) -> Result<bool> {
        self.read_to(target_offset, |bytes| checksum.update(bytes))
    }

    fn read_to(&mut self, target_offset: u64, mut consume_bytes: impl FnMut(&[u8])) -> Result<bool> {
        let mut buffer = Vec::new();
        while self.offset < target_offset {
            buffer.clear();
            let byte_count = (target_offset - self.offset).min(SCRATCH_BUFFER_BYTES) as usize;
            let is_full = self.read_into(byte_count, &mut buffer)?;
            consume_bytes(&buffer);
            if !is_full {
                return Ok(false);
            }
        }
        Ok(true)
    }
}

/// Opens the file `name` at `offset`. A local file bypasses `store`, because only `File` reads into uninitialized
/// memory.
fn open_raw_reader(store: &dyn Store, name: &str, offset: u64) -> Result<Box<dyn Read + Send>> {
    let Some(path) = store.local_path(name) else { return store.open(name, offset) };
    let describe_operation = || format!("cannot read {}", path.display());
    let mut file = File::open(&path).context(describe_operation)?;
    file.seek(SeekFrom::Start(offset)).context(describe_operation)?;
    Ok(Box::new(file))
}

/// Counts the bytes that a decompressor reads. It wraps I/O errors in [`Error`], to distinguish them from corrupt data.
struct CountingReader<R> {
    inner: R,
    offset: Arc<AtomicU64>,
}

impl<R: Read> Read for CountingReader<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let byte_count = self.inner.read(buffer).map_err(Error::from)?;
        self.offset.fetch_add(byte_count as u64, Ordering::Relaxed);
        Ok(byte_count)
    }
}
