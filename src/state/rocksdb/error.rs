//! Converts RocksDB's errors.

use crate::error::{Error, ErrorKind};

/// Converts `error` to an I/O error, to which the restart strategy applies.
pub fn convert_error(error: rocksdb::Error) -> Error {
    Error::from_source(ErrorKind::Io, error).context("RocksDB failed")
}
