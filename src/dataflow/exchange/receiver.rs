//! The receiving side of an exchange, which converts messages back to batches.

use std::sync::Arc;

use super::codec::{Codec, invalid_message_error};
use super::message::ExchangePayload;
use super::partitioner::{BatchPool, OutgoingBatch};
use crate::dataflow::batch::Batch;
use crate::error::Result;

/// The maximum number of empty batches that an exchange keeps for reuse.
const MAX_POOLED_BATCH_COUNT: usize = 256;

/// Unpacks and decodes the messages of one exchange on one worker.
pub struct BatchReceiver<T> {
    codec: Option<Arc<Codec<T>>>,
    /// The batch that is reused for unpacking and decoding.
    scratch_batch: Batch<T>,
    batch_pool: BatchPool<T>,
}

impl<T: 'static> BatchReceiver<T> {
    pub fn new(codec: Option<Arc<Codec<T>>>, batch_pool: BatchPool<T>) -> Self {
        Self { codec, scratch_batch: Batch::default(), batch_pool }
    }

    /// Calls `consume` with each batch of `payload`, in order. `consume` must leave the batch empty.
    pub fn for_each_batch(
        &mut self,
        payload: ExchangePayload,
        mut consume: impl FnMut(&mut Batch<T>) -> Result<()>,
    ) -> Result<()> {
        let get_codec = || self.codec.as_ref().ok_or_else(invalid_message_error);
        match payload {
            ExchangePayload::Batches(_, batches) => {
                for outgoing in *batches.downcast::<Vec<OutgoingBatch<T>>>().map_err(|_| invalid_message_error())? {
                    match outgoing {
                        OutgoingBatch::Moved(mut batch) => {
                            consume(&mut batch)?;
                            let mut batch_pool = self.batch_pool.borrow_mut();
                            if batch_pool.len() < MAX_POOLED_BATCH_COUNT {
                                batch_pool.push(batch);
                            }
                        }
                        OutgoingBatch::Packed(packed) => {
                            (get_codec()?.unpack)(packed, &mut self.scratch_batch)?;
                            consume(&mut self.scratch_batch)?;
                        }
                    }
                }
            }
            ExchangePayload::Encoded(_, bytes) => {
                let mut remaining = bytes.as_slice();
                while !remaining.is_empty() {
                    (get_codec()?.decode)(&mut remaining, &mut self.scratch_batch)?;
                    consume(&mut self.scratch_batch)?;
                }
            }
            ExchangePayload::TickStart(_) | ExchangePayload::TickReport(_) => return Err(invalid_message_error()),
        }
        Ok(())
    }
}
