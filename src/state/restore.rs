//! Reads the state of a checkpoint, in the file format of either backend.

use std::ops::Range;
use std::sync::Arc;

use super::context::StateContext;
use super::table::EntryVisitor;
use super::{heap, key};
use crate::checkpoint::{KeyGroupState, StateFileFormat, Upload};
use crate::error::{Error, Result};

/// Returns the error for a `subject` that needs RocksDB in a build without it.
pub fn missing_rocksdb_error(subject: &str) -> Error {
    Error::settings(format!("{subject} needs the `rocksdb` feature of stream-job, which is not enabled in this build"))
}

/// Fails if this build cannot read the file format of one of `states`.
pub fn check_state_readable(states: &[KeyGroupState]) -> Result<()> {
    if cfg!(not(feature = "rocksdb")) && states.iter().any(|state| state.format == StateFileFormat::RocksDb) {
        return Err(missing_rocksdb_error("a checkpoint that RocksDB wrote"));
    }
    Ok(())
}

/// Visits every restored entry of `key_groups`, with the conversions applied.
///
/// The files of each worker that wrote the checkpoint are read in turn, so the keys are sorted only within those parts.
pub fn for_each_restored_entry(
    context: &StateContext,
    key_groups: &Range<u32>,
    visit: &mut EntryVisitor<'_>,
) -> Result<()> {
    let mut buffer = Vec::new();
    let mut visit_if_owned = |storage_key: &[u8], value: &[u8]| {
        let (table_id, hash, _) = key::split_storage_key(storage_key)?;
        if !key_groups.contains(&hash.key_group()) {
            return Ok(());
        }
        match context.conversions.apply(table_id, value, &mut buffer)? {
            Some(converted_value) => visit(storage_key, converted_value),
            None => Ok(()),
        }
    };
    for state in &context.restored_state {
        if state.key_groups.start < key_groups.end && key_groups.start < state.key_groups.end {
            read_state_files(context, state, &context.fetch_state_files(state)?, &mut visit_if_owned)?;
        }
    }
    Ok(())
}

/// Visits every entry of `state` in key order. `files` are the fetched copies of its files.
#[cfg_attr(not(feature = "rocksdb"), expect(unused_variables))]
pub fn read_state_files(
    context: &StateContext,
    state: &KeyGroupState,
    files: &[Arc<Upload>],
    visit: &mut EntryVisitor<'_>,
) -> Result<()> {
    match state.format {
        StateFileFormat::SortedRuns => heap::for_each_entry(files, visit),
        #[cfg(feature = "rocksdb")]
        StateFileFormat::RocksDb => super::rocksdb::for_each_entry(context, files, visit),
        #[cfg(not(feature = "rocksdb"))]
        StateFileFormat::RocksDb => check_state_readable(std::slice::from_ref(state)),
    }
}
