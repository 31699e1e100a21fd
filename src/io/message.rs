//! A borrowed message of a queue such as Kafka.

/// A message that was read from a topic.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[doc(alias = "ConsumerRecord")]
pub struct Message<'a> {
    /// The name of the topic.
    pub topic: &'a str,
    /// The index of the partition.
    pub partition: i32,
    /// The offset of the message in its partition.
    pub offset: i64,
    /// The key, if the message has one.
    pub key: Option<&'a [u8]>,
    /// The value, or `None` for a tombstone.
    pub payload: Option<&'a [u8]>,
    /// The timestamp in milliseconds since the Unix epoch.
    pub timestamp: Option<i64>,
    /// The headers. They are empty unless [`Decode::reads_headers`](super::Decode::reads_headers) returns `true`.
    pub headers: Headers<'a>,
}

/// An iterator over the name and value of each header of a message. Names may repeat.
// The field holds the headers as `frame` encodes them, and that module implements `Iterator`.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Headers<'a>(pub(crate) &'a [u8]);

impl Headers<'_> {
    /// Returns whether no headers remain.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}
