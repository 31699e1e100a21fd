//! Defers new files that may be part of a rotation in progress.
//!
//! A rotation may copy or compress a file before it truncates or deletes the original. Until then, the copy would be
//! treated as a new file, and its records would be read twice.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use crate::connectors::files::source::decompression::DecompressingReader;
use crate::connectors::files::source::position::FilePosition;
use crate::connectors::files::source::rotation_names::derive_original_names;
use crate::store::{ObjectMeta, Store};

/// A deferred file is treated as a new file when its size has not changed for this long.
const STABLE_SIZE_TIMEOUT: Duration = Duration::from_secs(3);
/// A deferred file that keeps growing is treated as a new file after this time, because no copy takes longer.
const MAX_DEFERRAL_TIMEOUT: Duration = Duration::from_secs(600);

/// Tracks the size of each deferred file across listings.
#[derive(Default)]
pub(super) struct RotationDebouncer {
    deferred_files: HashMap<String, DeferredFile>,
}

struct DeferredFile {
    first_listed_time: Instant,
    size_bytes: u64,
    last_resize_time: Instant,
}

impl RotationDebouncer {
    /// Removes from `new_files` each file that may be a copy of one of the `started_positions`, until one of the
    /// timeouts expires. `started_positions` holds the files that have a consumed prefix, by their current name.
    pub fn defer_possible_copies(
        &mut self,
        new_files: &mut Vec<&ObjectMeta>,
        started_positions: &HashMap<&str, &FilePosition>,
        store: &dyn Store,
    ) {
        let mut previously_deferred = std::mem::take(&mut self.deferred_files);
        let now = Instant::now();
        new_files.retain(|file| {
            if !is_possible_copy(file, started_positions, store) {
                return true;
            }
            let mut deferred = previously_deferred.remove(&file.name).unwrap_or(DeferredFile {
                first_listed_time: now,
                size_bytes: file.size,
                last_resize_time: now,
            });
            if deferred.size_bytes != file.size {
                deferred.size_bytes = file.size;
                deferred.last_resize_time = now;
            }
            let has_timed_out = now - deferred.last_resize_time >= STABLE_SIZE_TIMEOUT
                || now - deferred.first_listed_time >= MAX_DEFERRAL_TIMEOUT;
            self.deferred_files.insert(file.name.clone(), deferred);
            has_timed_out
        });
    }
}

/// Returns whether `file` has a rotated name of one of the `started_positions`, and either has its fingerprint or is
/// still too short to compare.
fn is_possible_copy(file: &ObjectMeta, started_positions: &HashMap<&str, &FilePosition>, store: &dyn Store) -> bool {
    derive_original_names(&file.name).iter().filter_map(|name| started_positions.get(name.as_str())).any(|original| {
        DecompressingReader::open_with_first_bytes(store, &file.name).is_ok_and(|(_, first_bytes)| {
            first_bytes.len() < original.fingerprint_length() || original.matches_fingerprint(&first_bytes)
        })
    })
}
