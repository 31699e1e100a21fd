//! The runtime state of one input file.

use std::ops::Range;
use std::time::{Duration, Instant, UNIX_EPOCH};

use super::block_reader::BlockReader;
use super::position::{FileMetadata, FilePosition};
use crate::error::{Error, Result};
use crate::io::{Progress, RawBatch, SourceOutput, SplitId, SplitState};
use crate::store::{ObjectMeta, Store};

/// With `--follow`, a file holds back the watermark until it has been unchanged for this long.
const IDLE_TIMEOUT: Duration = Duration::from_secs(60);
/// The idle timeout of a file that was never observed to grow, from the time at which a newer file appears.
const SUPERSEDED_IDLE_TIMEOUT: Duration = Duration::from_secs(3);

/// One file in the latest listing.
pub(super) struct FileSplit {
    pub id: SplitId,
    pub position: FilePosition,
    /// Whether the file may have unread records.
    pub is_pending: bool,
    /// Whether the job has requested a few records of the file, to learn its event time.
    pub needs_sample: bool,
    /// The reader, while the file is open.
    pub block_reader: Option<Box<BlockReader>>,
    /// The state that was last reported to the job.
    pub reported_state: Option<SplitState>,
    /// The number of consecutive reads that found the file to differ from its listing.
    pub stale_listing_count: u32,
    /// The size in the latest listing. A stale listing invalidates the size in `position`, but not this one.
    pub listed_size_bytes: u64,
    /// Whether the file disappeared unread, and a new file may be its renamed or compressed version.
    pub may_have_moved: bool,
    /// When a listing last showed that the file had grown.
    last_growth_time: Option<Instant>,
    /// Until this time, the modification time alone suggests that the file is still being written.
    pub idle_deadline: Instant,
    /// The range of raw offsets that is included in the progress total and has not been read yet.
    unread_progress_range: Range<u64>,
}

impl FileSplit {
    pub fn new(id: SplitId, position: FilePosition) -> Self {
        Self {
            id,
            is_pending: !position.is_complete,
            needs_sample: false,
            block_reader: None,
            reported_state: None,
            stale_listing_count: 0,
            listed_size_bytes: position.metadata.size_bytes,
            may_have_moved: false,
            last_growth_time: None,
            idle_deadline: compute_idle_deadline(&position.metadata),
            unread_progress_range: 0..0,
            position,
        }
    }

    pub fn is_open(&self) -> bool {
        self.block_reader.is_some()
    }

    /// Returns whether more lines are likely to be appended soon.
    pub fn is_active(&self) -> bool {
        self.last_growth_time.is_some_and(|time| time.elapsed() < IDLE_TIMEOUT)
            || (!self.position.is_compressed && Instant::now() < self.idle_deadline)
    }

    /// Applies [`SUPERSEDED_IDLE_TIMEOUT`] unless this file was modified after a file that has just appeared.
    fn shorten_idle_timeout(&mut self, new_file_modified_nanos: u64) {
        if self.position.metadata.modified_nanos <= new_file_modified_nanos {
            self.idle_deadline = self.idle_deadline.min(Instant::now() + SUPERSEDED_IDLE_TIMEOUT);
        }
    }

    /// Updates the name and metadata from `file`, which must be known to start with the consumed prefix.
    pub fn update_from_listing(&mut self, file: &ObjectMeta) {
        let metadata = FileMetadata::from(file);
        let has_changed = metadata != self.position.metadata;
        let has_same_identity = metadata.identity == self.position.metadata.identity;
        if has_changed {
            self.is_pending = true;
            self.position.is_complete = false;
            self.idle_deadline = compute_idle_deadline(&metadata);
            if has_same_identity && metadata.size_bytes > self.position.metadata.size_bytes {
                self.last_growth_time = Some(Instant::now());
            }
        }
        if has_changed || file.name != self.position.name {
            // Reopening is cheap, except for a compressed file, whose consumed prefix must be decompressed again.
            let should_stay_open = self.position.is_compressed && has_same_identity && metadata.identity.is_some();
            self.block_reader = self.block_reader.take().filter(|reader| should_stay_open && !reader.is_at_eof());
        }
        self.position.name.clone_from(&file.name);
        self.listed_size_bytes = metadata.size_bytes;
        self.position.metadata = metadata;
    }

    /// Checks whether the removal of this file, which is no longer among `listed_splits`, has lost unread records.
    ///
    /// Such a loss is an error. It is only a warning if the file may be temporary, is listed again as a new file, lacks
    /// only the end of its last line, or has a `<name>.lost` file with which the user accepts the loss.
    pub fn check_data_loss(&self, listed_splits: &[Self], store: &dyn Store) -> Result<()> {
        if !self.position.has_unread_bytes() || self.may_have_moved {
            return Ok(());
        }
        let FilePosition { name, consumed, line_count, metadata, .. } = &self.position;
        let url = store.display_url(name);
        let message = match consumed.length {
            0 => format!("{url} was removed before any of it was read"),
            length => format!("{url} was removed after only its first {length} bytes ({line_count} lines) were read"),
        };
        // Writers create temporary files, and delete or rename them soon afterwards.
        let may_be_temporary = !self.position.is_started() && compute_idle_deadline(metadata) > Instant::now();
        let is_listed_as_new_file = || {
            metadata.identity.is_some()
                && listed_splits.iter().any(|split| split.position.metadata.identity == metadata.identity)
        };
        let acknowledgement_name = format!("{name}.lost");
        if self.is_pending
            && !may_be_temporary
            && !is_listed_as_new_file()
            && store.head(&acknowledgement_name)?.is_none()
        {
            return Err(Error::input(format_args!(
                "{message}; restore the file, or create the empty file {} to continue without the unread records",
                store.display_url(&acknowledgement_name)
            )));
        }
        tracing::warn!(path = url, read_bytes = consumed.length, "{message}");
        Ok(())
    }

    /// Reports `state` to the job if it differs from the previously reported state.
    pub fn report_state(&mut self, state: SplitState, store: &dyn Store, output: &mut SourceOutput<RawBatch>) {
        if self.reported_state.replace(state) != Some(state) {
            output.set_split(self.id, store.display_url(&self.position.name), state);
        }
    }

    /// Reports the state of a file that currently has no unread records.
    pub fn report_idle(&mut self, follow: bool, store: &dyn Store, output: &mut SourceOutput<RawBatch>) {
        if follow && self.is_active() {
            self.report_state(SplitState::CaughtUp, store, output);
            return;
        }
        if !self.position.is_complete {
            let url = store.display_url(&self.position.name);
            let line_number = self.position.line_count + 1;
            tracing::info!(path = url, line_number, "waiting for the end of line {line_number} of {url}");
        }
        self.report_state(SplitState::Finished, store, output);
    }

    /// Adds to the total of `progress` the bytes of this file that the total does not include yet.
    pub fn add_to_progress_total(&mut self, progress: &Progress) {
        if self.unread_progress_range.is_empty() {
            // A compressed file is read from offset 0 each time that it is opened.
            let start = if self.position.is_compressed { 0 } else { self.position.consumed.length };
            self.unread_progress_range = start..start;
        }
        let added_bytes = self.position.metadata.size_bytes.saturating_sub(self.unread_progress_range.end);
        self.unread_progress_range.end += added_bytes;
        progress.add_total(added_bytes);
    }

    /// Counts the bytes before `raw_offset` as read.
    pub fn advance_progress(&mut self, raw_offset: u64, progress: &Progress) {
        let range = &mut self.unread_progress_range;
        let offset = raw_offset.clamp(range.start, range.end);
        progress.advance(offset - range.start);
        range.start = offset;
    }

    /// Counts all remaining bytes as read.
    pub fn complete_progress(&mut self, progress: &Progress) {
        self.advance_progress(u64::MAX, progress);
    }
}

/// Shortens the idle timeout of each file that a new file in the latest listing supersedes.
pub(super) fn shorten_idle_timeouts(splits: &mut [FileSplit]) {
    let is_new = |split: &FileSplit| split.reported_state.is_none() && split.is_pending && !split.position.is_started();
    let new_splits = splits.iter().filter(|split| is_new(split));
    if let Some(latest_modified_nanos) = new_splits.map(|split| split.position.metadata.modified_nanos).max() {
        for split in splits.iter_mut().filter(|split| !is_new(split)) {
            split.shorten_idle_timeout(latest_modified_nanos);
        }
    }
}

/// Returns the time at which the file will have been unmodified for [`IDLE_TIMEOUT`], or now if that has passed.
fn compute_idle_deadline(metadata: &FileMetadata) -> Instant {
    let age = (UNIX_EPOCH + Duration::from_nanos(metadata.modified_nanos)).elapsed().unwrap_or_default();
    Instant::now() + IDLE_TIMEOUT.saturating_sub(age)
}
