//! Operations on the `/`-separated names of files in a store.

use std::hash::{BuildHasher, RandomState};

use crate::error::{Error, Result};

const TEMPORARY_PREFIX: &str = ".stream-job-";
const TEMPORARY_SUFFIX: &str = ".tmp";

/// Returns the non-empty path components of `name`.
pub(super) fn split_components(name: &str) -> impl Iterator<Item = &str> {
    name.split('/').filter(|component| !component.is_empty())
}

/// Joins `directory` and `name`, either of which may be empty.
pub(super) fn join(directory: &str, name: &str) -> String {
    split_components(directory).chain(split_components(name)).collect::<Vec<_>>().join("/")
}

/// Rejects a `name` that would resolve to a path outside of the store's root.
pub(super) fn validate_name(name: &str) -> Result<()> {
    let is_traversal = |component: &str| component == ".." || (cfg!(windows) && component.contains(['\\', ':']));
    if split_components(name).any(is_traversal) {
        return Err(Error::settings(format_args!("the path {name:?} is outside of the directory")));
    }
    Ok(())
}

/// Returns a random name for an incomplete file. Its leading dot hides it from readers of an output directory.
pub(super) fn generate_temporary_name() -> String {
    format!("{TEMPORARY_PREFIX}{:016x}{TEMPORARY_SUFFIX}", RandomState::new().hash_one(()))
}

/// Returns whether the last component of `name` comes from [`generate_temporary_name`].
pub(super) fn is_temporary(name: &str) -> bool {
    split_components(name)
        .last()
        .is_some_and(|file_name| file_name.starts_with(TEMPORARY_PREFIX) && file_name.ends_with(TEMPORARY_SUFFIX))
}
