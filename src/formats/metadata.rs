//! A format wrapper that reads and writes the key, headers and timestamp of a Kafka message along with its value.

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::arrange::Arrange;
use crate::Text;
use crate::io::{Block, Decode, Decoded, Encode, FileLayout, Framing, Message, Outgoing};

/// Reads and writes [`Envelope`]s, whose values are in the format `F`.
///
/// Files store only values. An envelope that is read from a file has no metadata. When an envelope is written to a
/// file, its metadata is discarded, and a tombstone becomes an empty line.
///
/// ```
/// # use stream_job::prelude::*;
/// /// Keys each balance by its account, and deletes zero balances from a compacted topic.
/// fn publish_balances(balances: Stream<(String, i64)>, topic: &Output) {
///     balances
///         .map(|(account, cents)| match cents {
///             0 => Envelope::tombstone(account),
///             _ => Envelope::new(cents).with_key(account),
///         })
///         .sink("balances", topic, WithMetadata(Json));
/// }
/// ```
#[derive(Debug, Clone, Copy, Default)]
pub struct WithMetadata<F>(pub F);

impl<F> Arrange for WithMetadata<F> {}

/// A value with the metadata of its Kafka message.
///
/// [`WithMetadata`] has an example.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(bound(serialize = "T: Serialize", deserialize = "T: Deserialize<'de>"))]
pub struct Envelope<T> {
    /// The key. Messages with equal keys are written to the same partition, in order.
    #[serde(with = "serde_bytes")]
    pub key: Option<Vec<u8>>,
    /// The value, or `None` for a tombstone, which deletes its key from a compacted topic.
    // The field is omitted for a tombstone, to distinguish it from a value that is serialized as null.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[serde(serialize_with = "serialize_present_value", deserialize_with = "deserialize_present_value")]
    pub value: Option<T>,
    /// The name and value of each header, in order. Names may repeat.
    pub headers: Vec<(String, Option<Vec<u8>>)>,
    /// The timestamp in milliseconds since the Unix epoch. It defaults to the time at which the message is published.
    pub timestamp: Option<i64>,
    /// The position from which the message was read. Sinks ignore it.
    pub origin: Option<MessageOrigin>,
}

fn serialize_present_value<T: Serialize, S: Serializer>(value: &Option<T>, serializer: S) -> Result<S::Ok, S::Error> {
    match value {
        Some(value) => value.serialize(serializer),
        None => serializer.serialize_none(),
    }
}

fn deserialize_present_value<'de, T: Deserialize<'de>, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<Option<T>, D::Error> {
    T::deserialize(deserializer).map(Some)
}

/// The position of a message in Kafka.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct MessageOrigin {
    /// The name of the topic.
    pub topic: Text,
    /// The index of the partition.
    pub partition: i32,
    /// The offset of the message in its partition.
    pub offset: i64,
}

impl<T> Envelope<T> {
    /// Creates an envelope with `value` and no metadata.
    pub fn new(value: T) -> Self {
        Self { key: None, value: Some(value), headers: Vec::new(), timestamp: None, origin: None }
    }

    /// Creates an envelope without a value, which deletes `key` from a compacted topic.
    pub fn tombstone(key: impl Into<Vec<u8>>) -> Self {
        Self { key: Some(key.into()), value: None, headers: Vec::new(), timestamp: None, origin: None }
    }

    /// Sets the key.
    #[must_use]
    pub fn with_key(self, key: impl Into<Vec<u8>>) -> Self {
        Self { key: Some(key.into()), ..self }
    }

    /// Appends a header.
    #[must_use]
    pub fn with_header(mut self, name: impl Into<String>, value: impl Into<Vec<u8>>) -> Self {
        self.headers.push((name.into(), Some(value.into())));
        self
    }

    /// Sets the timestamp, in milliseconds since the Unix epoch.
    #[must_use]
    pub fn with_timestamp(self, timestamp: i64) -> Self {
        Self { timestamp: Some(timestamp), ..self }
    }

    /// Applies `transform` to the value and keeps the metadata. A tombstone remains a tombstone.
    pub fn map<U>(self, transform: impl FnOnce(T) -> U) -> Envelope<U> {
        let Self { key, value, headers, timestamp, origin } = self;
        Envelope { key, value: value.map(transform), headers, timestamp, origin }
    }
}

impl<T, F: Decode<T>> Decode<Envelope<T>> for WithMetadata<F> {
    fn decode(&self, bytes: &[u8]) -> Result<Envelope<T>, String> {
        self.0.decode(bytes).map(Envelope::new)
    }

    fn decode_message(&self, message: &Message<'_>) -> Result<Envelope<T>, String> {
        let Message { topic, partition, offset, key, payload, timestamp, headers } = *message;
        Ok(Envelope {
            key: key.map(<[u8]>::to_vec),
            value: payload.map(|_| self.0.decode_message(message)).transpose()?,
            headers: headers.map(|(name, value)| (name.to_owned(), value.map(<[u8]>::to_vec))).collect(),
            timestamp,
            origin: Some(MessageOrigin { topic: topic.into(), partition, offset }),
        })
    }

    fn reads_headers(&self) -> bool {
        true
    }

    fn decode_block(&self, block: &Block, output: &mut Decoded<Envelope<T>>) -> Result<(), String> {
        let mut values = Decoded::default();
        self.0.decode_block(block, &mut values)?;
        output.records.extend(values.records.into_iter().map(Envelope::new));
        output.bad_records.append(&mut values.bad_records);
        Ok(())
    }

    fn framing(&self) -> Box<dyn Framing> {
        self.0.framing()
    }
}

impl<T, F: Encode<T>> Encode<Envelope<T>> for WithMetadata<F> {
    fn encode(&self, record: &Envelope<T>, output: &mut Vec<u8>) -> Result<(), String> {
        record.value.as_ref().map_or(Ok(()), |value| self.0.encode(value, output))
    }

    fn encode_message(&self, record: &Envelope<T>, message: &mut Outgoing) -> Result<(), String> {
        if let Some(value) = &record.value {
            self.0.encode_message(value, message)?;
        }
        if let Some(key) = &record.key {
            message.key().clone_from(key);
        }
        for (name, value) in &record.headers {
            message.add_header(name, value.as_deref());
        }
        message.timestamp = record.timestamp;
        message.tombstone = record.value.is_none();
        Ok(())
    }

    fn terminator(&self) -> &[u8] {
        self.0.terminator()
    }

    fn header(&self, record: &Envelope<T>, output: &mut Vec<u8>) -> Result<(), String> {
        record.value.as_ref().map_or(Ok(()), |value| self.0.header(value, output))
    }

    fn extension(&self) -> &str {
        self.0.extension()
    }

    fn layout(&self) -> Result<FileLayout, String> {
        self.0.layout()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::Value;

    use super::*;
    use crate::formats::Json;
    use crate::serialization::write_message_pack;
    use crate::state::TracedSchema;

    #[test]
    fn round_trips_envelope_through_message() {
        let with_all_fields =
            Envelope::new(7u32).with_key("k").with_header("h", "1").with_header("h", "").with_timestamp(5);
        for envelope in [with_all_fields, Envelope::new(8), Envelope::tombstone("")] {
            let mut message = Outgoing::default();
            WithMetadata(Json).encode_message(&envelope, &mut message).unwrap();
            let decoded: Envelope<u32> = WithMetadata(Json).decode_message(&message.as_message()).unwrap();
            assert_eq!(Envelope { origin: None, ..decoded }, envelope);
        }
    }

    #[test]
    fn decodes_file_into_envelopes_without_metadata() {
        let block = Block { file: "in".into(), line: 1, bytes: b"1\n\nx\n2\n".to_vec(), ..Block::default() };
        let mut output = Decoded::<Envelope<u32>>::default();
        WithMetadata(Json).decode_block(&block, &mut output).unwrap();
        assert_eq!(output.records, [Envelope::new(1), Envelope::new(2)]);
        assert_eq!(output.bad_records[0].position, "in, line 3");
    }

    #[test]
    fn distinguishes_null_value_from_tombstone_when_serialized() {
        #[derive(Debug, PartialEq, Serialize, Deserialize)]
        struct Flattened {
            #[serde(flatten)]
            inner: Envelope<Value>,
        }
        for envelope in [Envelope::new(Value::Null), Envelope::new(7.into()), Envelope::tombstone("k")] {
            let expected = (envelope.clone(), Flattened { inner: envelope });
            let mut bytes = Vec::new();
            write_message_pack(&expected, &mut bytes).unwrap();
            assert_eq!(rmp_serde::from_slice::<(Envelope<Value>, Flattened)>(&bytes).unwrap(), expected);
        }
        assert_eq!(TracedSchema::of::<Envelope<Option<u8>>>().validate_as_value(), None);
    }
}
