//! An index of positions by the content that they have consumed. It matches a file against all of them in one pass.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use crate::connectors::files::source::decompression::DecompressingReader;
use crate::connectors::files::source::position::{FilePosition, PrefixChecksum, compute_fingerprint};
use crate::error::Result;

/// The positions that have no matching file yet.
#[derive(Default)]
pub(super) struct ContentIndex {
    /// The lengths of the consumed prefixes, by fingerprint length and then by fingerprint.
    prefix_lengths: BTreeMap<usize, HashMap<u64, BTreeSet<u64>>>,
    /// The positions, by fingerprint and consumed prefix.
    candidates: HashMap<(u64, PrefixChecksum), Vec<Candidate>>,
    candidate_count: usize,
    accepts_any_name: bool,
}

struct Candidate {
    position_index: usize,
    /// Whether a file with any name can match. Otherwise, the file must be compressed and have a rotated name.
    accepts_any_name: bool,
}

impl ContentIndex {
    pub fn is_empty(&self) -> bool {
        self.candidate_count == 0
    }

    /// Returns whether any position was inserted with `accepts_any_name`.
    pub fn accepts_any_name(&self) -> bool {
        self.accepts_any_name
    }

    pub fn insert(&mut self, position_index: usize, position: &FilePosition, accepts_any_name: bool) {
        let lengths_by_fingerprint = self.prefix_lengths.entry(position.fingerprint_length()).or_default();
        lengths_by_fingerprint.entry(position.fingerprint).or_default().insert(position.consumed.length);
        let candidates = self.candidates.entry((position.fingerprint, position.consumed)).or_default();
        candidates.push(Candidate { position_index, accepts_any_name });
        self.candidate_count += 1;
        self.accepts_any_name |= accepts_any_name;
    }

    /// Removes the position that has consumed the longest prefix of a file, and returns its index.
    ///
    /// `reader` must be positioned after the file's `first_bytes`. `is_rotation_of` takes the index of a position, and
    /// returns whether the file's name is a rotated name of that position's file.
    pub fn remove_longest_match(
        &mut self,
        mut reader: DecompressingReader,
        first_bytes: &[u8],
        is_rotation_of: impl Fn(usize) -> bool,
    ) -> Result<Option<usize>> {
        let is_compressed = reader.is_compressed();
        let accepts_file = |candidate: &Candidate| {
            candidate.accepts_any_name || (is_compressed && is_rotation_of(candidate.position_index))
        };
        // Both loops visit the lengths in ascending order, so one checksum is extended incrementally.
        let mut checksum = PrefixChecksum::default();
        let mut longest_match = None;
        for (&fingerprint_length, lengths_by_fingerprint) in self.prefix_lengths.range(..=first_bytes.len()) {
            let fingerprint = compute_fingerprint(&first_bytes[..fingerprint_length]);
            for &prefix_length in lengths_by_fingerprint.get(&fingerprint).into_iter().flatten() {
                checksum.update(first_bytes.get(checksum.length as usize..fingerprint_length).unwrap_or_default());
                if !reader.hash_to(prefix_length, &mut checksum)? {
                    break;
                }
                let key = (fingerprint, checksum);
                if let Some(candidates) = self.candidates.get(&key)
                    && let Some(candidate_index) = candidates.iter().rposition(accepts_file)
                {
                    longest_match = Some((key, candidate_index));
                }
            }
        }
        if let Some((key, candidate_index)) = longest_match
            && let Some(candidates) = self.candidates.get_mut(&key)
        {
            self.candidate_count -= 1;
            return Ok(Some(candidates.swap_remove(candidate_index).position_index));
        }
        Ok(None)
    }
}
