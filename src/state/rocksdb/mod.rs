//! The `rocksdb` backend: one database for each worker, behind two levels of cache.
//!
//! The tables are the first level, and hold deserialized values. They evict to the second level, the encoded caches,
//! which hold several times as many entries in the same memory. Changes accumulate in the encoded caches until a
//! checkpoint starts or the caches are full. They are then flushed to the database as one SST file.

mod backend;
mod cache_block;
mod cache_sizing;
mod cached_database;
mod database;
mod encoded_cache;
mod error;
mod ingest;
mod memory;
mod options;

pub use backend::RocksDbBackend;
pub use database::for_each_entry;
