//! The `fs` backend: the tables hold all entries, and each checkpoint adds a sorted run of the changed ones.
//!
//! The worker encodes a snapshot in short steps between ticks, and passes the changes to the snapshot writer thread in
//! buffers. That thread sorts each buffer into a spill file and finally merges those files, so only a few buffers are
//! in memory at a time.

mod backend;
mod merge;
mod sorted_run_file;
mod sorted_runs;

pub use backend::HeapBackend;
pub use sorted_runs::for_each_entry;
