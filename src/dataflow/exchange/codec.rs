//! Converts batches to and from the forms in which they are sent to another worker.

use std::any::{Any, type_name};

use crate::dataflow::batch::{Batch, Split};
use crate::error::{Error, ErrorKind, Result};
use crate::serialization::SerializationFormat;
use crate::state::{Data, TracedSchema};

/// The size of the little-endian length that precedes each encoded batch.
const LENGTH_PREFIX_BYTES: usize = size_of::<u64>();

/// A representation of records of type `T` for sending them to another worker.
pub trait PackedRecords<T>: Data {
    /// Returns whether packing `records` is faster than moving them, if the receiver is a thread of this process.
    fn is_faster_than_move(records: &[T]) -> bool;

    /// Packs `records`, and leaves the vector empty.
    fn pack(records: &mut Vec<T>) -> Self;

    /// Fills the empty vector `records`. Returns `None` if the packed data is corrupt.
    fn unpack(self, records: &mut Vec<T>) -> Option<()>;
}

impl<T: Data> PackedRecords<T> for Vec<T> {
    fn is_faster_than_move(_: &[T]) -> bool {
        false
    }

    fn pack(records: &mut Vec<T>) -> Self {
        std::mem::take(records)
    }

    fn unpack(self, records: &mut Vec<T>) -> Option<()> {
        *records = self;
        Some(())
    }
}

/// [`PackedRecords`] with the timestamps and the split of their batch.
type BatchWithMetadata<P> = (P, Vec<i64>, Option<Split>);

/// A type-erased [`BatchWithMetadata`].
pub(super) type PackedBatch = Box<dyn Any + Send>;

/// Returns an error message if serialization could change the values of a record type.
pub type SerializationCheck = fn() -> Option<String>;

/// The conversions for batches of `T`. `pack` and `encode` empty a batch; `unpack` and `decode` fill an empty one.
pub struct Codec<T> {
    pub serialization_check: SerializationCheck,
    /// Packs a batch for another thread. Returns `None` and leaves the batch unchanged if moving it is faster.
    pub(super) pack: fn(&mut Batch<T>) -> Option<PackedBatch>,
    pub(super) unpack: fn(PackedBatch, &mut Batch<T>) -> Result<()>,
    /// Serializes a batch for another process, as MessagePack with field names, which serde's `flatten` and `untagged`
    /// need.
    pub(super) encode: fn(&mut Batch<T>, &mut Vec<u8>) -> Result<()>,
    pub(super) decode: fn(&mut &[u8], &mut Batch<T>) -> Result<()>,
}

impl<T: Data> Codec<T> {
    /// Creates a codec that sends records as a `Vec`.
    pub fn new() -> Self {
        Self::with_packing::<Vec<T>>()
    }

    /// Creates a codec that sends records as `P`.
    pub fn with_packing<P: PackedRecords<T>>() -> Self {
        Self {
            serialization_check: || TracedSchema::of::<T>().validate_round_trip("sent to another process", "arrive"),
            pack: |batch| {
                P::is_faster_than_move(&batch.records).then(|| Box::new(pack_batch::<P, T>(batch)) as PackedBatch)
            },
            unpack: |packed, batch| {
                unpack_batch::<P, T>(*packed.downcast().map_err(|_| invalid_message_error())?, batch)
            },
            encode: encode_batch::<P, T>,
            decode: decode_batch::<P, T>,
        }
    }
}

fn pack_batch<P: PackedRecords<T>, T>(batch: &mut Batch<T>) -> BatchWithMetadata<P> {
    (P::pack(&mut batch.records), std::mem::take(&mut batch.timestamps), batch.split)
}

fn unpack_batch<P: PackedRecords<T>, T>(
    (packed_records, timestamps, split): BatchWithMetadata<P>,
    batch: &mut Batch<T>,
) -> Result<()> {
    batch.timestamps = timestamps;
    batch.split = split;
    packed_records.unpack(&mut batch.records).ok_or_else(invalid_message_error)
}

/// Appends the length of the serialized `batch`, and then the batch, to `output`.
fn encode_batch<P: PackedRecords<T>, T: Data>(batch: &mut Batch<T>, output: &mut Vec<u8>) -> Result<()> {
    SerializationFormat::MessagePack.check_round_trip(&batch.records).map_err(serialization_error::<T>)?;
    let start = output.len() + LENGTH_PREFIX_BYTES;
    output.resize(start, 0);
    rmp_serde::encode::write_named(output, &pack_batch::<P, T>(batch)).map_err(serialization_error::<T>)?;
    let length = (output.len() - start) as u64;
    output[start - LENGTH_PREFIX_BYTES..start].copy_from_slice(&length.to_le_bytes());
    Ok(())
}

/// Removes one length-prefixed batch from the front of `input`, and deserializes it into `batch`.
fn decode_batch<P: PackedRecords<T>, T>(input: &mut &[u8], batch: &mut Batch<T>) -> Result<()> {
    let prefix = input.split_off(..LENGTH_PREFIX_BYTES).and_then(<[u8]>::first_chunk);
    let length = u64::from_le_bytes(*prefix.ok_or_else(invalid_message_error)?);
    let encoded = input.split_off(..length as usize).ok_or_else(invalid_message_error)?;
    unpack_batch::<P, T>(rmp_serde::from_slice(encoded).map_err(serialization_error::<T>)?, batch)
}

fn serialization_error<T>(source: impl Into<Box<dyn std::error::Error + Send + Sync>>) -> Error {
    Error::from_source(ErrorKind::Job, source)
        .context(format_args!("a `{}` cannot be sent to another process", type_name::<T>()))
}

pub(super) fn invalid_message_error() -> Error {
    Error::job("an exchange received a message that is corrupt or belongs to another exchange")
}

#[cfg(test)]
mod tests {
    use serde_json::Value;

    use super::*;

    #[test]
    fn rejects_record_that_serialization_would_change() {
        let encode_record = |record: Option<Value>| {
            let mut batch = Batch { records: vec![record], ..Batch::default() };
            (Codec::new().encode)(&mut batch, &mut Vec::new()).map_err(|error| error.to_string())
        };
        assert_eq!(encode_record(None), Ok(()));
        let message = encode_record(Some(Value::Null)).unwrap_err();
        assert!(message.contains("cannot be sent to another process: a value is `Some`"));
    }
}
