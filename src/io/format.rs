//! The traits of formats, which convert between bytes and records.

use super::bad_record::BadRecord;
use super::block::Block;
use super::framing::{Framing, LineFraming};
use super::layout::FileLayout;
use super::message::Message;
use super::outgoing::Outgoing;

/// A format that decodes records of type `T`.
///
/// ```
/// use stream_job::io::Decode;
///
/// struct Hex;
///
/// impl Decode<u64> for Hex {
///     fn decode(&self, bytes: &[u8]) -> Result<u64, String> {
///         let digits = std::str::from_utf8(bytes).map_err(|error| error.to_string())?;
///         u64::from_str_radix(digits, 16).map_err(|error| error.to_string())
///     }
/// }
///
/// assert_eq!(Hex.decode(b"ff"), Ok(255));
/// ```
#[doc(alias = "DeserializationSchema")]
pub trait Decode<T>: Send + Sync + 'static {
    /// Decodes one line without its terminator, or the payload of one message. The error message becomes the
    /// [`BadRecord::cause`].
    fn decode(&self, bytes: &[u8]) -> Result<T, String>;

    /// Decodes a message. Override this to read its key, headers or timestamp.
    fn decode_message(&self, message: &Message<'_>) -> Result<T, String> {
        self.decode(message.payload.ok_or("the message is a tombstone, which has no payload")?)
    }

    /// Returns whether `decode_message` reads the headers. If it does not, the source skips parsing them.
    fn reads_headers(&self) -> bool {
        false
    }

    /// Decodes a block of a file into `output`. An error concerns the entire file, such as an invalid header, and
    /// always fails the job.
    fn decode_block(&self, block: &Block, output: &mut Decoded<T>) -> Result<(), String> {
        for (line_number, bytes) in block.lines() {
            output.add(self.decode(bytes), bytes, || block.position(line_number));
        }
        Ok(())
    }

    /// Returns the framing that splits a file into blocks. Override this if records are not lines.
    fn framing(&self) -> Box<dyn Framing> {
        Box::new(LineFraming)
    }
}

/// A format that encodes records of type `T`.
///
/// ```
/// use std::io::Write;
///
/// use stream_job::io::Encode;
///
/// struct Hex;
///
/// impl Encode<u64> for Hex {
///     fn encode(&self, number: &u64, output: &mut Vec<u8>) -> Result<(), String> {
///         write!(output, "{number:x}").map_err(|error| error.to_string())
///     }
/// }
/// ```
#[doc(alias("SerializationSchema", "Encoder"))]
pub trait Encode<T>: Send + Sync + 'static {
    /// Appends `record` to `output`, without a terminator.
    fn encode(&self, record: &T, output: &mut Vec<u8>) -> Result<(), String>;

    /// Encodes `record` into `message`. Override this to set its key, headers or timestamp.
    fn encode_message(&self, record: &T, message: &mut Outgoing) -> Result<(), String> {
        self.encode(record, &mut message.payload)
    }

    /// Returns the bytes that follow the header and each record in a file or on standard output.
    fn terminator(&self) -> &[u8] {
        b"\n"
    }

    /// Appends to `output` the header, if any, of a file that contains `record`. Records with different headers are
    /// written to different files.
    fn header(&self, _record: &T, _output: &mut Vec<u8>) -> Result<(), String> {
        Ok(())
    }

    /// Returns the extension of output files, without the dot.
    fn extension(&self) -> &str {
        "txt"
    }

    /// Returns the layout of an output directory. [`Arrange`](crate::connectors::Arrange) sets it for any format.
    fn layout(&self) -> Result<FileLayout, String> {
        Ok(FileLayout::default())
    }
}

/// The result of decoding a batch of records.
#[derive(Debug)]
#[doc(alias = "DecodedBatch")]
pub struct Decoded<T> {
    /// The decoded records, in input order.
    pub records: Vec<T>,
    /// The records that could not be decoded. The first one fails the job, unless the job reads its dead letters.
    pub bad_records: Vec<BadRecord>,
}

impl<T> Default for Decoded<T> {
    fn default() -> Self {
        Self { records: Vec::new(), bad_records: Vec::new() }
    }
}

impl<T> Decoded<T> {
    /// Adds the `result` of decoding the bytes `raw`. `format_position` is called only if `result` is an error.
    #[inline]
    pub fn add(&mut self, result: Result<T, String>, raw: &[u8], format_position: impl FnOnce() -> String) {
        match result {
            Ok(record) => self.records.push(record),
            Err(message) => self.bad_records.push(BadRecord::new(raw, format_position(), message)),
        }
    }
}
