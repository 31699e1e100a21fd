//! A store in a directory of the local file system.

mod file_system;

use std::fmt;
use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use self::file_system::{ignore_not_found, parent_directory, sync_directory, to_object_meta, walk_directory};
use super::names::{self, generate_temporary_name, is_temporary};
use super::{ObjectMeta, Store};
use crate::error::{Context, Error, ErrorKind, Result};

/// The limit on tries to create a file, whose empty directory a concurrent `delete` may remove each time.
const MAX_CREATE_TRY_COUNT: usize = 100;
const COPY_BUFFER_BYTES: usize = 256 << 10;

/// A [`Store`] in a local directory, which the first write creates.
#[derive(Debug, Clone)]
pub struct LocalStore {
    root: PathBuf,
}

impl LocalStore {
    /// Creates a store in the directory `root`. If `root` is a file, the empty name refers to that file.
    pub fn new(root: impl Into<PathBuf>) -> Self {
        let root = root.into();
        Self { root: if root.as_os_str().is_empty() { ".".into() } else { root } }
    }

    fn to_path(&self, name: &str) -> PathBuf {
        names::split_components(name).fold(self.root.clone(), |path, component| path.join(component))
    }

    fn to_validated_path(&self, name: &str) -> Result<PathBuf> {
        names::validate_name(name).context(|| self.root.display())?;
        Ok(self.to_path(name))
    }

    /// Calls `create_file` to create and sync a file at a temporary path, and then renames that file to `name`.
    fn write_atomically(&self, name: &str, create_file: impl FnOnce(&Path) -> io::Result<()>) -> Result<()> {
        let path = self.to_validated_path(name)?;
        let temporary_path = parent_directory(&path).join(generate_temporary_name());
        let result = create_file(&temporary_path).and_then(|()| fs::rename(&temporary_path, &path));
        // This is also needed after success, because a rename onto a hard link to the same file keeps both names.
        let _ = fs::remove_file(&temporary_path);
        result.and_then(|()| self.sync_ancestors(&path)).context(|| format!("cannot write {}", path.display()))
    }

    fn copy_to_new_file(&self, path: &Path, content: &mut dyn Read) -> io::Result<()> {
        let mut file = self.create_with_parents(path, || File::create_new(path))?;
        io::copy(content, &mut file)?;
        file.sync_all()
    }

    /// Calls `create_file`. Whenever that fails with `NotFound`, this creates the parents of `path` and retries.
    fn create_with_parents<T>(&self, path: &Path, create_file: impl Fn() -> io::Result<T>) -> io::Result<T> {
        for _ in 1..MAX_CREATE_TRY_COUNT {
            match create_file() {
                Err(error) if error.kind() == io::ErrorKind::NotFound => {}
                result => return result,
            }
            match self.create_directory(parent_directory(path)) {
                Err(error) if matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::AlreadyExists) => {}
                result => result?,
            }
        }
        create_file()
    }

    /// Creates `directory` and its parents. It syncs the new entries above the root, which `sync_ancestors` omits.
    fn create_directory(&self, directory: &Path) -> io::Result<()> {
        let is_missing = |path: &&Path| !path.as_os_str().is_empty() && !path.exists();
        let missing_directories: Vec<&Path> = self.root.ancestors().take_while(is_missing).collect();
        fs::create_dir_all(directory)?;
        missing_directories.into_iter().try_for_each(|created| sync_directory(parent_directory(created)))
    }

    /// Syncs every directory from the parent of `path` up to the root, since a concurrent writer may have created one
    /// of them and not synced its parent yet.
    fn sync_ancestors(&self, path: &Path) -> io::Result<()> {
        sync_directory(parent_directory(path))?;
        path.ancestors().skip(2).take_while(|directory| directory.starts_with(&self.root)).try_for_each(sync_directory)
    }

    /// Removes the file at `path`, and the directories below the root that become empty.
    fn remove_file(&self, path: &Path) -> Result<()> {
        ignore_not_found(fs::remove_file(path)).context(|| format!("cannot delete {}", path.display()))?;
        let is_below_root = |directory: &&Path| directory.starts_with(&self.root) && *directory != self.root;
        for directory in path.ancestors().skip(1).take_while(is_below_root) {
            if ignore_not_found(fs::remove_dir(directory)).is_err() {
                break;
            }
        }
        Ok(())
    }

    fn move_file(&self, from: &Path, to: &Path) -> io::Result<()> {
        // A missing source must fail here, or its `NotFound` would cause the target directory to be created.
        fs::symlink_metadata(from)?;
        self.create_with_parents(to, || fs::rename(from, to))?;
        self.sync_ancestors(to)?;
        if from.parent() != to.parent() {
            sync_directory(parent_directory(from))?;
        }
        Ok(())
    }

    /// Lists the files in `directory` recursively, including temporary files.
    fn list_all_files(&self, directory: &str) -> Result<Vec<ObjectMeta>> {
        let mut files = Vec::new();
        walk_directory(&self.to_validated_path(directory)?, &names::join(directory, ""), &mut Vec::new(), &mut files)?;
        Ok(files)
    }
}

impl Store for LocalStore {
    fn put(&self, name: &str, bytes: &[u8]) -> Result<()> {
        self.write_atomically(name, |temporary_path| {
            let mut file = self.create_with_parents(temporary_path, || File::create_new(temporary_path))?;
            file.write_all(bytes)?;
            file.sync_all()
        })
    }

    fn put_file(&self, name: &str, path: &Path) -> Result<()> {
        let mut source = File::open(path).context(|| format!("cannot read {}", path.display()))?;
        self.write_atomically(name, |temporary_path| {
            // A hard link to a symbolic link would dangle, and Windows cannot sync a file that is open for reading.
            let can_link = cfg!(unix) && !path.is_symlink();
            if can_link && self.create_with_parents(temporary_path, || fs::hard_link(path, temporary_path)).is_ok() {
                source.sync_all()
            } else {
                self.copy_to_new_file(temporary_path, &mut source)
            }
        })
    }

    fn put_from(&self, name: &str, content: &mut dyn Read) -> Result<()> {
        let mut content = io::BufReader::with_capacity(COPY_BUFFER_BYTES, content);
        self.write_atomically(name, |temporary_path| self.copy_to_new_file(temporary_path, &mut content))
    }

    fn open(&self, name: &str, offset: u64) -> Result<Box<dyn Read + Send>> {
        let path = self.to_validated_path(name)?;
        let describe_operation = || format!("cannot read {}", path.display());
        if self.head(name)?.is_none() {
            return Err(Error::new(ErrorKind::NotFound, "there is no such file").context(describe_operation()));
        }
        let mut file = File::open(&path).context(describe_operation)?;
        file.seek(SeekFrom::Start(offset)).context(describe_operation)?;
        Ok(Box::new(FileReader { file, path }))
    }

    fn head(&self, name: &str) -> Result<Option<ObjectMeta>> {
        let path = self.to_validated_path(name)?;
        match ignore_not_found(fs::metadata(&path)).context(|| format!("cannot read {}", path.display()))? {
            Some(metadata) if metadata.is_file() => Ok(Some(to_object_meta(name.to_owned(), &metadata))),
            Some(metadata) if !metadata.is_dir() => Err(Error::input(format_args!(
                "{} is a pipe or a device, which cannot be read again after a restart; save its content to a file",
                path.display()
            ))),
            _ => Ok(None),
        }
    }

    fn list(&self, directory: &str) -> Result<Vec<ObjectMeta>> {
        let mut files = self.list_all_files(directory)?;
        files.retain(|file| !is_temporary(&file.name));
        files.sort_unstable_by(|left, right| left.name.cmp(&right.name));
        Ok(files)
    }

    fn list_names_after(&self, directory: &str, start_after: &str) -> Result<Vec<String>> {
        let path = self.to_validated_path(directory)?;
        let entries = ignore_not_found(fs::read_dir(&path).and_then(Iterator::collect::<io::Result<Vec<_>>>))
            .context(|| format!("cannot list {}", path.display()))?
            .unwrap_or_default();
        Ok(entries
            .iter()
            .map(|entry| names::join(directory, &entry.file_name().to_string_lossy()))
            .filter(|name| **name > *start_after && !is_temporary(name))
            .collect())
    }

    fn delete(&self, names: &[String]) -> Result<()> {
        names.iter().try_for_each(|name| self.remove_file(&self.to_validated_path(name)?))
    }

    fn can_rename(&self) -> bool {
        true
    }

    fn rename(&self, from: &str, to: &str) -> Result<()> {
        let from = self.to_validated_path(from)?;
        let to = self.to_validated_path(to)?;
        self.move_file(&from, &to).context(|| format!("cannot move {} to {}", from.display(), to.display()))
    }

    fn abort_incomplete_uploads(&self, directory: &str) -> Result<()> {
        for file in self.list_all_files(directory)? {
            if is_temporary(&file.name) {
                self.remove_file(&self.to_path(&file.name))?;
            }
        }
        Ok(())
    }

    fn display_url(&self, name: &str) -> String {
        self.to_path(name).display().to_string()
    }

    fn local_path(&self, name: &str) -> Option<PathBuf> {
        Some(self.to_path(name))
    }
}

/// Reads a file, and adds its path to read errors.
struct FileReader {
    file: File,
    path: PathBuf,
}

impl Read for FileReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.file
            .read(buffer)
            .map_err(|source| io::Error::new(source.kind(), ReadError { path: self.path.clone(), source }))
    }
}

#[derive(Debug)]
struct ReadError {
    path: PathBuf,
    source: io::Error,
}

impl fmt::Display for ReadError {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}: {}", self.path.display(), self.source)
    }
}

impl std::error::Error for ReadError {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        Some(&self.source)
    }
}
