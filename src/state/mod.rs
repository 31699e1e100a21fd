//! Keyed state.
//!
//! Operators read and write tables of deserialized values. With the `fs` backend (in `heap/`), a table holds all its
//! entries. With the `rocksdb` backend, it is a write-back cache.
//!
//! Both backends store the same bytes: a *storage key*, `[table id][key hash][postcard key]`, maps to a MessagePack
//! value. A checkpoint of either backend can therefore be restored on the other, with any number of workers.

mod backend;
#[cfg(feature = "rocksdb")]
mod block_cache;
mod changes;
mod collections;
mod context;
mod dump;
mod heap;
mod key;
mod restore;
#[cfg(feature = "rocksdb")]
mod rocksdb;
mod schema;
mod snapshot_writer;
mod table;
#[cfg(test)]
mod tests;
mod worker;

pub use backend::KeyGroupFiles;
pub use collections::{ListHeader, MapHeader, PagedLists, PagedMaps, Pages, TimeSeriesState, page_table_name};
pub use context::StateContext;
pub use dump::{DecodeKeyFn, StateDump, decode_key_as_json, decode_value_as_json};
pub use key::{Data, Key, KeyHash, KeyHasher};
pub use restore::check_state_readable;
pub use schema::{
    Conversion, Conversions, Migration, TracedSchema, ValueLayout, find_key_differences, find_value_differences,
};
pub use table::{ScanCursor, SlotIndex, Table};
pub use worker::{SharedTable, WorkerState};
