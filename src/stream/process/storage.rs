//! The storage interface that value, list and map state share, and the incremental cleanup of expired state.

use std::any::Any;
use std::cell::{RefCell, RefMut};

use super::ttl::TtlPolicy;
use crate::dataflow::BATCH_RECORD_COUNT;
use crate::error::{Error, Result};
use crate::state::{Data, Key, KeyHash, ScanCursor, SharedTable, WorkerState};

/// The number of cleanup scans over a state in each TTL period.
///
/// Every entry either was written within the last TTL period or has expired, so the scans cost a few reads for each
/// write, and no index by expiration time is needed.
const SCAN_COUNT_PER_TTL: i64 = 4;
const MIN_SCAN_INTERVAL_MILLIS: i64 = 250;

/// The tables that hold one value, list or map state on one worker.
pub(super) trait StateStorage<K: Key>: Sized + 'static {
    /// The entry that a lookup by key returns: the value itself, or the header of a paged list or map.
    type Header: Data;

    fn open(state: &mut WorkerState, name: &str) -> Result<Self>;

    fn header_table(&self) -> &SharedTable<K, Self::Header>;

    /// Returns `false` if `header` shows that none of its key's entries was written at or before `cutoff`.
    fn may_contain_expired_entries(header: &Self::Header, cutoff: i64) -> bool;

    /// Removes the entries of `key` that were written at or before `cutoff`.
    fn remove_expired_entries(&mut self, hash: KeyHash, key: &K, cutoff: i64) -> Result<()>;
}

/// One state of a process function on one worker.
pub(super) struct DeclaredState<S, P> {
    /// The qualified name, `operator/state`.
    name: String,
    storage: RefCell<S>,
    ttl_policy: P,
    scan_cursor: ScanCursor,
    /// The processing time at which the next cleanup scan starts.
    next_scan_time: i64,
}

impl<S, P> DeclaredState<S, P> {
    pub fn new(name: &str, storage: S, ttl_policy: P) -> Self {
        Self {
            name: name.to_owned(),
            storage: RefCell::new(storage),
            ttl_policy,
            scan_cursor: ScanCursor::Finished,
            next_scan_time: i64::MIN,
        }
    }

    /// Borrows the storage. Returns an error if a callback of one of this state's methods accesses the state again.
    #[inline]
    pub fn borrow_storage(&self) -> Result<RefMut<'_, S>> {
        self.storage.try_borrow_mut().map_err(|_| create_reentrant_access_error(&self.name))
    }
}

#[cold]
fn create_reentrant_access_error(state_name: &str) -> Error {
    Error::settings(format!(
        "the state `{state_name}` is used inside a closure that was passed to one of its own methods; \
         return the values that you need from the closure, and use the state after the call"
    ))
}

/// A [`DeclaredState`] with its storage type and TTL policy erased.
pub(super) trait AnyState<K>: Any {
    /// Prefetches the headers of `keys`.
    fn prefetch_keys(&self, keys: &mut dyn Iterator<Item = (KeyHash, &K)>) -> Result<()>;

    /// Scans up to `max_key_count` keys and removes their expired entries. Returns whether more keys are due.
    fn run_ttl_cleanup(&mut self, processing_time: i64, max_key_count: usize) -> Result<bool>;
}

impl<K: Key, S: StateStorage<K>, P: TtlPolicy> AnyState<K> for DeclaredState<S, P> {
    fn prefetch_keys(&self, keys: &mut dyn Iterator<Item = (KeyHash, &K)>) -> Result<()> {
        self.storage.borrow().header_table().borrow_mut().prefetch(keys)
    }

    fn run_ttl_cleanup(&mut self, processing_time: i64, max_key_count: usize) -> Result<bool> {
        let Some(ttl) = self.ttl_policy.ttl() else { return Ok(false) };
        if matches!(self.scan_cursor, ScanCursor::Finished) && processing_time >= self.next_scan_time {
            let scan_interval_millis = (ttl.millis / SCAN_COUNT_PER_TTL).max(MIN_SCAN_INTERVAL_MILLIS);
            self.scan_cursor = ScanCursor::START;
            self.next_scan_time = processing_time.saturating_add(scan_interval_millis);
        }
        let storage = self.storage.get_mut();
        let cutoff = self.ttl_policy.expiration_cutoff(processing_time);
        let is_candidate = |header: &S::Header| S::may_contain_expired_entries(header, cutoff);
        let candidates =
            storage.header_table().borrow().scan_keys(&mut self.scan_cursor, max_key_count, is_candidate)?;
        for chunk in candidates.chunks(BATCH_RECORD_COUNT) {
            storage.header_table().borrow_mut().prefetch(chunk.iter().map(|(hash, key)| (*hash, key)))?;
            for (hash, key) in chunk {
                storage.remove_expired_entries(*hash, key, cutoff)?;
            }
        }
        Ok(!matches!(self.scan_cursor, ScanCursor::Finished) || processing_time >= self.next_scan_time)
    }
}
