//! Schedules the listings and block reads of a file source.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::block_reader::{BlockOptions, BlockReader, ReadOutcome};
use super::decompression::DecompressingReader;
use super::lister::FileLister;
use super::position::FileSourcePosition;
use super::prefetch::{MAX_PREFETCH_FILE_COUNT, Prefetcher};
use super::sampling::{compute_sample_bytes, mark_splits_to_sample};
use super::split::shorten_idle_timeouts;
use super::tracking::FileEnumerator;
use crate::error::{Error, ErrorKind, Result};
use crate::io::{ConnectorContext, Framing, Progress, RawBatch, SourceOutput, SplitState, Supply};

/// The target size of a block. One call of `read` reads about one block for each worker.
const BLOCK_BYTES: usize = 128 << 10;
/// After this time, a call of `read` opens no more files, so that small or remote files do not delay a checkpoint.
const READ_CALL_TIMEOUT: Duration = Duration::from_millis(20);
/// Paused files stay open until this many files are open.
const MAX_OPEN_FILE_COUNT: usize = 64;
/// The maximum number of consecutive reads that may find a file to differ from its listing.
const MAX_STALE_LISTING_COUNT: u32 = 10;

/// The reader of a file source. Only worker 0 has one.
pub struct FileSourceReader {
    pub(super) enumerator: FileEnumerator,
    framing: Arc<dyn Framing>,
    progress: Arc<Progress>,
    follow: bool,
    worker_count: usize,
    pub(super) block_bytes: usize,
    /// When to list the input next, or `None` if no further listing is needed.
    pub(super) next_scan_time: Option<Instant>,
    has_scanned: bool,
    /// The indexes in `enumerator.splits` of the files that may have unread records, in read order.
    pending_indexes: VecDeque<usize>,
    /// The pending files that are open, earliest opened first.
    open_indexes: VecDeque<usize>,
    /// The pending files that must be sampled before reading continues.
    sample_indexes: VecDeque<usize>,
    prefetcher: Prefetcher,
}

impl FileSourceReader {
    /// Creates a reader that resumes from `saved_position`. It does no I/O before the first call of `read`.
    pub fn new(
        lister: FileLister,
        framing: Arc<dyn Framing>,
        context: &ConnectorContext,
        saved_position: FileSourcePosition,
    ) -> Self {
        let is_multi_process = context.local_workers.len() < context.workers;
        Self {
            enumerator: FileEnumerator::new(lister, saved_position, context.follow),
            framing,
            progress: Arc::clone(&context.progress),
            follow: context.follow,
            worker_count: context.workers,
            // A tick has much more overhead across processes, and larger blocks amortize it.
            block_bytes: if is_multi_process { 2 * BLOCK_BYTES } else { BLOCK_BYTES },
            next_scan_time: Some(Instant::now()),
            has_scanned: false,
            pending_indexes: VecDeque::new(),
            open_indexes: VecDeque::new(),
            sample_indexes: VecDeque::new(),
            prefetcher: Prefetcher::default(),
        }
    }

    /// Returns the positions of all files after the last block that was pushed.
    pub fn position(&self) -> FileSourcePosition {
        self.enumerator.snapshot_position()
    }

    /// Lists the input if a scan is due, and pushes the next blocks to `output`.
    pub fn read(&mut self, output: &mut SourceOutput<RawBatch>) -> Result<Supply> {
        if self.next_scan_time.is_some_and(|time| time <= Instant::now()) {
            self.scan_input(output)?;
        }
        let start_time = Instant::now();
        // Blocks end slightly before or after their target size, so the budget is half a block less than their sum.
        let budget_bytes = self.worker_count * self.block_bytes - self.block_bytes / 2;
        if self.read_samples(output, start_time, budget_bytes)? {
            return Ok(Supply::More);
        }
        let mut queue_index = 0;
        let mut read_bytes = 0;
        let mut has_finished_file = false;
        while let Some(&candidate_index) = self.pending_indexes.get(queue_index) {
            let candidate = &self.enumerator.splits[candidate_index];
            if output.is_paused(candidate.id) {
                queue_index += 1;
                continue;
            }
            if read_bytes >= budget_bytes
                || (!candidate.is_open() && has_finished_file && start_time.elapsed() > READ_CALL_TIMEOUT)
            {
                return Ok(Supply::More);
            }
            let index = self.enforce_open_file_limit(candidate_index);
            match self.read_block(index, self.block_bytes, output)? {
                ReadOutcome::Block(block) => {
                    read_bytes += block.bytes.len();
                    output.push(self.enumerator.splits[index].id, RawBatch::Block(block));
                }
                ReadOutcome::EndOfFile => {
                    has_finished_file = true;
                    if let Some(finished_queue_index) = self.pending_indexes.iter().position(|other| *other == index) {
                        self.pending_indexes.remove(finished_queue_index);
                        queue_index -= usize::from(finished_queue_index < queue_index);
                    }
                    self.finish_file(index, output);
                }
                ReadOutcome::StaleListing => {
                    self.handle_stale_listing(index)?;
                    return Ok(Supply::More);
                }
            }
        }
        Ok(if self.pending_indexes.is_empty() && !self.follow {
            Supply::Ended
        } else if read_bytes == 0 {
            Supply::Waiting
        } else {
            Supply::More
        })
    }

    /// Reads a few records of each file that needs a sample. Returns whether there was such a file.
    fn read_samples(
        &mut self,
        output: &mut SourceOutput<RawBatch>,
        start_time: Instant,
        budget_bytes: usize,
    ) -> Result<bool> {
        let requested_ids = output.take_splits_to_sample();
        if !requested_ids.is_empty() {
            let pending_indexes = self.pending_indexes.iter().copied();
            mark_splits_to_sample(&mut self.enumerator.splits, pending_indexes, &requested_ids, self.block_bytes);
            self.rebuild_sample_queue();
        }
        let has_samples = !self.sample_indexes.is_empty();
        let mut read_bytes = 0;
        while let Some(&index) = self.sample_indexes.front() {
            read_bytes += self.read_sample(index, output)?;
            self.sample_indexes.pop_front();
            if read_bytes >= budget_bytes || start_time.elapsed() > READ_CALL_TIMEOUT {
                break;
            }
        }
        Ok(has_samples)
    }

    /// Reads the file at `index` up to and including the next non-empty block. Returns the size of that block.
    fn read_sample(&mut self, index: usize, output: &mut SourceOutput<RawBatch>) -> Result<usize> {
        let split = &self.enumerator.splits[index];
        let split_id = split.id;
        let was_open = split.is_open();
        let sample_bytes = compute_sample_bytes(split, self.block_bytes);
        let mut read_bytes = 0;
        // The end of the file, or a stale listing, is handled when `read` reaches the file in its regular order.
        while read_bytes == 0
            && let ReadOutcome::Block(block) = self.read_block(index, sample_bytes, output)?
        {
            read_bytes = block.bytes.len();
            output.push(split_id, RawBatch::Block(block));
        }
        if !was_open {
            self.close_file(index);
        }
        self.enumerator.splits[index].needs_sample = false;
        Ok(read_bytes)
    }

    fn rebuild_sample_queue(&mut self) {
        let splits = &self.enumerator.splits;
        self.sample_indexes =
            self.pending_indexes.iter().copied().filter(|index| splits[*index].needs_sample).collect();
    }

    /// Lists the input, reports the changed split states, and rebuilds the queues, whose indexes a listing invalidates.
    fn scan_input(&mut self, output: &mut SourceOutput<RawBatch>) -> Result<()> {
        let removed_splits = self.enumerator.refresh_splits()?;
        let FileEnumerator { splits, lister, .. } = &mut self.enumerator;
        let store = &*lister.store;
        for mut split in removed_splits {
            split.check_data_loss(splits, store)?;
            split.complete_progress(&self.progress);
            if split.reported_state.is_some() {
                split.report_state(SplitState::Finished, store, output);
            }
        }
        // The first listing cannot show whether its files were written sequentially or are growing concurrently.
        if self.has_scanned {
            shorten_idle_timeouts(splits);
        }
        self.has_scanned = true;
        for split in splits.iter_mut() {
            if split.is_pending {
                split.report_state(SplitState::Backlog, store, output);
                split.add_to_progress_total(&self.progress);
            } else if split.reported_state == Some(SplitState::CaughtUp) || (self.follow && split.is_active()) {
                split.report_idle(self.follow, store, output);
            }
        }

        // Partly read files come first, so that the remainder of a rotated file is read before its successor.
        let (started_indexes, unread_indexes): (Vec<usize>, _) = (0..splits.len())
            .filter(|index| splits[*index].is_pending)
            .partition(|index| splits[*index].position.is_started());
        self.pending_indexes = started_indexes.into_iter().chain(unread_indexes).collect();
        self.open_indexes = self.pending_indexes.iter().copied().filter(|index| splits[*index].is_open()).collect();
        self.prefetcher.retain_files(self.pending_indexes.iter().map(|index| &splits[*index].position));
        self.next_scan_time = self.follow.then(|| Instant::now() + lister.compute_poll_interval());
        self.rebuild_sample_queue();
        Ok(())
    }

    /// Returns the index of the file to read next, which is normally `requested_index`.
    ///
    /// At [`MAX_OPEN_FILE_COUNT`], this closes an uncompressed file. A compressed file would have to be decompressed
    /// from its start again, so if all open files are compressed, this returns the first of them, even if it is paused.
    fn enforce_open_file_limit(&mut self, requested_index: usize) -> usize {
        let splits = &self.enumerator.splits;
        if splits[requested_index].is_open() || self.open_indexes.len() < MAX_OPEN_FILE_COUNT {
            return requested_index;
        }
        match self.open_indexes.iter().copied().find(|index| !splits[*index].position.is_compressed) {
            Some(uncompressed_index) => {
                self.close_file(uncompressed_index);
                requested_index
            }
            None => self.open_indexes[0],
        }
    }

    /// Reads the next block of the file at `index`, and opens the file first if necessary.
    fn read_block(&mut self, index: usize, block_bytes: usize, output: &SourceOutput<RawBatch>) -> Result<ReadOutcome> {
        let open_result = (!self.enumerator.splits[index].is_open()).then(|| self.open_file(index, output));
        let options = BlockOptions { framing: &*self.framing, block_bytes, follow: self.follow };
        let split = &mut self.enumerator.splits[index];
        if let Some(open_result) = open_result {
            let store = &*self.enumerator.lister.store;
            split.block_reader =
                match open_result.and_then(|file| BlockReader::open(file, store, &mut split.position, options)) {
                    Err(error) if error.kind() == ErrorKind::NotFound => None,
                    result => result?.map(Box::new),
                };
            self.open_indexes.push_back(index);
        }
        let Some(block_reader) = &mut split.block_reader else { return Ok(ReadOutcome::StaleListing) };
        let outcome = block_reader.read_block(&mut split.position, options)?;
        let raw_offset = block_reader.raw_offset();
        split.advance_progress(raw_offset, &self.progress);
        Ok(outcome)
    }

    /// Opens the file at `index`. On a remote store, it also starts to prefetch the files that will be read next.
    fn open_file(&mut self, index: usize, output: &SourceOutput<RawBatch>) -> Result<DecompressingReader> {
        let FileEnumerator { splits, lister, .. } = &self.enumerator;
        if !lister.is_local() {
            let queue = if self.sample_indexes.is_empty() { &self.pending_indexes } else { &self.sample_indexes };
            let upcoming_files = queue
                .iter()
                .skip_while(|other| **other != index)
                .skip(1)
                .take(MAX_PREFETCH_FILE_COUNT)
                .map(|other| &splits[*other])
                .filter(|split| !split.is_open() && !output.is_paused(split.id))
                .map(|split| &split.position);
            self.prefetcher.start_fetches(&lister.store, upcoming_files);
        }
        let position = &splits[index].position;
        match self.prefetcher.take_bytes(position) {
            Some(bytes) => DecompressingReader::from_bytes(lister.store.display_url(&position.name), bytes),
            None => DecompressingReader::open(&*lister.store, &position.name),
        }
    }

    fn close_file(&mut self, index: usize) {
        self.open_indexes.retain(|other| *other != index);
        self.enumerator.splits[index].block_reader = None;
    }

    fn finish_file(&mut self, index: usize, output: &mut SourceOutput<RawBatch>) {
        self.close_file(index);
        let split = &mut self.enumerator.splits[index];
        split.is_pending = false;
        split.stale_listing_count = 0;
        split.complete_progress(&self.progress);
        split.report_idle(self.follow, &*self.enumerator.lister.store, output);
    }

    /// Schedules an immediate scan, because the file at `index` differs from its listing.
    fn handle_stale_listing(&mut self, index: usize) -> Result<()> {
        let split = &mut self.enumerator.splits[index];
        split.stale_listing_count += 1;
        if split.stale_listing_count > MAX_STALE_LISTING_COUNT {
            return Err(Error::io(format_args!(
                "{}: the content did not match the listed metadata in {} consecutive attempts; copy it to a regular \
                 file",
                self.enumerator.lister.store.display_url(&split.position.name),
                split.stale_listing_count
            )));
        }
        split.position.is_complete |= !split.position.has_unread_bytes();
        split.block_reader = None;
        // No listing has this size, so the next scan verifies the file's content.
        split.position.metadata.size_bytes = u64::MAX;
        self.next_scan_time = Some(Instant::now());
        Ok(())
    }
}
