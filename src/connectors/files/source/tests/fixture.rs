//! The fixture and helpers that the tests of the file source share.

use std::cell::Cell;
use std::fs::{self, File};
use std::io::{Read, Write};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant, UNIX_EPOCH};

use checkpoint_core::{JobSettings, StorageLocation};

use crate::Text;
use crate::connectors::files::source::{FileLister, FileSourcePosition, FileSourceReader};
use crate::error::{Error, ErrorKind, Result};
use crate::formats::Lines;
use crate::io::{ConnectorContext, Decode, Decoded, RawBatch, SourceOutput, Supply};
use crate::store::{ObjectMeta, Store};

pub const NO_LINES: [&str; 0] = [];

/// A temporary directory that contains an input, and the source position of the latest checkpoint.
pub struct SourceFixture {
    pub temp_directory: tempfile::TempDir,
    /// The path of the input in `temp_directory`. The empty path is the directory itself.
    pub input_path: &'static str,
    pub follow: bool,
    /// Whether the store reports file identities. If it does not, the reader also treats it as remote.
    pub has_identities: bool,
    pub block_bytes: usize,
    pub saved_position_json: String,
    /// The modification time for the next write, in seconds since the Unix epoch.
    pub next_modified_seconds: Cell<u64>,
    /// The number of times that a file was opened. It is counted only if `has_identities` is `false`.
    pub open_count: Arc<AtomicUsize>,
}

impl SourceFixture {
    pub fn new(input_path: &'static str) -> Self {
        Self {
            temp_directory: tempfile::tempdir().unwrap(),
            input_path,
            follow: false,
            has_identities: true,
            block_bytes: 64,
            saved_position_json: serde_json::to_string(&FileSourcePosition::default()).unwrap(),
            next_modified_seconds: Cell::new(1),
            open_count: Arc::default(),
        }
    }

    pub fn resolve_path(&self, name: &str) -> PathBuf {
        self.temp_directory.path().join(name)
    }

    /// Appends `bytes` to the file `name`, and creates the file if necessary.
    pub fn append_file(&self, name: &str, bytes: impl AsRef<[u8]>) {
        let path = self.resolve_path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        let mut file = File::options().create(true).append(true).open(path).unwrap();
        file.write_all(bytes.as_ref()).unwrap();
        // The file system's clock is too coarse to give consecutive writes different modification times.
        let modified_seconds = self.next_modified_seconds.get();
        self.next_modified_seconds.set(modified_seconds + 1);
        file.set_modified(UNIX_EPOCH + Duration::from_secs(modified_seconds)).unwrap();
    }

    /// Truncates the file `name` and writes `bytes`, which preserves the file's identity.
    pub fn overwrite_file(&self, name: &str, bytes: impl AsRef<[u8]>) {
        File::create(self.resolve_path(name)).unwrap();
        self.append_file(name, bytes);
    }

    /// Writes a new file and renames it to `name`, as an editor does.
    pub fn replace_file(&self, name: &str, bytes: impl AsRef<[u8]>) {
        self.append_file(".saving", bytes);
        self.rename_file(".saving", name);
    }

    pub fn rename_file(&self, old_name: &str, new_name: &str) {
        fs::rename(self.resolve_path(old_name), self.resolve_path(new_name)).unwrap();
    }

    pub fn remove_file(&self, name: &str) {
        fs::remove_file(self.resolve_path(name)).unwrap();
    }

    pub fn read_file(&self, name: &str) -> Vec<u8> {
        fs::read(self.resolve_path(name)).unwrap()
    }

    /// Replaces the file `name` with `<name>.gz` and preserves its modification time, as `gzip` does.
    pub fn compress_file(&self, name: &str) {
        let mut file = File::create(self.resolve_path(&format!("{name}.gz"))).unwrap();
        file.write_all(&compress_gzip(&self.read_file(name))).unwrap();
        file.set_modified(self.resolve_path(name).metadata().unwrap().modified().unwrap()).unwrap();
        self.remove_file(name);
    }

    pub fn create_context(&self) -> ConnectorContext {
        let settings = JobSettings::for_test("job", self.resolve_path("saved"));
        let mut context = ConnectorContext::new(Arc::new(settings), "lines");
        context.follow = self.follow;
        context
    }

    /// Opens a reader for `format` at the position of the latest checkpoint.
    pub fn open_reader_with<T>(&self, format: &impl Decode<T>, context: &ConnectorContext) -> Result<FileSourceReader> {
        let mut lister = FileLister::open(&StorageLocation::Local(self.resolve_path(self.input_path)), context)?;
        if !self.has_identities {
            lister.store = Arc::new(RemoteStoreStub { inner: lister.store, open_count: Arc::clone(&self.open_count) });
        }
        let saved_position = serde_json::from_str(&self.saved_position_json).unwrap();
        let mut reader = FileSourceReader::new(lister, format.framing().into(), context, saved_position);
        reader.block_bytes = self.block_bytes;
        Ok(reader)
    }

    /// Opens a reader for [`Lines`] at the position of the latest checkpoint.
    pub fn open_reader(&self) -> FileSourceReader {
        self.open_reader_with(&Lines, &self.create_context()).unwrap()
    }

    /// Calls `read` once, appends the decoded records to `records`, and checkpoints the position.
    pub fn run_tick<T>(
        &mut self,
        reader: &mut FileSourceReader,
        format: &impl Decode<T>,
        records: &mut Vec<T>,
    ) -> Result<Supply> {
        let mut output = SourceOutput::default();
        let supply = reader.read(&mut output)?;
        let mut decoded = Decoded::default();
        for batch in output.take_records() {
            batch.decode(format, &mut decoded)?;
        }
        if let Some(bad_record) = decoded.bad_records.first() {
            return Err(Error::input(format_args!("{}: {}", bad_record.position, bad_record.cause)));
        }
        records.append(&mut decoded.records);
        self.saved_position_json = serde_json::to_string(&reader.position()).unwrap();
        Ok(supply)
    }

    /// Makes `reader` list the input again, and runs ticks until no more records are available.
    pub fn drain_reader<T>(
        &mut self,
        reader: &mut FileSourceReader,
        format: &impl Decode<T>,
        records: &mut Vec<T>,
    ) -> Result<()> {
        reader.next_scan_time = Some(Instant::now());
        while self.run_tick(reader, format, records)? == Supply::More {}
        Ok(())
    }

    /// Returns the lines that are now available to `reader`.
    pub fn read_available_lines(&mut self, reader: &mut FileSourceReader) -> Vec<Text> {
        let mut lines = Vec::new();
        self.drain_reader(reader, &Lines, &mut lines).unwrap();
        lines
    }

    /// Simulates one run of a job: restores the latest checkpoint, and appends all available records to `records`.
    pub fn run_job_with<T>(&mut self, format: &impl Decode<T>, records: &mut Vec<T>) -> Result<()> {
        let mut reader = self.open_reader_with(format, &self.create_context())?;
        self.drain_reader(&mut reader, format, records)
    }

    /// Simulates one run of a job, and returns the lines that it reads.
    pub fn run_job(&mut self) -> Vec<Text> {
        self.read_available_lines(&mut self.open_reader())
    }

    /// Simulates a run that must fail with an input error. Returns the lines that it read and the error message.
    pub fn run_failing_job(&mut self) -> (Vec<Text>, String) {
        let mut lines = Vec::new();
        let error = self.run_job_with(&Lines, &mut lines).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Input, "{error}");
        (lines, error.to_string())
    }

    /// Asserts that a run fails with an input error whose message contains `expected`.
    #[track_caller]
    pub fn assert_job_fails(&mut self, expected: &str) {
        let (_, message) = self.run_failing_job();
        assert!(message.contains(expected), "expected {expected:?} in: {message}");
    }
}

pub fn compress_gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

/// Returns the line `line <number>` for each of `numbers`.
pub fn generate_lines(numbers: Range<usize>) -> String {
    numbers.map(|number| format!("line {number}\n")).collect()
}

/// Returns the number in a line that [`generate_lines`] produced.
pub fn parse_line_number(line: &Text) -> u32 {
    line.strip_prefix("line ").unwrap().parse().unwrap()
}

/// Removes the batches from `output` and decodes them as lines into `decoded`.
pub fn decode_output(output: &mut SourceOutput<RawBatch>, decoded: &mut Decoded<Text>) {
    for batch in output.take_records() {
        batch.decode(&Lines, decoded).unwrap();
    }
}

/// Reads to the end of the input, and returns the lines sorted by number. Each file is paused after it is read from,
/// and all are resumed when none is left to read. `after_read` is called after each call of `read`.
pub fn read_with_pauses(reader: &mut FileSourceReader, after_read: impl Fn(&FileSourceReader)) -> Vec<Text> {
    let mut output = SourceOutput::default();
    let mut decoded = Decoded::default();
    loop {
        let supply = reader.read(&mut output).unwrap();
        after_read(reader);
        output.paused_splits.extend(output.batches.iter().map(|(split, _)| *split));
        decode_output(&mut output, &mut decoded);
        match supply {
            Supply::More => {}
            Supply::Waiting => output.paused_splits.clear(),
            Supply::Ended => break,
        }
    }
    decoded.records.sort_by_key(parse_line_number);
    decoded.records
}

/// A read-only wrapper that behaves like S3 or HDFS: its files have no identity and no local path.
struct RemoteStoreStub {
    inner: Arc<dyn Store>,
    open_count: Arc<AtomicUsize>,
}

fn reject_write() -> Result<()> {
    unreachable!("a source must not write to its input")
}

impl Store for RemoteStoreStub {
    fn open(&self, name: &str, offset: u64) -> Result<Box<dyn Read + Send>> {
        self.open_count.fetch_add(1, Ordering::SeqCst);
        self.inner.open(name, offset)
    }

    fn head(&self, name: &str) -> Result<Option<ObjectMeta>> {
        Ok(self.inner.head(name)?.map(|file| ObjectMeta { identity: None, ..file }))
    }

    fn list(&self, directory: &str) -> Result<Vec<ObjectMeta>> {
        Ok(self.inner.list(directory)?.into_iter().map(|file| ObjectMeta { identity: None, ..file }).collect())
    }

    fn display_url(&self, name: &str) -> String {
        self.inner.display_url(name)
    }

    fn can_rename(&self) -> bool {
        false
    }

    fn put(&self, _: &str, _: &[u8]) -> Result<()> {
        reject_write()
    }

    fn put_file(&self, _: &str, _: &Path) -> Result<()> {
        reject_write()
    }

    fn put_from(&self, _: &str, _: &mut dyn Read) -> Result<()> {
        reject_write()
    }

    fn delete(&self, _: &[String]) -> Result<()> {
        reject_write()
    }

    fn rename(&self, _: &str, _: &str) -> Result<()> {
        reject_write()
    }

    fn abort_incomplete_uploads(&self, _: &str) -> Result<()> {
        reject_write()
    }
}
