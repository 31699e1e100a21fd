//! A disk model with only the guarantees of POSIX: a file's content is durable after the file is synced, and its
//! directory entry is durable after the parent directory is synced.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::trace::{FileOperation, Syscall};

#[derive(Default)]
pub struct DiskModel {
    /// The entries that the traced calls created. All other paths are assumed to be durable.
    entries: BTreeMap<PathBuf, DirectoryEntry>,
    inodes: Vec<Inode>,
}

struct DirectoryEntry {
    inode_index: usize,
    /// The trace line at which the entry was created, or `None` once the entry is synced.
    unsynced_line: Option<usize>,
}

#[derive(Default)]
struct Inode {
    content: String,
    /// The trace line of the last write, or `None` once that write is synced.
    unsynced_line: Option<usize>,
}

impl DiskModel {
    /// Applies the effect of a system call that has returned.
    pub fn apply_syscall(&mut self, syscall: &Syscall) {
        let unsynced_line = Some(syscall.end_line);
        match &syscall.operation {
            FileOperation::Create(path) if !self.entries.contains_key(path) => {
                self.entries.insert(path.clone(), DirectoryEntry { inode_index: self.inodes.len(), unsynced_line });
                self.inodes.push(Inode::default());
            }
            FileOperation::Create(_) => {}
            FileOperation::Write(path, content) => {
                if let Some(entry) = self.entries.get(path) {
                    let inode = &mut self.inodes[entry.inode_index];
                    inode.content += content;
                    inode.unsynced_line = unsynced_line;
                }
            }
            FileOperation::Sync(path) => {
                let last_write = self.entries.get(path).map(|entry| &mut self.inodes[entry.inode_index].unsynced_line);
                let children = self.entries.iter_mut().filter(|(child, _)| child.parent() == Some(path));
                // A sync does not cover changes that completed after it started.
                for change in children.map(|(_, entry)| &mut entry.unsynced_line).chain(last_write) {
                    change.take_if(|line_index| *line_index < syscall.start_line);
                }
            }
            FileOperation::Link(from, to) | FileOperation::Rename(from, to) => {
                let source_entries: Vec<_> = self
                    .entries
                    .iter()
                    .filter_map(|(path, entry)| Some((path.strip_prefix(from).ok()?.to_owned(), entry.inode_index)))
                    .collect();
                for (relative_path, inode_index) in source_entries {
                    if matches!(syscall.operation, FileOperation::Rename(..)) {
                        self.entries.remove(&from.join(&relative_path));
                    }
                    let path = to.join(relative_path).components().collect();
                    self.entries.insert(path, DirectoryEntry { inode_index, unsynced_line });
                }
            }
            FileOperation::Delete(path) => {
                self.entries.remove(path);
            }
        }
    }

    pub fn get_content(&self, path: &Path) -> &str {
        &self.inodes[self.entries[path].inode_index].content
    }

    /// Lists the files and directories inside `directory`, recursively.
    pub fn list_descendants<'a>(&'a self, directory: &'a Path) -> impl Iterator<Item = &'a PathBuf> {
        self.entries.keys().filter(move |path| path.starts_with(directory) && *path != directory)
    }

    pub fn check_content_synced(&self, path: &Path) -> Result<(), String> {
        match self.entries.get(path) {
            None => Err(format!("{} does not exist", path.display())),
            Some(entry) if self.inodes[entry.inode_index].unsynced_line.is_some() => {
                Err(format!("the content of {} is not synced", path.display()))
            }
            Some(_) => Ok(()),
        }
    }

    /// Checks that `path` would exist with its complete content after a power loss at this moment.
    pub fn check_durable(&self, path: &Path) -> Result<(), String> {
        self.check_content_synced(path)?;
        let is_unsynced = |path: &&Path| self.entries.get(*path).is_some_and(|entry| entry.unsynced_line.is_some());
        match path.ancestors().find(is_unsynced) {
            Some(unsynced_path) => Err(format!("the directory entry {} is not synced", unsynced_path.display())),
            None => Ok(()),
        }
    }
}
