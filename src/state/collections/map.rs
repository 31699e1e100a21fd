//! A map for each key. A small map costs one lookup. A large map is distributed over pages by linear hashing, so it
//! grows and shrinks one page at a time, and a change rewrites at most two pages.

use serde::{Deserialize, Serialize};

use super::pages::Pages;
use crate::error::Result;
use crate::state::key::{Data, Key, KeyHash, KeyHasher};
use crate::state::worker::{SharedTable, WorkerState};

/// A map gains a page when the average page has more entries than this, and loses one below a quarter of this.
const MAX_ENTRIES_PER_PAGE: u64 = 16;

/// The size of a map, and its page 0. An empty map has no header.
#[derive(Serialize, Deserialize)]
pub struct MapHeader<M, V> {
    #[serde(rename = "len")]
    entry_count: u64,
    #[serde(rename = "pages")]
    page_count: u64,
    entries: Vec<(M, V)>,
}

impl<M, V> MapHeader<M, V> {
    /// Returns all entries of the map, or `None` if it has pages besides the header.
    pub fn inline_entries(&self) -> Option<&[(M, V)]> {
        (self.page_count == 1).then_some(&self.entries)
    }
}

/// A state that holds one map from `M` to `V` for each key. The plan must declare it with `add_paged_state`.
pub struct PagedMaps<K, M, V> {
    /// The header table, which operators use to prefetch and scan keys.
    pub headers: SharedTable<K, MapHeader<M, V>>,
    overflow: OverflowPages<K, M, V>,
}

/// The pages after page 0.
struct OverflowPages<K, M, V> {
    pages: Pages<K, (M, V)>,
    map_key_hasher: KeyHasher,
}

impl<K: Key, M: Key, V: Data> PagedMaps<K, M, V> {
    /// Creates the tables of the state `name`.
    pub fn open(state: &mut WorkerState, name: &str) -> Result<Self> {
        let overflow = OverflowPages { pages: Pages::open(state, name)?, map_key_hasher: KeyHasher::default() };
        Ok(Self { headers: state.create_table(name)?, overflow })
    }

    /// Calls `read` with the value of `map_key` in the map of `key`.
    #[inline]
    pub fn get<R>(&mut self, hash: KeyHash, key: &K, map_key: &M, read: impl FnOnce(Option<&V>) -> R) -> Result<R> {
        let mut headers = self.headers.borrow_mut();
        let Some(header) = headers.get(hash, key)? else { return Ok(read(None)) };
        let page_number = self.overflow.select_page(map_key, header.page_count)?;
        self.overflow.read_page(hash, key, header, page_number, |entries| {
            read(entries.iter().find(|(entry_key, _)| entry_key == map_key).map(|(_, value)| value))
        })
    }

    /// Calls `modify`, which may set, change or remove the value of `map_key` in the map of `key`.
    #[inline]
    pub fn modify<R>(
        &mut self,
        hash: KeyHash,
        key: &K,
        map_key: &M,
        modify: impl FnOnce(&mut Option<V>) -> R,
    ) -> Result<R> {
        let mut headers = self.headers.borrow_mut();
        let entry = headers.entry(hash, key)?;
        let header = entry.get_or_insert_with(|| MapHeader { entry_count: 0, page_count: 1, entries: Vec::new() });
        let page_number = self.overflow.select_page(map_key, header.page_count)?;
        let old_entry_count = header.entry_count;
        let (result, entry_count) = self.overflow.modify_page(hash, key, header, page_number, |entries| {
            let position = entries.iter().position(|(entry_key, _)| entry_key == map_key);
            let (existing_key, mut value) = position.map(|index| entries.swap_remove(index)).unzip();
            let result = modify(&mut value);
            let entry_count = old_entry_count + u64::from(value.is_some()) - u64::from(existing_key.is_some());
            entries.extend(value.map(|value| (existing_key.unwrap_or_else(|| map_key.clone()), value)));
            (result, entry_count)
        })?;
        header.entry_count = entry_count;
        self.overflow.resize_map(hash, key, entry)?;
        Ok(result)
    }

    /// Returns the number of entries in the map of `key`.
    pub fn len(&mut self, hash: KeyHash, key: &K) -> Result<u64> {
        Ok(self.headers.borrow_mut().get(hash, key)?.map_or(0, |header| header.entry_count))
    }

    /// Visits the entries. Their order is deterministic: it depends only on the sequence of changes to the map.
    pub fn for_each(&mut self, hash: KeyHash, key: &K, mut visit: impl FnMut(&M, &V)) -> Result<()> {
        self.any(hash, key, |map_key, value| {
            visit(map_key, value);
            false
        })?;
        Ok(())
    }

    /// Returns whether any entry satisfies `predicate`. It stops at the first match.
    pub fn any(&mut self, hash: KeyHash, key: &K, mut predicate: impl FnMut(&M, &V) -> bool) -> Result<bool> {
        let mut headers = self.headers.borrow_mut();
        let Some(header) = headers.get(hash, key)? else { return Ok(false) };
        for page_number in 0..header.page_count {
            let has_match = |entries: &[(M, V)]| entries.iter().any(|(map_key, value)| predicate(map_key, value));
            if self.overflow.read_page(hash, key, header, page_number, has_match)? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Keeps the entries that satisfy `predicate`. Only the pages that lose entries are cached and rewritten.
    pub fn retain(&mut self, hash: KeyHash, key: &K, mut predicate: impl FnMut(&M, &V) -> bool) -> Result<()> {
        let mut headers = self.headers.borrow_mut();
        let entry = headers.entry(hash, key)?;
        let Some(header) = entry else { return Ok(()) };
        let mut indexes_to_remove = Vec::new();
        for page_number in 0..header.page_count {
            let mut collect_indexes = |entries: &[(M, V)]| {
                for (index, (map_key, value)) in entries.iter().enumerate() {
                    if !predicate(map_key, value) {
                        indexes_to_remove.push(index);
                    }
                }
            };
            if page_number == 0 {
                collect_indexes(&header.entries);
            } else {
                self.overflow.pages.peek(hash, key, page_number, collect_indexes)?;
            }
            if !indexes_to_remove.is_empty() {
                header.entry_count -= indexes_to_remove.len() as u64;
                self.overflow.modify_page(hash, key, header, page_number, |entries| {
                    for index in indexes_to_remove.drain(..).rev() {
                        entries.swap_remove(index);
                    }
                })?;
            }
        }
        self.overflow.resize_map(hash, key, entry)
    }

    /// Calls `modify` with every value.
    pub fn for_each_mut(&mut self, hash: KeyHash, key: &K, mut modify: impl FnMut(&mut V)) -> Result<()> {
        let mut headers = self.headers.borrow_mut();
        let Some(header) = headers.entry(hash, key)? else { return Ok(()) };
        for page_number in 0..header.page_count {
            self.overflow.modify_page(hash, key, header, page_number, |entries| {
                for (_, value) in entries {
                    modify(value);
                }
            })?;
        }
        Ok(())
    }

    /// Deletes the map without reading its pages.
    pub fn clear(&mut self, hash: KeyHash, key: &K) -> Result<()> {
        if let Some(header) = self.headers.borrow_mut().entry(hash, key)?.take() {
            for page_number in 1..header.page_count {
                self.overflow.pages.set(hash, key, page_number, Vec::new());
            }
        }
        Ok(())
    }
}

impl<K: Key, M: Key, V: Data> OverflowPages<K, M, V> {
    /// Returns the number of the page that holds `map_key` in a map of `page_count` pages.
    #[inline]
    fn select_page(&mut self, map_key: &M, page_count: u64) -> Result<u64> {
        if page_count == 1 {
            return Ok(0);
        }
        let page_number = u64::from(self.map_key_hasher.hash(map_key)?.bits()) & (page_count.next_power_of_two() - 1);
        Ok(if page_number < page_count { page_number } else { parent_page(page_number) })
    }

    #[inline]
    fn read_page<R>(
        &mut self,
        hash: KeyHash,
        key: &K,
        header: &MapHeader<M, V>,
        page_number: u64,
        read: impl FnOnce(&[(M, V)]) -> R,
    ) -> Result<R> {
        if page_number == 0 { Ok(read(&header.entries)) } else { self.pages.read(hash, key, page_number, read) }
    }

    #[inline]
    fn modify_page<R>(
        &mut self,
        hash: KeyHash,
        key: &K,
        header: &mut MapHeader<M, V>,
        page_number: u64,
        modify: impl FnOnce(&mut Vec<(M, V)>) -> R,
    ) -> Result<R> {
        if page_number == 0 {
            Ok(modify(&mut header.entries))
        } else {
            self.pages.modify(hash, key, page_number, modify)
        }
    }

    /// Splits or merges pages to match the map's entry count, and deletes the header of an empty map.
    fn resize_map(&mut self, hash: KeyHash, key: &K, entry: &mut Option<MapHeader<M, V>>) -> Result<()> {
        let Some(header) = entry else { return Ok(()) };
        if header.entry_count > header.page_count * MAX_ENTRIES_PER_PAGE {
            let new_page = header.page_count;
            header.page_count += 1;
            let mut parent_entries = Vec::new();
            let mut new_entries = Vec::new();
            for (map_key, value) in self.modify_page(hash, key, header, parent_page(new_page), std::mem::take)? {
                if self.select_page(&map_key, header.page_count)? == new_page {
                    new_entries.push((map_key, value));
                } else {
                    parent_entries.push((map_key, value));
                }
            }
            self.modify_page(hash, key, header, parent_page(new_page), |entries| *entries = parent_entries)?;
            self.pages.set(hash, key, new_page, new_entries);
        }
        while header.page_count > 1 && header.entry_count < header.page_count * MAX_ENTRIES_PER_PAGE / 4 {
            header.page_count -= 1;
            let last_page = header.page_count;
            let mut moved_entries = self.pages.take(hash, key, last_page)?;
            self.modify_page(hash, key, header, parent_page(last_page), |entries| entries.append(&mut moved_entries))?;
        }
        entry.take_if(|header| header.entry_count == 0);
        Ok(())
    }
}

/// Returns the page from which the page `page_number` is split.
fn parent_page(page_number: u64) -> u64 {
    page_number - (1 << page_number.ilog2())
}
