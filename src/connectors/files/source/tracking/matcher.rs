//! Finds the listed file that a position belongs to, by identity, name or content.

use std::collections::HashMap;

use super::content_index::ContentIndex;
use crate::connectors::files::source::decompression::DecompressingReader;
use crate::connectors::files::source::position::{FileMetadata, FilePosition, PrefixChecksum};
use crate::connectors::files::source::rotation_names::{is_rotated_name, strip_compression_extension};
use crate::error::{ErrorKind, Result};
use crate::store::{ObjectMeta, Store};

/// When a file grows, a consumed prefix up to this size is verified completely. For a longer prefix, only the
/// fingerprint and the last block are verified.
const MAX_FULL_VERIFICATION_BYTES: u64 = 1 << 20;

/// Assigns listed files to positions. Each file can be claimed by one position, and is identified by its index in the
/// listing.
pub(super) struct FileMatcher<'a> {
    store: &'a dyn Store,
    listing: &'a [ObjectMeta],
    indexes_by_name: HashMap<&'a str, usize>,
    indexes_by_identity: HashMap<&'a str, usize>,
    is_claimed: Vec<bool>,
}

impl<'a> FileMatcher<'a> {
    pub fn new(store: &'a dyn Store, listing: &'a [ObjectMeta]) -> Self {
        let indexes_by_name = listing.iter().enumerate().map(|(index, file)| (file.name.as_str(), index)).collect();
        let indexes_by_identity =
            listing.iter().enumerate().filter_map(|(index, file)| Some((file.identity.as_deref()?, index))).collect();
        Self { store, listing, indexes_by_name, indexes_by_identity, is_claimed: vec![false; listing.len()] }
    }

    /// Returns the file that now has the name of `position`, unless it is claimed.
    pub fn find_unclaimed_by_name(&self, position: &FilePosition) -> Option<&'a ObjectMeta> {
        let index = *self.indexes_by_name.get(position.name.as_str())?;
        (!self.is_claimed[index]).then(|| &self.listing[index])
    }

    fn find_index_by_identity(&self, position: &FilePosition) -> Option<usize> {
        self.indexes_by_identity.get(position.metadata.identity.as_deref()?).copied()
    }

    /// Claims the file that has the identity of `position`, under any name, if it still starts with the consumed
    /// prefix.
    pub fn claim_by_identity(&mut self, position: &FilePosition) -> Result<Option<usize>> {
        let Some(index) = self.find_index_by_identity(position) else { return Ok(None) };
        self.claim_if_prefix_matches(position, index)
    }

    /// Claims a file that has replaced the file of `position` under the same name, as when an editor saves it, if it
    /// starts with the consumed prefix.
    pub fn claim_by_name(&mut self, position: &FilePosition) -> Result<Option<usize>> {
        let Some(&index) = self.indexes_by_name.get(position.name.as_str()) else { return Ok(None) };
        let identity = &position.metadata.identity;
        if identity.is_some() && self.listing[index].identity == *identity {
            // `claim_by_identity` has already tested this file.
            return Ok(None);
        }
        self.claim_if_prefix_matches(position, index)
    }

    /// Claims the copy that a copy-and-truncate rotation made, if the copy is shorter than the consumed prefix. That
    /// happens when the reader consumed lines that were appended between the copy and the truncation. Returns the index
    /// of the copy and the checksum of its entire content.
    pub fn claim_shorter_copy(&mut self, position: &FilePosition) -> Result<Option<(usize, PrefixChecksum)>> {
        let original_index = self.find_index_by_identity(position);
        let is_truncated = original_index.is_some_and(|index| self.listing[index].size < position.consumed.length);
        if !is_truncated {
            return Ok(None);
        }
        for (index, file) in self.listing.iter().enumerate() {
            if self.is_claimed[index] || !is_rotated_name(&file.name, &position.name) {
                continue;
            }
            let (mut reader, first_bytes) = DecompressingReader::open_with_first_bytes(self.store, &file.name)?;
            let mut checksum = PrefixChecksum::default();
            checksum.update(&first_bytes);
            if position.matches_fingerprint(&first_bytes) && !reader.hash_to(position.consumed.length, &mut checksum)? {
                self.is_claimed[index] = true;
                return Ok(Some((index, checksum)));
            }
        }
        Ok(None)
    }

    /// For each of `positions` whose entry in `matches` is `None`, claims a file with another name that starts with the
    /// consumed prefix. Only files for which `is_eligible` returns `true` are read, each at most once.
    pub fn claim_by_content(
        &mut self,
        positions: &[&FilePosition],
        matches: &mut [Option<usize>],
        is_eligible: impl Fn(&ObjectMeta) -> bool,
    ) -> Result<()> {
        let mut unmatched = ContentIndex::default();
        for (position_index, position) in positions.iter().enumerate() {
            if matches[position_index].is_some() || !position.is_started() {
                continue;
            }
            // If files have identities, a new file with the content of a deleted one is a different file. The
            // exceptions are a rotation, which leaves another file under the old name, and compression.
            let accepts_any_name =
                position.metadata.identity.is_none() || self.find_unclaimed_by_name(position).is_some();
            if accepts_any_name || !position.is_compressed {
                unmatched.insert(position_index, position, accepts_any_name);
            }
        }
        for (index, file) in self.listing.iter().enumerate() {
            let may_match = unmatched.accepts_any_name() || strip_compression_extension(&file.name).is_some();
            if self.is_claimed[index] || unmatched.is_empty() || !may_match || !is_eligible(file) {
                continue;
            }
            let is_rotation_of = |position_index: usize| is_rotated_name(&file.name, &positions[position_index].name);
            let result = DecompressingReader::open_with_first_bytes(self.store, &file.name)
                .and_then(|(reader, first_bytes)| unmatched.remove_longest_match(reader, &first_bytes, is_rotation_of));
            match result {
                Ok(Some(position_index)) => {
                    matches[position_index] = Some(index);
                    self.is_claimed[index] = true;
                }
                Ok(None) => {}
                // A corrupt file is reported later, when it is read as input.
                Err(error) if error.kind() == ErrorKind::Input => {}
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }

    fn claim_if_prefix_matches(&mut self, position: &FilePosition, index: usize) -> Result<Option<usize>> {
        if self.is_claimed[index] {
            return Ok(None);
        }
        let file = &self.listing[index];
        let is_match = !position.is_started()
            || position.metadata == FileMetadata::from(file)
            || self.verify_consumed_prefix(position, file)?;
        self.is_claimed[index] = is_match;
        Ok(is_match.then_some(index))
    }

    /// Reads `file` and returns whether it starts with the consumed prefix of `position`.
    fn verify_consumed_prefix(&self, position: &FilePosition, file: &ObjectMeta) -> Result<bool> {
        let (mut reader, first_bytes) = DecompressingReader::open_with_first_bytes(self.store, &file.name)?;
        if !position.matches_fingerprint(&first_bytes) {
            return Ok(false);
        }
        let has_grown = file.identity == position.metadata.identity && file.size > position.metadata.size_bytes;
        let mut checksum = PrefixChecksum::default();
        if has_grown
            && let Some(before_last_block) = position.consumed_before_last_block
            && before_last_block.length > MAX_FULL_VERIFICATION_BYTES
            && reader.skip_to(self.store, &file.name, before_last_block.length)?
        {
            checksum = before_last_block;
        } else {
            checksum.update(&first_bytes[..position.fingerprint_length()]);
        }
        Ok(reader.hash_to(position.consumed.length, &mut checksum)? && checksum == position.consumed)
    }
}
