//! Adds sorted entries to a database by ingesting SST files, which is far cheaper than writing single entries.

use std::fs::File;
use std::path::PathBuf;

use rocksdb::{DB, IngestExternalFileOptions, Options, SstFileWriter};

use super::error::convert_error;
use crate::checkpoint::{WorkingDirectory, for_each_block};
use crate::error::Result;

/// Writes entries to an SST file, and ingests the file into a database.
pub struct SstIngester<'a> {
    db: &'a DB,
    options: &'a Options,
    working_directory: &'a WorkingDirectory,
    /// The file that is being written. It is created by the first [`push`](Self::push).
    open_file: Option<(SstFileWriter<'a>, PathBuf)>,
}

impl<'a> SstIngester<'a> {
    pub fn new(db: &'a DB, options: &'a Options, working_directory: &'a WorkingDirectory) -> Self {
        Self { db, options, working_directory, open_file: None }
    }

    /// Adds a value, or a tombstone if `value` is `None`. `storage_key` must be greater than the file's previous key.
    #[inline]
    pub fn push(&mut self, storage_key: &[u8], value: Option<&[u8]>) -> Result<()> {
        let (writer, _) = match &mut self.open_file {
            Some(open_file) => open_file,
            None => {
                let writer = SstFileWriter::create(self.options);
                let path = self.working_directory.allocate_path();
                writer.open(&path).map_err(convert_error)?;
                self.open_file.insert((writer, path))
            }
        };
        let result = match value {
            Some(value) => writer.put(storage_key, value),
            None => writer.delete(storage_key),
        };
        result.map_err(convert_error)
    }

    /// Finishes and ingests the open file, if there is one. A later [`push`](Self::push) starts a new file.
    pub fn ingest_file(&mut self) -> Result<()> {
        let Some((mut writer, path)) = self.open_file.take() else { return Ok(()) };
        writer.finish().map_err(convert_error)?;
        // The writer evicts its file from the page cache. One sequential read reloads it faster than lookups would.
        for_each_block(File::open(&path)?, |_| Ok(()))?;
        let mut options = IngestExternalFileOptions::default();
        options.set_move_files(true);
        self.db.ingest_external_file_opts(&options, vec![path]).map_err(convert_error)
    }
}
