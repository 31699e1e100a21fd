//! Temporary files on the local disk. Recovery never depends on them.

use std::fs::{self, DirEntry, File};
use std::io::{self, BufRead, BufReader, Read, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use super::FileRef;
use crate::error::{Context, Result};
use crate::store::Store;

const DIRECTORY_PREFIX: &str = "stream-job-work-";
const LOCK_FILE_NAME: &str = "lock";
/// A working directory that has no lock file after this time belongs to a process that crashed while creating it.
const LOCK_FILE_TIMEOUT: Duration = Duration::from_secs(60);
const READ_BUFFER_BYTES: usize = 256 << 10;

/// A private temporary directory, which is removed on drop.
///
/// After a crash, the next job that creates a working directory in the same parent removes it.
pub struct WorkingDirectory {
    directory: tempfile::TempDir,
    /// The size of the staged sink output that is not part of a checkpoint yet.
    pub staged_bytes: AtomicU64,
    next_file_number: AtomicU64,
    _lock_file: File,
}

impl WorkingDirectory {
    /// Creates a working directory in `parent`, which defaults to the system's temporary directory.
    pub fn create(parent: Option<&Path>) -> Result<Arc<Self>> {
        let parent = parent.map_or_else(std::env::temp_dir, Path::to_owned);
        Self::create_in(&parent).map(Arc::new).context(|| {
            let parent = parent.display();
            format!("cannot create a working directory in {parent} (set TMPDIR or `rocksdb.dir` to use another)")
        })
    }

    fn create_in(parent: &Path) -> io::Result<Self> {
        fs::create_dir_all(parent)?;
        remove_abandoned_directories(parent);
        let mut builder = tempfile::Builder::new();
        #[cfg(unix)]
        builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
        let directory = builder.prefix(DIRECTORY_PREFIX).tempdir_in(std::path::absolute(parent)?)?;
        // The file is locked before it gets its final name, so that no other process finds it unlocked.
        let temporary_lock_path = directory.path().join("locking");
        let lock_file = File::create(&temporary_lock_path)?;
        lock_file.lock()?;
        fs::rename(temporary_lock_path, directory.path().join(LOCK_FILE_NAME))?;
        Ok(Self {
            directory,
            staged_bytes: AtomicU64::new(0),
            next_file_number: AtomicU64::new(0),
            _lock_file: lock_file,
        })
    }

    /// Returns a unique path in the directory.
    pub fn allocate_path(&self) -> PathBuf {
        self.directory.path().join(self.next_file_number.fetch_add(1, Ordering::Relaxed).to_string())
    }

    /// Returns a writer for a new file, which the first append creates on disk.
    pub fn create_file(self: &Arc<Self>) -> LocalFileWriter {
        LocalFileWriter { file: self.allocate_file(), hasher: crc32fast::Hasher::new() }
    }

    /// Takes ownership of the complete file at `path`, which must be inside this directory, and computes its checksum.
    #[cfg(feature = "rocksdb")]
    pub fn adopt_file(self: &Arc<Self>, path: &Path) -> Result<LocalFile> {
        let mut writer = self.create_file();
        let describe_operation = || format!("cannot read {}", path.display());
        for_each_block(File::open(path).context(describe_operation)?, |block| {
            writer.update_size_and_checksum(block);
            Ok(())
        })?;
        fs::rename(path, &writer.file.path).context(describe_operation)?;
        Ok(writer.finish())
    }

    /// Returns a verified local copy of `file_ref`. The copy is a hard link if `store` is on the same file system.
    pub fn fetch_file(self: &Arc<Self>, store: &dyn Store, file_ref: &FileRef) -> Result<LocalFile> {
        let mut link = self.allocate_file();
        if let Some(original_path) = store.local_path(&file_ref.name)
            && fs::hard_link(original_path, &link.path).is_ok()
        {
            file_ref.verify(store)?;
            link.size = file_ref.size;
            link.checksum = file_ref.checksum;
            return Ok(link);
        }
        let mut writer = self.create_file();
        // This creates the file even if the content is empty.
        writer.append(&[])?;
        for_each_block(file_ref.open(store)?, |block| writer.append(block))?;
        Ok(writer.finish())
    }

    fn allocate_file(self: &Arc<Self>) -> LocalFile {
        LocalFile { path: self.allocate_path(), size: 0, checksum: 0, _directory: Arc::clone(self) }
    }
}

/// Reads `reader` to its end, and passes each block to `handle_block`.
pub fn for_each_block(reader: impl Read, mut handle_block: impl FnMut(&[u8]) -> Result<()>) -> Result<()> {
    let mut reader = BufReader::with_capacity(READ_BUFFER_BYTES, reader);
    loop {
        let block = reader.fill_buf()?;
        let byte_count = block.len();
        if byte_count == 0 {
            return Ok(());
        }
        handle_block(block)?;
        reader.consume(byte_count);
    }
}

/// Removes the working directories of crashed processes. Those of other users cannot be opened, and are skipped.
fn remove_abandoned_directories(parent: &Path) {
    let Ok(entries) = fs::read_dir(parent) else { return };
    for entry in entries.flatten() {
        if entry.file_name().to_string_lossy().starts_with(DIRECTORY_PREFIX)
            && is_abandoned(&entry)
            && let Err(error) = fs::remove_dir_all(entry.path())
        {
            let path = entry.path();
            tracing::debug!(path = %path.display(), %error, "cannot remove {}: {error}", path.display());
        }
    }
}

fn is_abandoned(directory: &DirEntry) -> bool {
    match File::open(directory.path().join(LOCK_FILE_NAME)) {
        Ok(lock_file) => lock_file.try_lock().is_ok(),
        Err(error) if error.kind() == io::ErrorKind::NotFound => {
            let modified_at = directory.metadata().and_then(|metadata| metadata.modified());
            modified_at.is_ok_and(|time| time.elapsed().is_ok_and(|age| age > LOCK_FILE_TIMEOUT))
        }
        Err(_) => false,
    }
}

/// Appends to a working file. It holds no file descriptor between calls, so a sink can have thousands of writers.
pub struct LocalFileWriter {
    file: LocalFile,
    hasher: crc32fast::Hasher,
}

impl LocalFileWriter {
    /// Appends `bytes`. Each call opens the file, so the caller should pass large blocks.
    pub fn append(&mut self, bytes: &[u8]) -> Result<()> {
        // Only the first append may create the file. Recreating a deleted file would silently lose its earlier bytes.
        let open_result = File::options().create(self.file.size == 0).append(true).open(&self.file.path);
        self.update_size_and_checksum(bytes);
        open_result
            .and_then(|mut file| file.write_all(bytes))
            .context(|| format!("cannot write the working file {}", self.file.path.display()))
    }

    fn update_size_and_checksum(&mut self, bytes: &[u8]) {
        self.hasher.update(bytes);
        self.file.size += bytes.len() as u64;
    }

    /// Finalizes the checksum and returns the complete file.
    pub fn finish(mut self) -> LocalFile {
        self.file.checksum = self.hasher.finalize();
        self.file
    }
}

/// A complete working file, which is removed on drop.
pub struct LocalFile {
    path: PathBuf,
    size: u64,
    checksum: u32,
    _directory: Arc<WorkingDirectory>,
}

impl LocalFile {
    /// Returns the absolute path.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Returns the length in bytes.
    pub fn size(&self) -> u64 {
        self.size
    }

    /// Returns the reference to a copy of this file that has the given `name` in the store.
    pub fn to_file_ref(&self, name: String) -> FileRef {
        FileRef { name, size: self.size, checksum: self.checksum }
    }
}

impl Drop for LocalFile {
    fn drop(&mut self) {
        // If this fails, the file is removed together with the working directory.
        let _ = fs::remove_file(&self.path);
    }
}
