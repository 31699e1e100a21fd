//! A list for each key. A short list costs one lookup, and appending to a long list rewrites only its tail.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::pages::Pages;
use crate::error::Result;
use crate::state::key::{Data, Key, KeyHash};
use crate::state::worker::{SharedTable, WorkerState};

const PAGE_ITEM_COUNT: usize = 64;

/// The tail of a list, and the numbers of the pages that precede it. An empty list has no header.
#[derive(Serialize, Deserialize)]
pub struct ListHeader<T> {
    #[serde(default, skip_serializing_if = "PageRange::is_empty")]
    pages: PageRange,
    /// The items after the last page. It is never empty.
    items: Vec<T>,
}

/// The first page number, and the number after the last page.
#[derive(Default, Serialize, Deserialize)]
struct PageRange(u64, u64);

impl PageRange {
    fn is_empty(&self) -> bool {
        self.0 == self.1
    }

    fn page_numbers(&self) -> Range<u64> {
        self.0..self.1
    }

    fn page_count(&self) -> usize {
        (self.1 - self.0) as usize
    }

    /// Adds a page at the end, and returns its number.
    fn push_back(&mut self) -> u64 {
        self.1 += 1;
        self.1 - 1
    }

    fn pop_front(&mut self) {
        self.0 += 1;
    }
}

impl<T> ListHeader<T> {
    /// Returns the first item of the list, or `None` if that item is on a page.
    pub fn first(&self) -> Option<&T> {
        self.items.first().filter(|_| self.pages.is_empty())
    }
}

/// A state that holds one list for each key. The plan must declare it with `add_paged_state`.
pub struct PagedLists<K, T> {
    /// The header table, which operators use to prefetch and scan keys.
    pub headers: SharedTable<K, ListHeader<T>>,
    pages: Pages<K, T>,
}

impl<K: Key, T: Data> PagedLists<K, T> {
    /// Creates the tables of the state `name`.
    pub fn open(state: &mut WorkerState, name: &str) -> Result<Self> {
        Ok(Self { headers: state.create_table(name)?, pages: Pages::open(state, name)? })
    }

    /// Appends `item` to the list of `key`.
    #[inline]
    pub fn push(&mut self, hash: KeyHash, key: &K, item: T) -> Result<()> {
        let mut headers = self.headers.borrow_mut();
        let create_header = || ListHeader { pages: PageRange::default(), items: Vec::new() };
        let header = headers.entry(hash, key)?.get_or_insert_with(create_header);
        if header.items.len() >= PAGE_ITEM_COUNT {
            let full_page = std::mem::replace(&mut header.items, Vec::with_capacity(PAGE_ITEM_COUNT));
            self.pages.set(hash, key, header.pages.push_back(), full_page);
        }
        header.items.push(item);
        Ok(())
    }

    /// Calls `read` with the last item of the list.
    pub fn with_last<R>(&mut self, hash: KeyHash, key: &K, read: impl FnOnce(Option<&T>) -> R) -> Result<R> {
        Ok(read(self.headers.borrow_mut().get(hash, key)?.and_then(|header| header.items.last())))
    }

    /// Visits the items in order.
    pub fn for_each(&mut self, hash: KeyHash, key: &K, mut visit: impl FnMut(&T)) -> Result<()> {
        if let Some(header) = self.headers.borrow_mut().get(hash, key)? {
            for page_number in header.pages.page_numbers() {
                self.pages.read(hash, key, page_number, |items| items.iter().for_each(&mut visit))?;
            }
            header.items.iter().for_each(visit);
        }
        Ok(())
    }

    /// Deletes the list, and returns its items in order.
    pub fn take(&mut self, hash: KeyHash, key: &K) -> Result<Vec<T>> {
        let Some(mut header) = self.headers.borrow_mut().entry(hash, key)?.take() else { return Ok(Vec::new()) };
        if header.pages.is_empty() {
            return Ok(header.items);
        }
        let mut items = Vec::with_capacity(header.pages.page_count() * PAGE_ITEM_COUNT + header.items.len());
        for page_number in header.pages.page_numbers() {
            items.append(&mut self.pages.take(hash, key, page_number)?);
        }
        items.append(&mut header.items);
        Ok(items)
    }

    /// Deletes the list without reading its pages.
    pub fn clear(&mut self, hash: KeyHash, key: &K) -> Result<()> {
        if let Some(header) = self.headers.borrow_mut().entry(hash, key)?.take() {
            for page_number in header.pages.page_numbers() {
                self.pages.set(hash, key, page_number, Vec::new());
            }
        }
        Ok(())
    }

    /// Removes items from the front of the list while `predicate` returns `true`.
    pub fn remove_while(&mut self, hash: KeyHash, key: &K, predicate: impl Fn(&T) -> bool) -> Result<()> {
        let count_removable = |items: &[T]| items.iter().take_while(|item| predicate(item)).count();
        let mut headers = self.headers.borrow_mut();
        let entry = headers.entry(hash, key)?;
        let Some(header) = entry else { return Ok(()) };
        for page_number in header.pages.page_numbers() {
            let (removable_count, item_count) =
                self.pages.peek(hash, key, page_number, |items| (count_removable(items), items.len()))?;
            if removable_count > 0 {
                self.pages.modify(hash, key, page_number, |items| {
                    items.drain(..removable_count);
                })?;
            }
            if removable_count < item_count {
                return Ok(());
            }
            header.pages.pop_front();
        }
        header.items.drain(..count_removable(&header.items));
        entry.take_if(|header| header.items.is_empty());
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn stores_page_range_as_pair_and_omits_it_if_empty() {
        let encode_as_json = |pages| {
            let encoded = rmp_serde::to_vec_named(&ListHeader { pages, items: vec![7] }).unwrap();
            rmp_serde::from_slice::<serde_json::Value>(&encoded).unwrap()
        };
        assert_eq!(encode_as_json(PageRange(2, 5)), serde_json::json!({"pages": [2, 5], "items": [7]}));
        assert_eq!(encode_as_json(PageRange(5, 5)), serde_json::json!({"items": [7]}));
    }
}
