//! The collector for the records and split states that a source reader emits.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};

/// Identifies a split: a part of the input that has its own event-time order, such as a file or a partition. The id
/// must be unique across all readers of a source for the duration of a run.
pub type SplitId = u64;

/// The state of a split, which determines whether it holds back the watermark.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum SplitState {
    /// The split has, or may have, unread records. It holds back the watermark and never becomes idle.
    Backlog,
    /// All available records have been read. The split holds back the watermark until the idle timeout expires.
    CaughtUp,
    /// This run reads no more of the split, but a later run may. It holds back the watermark only if windows are kept
    /// open at the end of the input. All splits of a reader that has reached its end of input are in this state.
    Stopped,
    /// The split no longer holds back the watermark.
    Finished,
}

/// A change of one split's state, as reported by [`SourceOutput::set_split`].
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct SplitUpdate {
    /// The id of the split.
    pub split: SplitId,
    /// The display name of the split, such as a path.
    pub name: String,
    /// The state of the split after the records that have been pushed so far.
    pub state: SplitState,
}

/// Collects the records and split updates of one call of [`SourceReader::read`](super::SourceReader::read).
#[doc(alias = "ReaderOutput")]
pub struct SourceOutput<T> {
    /// The records in the order in which they were pushed. Each batch belongs to one split.
    pub(crate) batches: Vec<(SplitId, Vec<T>)>,
    pub(crate) split_updates: Vec<SplitUpdate>,
    pub(crate) paused_splits: HashSet<SplitId>,
    pub(crate) splits_to_sample: HashSet<SplitId>,
    /// A batch of this size is passed to `emit_batch` during the `read` call, while it is still in the CPU cache.
    pub(crate) max_batch_record_count: usize,
    pub(crate) emit_batch: EmitBatchFn<T>,
}

/// Sends the records of a batch downstream, and leaves the vector empty.
type EmitBatchFn<T> = Box<dyn FnMut(SplitId, &mut Vec<T>)>;

impl<T> Default for SourceOutput<T> {
    fn default() -> Self {
        Self {
            batches: Vec::new(),
            split_updates: Vec::new(),
            paused_splits: HashSet::new(),
            splits_to_sample: HashSet::new(),
            max_batch_record_count: usize::MAX,
            emit_batch: Box::new(|_, _| ()),
        }
    }
}

impl<T> SourceOutput<T> {
    /// Adds the next record of `split`.
    #[inline]
    pub fn push(&mut self, split: SplitId, record: T) {
        match self.batches.last_mut() {
            Some((last_split, batch)) if *last_split == split && batch.len() < self.max_batch_record_count => {
                batch.push(record);
            }
            _ => self.extend(split, [record]),
        }
    }

    /// Adds the next records of `split`.
    #[inline]
    pub fn extend(&mut self, split: SplitId, records: impl IntoIterator<Item = T>) {
        let mut records = records.into_iter();
        while let Some(record) = records.next() {
            if self.batches.last().is_none_or(|(last_split, _)| *last_split != split) {
                self.batches.push((split, Vec::new()));
            }
            let last_index = self.batches.len() - 1;
            if self.batches[last_index].1.len() >= self.max_batch_record_count {
                // The earlier batches are emitted too, to preserve the order of the records.
                for (split, batch) in &mut self.batches {
                    (self.emit_batch)(*split, batch);
                }
            }
            let batch = &mut self.batches[last_index].1;
            batch.push(record);
            batch.extend(records.by_ref().take(self.max_batch_record_count - batch.len()));
        }
    }

    /// Reports a new split, or a change of its `state`. `name` is its display name.
    ///
    /// Report every split in the first call of `read`, so that unread splits hold back the watermark. A split that is
    /// never reported is treated as [`SplitState::CaughtUp`] from its first record on.
    pub fn set_split(&mut self, split: SplitId, name: impl Into<String>, state: SplitState) {
        self.split_updates.push(SplitUpdate { split, name: name.into(), state });
    }

    /// Returns whether watermark alignment has paused `split`, because it is too far ahead of the other splits in event
    /// time. A reader should skip a paused split.
    pub fn is_paused(&self, split: SplitId) -> bool {
        self.paused_splits.contains(&split)
    }

    /// Removes and returns the splits that have held back the watermark for a long time because they have no timestamp
    /// yet. A reader that reads its splits sequentially should first emit a few records from each of them.
    pub fn take_splits_to_sample(&mut self) -> HashSet<SplitId> {
        std::mem::take(&mut self.splits_to_sample)
    }

    /// Removes and returns the records that have been pushed. It is intended for tests of a reader.
    pub fn take_records(&mut self) -> Vec<T> {
        self.batches.drain(..).flat_map(|(_, batch)| batch).collect()
    }
}

#[cfg(test)]
mod tests {
    use std::cell::RefCell;
    use std::rc::Rc;

    use super::*;

    #[test]
    fn emits_full_batches_in_order() {
        let emitted_batches = Rc::new(RefCell::new(Vec::new()));
        let emit_batch = Box::new({
            let emitted_batches = Rc::clone(&emitted_batches);
            move |split, batch: &mut Vec<u8>| emitted_batches.borrow_mut().push((split, std::mem::take(batch)))
        });
        let mut output = SourceOutput { max_batch_record_count: 2, emit_batch, ..SourceOutput::default() };
        output.push(7, 0);
        output.extend(8, 1..=4);
        output.push(8, 5);
        emitted_batches.borrow_mut().retain(|(_, batch)| !batch.is_empty());
        assert_eq!(*emitted_batches.borrow(), [(7, vec![0]), (8, vec![1, 2]), (8, vec![3, 4])]);
        assert_eq!(output.take_records(), [5]);
    }
}
