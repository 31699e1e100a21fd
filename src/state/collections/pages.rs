//! The page table of a collection.

use crate::error::Result;
use crate::state::key::{Data, Key, KeyHash};
use crate::state::worker::{SharedTable, WorkerState};

/// Returns the name of the page table of the state `state_name`.
pub fn page_table_name(state_name: &str) -> String {
    format!("{state_name}/pages")
}

/// Numbered pages of items for each key. An empty page is not stored.
pub struct Pages<K, T> {
    table: SharedTable<(K, u64), Vec<T>>,
    /// The table key of the last access. It is reused so that the next access does not allocate.
    key_buffer: Option<(K, u64)>,
}

impl<K: Key, T: Data> Pages<K, T> {
    /// Creates the page table of the state `state_name`.
    pub fn open(state: &mut WorkerState, state_name: &str) -> Result<Self> {
        Ok(Self { table: state.create_table(&page_table_name(state_name))?, key_buffer: None })
    }

    /// Calls `read` with the items of a page.
    pub fn read<R>(&mut self, hash: KeyHash, key: &K, page_number: u64, read: impl FnOnce(&[T]) -> R) -> Result<R> {
        let mut table = self.table.borrow_mut();
        let items = table.get(hash.for_part(page_number), build_page_key(&mut self.key_buffer, key, page_number))?;
        Ok(read(items.map_or(&[], Vec::as_slice)))
    }

    /// Calls `read` with the items of a page, without caching a page that is read from the backing store. Use it for
    /// scans over the pages of many keys.
    pub fn peek<R>(&mut self, hash: KeyHash, key: &K, page_number: u64, read: impl FnOnce(&[T]) -> R) -> Result<R> {
        let page_key = build_page_key(&mut self.key_buffer, key, page_number);
        self.table.borrow().peek(hash.for_part(page_number), page_key, |items| read(items.map_or(&[], Vec::as_slice)))
    }

    /// Calls `modify` with the items of a page, and deletes the page if it is then empty.
    pub fn modify<R>(
        &mut self,
        hash: KeyHash,
        key: &K,
        page_number: u64,
        modify: impl FnOnce(&mut Vec<T>) -> R,
    ) -> Result<R> {
        let mut table = self.table.borrow_mut();
        let entry = table.entry(hash.for_part(page_number), build_page_key(&mut self.key_buffer, key, page_number))?;
        let result = modify(entry.get_or_insert_default());
        entry.take_if(|items| items.is_empty());
        Ok(result)
    }

    /// Deletes a page, and returns its items.
    pub fn take(&mut self, hash: KeyHash, key: &K, page_number: u64) -> Result<Vec<T>> {
        self.modify(hash, key, page_number, std::mem::take)
    }

    /// Replaces a page without reading it. If `items` is empty, the page is deleted.
    pub fn set(&mut self, hash: KeyHash, key: &K, page_number: u64, items: Vec<T>) {
        let items = (!items.is_empty()).then_some(items);
        let page_key = build_page_key(&mut self.key_buffer, key, page_number);
        self.table.borrow_mut().set(hash.for_part(page_number), page_key, items);
    }
}

/// Writes the table key of a page to `key_buffer`, and returns it.
fn build_page_key<'a, K: Key>(key_buffer: &'a mut Option<(K, u64)>, key: &K, page_number: u64) -> &'a (K, u64) {
    let page_key = key_buffer.get_or_insert_with(|| (key.clone(), page_number));
    page_key.0.clone_from(key);
    page_key.1 = page_number;
    page_key
}
