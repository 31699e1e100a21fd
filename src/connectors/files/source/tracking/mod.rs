//! Reconciles the positions of a file source with each new listing of its input.
//!
//! Between two listings, a file may grow, or be renamed, rotated, compressed, replaced or deleted. [`reconciliation`]
//! decides which listed file each position now belongs to, without modifying any state. [`FileEnumerator`] applies the
//! result, and creates positions for the new files.

mod content_index;
mod debouncer;
mod enumerator;
mod matcher;
mod missed_rotation;
mod reconciliation;
mod rename_detection;

pub(super) use enumerator::FileEnumerator;
