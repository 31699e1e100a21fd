//! Maintains one split for each file of an input, by applying each new listing.

use std::collections::HashSet;

use super::debouncer::RotationDebouncer;
use super::missed_rotation::MissedRotation;
use super::reconciliation::{Reconciliation, reconcile_positions};
use super::rename_detection::mark_moved_files;
use crate::connectors::files::source::lister::FileLister;
use crate::connectors::files::source::position::{FileMetadata, FilePosition, FileSourcePosition};
use crate::connectors::files::source::split::FileSplit;
use crate::error::{ErrorKind, Result};
use crate::io::SplitId;
use crate::store::ObjectMeta;

/// The maximum number of removed files whose positions are retained.
const MAX_REMOVED_FILE_COUNT: usize = 10_000;
/// A listing is not atomic, so it can be inconsistent if files are renamed concurrently. It is taken up to this many
/// times before an inconsistency is reported as an error.
const MAX_LISTING_ATTEMPT_COUNT: usize = 3;

/// Discovers the files of an input and holds their splits.
pub struct FileEnumerator {
    pub lister: FileLister,
    /// One split for each tracked file, in the order of the latest listing.
    pub splits: Vec<FileSplit>,
    /// The positions of files that are no longer listed but may reappear, oldest first.
    removed_positions: Vec<FilePosition>,
    /// Present only for a directory with `--follow`, because a bounded run cannot wait for a rotation to finish.
    debouncer: Option<RotationDebouncer>,
    last_split_id: SplitId,
}

impl FileEnumerator {
    pub fn new(lister: FileLister, saved_position: FileSourcePosition, follow: bool) -> Self {
        let FileSourcePosition { root, files, removed_files: mut removed_positions } = saved_position;
        // The grace period for a file that is deleted and recreated does not carry over a restart.
        for position in &mut removed_positions {
            position.removed_at_millis = position.removed_at_millis.map(|_| 0);
        }
        let debouncer = (follow && lister.single_file_name.is_none()).then(RotationDebouncer::default);
        let mut enumerator = Self { lister, splits: Vec::new(), removed_positions, debouncer, last_split_id: 0 };
        if root == enumerator.lister.root {
            enumerator.splits = files.into_iter().map(|position| enumerator.create_split(position)).collect();
        } else {
            // The input has changed. Its files may have the same names and other content, which is not a conflict.
            enumerator.removed_positions.extend(files.into_iter().filter(FilePosition::is_started));
        }
        enumerator
    }

    /// Returns the state to store in a checkpoint.
    pub fn snapshot_position(&self) -> FileSourcePosition {
        FileSourcePosition {
            root: self.lister.root.clone(),
            files: self.splits.iter().map(|split| split.position.clone()).collect(),
            removed_files: self.removed_positions.clone(),
        }
    }

    /// Lists the input and updates `splits`. Returns the splits whose files are no longer listed.
    pub fn refresh_splits(&mut self) -> Result<Vec<FileSplit>> {
        let listing = self.lister.list_files(self.splits.iter().map(|split| split.position.name.as_str()))?;
        let is_unchanged = |(split, file): (&FileSplit, &ObjectMeta)| {
            split.position.name == file.name && split.position.metadata == FileMetadata::from(file)
        };
        if listing.len() == self.splits.len() && self.splits.iter().zip(&listing).all(is_unchanged) {
            return Ok(Vec::new());
        }
        let reconciliation = self.reconcile_with_retries(listing)?;
        Ok(self.apply_reconciliation(&reconciliation))
    }

    /// Reconciles the positions with `listing`, and lists again if the result may be due to a concurrent rename.
    fn reconcile_with_retries(&mut self, mut listing: Vec<ObjectMeta>) -> Result<Reconciliation> {
        let positions: Vec<&FilePosition> = self.splits.iter().map(|split| &split.position).collect();
        let mut attempt = 1;
        loop {
            let is_last_attempt = attempt == MAX_LISTING_ATTEMPT_COUNT;
            let store = &*self.lister.store;
            let single_file_name = self.lister.single_file_name.as_deref();
            match reconcile_positions(store, single_file_name, listing, &positions, &self.removed_positions) {
                Ok(Reconciliation { conflict: Some(error), .. }) if is_last_attempt => return Err(error),
                Ok(Reconciliation { conflict: Some(_), .. }) => {}
                Ok(reconciliation) if attempt == 1 && self.needs_second_listing(&reconciliation) => {}
                Ok(reconciliation) => return Ok(reconciliation),
                Err(error) if error.kind() == ErrorKind::NotFound && !is_last_attempt => {}
                Err(error) => return Err(error),
            }
            listing = self.lister.list_files_with_siblings()?;
            attempt += 1;
        }
    }

    /// Returns whether a file may have been renamed to a name that the first listing does not include.
    fn needs_second_listing(&self, reconciliation: &Reconciliation) -> bool {
        let single_file_name = self.lister.single_file_name.as_deref();
        reconciliation.matches.contains(&None)
            || single_file_name.is_some_and(|name| MissedRotation::detect(name, &self.splits, reconciliation).is_some())
    }

    /// Rebuilds `splits` in the order of the listing. Returns the splits that have no matching file.
    fn apply_reconciliation(&mut self, reconciliation: &Reconciliation) -> Vec<FileSplit> {
        let Reconciliation { listing, matches, removed_matches, shortened_prefixes, backups, .. } = reconciliation;
        let new_files = self.find_new_files(reconciliation);
        let names_to_add = self.select_names_to_add(new_files.clone(), reconciliation);
        let mut move_candidates = new_files;
        let mut splits_by_listing_index: Vec<Option<FileSplit>> = listing.iter().map(|_| None).collect();
        let mut removed_splits = Vec::new();

        for (position, &matched_index) in std::mem::take(&mut self.removed_positions).into_iter().zip(removed_matches) {
            match matched_index {
                Some(index) => splits_by_listing_index[index] = Some(self.create_split(position)),
                None => self.removed_positions.push(position),
            }
        }

        for (position_index, mut split) in std::mem::take(&mut self.splits).into_iter().enumerate() {
            if let Some(&backup_index) = backups.get(&position_index) {
                let metadata = FileMetadata::from(&listing[backup_index]);
                let backup_position = FilePosition { metadata, is_complete: true, ..split.position.clone() };
                splits_by_listing_index[backup_index] = Some(self.create_split(backup_position));
            }
            if let Some(&prefix) = shortened_prefixes.get(&position_index) {
                split.position.consumed = prefix;
                split.position.consumed_before_last_block = None;
            }
            let Some(index) = matches[position_index] else {
                removed_splits.push(split);
                continue;
            };
            // A rotation may have moved another unread file to this split's name.
            if !split.position.is_started() && split.position.metadata != FileMetadata::from(&listing[index]) {
                move_candidates.push(&listing[index]);
            }
            splits_by_listing_index[index] = Some(split);
        }

        mark_moved_files(&mut removed_splits, &move_candidates);
        self.retain_removed_positions(&removed_splits);

        for (file, matched_split) in listing.iter().zip(splits_by_listing_index) {
            let mut split = match matched_split {
                Some(split) => split,
                None if names_to_add.contains(file.name.as_str()) => {
                    self.create_split(FilePosition { metadata: FileMetadata::from(file), ..FilePosition::default() })
                }
                None => continue,
            };
            split.update_from_listing(file);
            self.splits.push(split);
        }
        removed_splits
    }

    /// Returns the listed files that belong to the input and match no position.
    fn find_new_files<'a>(&self, reconciliation: &'a Reconciliation) -> Vec<&'a ObjectMeta> {
        let Reconciliation { listing, matches, removed_matches, .. } = reconciliation;
        let matched_indexes: HashSet<usize> = matches.iter().chain(removed_matches).flatten().copied().collect();
        let mut new_files: Vec<&ObjectMeta> =
            (0..listing.len()).filter(|index| !matched_indexes.contains(index)).map(|index| &listing[index]).collect();
        if let Some(input_name) = &self.lister.single_file_name {
            let missed_rotation = MissedRotation::detect(input_name, &self.splits, reconciliation);
            new_files.retain(|file| {
                file.name == *input_name
                    || missed_rotation.as_ref().is_some_and(|rotation| rotation.includes_file(file))
            });
        }
        new_files
    }

    /// Returns the names of the `new_files` that the debouncer does not defer.
    fn select_names_to_add<'a>(
        &mut self,
        mut new_files: Vec<&'a ObjectMeta>,
        reconciliation: &Reconciliation,
    ) -> HashSet<&'a str> {
        if let Some(debouncer) = &mut self.debouncer {
            let started_positions = self
                .splits
                .iter()
                .zip(&reconciliation.matches)
                .filter(|(split, _)| split.position.is_started())
                .filter_map(|(split, &index)| Some((reconciliation.listing[index?].name.as_str(), &split.position)))
                .collect();
            debouncer.defer_possible_copies(&mut new_files, &started_positions, &*self.lister.store);
        }
        new_files.into_iter().map(|file| file.name.as_str()).collect()
    }

    /// Keeps the positions of those `removed_splits` that have a consumed prefix, and evicts the oldest positions.
    fn retain_removed_positions(&mut self, removed_splits: &[FileSplit]) {
        let positions = removed_splits.iter().map(|split| &split.position);
        self.removed_positions.extend(positions.filter(|position| position.is_started()).map(FilePosition::to_removed));
        let excess_count = self.removed_positions.len().saturating_sub(MAX_REMOVED_FILE_COUNT);
        self.removed_positions.drain(..excess_count);
    }

    fn create_split(&mut self, position: FilePosition) -> FileSplit {
        self.last_split_id += 1;
        FileSplit::new(self.last_split_id, FilePosition { removed_at_millis: None, ..position })
    }
}
