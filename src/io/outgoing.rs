//! A reusable buffer for a message that a sink sends to a queue such as Kafka.

use super::frame;
use super::message::{Headers, Message};

/// The message that [`Encode::encode_message`](super::Encode::encode_message) fills in. Initially it has an empty
/// payload and no key, timestamp or headers.
#[derive(Debug, Default)]
#[doc(alias("OutgoingMessage", "ProducerRecord"))]
pub struct Outgoing {
    /// The value.
    pub payload: Vec<u8>,
    /// Whether the message is sent without a value, which deletes its key from a compacted topic.
    pub tombstone: bool,
    /// The timestamp in milliseconds since the Unix epoch. It defaults to the time at which the message is sent.
    pub timestamp: Option<i64>,
    key: Vec<u8>,
    has_key: bool,
    encoded_headers: Vec<u8>,
}

impl Outgoing {
    /// Marks the message as keyed, and returns the buffer for the key. Messages with equal keys stay in order.
    pub fn key(&mut self) -> &mut Vec<u8> {
        self.has_key = true;
        &mut self.key
    }

    /// Appends a header.
    pub fn add_header(&mut self, name: &str, value: Option<&[u8]>) {
        frame::write_header(name, value, &mut self.encoded_headers);
    }

    /// Resets the message to its initial state, and keeps the capacity of its buffers.
    #[inline]
    pub fn clear(&mut self) {
        self.payload.clear();
        self.tombstone = false;
        self.timestamp = None;
        self.key.clear();
        self.has_key = false;
        self.encoded_headers.clear();
    }

    /// Borrows the contents as a [`Message`] whose topic, partition and offset have their default values.
    #[inline]
    pub fn as_message(&self) -> Message<'_> {
        Message {
            key: self.has_key.then_some(&self.key),
            payload: (!self.tombstone).then_some(&self.payload),
            timestamp: self.timestamp,
            headers: Headers(&self.encoded_headers),
            ..Message::default()
        }
    }
}
