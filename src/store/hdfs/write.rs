//! Atomic writes: a file is written under a temporary name, and then renamed.

use std::io::Read;

use hdfs_native::file::FileWriter;
use hdfs_native::{HdfsError, WriteOptions};

use super::connection::HdfsConnection;
use crate::error::Result;
use crate::store::names::generate_temporary_name;
use crate::store::remote::{RequestError, RequestResult, read_part};

/// The default minimum block size of a name node, so a smaller file always fits in one block.
const PART_BYTES: usize = 1 << 20;
/// The limit on tries to create or move a file, whose empty directory a concurrent `delete` may remove each time.
const MAX_CREATE_TRY_COUNT: usize = 100;

impl HdfsConnection {
    /// Atomically and durably writes `content` to `path`.
    pub(super) fn write_file(&self, path: &str, content: &mut dyn Read) -> Result<()> {
        let temporary_path = format!("{}/{}", parent_directory(path), generate_temporary_name());
        let file = self.client.wait_for_request(self.create_file(&temporary_path))?;
        let result = self
            .write_content(file, &temporary_path, content)
            .and_then(|()| self.client.wait_for_request(self.move_file(&temporary_path, path)));
        if result.is_err() {
            // This is not retried, since the server may be down. `abort_incomplete_uploads` removes the file later.
            let _ = self.send_once_blocking(0, self.hdfs.delete(&temporary_path, false));
        }
        result
    }

    async fn create_file(&self, path: &str) -> RequestResult<FileWriter> {
        // Directories that `create_parent` creates inherit their parent's mode, which is world-writable under /tmp.
        let options = WriteOptions::default().overwrite(true).create_parent(false);
        for _ in 0..MAX_CREATE_TRY_COUNT {
            match self.send_with_retries(|| self.hdfs.create(path, &options)).await {
                Err(RequestError::NotFound) => self.create_parent_directory(path).await?,
                result => return result,
            }
        }
        Err(directory_deleted_error())
    }

    async fn create_parent_directory(&self, path: &str) -> RequestResult<()> {
        match self.send_with_retries(|| self.hdfs.mkdirs(parent_directory(path), 0o777, true)).await {
            Err(RequestError::NotFound) => Err(RequestError::permanent("a parent path is a file, not a directory")),
            result => result,
        }
    }

    /// Writes `content` to `file` and closes it.
    ///
    /// Each block is synced before the next one starts, since closing a block leaves it in the data nodes' page cache.
    fn write_content(&self, mut file: FileWriter, path: &str, content: &mut dyn Read) -> Result<()> {
        let mut part = read_part(content, PART_BYTES)?;
        let is_single_part = part.len() < PART_BYTES;
        let block_bytes = if is_single_part {
            u64::MAX
        } else {
            let status = self.client.wait_for_request(self.send_with_retries(|| self.hdfs.get_file_info(path)))?;
            status.blocksize.unwrap_or(u64::MAX)
        };
        let mut remaining_block_bytes = block_bytes;
        while !part.is_empty() {
            let chunk = part.split_to(remaining_block_bytes.min(part.len() as u64) as usize);
            remaining_block_bytes -= chunk.len() as u64;
            self.send_once_blocking(chunk.len(), file.write_bytes(chunk))?;
            if part.is_empty() && !is_single_part {
                part = read_part(content, PART_BYTES)?;
            }
            if remaining_block_bytes == 0 || part.is_empty() {
                self.send_once_blocking(PART_BYTES, sync_file(&mut file))?;
                remaining_block_bytes = block_bytes;
            }
        }
        self.send_once_blocking(0, file.close())
    }

    /// Renames `from` to `to`, replacing any file at `to` and creating its parent directory if needed.
    pub(super) async fn move_file(&self, from: &str, to: &str) -> RequestResult<()> {
        for _ in 0..MAX_CREATE_TRY_COUNT {
            let mut request_count = 0;
            let rename = self.send_with_retries(|| {
                request_count += 1;
                self.hdfs.rename(from, to, true)
            });
            match rename.await {
                Err(RequestError::NotFound) => {}
                result => return result,
            }
            if self.get_status(from).await?.is_none() {
                // An earlier request may have succeeded although its response was lost.
                let was_moved = request_count > 1 && self.get_status(to).await?.is_some();
                return if was_moved { Ok(()) } else { Err(RequestError::NotFound) };
            }
            self.create_parent_directory(to).await?;
        }
        Err(directory_deleted_error())
    }
}

fn parent_directory(path: &str) -> &str {
    path.rsplit_once('/').map_or("", |(parent, _)| parent)
}

fn directory_deleted_error() -> RequestError {
    RequestError::permanent(format!("its directory was concurrently deleted {MAX_CREATE_TRY_COUNT} times in a row"))
}

async fn sync_file(file: &mut FileWriter) -> hdfs_native::Result<()> {
    match file.hsync().await {
        // HDFS does not support `hsync` for erasure-coded files.
        Err(HdfsError::OperationFailed(message)) if message.contains("erasure-coded") => Ok(()),
        result => result,
    }
}
