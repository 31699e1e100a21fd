//! Fuzz tests for input formats, input files and message frames.

use std::collections::BTreeMap;
use std::fmt::Debug;
use std::io::Write;
use std::sync::Arc;

use checkpoint_core::{Input, JobSettings, StorageLocation};
use serde::Deserialize;

use super::runner::{check_checksummed_parser, check_parser};
use crate::connectors::{Csv, InputPosition, InputSource, Json, Lines};
use crate::error::Result;
use crate::io::{
    BadRecord, Block, ConnectorContext, Decode, Decoded, Message, Outgoing, Source, SourceOutput, SourceReader, Supply,
    count_lines, frame,
};

const CSV_SAMPLES: [&str; 3] = [
    "id,city,price,paid\n1,\"Rome, \"\"IT\"\"\",12.5,true\n\n2, Zürich ,,no\r\n3,\"two\nlines\",1e3,1",
    "sep=;\r\nPaid;ID;\"City\";price;\r\nyes;7;订单;;\r\n\"\";\"\"\r\n",
    "id\tcity\tprice\tpaid\r4.0\t\t0\tFALSE\r",
];
const LINES_SAMPLE: &str = "one\r\n\ntwo\rdrei 订单\nlast";

#[derive(Debug, Deserialize)]
#[expect(dead_code, reason = "the tests compare its `Debug` output")]
struct Order {
    id: u32,
    city: String,
    price: Option<f64>,
    paid: bool,
}

/// Decodes `file` as if it arrived `read_size` bytes at a time, in the blocks that the framing of `format` finds.
fn decode_in_blocks<T>(format: &impl Decode<T>, file: &[u8], read_size: usize) -> Result<Decoded<T>, String> {
    let framing = format.framing();
    let (header, mut rest) = file.split_at(framing.header_length(file).unwrap_or(file.len()));
    let mut decoded = Decoded::default();
    let mut line = count_lines(header) + 1;
    let mut buffered_length = read_size;
    loop {
        let block_length = if buffered_length < rest.len() {
            framing.whole_records(header, &rest[..buffered_length])
        } else {
            rest.len()
        };
        let bytes = rest.split_off(..block_length).unwrap();
        let block = Block { line, header: header.into(), bytes: bytes.into(), ..Block::default() };
        format.decode_block(&block, &mut decoded)?;
        if rest.is_empty() {
            return Ok(decoded);
        }
        line += count_lines(bytes);
        buffered_length = if block_length == 0 { 2 * buffered_length } else { read_size };
    }
}

/// Returns whether every record of `file` is valid, and asserts that the block boundaries do not affect the result.
fn check_decoding<T: Debug>(format: &impl Decode<T>, file: &[u8]) -> bool {
    // Decoding the bytes as a single message may fail, but must not panic.
    let _ = format.decode(file);
    let from_one_block = decode_in_blocks(format, file, usize::MAX);
    let from_many_blocks = decode_in_blocks(format, file, 1 + file.len() / 7);
    assert_eq!(format!("{from_one_block:?}"), format!("{from_many_blocks:?}"));
    from_one_block.is_ok_and(|decoded| decoded.bad_records.is_empty())
}

#[test]
fn decodes_mutated_csv_by_column_name() {
    check_parser(&CSV_SAMPLES, |file| {
        check_decoding::<Order>(&Csv, file) & check_decoding::<BTreeMap<String, serde_json::Value>>(&Csv, file)
    });
}

#[test]
fn decodes_mutated_csv_by_column_index() {
    let samples = ["a,1,x,y\n\"b\nc\" ,,\"\"\"\"\r\n"];
    check_parser(&samples, |file| check_decoding::<(String, Option<i8>, Vec<char>)>(&Csv, file));
}

#[test]
fn decodes_mutated_lines() {
    check_parser(&[LINES_SAMPLE], |file| check_decoding(&Lines, file));
}

#[test]
fn decodes_mutated_json_lines() {
    let samples = ["{\"id\":1,\"city\":\"R\\u00f6m\\n\",\"price\":-1.5e3,\"paid\":true,\"x\":[[{\"a\":null}]]}\r\n \n"];
    check_parser(&samples, |file| {
        check_decoding::<Order>(&Json, file) & check_decoding::<serde_json::Value>(&Json, file)
    });
}

#[test]
fn decodes_mutated_dead_letters() {
    check_parser(&[r#"{"raw":"a\\\\b\\xE9é","position":"a, line 1","cause":"x"}"#], |file| {
        check_decoding::<BadRecord>(&Json, file)
    });
}

#[test]
fn reads_mutated_message_frames() {
    let mut message = Outgoing::default();
    let mut sample = Vec::new();
    frame::write_message(&message.as_message(), &mut sample);
    message.key().push(b'k');
    message.add_header("name", Some(b"value"));
    message.timestamp = Some(5);
    message.payload = vec![7; 255];
    frame::write_message(&message.as_message(), &mut sample);
    check_parser(&[sample], |mut rest| {
        while let Some(Message { headers, .. }) = frame::read_message(&mut rest) {
            // Headers are parsed lazily.
            for _header in headers {}
            if rest.is_empty() {
                return true;
            }
        }
        false
    });
}

/// An input file in a temporary directory.
struct InputFileFixture {
    directory: tempfile::TempDir,
    context: ConnectorContext,
}

impl InputFileFixture {
    fn new() -> Self {
        let directory = tempfile::tempdir().unwrap();
        let settings = JobSettings::for_test("job", directory.path().join("checkpoints"));
        Self { directory, context: ConnectorContext::new(Arc::new(settings), "lines") }
    }

    fn write_content(&self, bytes: &[u8]) -> &Self {
        std::fs::write(self.directory.path().join("in"), bytes).unwrap();
        self
    }

    /// Reads the file from `positions` to its end. Returns the decoded records and the final positions.
    fn read_to_end<T>(
        &self,
        format: impl Decode<T>,
        positions: Vec<InputPosition>,
    ) -> Result<(Decoded<T>, Vec<InputPosition>)> {
        let input = Input::Files(StorageLocation::Local(self.directory.path().join("in")));
        let format = Arc::new(format);
        let mut reader = InputSource::new(&input, Arc::clone(&format)).open(&self.context, positions)?;
        let mut output = SourceOutput::default();
        while reader.read(&mut output)? != Supply::Ended {}
        let mut decoded = Decoded::default();
        for raw_batch in output.take_records() {
            raw_batch.decode(&*format, &mut decoded)?;
        }
        Ok((decoded, reader.positions()?))
    }
}

#[test]
fn reads_mutated_csv_files() {
    let file = InputFileFixture::new();
    let samples = CSV_SAMPLES.map(|orders| format!("\u{feff}{orders}"));
    check_parser(&samples, |bytes| {
        file.write_content(bytes)
            .read_to_end::<Order>(Csv, Vec::new())
            .is_ok_and(|(decoded, _)| decoded.bad_records.is_empty())
    });
}

#[test]
fn detects_corrupt_compressed_files() {
    let mut gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    let mut zstd = zstd::Encoder::new(Vec::new(), 1).unwrap();
    zstd.include_checksum(true).unwrap();
    for writer in [&mut gzip as &mut dyn Write, &mut zstd] {
        writer.write_all(format!("{LINES_SAMPLE}\n").repeat(3).as_bytes()).unwrap();
    }
    let file = InputFileFixture::new();
    let samples = [gzip.finish().unwrap(), zstd.finish().unwrap()];
    check_checksummed_parser(&samples, |bytes| {
        let (decoded, _) = file.write_content(bytes).read_to_end(Lines, Vec::new()).ok()?;
        // A file with another magic number is read as uncompressed. A complete stream (15 lines) that is repeated is
        // valid, so repetitions are removed.
        let is_compressed = samples.iter().any(|sample| bytes.starts_with(&sample[..4]));
        let mut streams: Vec<_> = decoded.records.chunks(15).map(<[_]>::to_vec).collect();
        streams.dedup();
        is_compressed.then_some((streams, decoded.bad_records))
    });
}

#[test]
fn resumes_from_mutated_file_positions() {
    let file = InputFileFixture::new();
    let (_, position) = file.write_content(b"one\r").read_to_end(Lines, Vec::new()).unwrap();
    file.write_content(LINES_SAMPLE.as_bytes());
    let mut sample = serde_json::to_value(position).unwrap();
    // A fixed modification time makes the cases reproducible.
    sample[0]["files"]["files"][0]["stamp"] = serde_json::json!({ "size": 4, "modified": 1 });
    check_parser(&[sample.to_string()], |bytes| {
        serde_json::from_slice(bytes).is_ok_and(|positions| file.read_to_end(Lines, positions).is_ok())
    });
}
