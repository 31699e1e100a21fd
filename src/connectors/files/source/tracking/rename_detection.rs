//! Distinguishes an unread file that was renamed or compressed from one that was deleted.
//!
//! An unread file has no consumed prefix to compare, so only names, sizes and modification times are available. The
//! result decides only whether a data loss is reported: the new file is read from its start in either case.

use std::collections::HashMap;

use crate::connectors::files::source::position::get_modified_nanos;
use crate::connectors::files::source::rotation_names::{
    derive_base_names, derive_original_names, strip_compression_extension,
};
use crate::connectors::files::source::split::FileSplit;
use crate::store::ObjectMeta;

/// The properties of a file that one kind of move preserves.
#[derive(PartialEq, Eq, Hash)]
enum MatchKey {
    /// A rename on a store without identities. The size alone is not enough, because batch files often have equal
    /// sizes.
    Rename { size_bytes: u64, modified_nanos: u64 },
    /// Compression, which appends an extension to the name.
    Compression { uncompressed_name: String },
    /// Log rotation.
    Rotation { base_name: String, modified_seconds: u64 },
}

/// Sets [`FileSplit::may_have_moved`] on each unread file in `removed_splits` that matches one of `new_files`. Each new
/// file matches at most one removed file.
pub(super) fn mark_moved_files(removed_splits: &mut [FileSplit], new_files: &[&ObjectMeta]) {
    if removed_splits.is_empty() {
        return;
    }
    let mut indexes_by_key = HashMap::<MatchKey, Vec<usize>>::new();
    for (index, file) in new_files.iter().enumerate() {
        for key in derive_new_file_keys(file) {
            indexes_by_key.entry(key).or_default().push(index);
        }
    }
    let mut is_claimed = vec![false; new_files.len()];
    for split in removed_splits {
        if split.position.is_started() || !split.position.has_unread_bytes() {
            continue;
        }
        let modified_seconds = truncate_to_seconds(split.position.metadata.modified_nanos);
        let is_not_older = |file| truncate_to_seconds(get_modified_nanos(file)) >= modified_seconds;
        let matched_index = derive_removed_file_keys(split)
            .filter_map(|key| indexes_by_key.get(&key))
            .flatten()
            .find(|&&index| !is_claimed[index] && is_not_older(new_files[index]));
        if let Some(&index) = matched_index {
            is_claimed[index] = true;
            split.may_have_moved = true;
        }
    }
}

fn derive_new_file_keys(file: &ObjectMeta) -> impl Iterator<Item = MatchKey> {
    let modified_nanos = get_modified_nanos(file);
    let modified_seconds = truncate_to_seconds(modified_nanos);
    let rotation_keys = derive_original_names(&file.name)
        .into_iter()
        .map(move |base_name| MatchKey::Rotation { base_name, modified_seconds });
    let compression_key = strip_compression_extension(&file.name)
        .map(|name| MatchKey::Compression { uncompressed_name: name.to_owned() });
    rotation_keys.chain(compression_key).chain([MatchKey::Rename { size_bytes: file.size, modified_nanos }])
}

fn derive_removed_file_keys(split: &FileSplit) -> impl Iterator<Item = MatchKey> {
    let name = &split.position.name;
    let modified_nanos = split.position.metadata.modified_nanos;
    let modified_seconds = truncate_to_seconds(modified_nanos);
    let rotation_keys = derive_base_names(strip_compression_extension(name).unwrap_or(name))
        .map(move |base_name| MatchKey::Rotation { base_name: base_name.to_owned(), modified_seconds });
    let has_identity = split.position.metadata.identity.is_some();
    let rename_key =
        (!has_identity).then_some(MatchKey::Rename { size_bytes: split.listed_size_bytes, modified_nanos });
    rotation_keys.chain([MatchKey::Compression { uncompressed_name: name.clone() }]).chain(rename_key)
}

/// Times are compared in seconds, because a compression tool may drop the fraction of a file's modification time.
fn truncate_to_seconds(nanos: u64) -> u64 {
    nanos / 1_000_000_000
}
