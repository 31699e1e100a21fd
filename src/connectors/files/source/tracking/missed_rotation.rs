//! Detects that a single-file input may have been rotated into sibling files that have no position yet.
//!
//! If `app.log` is rotated twice between two listings, `app.log.1` contains records that the reader never saw under the
//! name `app.log`. Such a file belongs to the input, unlike other siblings.

use super::reconciliation::Reconciliation;
use crate::connectors::files::source::position::{FileMetadata, get_modified_nanos};
use crate::connectors::files::source::rotation_names::is_rotated_name;
use crate::connectors::files::source::split::FileSplit;
use crate::store::ObjectMeta;

/// Selects the siblings of a single-file input that may be former versions of the input file.
pub(super) struct MissedRotation<'a> {
    input_name: &'a str,
    /// The earliest modification time of such a sibling, in nanoseconds since the Unix epoch.
    min_modified_nanos: u64,
    /// Whether a rotation was observed. If not, `data-2.csv` is more likely an unrelated file than a former `data.csv`.
    is_confirmed: bool,
}

impl<'a> MissedRotation<'a> {
    /// Returns `None` unless the `reconciliation` of `splits` suggests that the file `input_name` was rotated.
    pub fn detect(input_name: &'a str, splits: &[FileSplit], reconciliation: &Reconciliation) -> Option<Self> {
        let detections = splits.iter().zip(&reconciliation.matches).filter_map(|(split, matched_index)| {
            let position = &split.position;
            let matched_file = matched_index.map(|index| &reconciliation.listing[index]);
            let is_input_file = position.name == input_name;
            let was_rotated = is_input_file && matched_file.is_some_and(|file| file.name != position.name);
            // An unread file has no consumed prefix by which to find it after it has changed.
            let is_unread = !position.is_started() && (is_input_file || !position.is_complete);
            let is_untraceable =
                is_unread && matched_file.is_none_or(|file| FileMetadata::from(file) != position.metadata);
            // A former version of the input file is strictly newer than the version that was listed, whereas a rotated
            // file keeps its modification time when it is rotated again.
            let min_modified_nanos = position.metadata.modified_nanos.saturating_add(is_input_file.into());
            let is_confirmed = was_rotated || !is_input_file;
            (was_rotated || is_untraceable).then_some(Self { input_name, min_modified_nanos, is_confirmed })
        });
        detections.reduce(|left, right| Self {
            input_name,
            min_modified_nanos: left.min_modified_nanos.min(right.min_modified_nanos),
            is_confirmed: left.is_confirmed || right.is_confirmed,
        })
    }

    /// Returns whether `sibling` may be a former version of the input file.
    pub fn includes_file(&self, sibling: &ObjectMeta) -> bool {
        let has_numeric_suffix =
            sibling.name.strip_prefix(self.input_name).is_some_and(|suffix| suffix.contains(char::is_numeric));
        (self.is_confirmed || has_numeric_suffix)
            && get_modified_nanos(sibling) >= self.min_modified_nanos
            && is_rotated_name(&sibling.name, self.input_name)
    }
}
