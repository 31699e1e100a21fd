//! For each key, a sequence of items that is sorted by timestamp. A short series costs one lookup, and a long series is
//! split into pages.

use std::collections::VecDeque;
use std::ops::RangeInclusive;

use serde::{Deserialize, Serialize};

use super::pages::Pages;
use crate::error::Result;
use crate::state::key::{Data, Key, KeyHash};
use crate::state::worker::{SharedTable, WorkerState};

/// A page with more items is split in half.
const MAX_PAGE_ITEM_COUNT: usize = 128;

/// The tail of a series, and an index of the pages that precede it. An empty series has no header.
#[derive(Serialize, Deserialize)]
pub struct TimeSeriesHeader<T> {
    /// The first timestamp and the number of each page, in timestamp order.
    pages: VecDeque<(i64, u64)>,
    #[serde(rename = "pages_made")]
    next_page_number: u64,
    /// The items after the last page.
    items: Vec<(i64, T)>,
}

impl<T> TimeSeriesHeader<T> {
    /// Returns the earliest timestamp of the series.
    pub fn first_timestamp(&self) -> Option<i64> {
        self.pages.front().map(|(page_start, _)| *page_start).or_else(|| first_timestamp(&self.items))
    }
}

/// A state that holds one time series for each key. The plan must declare it with `add_paged_state`.
pub struct TimeSeriesState<K, T> {
    /// The header table, which operators use to prefetch and scan keys.
    pub headers: SharedTable<K, TimeSeriesHeader<T>>,
    pages: Pages<K, (i64, T)>,
}

impl<K: Key, T: Data> TimeSeriesState<K, T> {
    /// Creates the tables of the state `name`.
    pub fn open(state: &mut WorkerState, name: &str) -> Result<Self> {
        Ok(Self { headers: state.create_table(name)?, pages: Pages::open(state, name)? })
    }

    /// Adds `item`, and returns whether `timestamp` is earlier than that of every other item of the series.
    pub fn insert(&mut self, hash: KeyHash, key: &K, timestamp: i64, item: T) -> Result<bool> {
        let mut headers = self.headers.borrow_mut();
        let create_header =
            || TimeSeriesHeader { pages: VecDeque::new(), next_page_number: 0, items: Vec::with_capacity(1) };
        let header = headers.entry(hash, key)?.get_or_insert_with(create_header);
        let is_earliest = header.first_timestamp().is_none_or(|earliest| timestamp < earliest);
        let belongs_in_tail =
            header.pages.is_empty() || first_timestamp(&header.items).is_some_and(|tail_start| tail_start <= timestamp);
        // If the insertion causes a split, this is the new page's index in `header.pages`, and its items.
        let new_page = if belongs_in_tail {
            let upper_half = insert_sorted(&mut header.items, timestamp, item);
            upper_half.map(|upper_half| (header.pages.len(), std::mem::replace(&mut header.items, upper_half)))
        } else {
            let index = header.pages.partition_point(|(page_start, _)| *page_start <= timestamp).saturating_sub(1);
            let (page_start, page_number) = &mut header.pages[index];
            *page_start = timestamp.min(*page_start);
            let upper_half =
                self.pages.modify(hash, key, *page_number, |items| insert_sorted(items, timestamp, item))?;
            upper_half.map(|upper_half| (index + 1, upper_half))
        };
        if let Some((index, items)) = new_page {
            header.pages.insert(index, (items[0].0, header.next_page_number));
            self.pages.set(hash, key, header.next_page_number, items);
            header.next_page_number += 1;
        }
        Ok(is_earliest)
    }

    /// Visits the items whose timestamps are in `range`, in order.
    pub fn for_each_in_range(
        &mut self,
        hash: KeyHash,
        key: &K,
        range: RangeInclusive<i64>,
        mut visit: impl FnMut(i64, &T) -> Result<()>,
    ) -> Result<()> {
        let mut headers = self.headers.borrow_mut();
        let Some(header) = headers.get(hash, key)? else { return Ok(()) };
        let (start, end) = range.into_inner();
        let mut visit_items = |items: &[(i64, T)]| {
            let first_index = items.partition_point(|(timestamp, _)| *timestamp < start);
            for (timestamp, item) in items[first_index..].iter().take_while(|(timestamp, _)| *timestamp <= end) {
                visit(*timestamp, item)?;
            }
            Ok(())
        };
        if first_timestamp(&header.items).is_none_or(|tail_start| start <= tail_start) {
            let first_index = header.pages.partition_point(|(page_start, _)| *page_start < start).saturating_sub(1);
            for (_, page_number) in header.pages.range(first_index..).take_while(|(page_start, _)| *page_start <= end) {
                self.pages.read(hash, key, *page_number, &mut visit_items)??;
            }
        }
        visit_items(&header.items)
    }

    /// Removes the items with a timestamp of at most `max_timestamp`. If it removes some items but not all, it returns
    /// the earliest remaining timestamp.
    pub fn remove_through(&mut self, hash: KeyHash, key: &K, max_timestamp: i64) -> Result<Option<i64>> {
        let mut headers = self.headers.borrow_mut();
        let entry = headers.entry(hash, key)?;
        let Some(header) = entry.as_mut().filter(|header| header.first_timestamp() <= Some(max_timestamp)) else {
            return Ok(None);
        };
        let remove_items = |items: &mut Vec<(i64, T)>| {
            items.drain(..count_items_through(items, max_timestamp));
            first_timestamp(items)
        };
        while let Some((_, page_number)) = header.pages.pop_front_if(|(page_start, _)| *page_start <= max_timestamp) {
            if let Some(page_start) = self.pages.modify(hash, key, page_number, remove_items)? {
                header.pages.push_front((page_start, page_number));
            }
        }
        remove_items(&mut header.items);
        let earliest_remaining = header.first_timestamp();
        entry.take_if(|_| earliest_remaining.is_none());
        Ok(earliest_remaining)
    }
}

fn first_timestamp<T>(items: &[(i64, T)]) -> Option<i64> {
    items.first().map(|(timestamp, _)| *timestamp)
}

/// Returns the number of `items` with a timestamp of at most `max_timestamp`.
fn count_items_through<T>(items: &[(i64, T)], max_timestamp: i64) -> usize {
    items.partition_point(|(timestamp, _)| *timestamp <= max_timestamp)
}

/// Inserts `item` after all items with the same `timestamp`. If the page is then too large, splits off and returns its
/// upper half.
fn insert_sorted<T>(items: &mut Vec<(i64, T)>, timestamp: i64, item: T) -> Option<Vec<(i64, T)>> {
    items.insert(count_items_through(items, timestamp), (timestamp, item));
    (items.len() > MAX_PAGE_ITEM_COUNT).then(|| items.split_off(MAX_PAGE_ITEM_COUNT / 2))
}
