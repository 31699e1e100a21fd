//! File system operations that tolerate concurrent deletes.

use std::fs::{self, File, Metadata};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::time::UNIX_EPOCH;

use crate::error::{Context, Error, Result};
use crate::store::{ObjectMeta, names};

/// Appends the files in `directory` to `files`, recursively and following symbolic links.
///
/// `directory_name` is the directory's name in the store. `ancestors` holds the canonical paths of the directories on
/// the call stack, which detects cycles of links.
pub(super) fn walk_directory(
    directory: &Path,
    directory_name: &str,
    ancestors: &mut Vec<PathBuf>,
    files: &mut Vec<ObjectMeta>,
) -> Result<()> {
    let describe_operation = || format!("cannot list {}", directory.display());
    let Some(canonical_path) = ignore_not_found(fs::canonicalize(directory)).context(describe_operation)? else {
        return Ok(());
    };
    if ancestors.iter().any(|ancestor| ancestor.starts_with(&canonical_path)) {
        return Ok(());
    }
    let Some(entries) = ignore_not_found(fs::read_dir(directory)).context(describe_operation)? else { return Ok(()) };
    ancestors.push(canonical_path);
    for entry in entries {
        let Some(entry) = ignore_not_found(entry).context(describe_operation)? else { continue };
        let path = entry.path();
        let metadata = ignore_not_found(fs::metadata(&path)).context(|| format!("cannot read {}", path.display()))?;
        let Some(metadata) = metadata else { continue };
        let Ok(file_name) = entry.file_name().into_string() else {
            return Err(Error::input(format_args!("the name of {path:?} is not UTF-8; rename or remove it")));
        };
        if metadata.is_dir() {
            walk_directory(&path, &names::join(directory_name, &file_name), ancestors, files)?;
        } else if metadata.is_file() {
            files.push(to_object_meta(names::join(directory_name, &file_name), &metadata));
        }
    }
    ancestors.pop();
    Ok(())
}

pub(super) fn to_object_meta(name: String, metadata: &Metadata) -> ObjectMeta {
    let modified = metadata.modified().unwrap_or(UNIX_EPOCH);
    ObjectMeta { name, size: metadata.len(), modified, identity: format_file_identity(metadata) }
}

/// Combines the device, inode and creation time. Inodes are reused, so a file without a creation time has no identity.
#[cfg(unix)]
fn format_file_identity(metadata: &Metadata) -> Option<String> {
    use std::os::unix::fs::MetadataExt;
    let created_at = metadata.created().ok()?.duration_since(UNIX_EPOCH).ok().filter(|time| !time.is_zero())?;
    Some(format!("{:x}-{:x}-{:x}", metadata.dev(), metadata.ino(), created_at.as_nanos()))
}

#[cfg(not(unix))]
fn format_file_identity(_: &Metadata) -> Option<String> {
    None
}

/// Returns the parent of `path`, or `.` if `path` has a single component.
pub(super) fn parent_directory(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// Makes the entries of `directory` durable, where the platform supports that.
pub(super) fn sync_directory(directory: &Path) -> io::Result<()> {
    if !cfg!(unix) {
        return Ok(());
    }
    match ignore_not_found(File::open(directory).and_then(|directory| directory.sync_all())) {
        Ok(_) => Ok(()),
        // Some network and container file systems do not support `fsync` on a directory.
        Err(error) if matches!(error.kind(), ErrorKind::InvalidInput | ErrorKind::Unsupported) => Ok(()),
        Err(error) => Err(error),
    }
}

/// Converts an error that means that the path does not exist to `None`.
pub(super) fn ignore_not_found<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => Ok(None),
        result => result.map(Some),
    }
}
