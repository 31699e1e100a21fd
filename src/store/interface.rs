//! The trait that every store implements.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::names;
use crate::error::{Context, Error, Result};

/// The metadata of a file in a [`Store`].
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ObjectMeta {
    /// The `/`-separated path relative to the store's root.
    pub name: String,
    /// The length in bytes.
    pub size: u64,
    /// The last modification time.
    pub modified: SystemTime,
    /// An id that survives renames and is never reused, if the store provides one.
    pub identity: Option<String>,
}

/// A directory of files. A name is a `/`-separated path relative to the root, and the empty name is the root itself.
///
/// Every method blocks, has a timeout, and includes the path or URL in its error. A missing file is an error of kind
/// [`NotFound`](crate::ErrorKind::NotFound).
pub trait Store: Send + Sync {
    /// Atomically creates or replaces the file `name`. The file is durable once this returns.
    fn put(&self, name: &str, mut bytes: &[u8]) -> Result<()> {
        self.put_from(name, &mut bytes)
    }

    /// Atomically and durably stores the local file at `path` as `name`. The caller must not modify it afterwards.
    fn put_file(&self, name: &str, path: &Path) -> Result<()> {
        self.put_from(name, &mut File::open(path).context(|| format!("cannot read {}", path.display()))?)
    }

    /// Atomically and durably stores `content` as `name`. If reading `content` fails, nothing is written.
    fn put_from(&self, name: &str, content: &mut dyn Read) -> Result<()>;

    /// Opens the file `name` for reading from `offset` to its end.
    fn open(&self, name: &str, offset: u64) -> Result<Box<dyn Read + Send>>;

    /// Reads the entire file `name`.
    fn get(&self, name: &str) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        self.open(name, 0)?.read_to_end(&mut bytes)?;
        Ok(bytes)
    }

    /// Returns the metadata of the file `name`, or `None` if it does not exist.
    fn head(&self, name: &str) -> Result<Option<ObjectMeta>>;

    /// Lists the files in `directory` recursively, sorted by name. A missing directory is empty.
    fn list(&self, directory: &str) -> Result<Vec<ObjectMeta>>;

    /// Lists the names in `directory` that sort after `start_after`, in any order.
    ///
    /// `directory` must have no subdirectories. Implementations skip the earlier names more cheaply than
    /// [`list`](Self::list) where they can.
    fn list_names_after(&self, directory: &str, start_after: &str) -> Result<Vec<String>> {
        Ok(self.list(directory)?.into_iter().map(|file| file.name).filter(|name| **name > *start_after).collect())
    }

    /// Deletes the files `names`, and the directories that become empty. Missing files are ignored.
    fn delete(&self, names: &[String]) -> Result<()>;

    /// Returns whether this store supports [`rename`](Self::rename).
    fn can_rename(&self) -> bool;

    /// Atomically and durably moves the file `from`, replacing any file at `to`.
    fn rename(&self, from: &str, to: &str) -> Result<()>;

    /// Removes the temporary files and multipart uploads that interrupted writes left in `directory`.
    ///
    /// Listings do not include them. There must be no concurrent write to `directory`.
    fn abort_incomplete_uploads(&self, directory: &str) -> Result<()>;

    /// Returns the path or URL of `name`, in the form that settings accept.
    fn display_url(&self, name: &str) -> String;

    /// Returns the file system path of `name`, if this store is a local directory.
    fn local_path(&self, _name: &str) -> Option<PathBuf> {
        None
    }

    /// Returns the number of requests that this store has sent to a server, including retries.
    fn request_count(&self) -> u64 {
        0
    }

    /// Checks that the store is reachable and can be listed. It writes nothing, and fails within seconds.
    fn check_readable(&self) -> Result<()> {
        self.list("")?;
        Ok(())
    }

    /// Checks that the store is readable, and that a hidden temporary file can be written, read back and deleted.
    fn check_writable(&self) -> Result<()> {
        self.check_readable()?;
        let name = names::generate_temporary_name();
        self.put(&name, name.as_bytes())?;
        let read_result = self.get(&name);
        self.delete(std::slice::from_ref(&name))?;
        if read_result? != name.as_bytes() {
            let url = self.display_url(&name);
            return Err(Error::io(format_args!("the content read from {url} differs from the content written")));
        }
        Ok(())
    }
}
