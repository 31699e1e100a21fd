//! A store in a directory of HDFS, accessed through a native client that needs no JVM.

mod connection;
mod errors;
mod write;

use std::collections::BTreeSet;
use std::io::Read;
use std::time::{Duration, UNIX_EPOCH};

use futures::{FutureExt, StreamExt, TryStreamExt, future, stream};
use hdfs_native::client::FileStatus;
use hdfs_native::file::FileReader;

use self::connection::HdfsConnection;
use self::errors::classify_error;
use super::remote::{ByteStream, MAX_CONCURRENT_REQUEST_COUNT, RequestError, RequestResult, ResumingReader};
use super::{ObjectMeta, Store, names};
use crate::error::{Context, Result};

/// A [`Store`] in the HDFS directory `root`.
pub(super) struct HdfsStore {
    connection: HdfsConnection,
    root: String,
}

impl HdfsStore {
    /// Creates a store on the cluster `authority`, which is a name service, a host, or a host and a port.
    pub(super) fn new(authority: &str, root: &str, user: Option<&str>) -> Result<Self> {
        Ok(Self { connection: HdfsConnection::new(authority, user)?, root: root.to_owned() })
    }

    fn to_path(&self, name: &str) -> String {
        format!("/{}", names::join(&self.root, name))
    }

    /// Blocks until `request` completes. An error is prefixed with "cannot", `verb` and the URL of `name`.
    fn run_request<T>(&self, verb: &str, name: &str, request: impl Future<Output = RequestResult<T>>) -> Result<T> {
        self.connection.client.wait_for_request(request).context(|| self.describe_operation(verb, name))
    }

    fn describe_operation(&self, verb: &str, name: &str) -> String {
        format!("cannot {verb} {}", self.display_url(name))
    }

    /// Lists the files in `directory` breadth-first, including temporary files.
    fn list_all_files(&self, directory: &str) -> Result<Vec<ObjectMeta>> {
        let root_path = self.to_path("");
        let mut pending_directories = vec![self.to_path(directory)];
        let mut files = Vec::new();
        while !pending_directories.is_empty() {
            let children = stream::iter(std::mem::take(&mut pending_directories))
                .map(|path| self.connection.list_children(path))
                .buffer_unordered(MAX_CONCURRENT_REQUEST_COUNT)
                .try_concat();
            for child in self.run_request("list", directory, children)? {
                if child.isdir {
                    pending_directories.push(child.path);
                } else if let Some(name) = child.path.strip_prefix(&root_path) {
                    files.push(to_object_meta(name.trim_start_matches('/'), &child));
                }
            }
        }
        Ok(files)
    }

    /// Deletes the files `names`, and then the directories below the root that became empty.
    async fn delete_files(&self, names: &[String]) -> RequestResult<()> {
        stream::iter(names)
            .map(|name| Ok(self.to_path(name)))
            .try_for_each_concurrent(MAX_CONCURRENT_REQUEST_COUNT, |path| self.connection.delete_path(path))
            .await?;
        let directories: BTreeSet<&str> = names.iter().flat_map(|name| ancestor_directories(name)).collect();
        let mut non_empty_directories = BTreeSet::new();
        // In reverse order, each directory comes after its descendants.
        for directory in directories.into_iter().rev() {
            if non_empty_directories.contains(directory) {
                continue;
            }
            match self.connection.delete_path(self.to_path(directory)).await {
                Err(RequestError::Permanent(_) | RequestError::Rejected(_)) => {
                    non_empty_directories.extend(ancestor_directories(directory));
                }
                result => result?,
            }
        }
        Ok(())
    }
}

impl Store for HdfsStore {
    fn put_from(&self, name: &str, content: &mut dyn Read) -> Result<()> {
        names::validate_name(name)
            .and_then(|()| self.connection.write_file(&self.to_path(name), content))
            .context(|| self.describe_operation("write", name))
    }

    fn open(&self, name: &str, offset: u64) -> Result<Box<dyn Read + Send>> {
        let HdfsConnection { hdfs, client, server } = &self.connection;
        let path = self.to_path(name);
        let file = self.run_request("read", name, self.connection.send_with_retries(|| hdfs.read(&path)))?;
        // `file` keeps the block list from the time of opening, so a resumed read sees the same version.
        let server = server.clone();
        let open_stream = move |offset| future::ready(stream_file(&file, offset, server.clone())).boxed();
        Ok(Box::new(ResumingReader::new(client, self.display_url(name), offset, None, Box::new(open_stream))))
    }

    fn head(&self, name: &str) -> Result<Option<ObjectMeta>> {
        let status = self.run_request("read", name, self.connection.get_status(&self.to_path(name)))?;
        Ok(status.filter(|status| !status.isdir).map(|status| to_object_meta(name, &status)))
    }

    fn list(&self, directory: &str) -> Result<Vec<ObjectMeta>> {
        let mut files = self.list_all_files(directory)?;
        files.retain(|file| !names::is_temporary(&file.name));
        files.sort_unstable_by(|left, right| left.name.cmp(&right.name));
        Ok(files)
    }

    fn delete(&self, names: &[String]) -> Result<()> {
        self.run_request("delete files in", "", self.delete_files(names))
    }

    fn can_rename(&self) -> bool {
        true
    }

    fn rename(&self, from: &str, to: &str) -> Result<()> {
        self.connection
            .client
            .wait_for_request(self.connection.move_file(&self.to_path(from), &self.to_path(to)))
            .context(|| format!("cannot move {} to {}", self.display_url(from), self.display_url(to)))
    }

    fn abort_incomplete_uploads(&self, directory: &str) -> Result<()> {
        let names = self.list_all_files(directory)?.into_iter().map(|file| file.name);
        self.delete(&names.filter(|name| names::is_temporary(name)).collect::<Vec<String>>())
    }

    fn display_url(&self, name: &str) -> String {
        format!("{}{}", self.connection.server, self.to_path(name))
    }

    fn request_count(&self) -> u64 {
        self.connection.client.request_count()
    }

    fn check_readable(&self) -> Result<()> {
        self.run_request("list", "", self.connection.list_children(self.to_path("")))?;
        Ok(())
    }
}

/// Streams `file` from `offset` to its end. `server` names the cluster in error messages.
fn stream_file(file: &FileReader, offset: u64, server: String) -> RequestResult<ByteStream> {
    let remaining_bytes = (file.file_length() as u64).saturating_sub(offset);
    if remaining_bytes == 0 {
        return Err(RequestError::OffsetOutOfRange);
    }
    let stream = file.read_range_stream(offset as usize, remaining_bytes as usize);
    Ok(stream.map_err(move |error| classify_error(&server, error)).boxed())
}

fn to_object_meta(name: &str, status: &FileStatus) -> ObjectMeta {
    let modified = UNIX_EPOCH + Duration::from_millis(status.modification_time);
    ObjectMeta { name: name.to_owned(), size: status.length as u64, modified, identity: None }
}

/// Returns the directories that contain `name`, outermost first, excluding the root.
fn ancestor_directories(name: &str) -> impl Iterator<Item = &str> {
    name.match_indices('/').map(|(index, _)| &name[..index]).filter(|directory| !directory.is_empty())
}
