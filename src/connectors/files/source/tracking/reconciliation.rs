//! The rules that decide which listed file each position belongs to.

use std::collections::{HashMap, HashSet};

use super::matcher::FileMatcher;
use crate::connectors::files::source::position::{FileMetadata, FilePosition, PrefixChecksum};
use crate::connectors::files::source::rotation_names::{is_backup_name, is_rotated_name};
use crate::error::{Error, Result};
use crate::store::{ObjectMeta, Store};

/// The result of [`reconcile_positions`]. A match is an index into `listing`.
pub(super) struct Reconciliation {
    /// The listed files, with one name for each file.
    pub listing: Vec<ObjectMeta>,
    /// The match of each position whose file was in the previous listing.
    pub matches: Vec<Option<usize>>,
    /// The match of each position whose file had already been removed.
    pub removed_matches: Vec<Option<usize>>,
    /// By position index: the new consumed prefix of a position whose match is shorter than the old prefix.
    pub shortened_prefixes: HashMap<usize, PrefixChecksum>,
    /// By position index: the editor backup that the position's previous file has become. A backup is not new input.
    pub backups: HashMap<usize, usize>,
    /// The error for the first file whose consumed prefix was rewritten or truncated.
    pub conflict: Option<Error>,
}

/// Matches `positions` and `removed_positions` with the files in `listing`, from the strongest evidence to the weakest.
/// It reads files from `store`, but modifies nothing. `single_file_name` is set if the input is a single file.
pub(super) fn reconcile_positions(
    store: &dyn Store,
    single_file_name: Option<&str>,
    mut listing: Vec<ObjectMeta>,
    positions: &[&FilePosition],
    removed_positions: &[FilePosition],
) -> Result<Reconciliation> {
    let mut used_names: HashSet<&str> = positions.iter().map(|position| position.name.as_str()).collect();
    deduplicate_links(&mut listing, &used_names);
    let mut matcher = FileMatcher::new(store, &listing);

    // 1. Match by identity. If an editor renamed the file to a backup, the position moves to the edited file.
    let mut matches = Vec::with_capacity(positions.len());
    let mut backups = HashMap::new();
    for (position_index, position) in positions.iter().enumerate() {
        let mut matched_index = matcher.claim_by_identity(position)?;
        if let Some(backup_index) = matched_index
            && is_backup_name(&listing[backup_index].name, &position.name)
            && position.is_started()
            && let Some(edited_index) = matcher.claim_by_name(position)?
        {
            backups.insert(position_index, backup_index);
            matched_index = Some(edited_index);
        }
        matches.push(matched_index);
    }
    let mut removed_matches =
        removed_positions.iter().map(|position| matcher.claim_by_identity(position)).collect::<Result<Vec<_>>>()?;

    // 2. Match by name. An empty prefix matches any file, so the position of an unread file waits for step 5 unless the
    //    file is unchanged.
    for (position, matched_index) in positions.iter().zip(&mut matches) {
        let is_unchanged = |file| FileMetadata::from(file) == position.metadata;
        if matched_index.is_none()
            && (position.is_started() || matcher.find_unclaimed_by_name(position).is_some_and(is_unchanged))
        {
            *matched_index = matcher.claim_by_name(position)?;
        }
    }

    // 3. Match by content. For a single-file input, only siblings with a rotated name are eligible.
    let is_eligible = |file: &ObjectMeta| single_file_name.is_none_or(|name| is_rotated_name(&file.name, name));
    matcher.claim_by_content(positions, &mut matches, is_eligible)?;

    // 4. Match removed files that have reappeared. Only the latest position with each name is considered.
    for (position, matched_index) in removed_positions.iter().zip(&mut removed_matches).rev() {
        if matched_index.is_none()
            && used_names.insert(&position.name)
            && matcher.find_unclaimed_by_name(position).is_some_and(|file| position.may_have_reappeared_as(file))
        {
            *matched_index = matcher.claim_by_name(position)?;
        }
    }

    // 5. Match unread files by name, and truncated files with the copy that a rotation made.
    let mut shortened_prefixes = HashMap::new();
    for (position_index, (position, matched_index)) in positions.iter().zip(&mut matches).enumerate() {
        if matched_index.is_some() {
            continue;
        }
        if !position.is_started() {
            *matched_index = matcher.claim_by_name(position)?;
        } else if let Some((copy_index, copy_checksum)) = matcher.claim_shorter_copy(position)? {
            *matched_index = Some(copy_index);
            shortened_prefixes.insert(position_index, copy_checksum);
        }
    }

    // If a position has no match although a file has its name, the consumed prefix of that file has changed.
    let mut unmatched = positions.iter().zip(&matches).filter(|(_, matched_index)| matched_index.is_none());
    let conflict = unmatched.find_map(|(position, _)| {
        let file = matcher.find_unclaimed_by_name(position)?;
        Some(create_conflict_error(store, position, file))
    });
    Ok(Reconciliation { listing, matches, removed_matches, shortened_prefixes, backups, conflict })
}

/// Keeps one entry for each file that links give several names: one of `tracked_names` if possible, or else the first.
fn deduplicate_links(listing: &mut Vec<ObjectMeta>, tracked_names: &HashSet<&str>) {
    let mut names_by_identity: HashMap<String, String> = HashMap::new();
    let (tracked_files, other_files): (Vec<_>, _) =
        listing.iter().partition(|file| tracked_names.contains(file.name.as_str()));
    for file in tracked_files.into_iter().chain(other_files) {
        if let Some(identity) = &file.identity {
            names_by_identity.entry(identity.clone()).or_insert_with(|| file.name.clone());
        }
    }
    listing.retain(|file| file.identity.as_ref().is_none_or(|identity| names_by_identity[identity] == file.name));
}

fn create_conflict_error(store: &dyn Store, position: &FilePosition, file: &ObjectMeta) -> Error {
    let is_truncated = !position.is_compressed && file.size < position.consumed.length;
    Error::input(format_args!(
        "{} was {} after its first {} bytes (up to line {}) were read; restore those bytes to resume, rename the file \
         to read all of it as a new file, or start over with the `reset` command",
        store.display_url(&position.name),
        if is_truncated { "truncated" } else { "rewritten" },
        position.consumed.length,
        position.line_count.max(1),
    ))
}
