//! A batch of undecoded messages from a queue such as Kafka.

use serde::{Deserialize, Serialize};

use super::frame;
use super::message::Message;

/// Consecutive messages of one partition, stored in one buffer.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct MessageBatch {
    topic: String,
    partition: i32,
    message_count: usize,
    /// For each message, its little-endian offset followed by its [`frame`].
    #[serde(with = "serde_bytes")]
    bytes: Vec<u8>,
}

impl MessageBatch {
    /// Creates an empty batch whose buffer holds `capacity_bytes` without reallocating.
    pub fn new(topic: impl Into<String>, partition: i32, capacity_bytes: usize) -> Self {
        Self { topic: topic.into(), partition, message_count: 0, bytes: Vec::with_capacity(capacity_bytes) }
    }

    /// Appends a copy of `message`. Its `topic` and `partition` fields are ignored.
    #[inline]
    pub fn push(&mut self, message: &Message<'_>) {
        self.bytes.extend_from_slice(&message.offset.to_le_bytes());
        frame::write_message(message, &mut self.bytes);
        self.message_count += 1;
    }

    /// Returns the encoded size of all messages.
    pub fn size_bytes(&self) -> usize {
        self.bytes.len()
    }

    #[inline]
    pub(super) fn message_count(&self) -> usize {
        self.message_count
    }

    /// Returns the messages in the order in which they were appended.
    pub fn iter(&self) -> impl Iterator<Item = Message<'_>> {
        let mut remaining = self.bytes.as_slice();
        std::iter::from_fn(move || {
            let offset = frame::read_i64(&mut remaining)?;
            let message = frame::read_message(&mut remaining)?;
            Some(Message { topic: &self.topic, partition: self.partition, offset, ..message })
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::io::Outgoing;

    /// Returns `None`, an empty vector or random bytes.
    fn generate_optional_bytes(rng: &mut fastrand::Rng) -> Option<Vec<u8>> {
        rng.bool().then(|| (0..rng.usize(..3) * rng.usize(..200)).map(|_| rng.u8(..)).collect())
    }

    #[test]
    fn round_trips_all_fields_and_distinguishes_empty_from_absent() {
        let mut rng = fastrand::Rng::with_seed(7);
        let mut batch = MessageBatch::new("t", 3, 0);
        let mut outgoing = Outgoing::default();
        let mut expected = Vec::new();
        for offset in 0..500 {
            let key = generate_optional_bytes(&mut rng);
            let payload = generate_optional_bytes(&mut rng);
            let headers: Vec<_> =
                (0..rng.usize(..3)).map(|index| ("名".repeat(index), generate_optional_bytes(&mut rng))).collect();
            outgoing.clear();
            if let Some(key) = &key {
                outgoing.key().extend(key);
            }
            outgoing.payload.extend(payload.iter().flatten());
            outgoing.tombstone = payload.is_none();
            outgoing.timestamp = rng.bool().then(|| rng.i64(..));
            for (name, value) in &headers {
                outgoing.add_header(name, value.as_deref());
            }
            batch.push(&Message { offset, ..outgoing.as_message() });
            expected.push((offset, key, payload, outgoing.timestamp, headers));
        }

        let to_owned = |bytes: Option<&[u8]>| bytes.map(<[u8]>::to_vec);
        let actual = batch.iter().map(|message| {
            let headers: Vec<_> = message.headers.map(|(name, value)| (name.to_owned(), to_owned(value))).collect();
            (message.offset, to_owned(message.key), to_owned(message.payload), message.timestamp, headers)
        });
        assert_eq!(actual.collect::<Vec<_>>(), expected);
    }
}
