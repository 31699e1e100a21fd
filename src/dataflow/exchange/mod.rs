//! The wire protocol between workers: how records are partitioned, buffered, encoded and addressed.

mod codec;
mod columns;
mod message;
mod partitioner;
mod receiver;

pub use codec::Codec;
pub(super) use codec::SerializationCheck;
pub use columns::KeyedColumns;
pub use message::{ExchangeMessage, ExchangePayload};
pub(super) use partitioner::BatchPool;
pub use partitioner::{PartitionBuffers, Partitioner};
pub(super) use receiver::BatchReceiver;
