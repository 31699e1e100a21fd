//! Collections with one instance for each key: lists, maps and time series.
//!
//! Each collection uses two tables. The header table has one entry for each key, which holds a small collection
//! completely. The page table holds the rest of a large collection, so that a change rewrites only a few pages.
//!
//! Headers are stored as MessagePack with field names, so their serialized field names are part of the checkpoint
//! format.

mod list;
mod map;
mod pages;
mod time_series;

pub use list::{ListHeader, PagedLists};
pub use map::{MapHeader, PagedMaps};
pub use pages::{Pages, page_table_name};
pub use time_series::TimeSeriesState;
