//! The pane store that buffers every record, for `process` and for window joins.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::pane_store::{CurrentKey, MergeBehavior, PaneStore};
use crate::dataflow::{Plan, TaskBuilder};
use crate::error::{Error, Result};
use crate::state::{Data, Key, Pages, ValueLayout, page_table_name};

/// The number of records that a pane buffers inline before it moves them to a page. A page never changes, so only one
/// checkpoint has to serialize it.
const PAGE_RECORD_COUNT: usize = 128;

/// The records of one pane. Merging two panes does not read or write their pages.
///
/// The field names are part of the checkpoint format.
#[derive(Clone, Serialize, Deserialize)]
pub struct RecordPane<T> {
    /// The records that are not in a page.
    #[serde(rename = "records")]
    inline_records: Vec<T>,
    /// For each page, the index in `inline_records` before which its records belong, and its page number.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pages: Vec<(usize, u64)>,
}

/// Stores the records of each pane inline, and moves them to a separate table of pages as the pane grows.
pub struct RecordStore<K, T> {
    pages: Pages<K, T>,
    next_page_number: u64,
}

impl<K: Key, T: Data> RecordStore<K, T> {
    /// Writes `records` to an unused page of the key, and returns the page number.
    #[inline(never)]
    fn write_page(&mut self, (hash, key): CurrentKey<'_, K>, records: Vec<T>) -> Result<u64> {
        // The counter is not checkpointed, so restored pages of this key may already use some numbers.
        while self.pages.read(hash, key, self.next_page_number, |records| !records.is_empty())? {
            self.next_page_number += 1;
        }
        let page_number = self.next_page_number;
        self.next_page_number += 1;
        self.pages.set(hash, key, page_number, records);
        Ok(page_number)
    }
}

impl<K: Key, T: Data + Clone> PaneStore<K, T> for RecordStore<K, T> {
    type Function = ();
    type Pane = RecordPane<T>;
    type Output = Vec<T>;

    const MERGE_BEHAVIOR: MergeBehavior = MergeBehavior::Concatenates;

    fn value_layout() -> ValueLayout {
        ValueLayout::of::<T>().nested_in(&["records", "*"])
    }

    fn declare_tables(plan: &mut Plan, operator_name: &str) {
        let layout = ValueLayout::of::<T>().nested_in(&["*"]);
        plan.add_table::<K>(&page_table_name(operator_name), operator_name, "window's records", layout);
    }

    fn open(_function: &Arc<()>, builder: &mut TaskBuilder<'_>, operator_name: &str) -> Result<Self> {
        Ok(Self { pages: Pages::open(&mut builder.state, operator_name)?, next_page_number: 0 })
    }

    fn create_pane(&self) -> RecordPane<T> {
        // Many windows receive only one record, and `Vec` would otherwise allocate space for four.
        RecordPane { inline_records: Vec::with_capacity(1), pages: Vec::new() }
    }

    #[inline]
    fn add_record(&mut self, key: CurrentKey<'_, K>, pane: &mut RecordPane<T>, record: T) -> Result<()> {
        pane.inline_records.push(record);
        // Only the records after the last page can form a new page without changing the order.
        let tail_index = pane.pages.last().map_or(0, |(index, _)| *index);
        if pane.inline_records.len() - tail_index >= PAGE_RECORD_COUNT {
            let page_number = self.write_page(key, pane.inline_records.drain(tail_index..).collect())?;
            pane.pages.push((tail_index, page_number));
        }
        Ok(())
    }

    fn merge_panes(&self, pane: &mut RecordPane<T>, later: &RecordPane<T>) {
        let offset = pane.inline_records.len();
        pane.pages.extend(later.pages.iter().map(|(index, page_number)| (offset + index, *page_number)));
        pane.inline_records.extend_from_slice(&later.inline_records);
    }

    fn evaluate_pane(
        &mut self,
        (hash, key): CurrentKey<'_, K>,
        pane: RecordPane<T>,
        is_last_use: bool,
    ) -> Result<Vec<T>> {
        if pane.pages.is_empty() {
            return Ok(pane.inline_records);
        }
        let mut records = Vec::with_capacity(pane.inline_records.len() + pane.pages.len() * PAGE_RECORD_COUNT);
        let mut inline_records = pane.inline_records.into_iter();
        let mut consumed_count = 0;
        for (index, page_number) in pane.pages {
            records.extend(inline_records.by_ref().take(index - consumed_count));
            consumed_count = index;
            let page = if is_last_use {
                self.pages.take(hash, key, page_number)?
            } else {
                self.pages.peek(hash, key, page_number, <[T]>::to_vec)?
            };
            if page.is_empty() {
                return Err(Error::checkpoint(format!(
                    "the state is corrupt: page {page_number} of a window's records is missing"
                )));
            }
            records.extend(page);
        }
        records.extend(inline_records);
        Ok(records)
    }

    fn release_pane(&mut self, (hash, key): CurrentKey<'_, K>, pane: RecordPane<T>) -> Result<()> {
        for (_, page_number) in pane.pages {
            // An empty page is not stored.
            self.pages.set(hash, key, page_number, Vec::new());
        }
        Ok(())
    }
}
