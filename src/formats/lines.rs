//! The line-delimited text format.

use std::fmt::{self, Display, Write};

use super::text::{decode_lines, decode_utf8, format_excerpt};
use crate::Text;
use crate::io::{Block, Decode, Decoded, Encode, Outgoing};

/// UTF-8 text with one record on each line. It reads [`Text`], and writes any type that implements [`Display`].
/// A record may contain a line break only if it is written as a Kafka message.
///
/// ```
/// # use stream_job::prelude::*;
/// fn print_errors(job: &Job, logs: &Input) {
///     job.source("logs", logs, Lines).filter(|line| line.contains("ERROR")).sink("errors", &Output::Stdout, Lines);
/// }
/// ```
#[derive(Debug, Clone, Copy, Default)]
pub struct Lines;

impl Decode<Text> for Lines {
    fn decode(&self, bytes: &[u8]) -> Result<Text, String> {
        decode_utf8(bytes).map(Text::from)
    }

    fn decode_block(&self, block: &Block, output: &mut Decoded<Text>) -> Result<(), String> {
        decode_lines(block, output, |_| false, |line| Ok(Text::from(line)));
        Ok(())
    }
}

impl<T: Display> Encode<T> for Lines {
    fn encode(&self, record: &T, output: &mut Vec<u8>) -> Result<(), String> {
        let start = output.len();
        write_record(record, output)?;
        match memchr::memchr2(b'\n', b'\r', &output[start..]) {
            Some(_) => Err(format_line_break_error(&output[start..])),
            None => Ok(()),
        }
    }

    fn encode_message(&self, record: &T, message: &mut Outgoing) -> Result<(), String> {
        write_record(record, &mut message.payload)
    }
}

#[inline]
fn write_record(record: &impl Display, output: &mut Vec<u8>) -> Result<(), String> {
    write!(VecWriter(output), "{record}").map_err(|_| "the record's `Display` implementation failed".to_owned())
}

#[cold]
fn format_line_break_error(encoded_record: &[u8]) -> String {
    format!(
        "{} has a line break, so `Lines` would write it as several records; use `Json` or `Csv`, or split the record",
        format_excerpt(&String::from_utf8_lossy(encoded_record))
    )
}

/// Implements `fmt::Write` for a byte vector, because `io::Write::write_fmt` panics if a `Display` implementation
/// fails.
struct VecWriter<'a>(&'a mut Vec<u8>);

impl Write for VecWriter<'_> {
    fn write_str(&mut self, string: &str) -> fmt::Result {
        self.0.extend_from_slice(string.as_bytes());
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::formats::{Arrange, Envelope, WithMetadata};

    #[test]
    fn rejects_only_the_line_with_invalid_utf8() {
        let bytes = b"one\r\n\nt\xE9o\nlast".to_vec();
        let block = Block { file: "a.txt".into(), line: 7, bytes, ..Block::default() };
        let mut output = Decoded::default();
        Lines.decode_block(&block, &mut output).unwrap();
        assert_eq!(output.records, ["one", "", "last"]);
        let bad_record = &output.bad_records[0];
        assert_eq!(bad_record.position, "a.txt, line 9");
        assert_eq!(bad_record.raw, b"t\xE9o");
        assert!(bad_record.cause.starts_with("byte 2 (0xE9) is not valid UTF-8"));
    }

    #[test]
    fn accepts_line_breaks_only_in_messages() {
        let format = WithMetadata(Lines).partitioned_by_date();
        let mut output = b"earlier\n".to_vec();
        format.encode(&Envelope::new("one"), &mut output).unwrap();
        for record in ["one\ntwo", "one\rtwo"] {
            let error = format.encode(&Envelope::new(record), &mut output).unwrap_err();
            assert!(error.contains("has a line break") && !error.contains(['\n', '\r']), "{error}");
            let mut message = Outgoing::default();
            format.encode_message(&Envelope::new(record), &mut message).unwrap();
            assert_eq!(message.payload, record.as_bytes());
        }
    }
}
