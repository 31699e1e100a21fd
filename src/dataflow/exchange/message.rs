//! The messages that workers send to each other.

use std::any::Any;

use serde::{Deserialize, Serialize};

use crate::dataflow::tick::{TickReport, TickStart};

/// A message from one worker to another.
#[derive(Serialize, Deserialize)]
pub struct ExchangeMessage {
    pub source_worker: usize,
    pub target_worker: usize,
    pub payload: ExchangePayload,
}

/// The content of an [`ExchangeMessage`].
#[derive(Serialize, Deserialize)]
pub enum ExchangePayload {
    TickStart(TickStart),
    TickReport(TickReport),
    /// An exchange index, and that exchange's serialized batches for a worker of another process.
    Encoded(usize, #[serde(with = "serde_bytes")] Vec<u8>),
    /// An exchange index, and that exchange's batches for a worker of the same process.
    #[serde(skip)]
    Batches(usize, Box<dyn Any + Send>),
}

impl ExchangeMessage {
    /// Returns the index of the exchange whose records the message carries, or `None` for a control message.
    pub fn exchange_index(&self) -> Option<usize> {
        match self.payload {
            ExchangePayload::Encoded(index, _) | ExchangePayload::Batches(index, _) => Some(index),
            ExchangePayload::TickStart(_) | ExchangePayload::TickReport(_) => None,
        }
    }
}
