//! The sink writer for standard output.

use std::io::{self, Write};
use std::sync::{Arc, Mutex, PoisonError};

use super::rows;
use crate::error::{Error, ErrorKind, Result};
use crate::io::{Encode, SinkWriter, Staging};

/// The header that a sink printed last, shared by the sink's writers so that each header is printed once.
pub(super) type PrintedHeader = Arc<Mutex<Vec<u8>>>;

/// Prints records immediately, without waiting for a checkpoint. Lines of different workers do not interleave.
pub(super) struct StdoutWriter<F> {
    format: Arc<F>,
    printed_header: PrintedHeader,
    /// The header of the records in `lines`.
    header: Vec<u8>,
    lines: Vec<u8>,
}

impl<F> StdoutWriter<F> {
    pub fn new(format: Arc<F>, printed_header: PrintedHeader) -> Self {
        Self { format, printed_header, header: Vec::new(), lines: Vec::new() }
    }

    /// Prints `lines`, preceded by `header` if that differs from the header printed last.
    fn print_lines(&self) -> io::Result<()> {
        let mut stdout = io::stdout().lock();
        let mut printed_header = self.printed_header.lock().unwrap_or_else(PoisonError::into_inner);
        if *printed_header != self.header {
            stdout.write_all(&self.header)?;
            printed_header.clone_from(&self.header);
        }
        stdout.write_all(&self.lines)?;
        stdout.flush()
    }
}

impl<T, F: Encode<T>> SinkWriter<T> for StdoutWriter<F> {
    fn write(&mut self, mut records: &[T], _timestamps: &[i64], _staging: &mut Staging) -> Result<()> {
        while !records.is_empty() {
            let record_count = rows::count_records_with_same_header(&*self.format, records, &mut self.header)?;
            let (same_header_records, rest) = records.split_at(record_count);
            self.lines.clear();
            rows::encode_records(&*self.format, same_header_records, &mut self.lines)?;
            self.print_lines().map_err(to_write_error)?;
            records = rest;
        }
        Ok(())
    }
}

fn to_write_error(error: io::Error) -> Error {
    match error.kind() {
        // An input error is not retried, which is right because a restart cannot reopen the pipe.
        io::ErrorKind::BrokenPipe => Error::input(
            "standard output was closed by the program that read it; the next run resumes from the latest checkpoint",
        )
        .with_source(error),
        _ => Error::from_source(ErrorKind::Io, error).context("cannot write to standard output"),
    }
}
