//! The binary encoding of a [`Message`].
//!
//! A frame starts with a byte of flags that marks which fields are present. The timestamp follows as a little-endian
//! `i64`, and then the key, the payload and the headers, each with a length prefix. A header is a nested frame whose
//! key is the header's name.
//!
//! Checkpoints store unpublished messages in this encoding, so it must not change.

use super::message::{Headers, Message};

const TIMESTAMP_FLAG: u8 = 1;
const KEY_FLAG: u8 = 2;
const PAYLOAD_FLAG: u8 = 4;
const HEADERS_FLAG: u8 = 8;
/// A length below this value is encoded as one byte. Any other length is this byte followed by a little-endian `u32`.
const EXTENDED_LENGTH_TAG: u8 = u8::MAX;

/// Appends the frame of `message` to `output`. A frame does not include the topic, partition or offset.
#[inline]
pub(crate) fn write_message(message: &Message<'_>, output: &mut Vec<u8>) {
    let headers = (!message.headers.is_empty()).then_some(message.headers.0);
    let flag_if = |is_present: bool, flag: u8| if is_present { flag } else { 0 };
    output.push(
        flag_if(message.timestamp.is_some(), TIMESTAMP_FLAG)
            | flag_if(message.key.is_some(), KEY_FLAG)
            | flag_if(message.payload.is_some(), PAYLOAD_FLAG)
            | flag_if(headers.is_some(), HEADERS_FLAG),
    );
    if let Some(timestamp) = message.timestamp {
        output.extend_from_slice(&timestamp.to_le_bytes());
    }
    for field in [message.key, message.payload, headers].into_iter().flatten() {
        write_length_prefixed(field, output);
    }
}

/// Reads one frame and advances `input` past it. Returns `None` if `input` is empty or truncated.
#[inline]
pub(crate) fn read_message<'a>(input: &mut &'a [u8]) -> Option<Message<'a>> {
    let flags = *input.split_off_first()?;
    let timestamp = if flags & TIMESTAMP_FLAG == 0 { None } else { Some(read_i64(input)?) };
    let mut read_field = |flag: u8| if flags & flag == 0 { Some(None) } else { read_length_prefixed(input).map(Some) };
    let key = read_field(KEY_FLAG)?;
    let payload = read_field(PAYLOAD_FLAG)?;
    let headers = Headers(read_field(HEADERS_FLAG)?.unwrap_or_default());
    Some(Message { key, payload, timestamp, headers, ..Message::default() })
}

/// Appends one header to `output`, which holds the bytes of a [`Headers`].
pub(crate) fn write_header(name: &str, value: Option<&[u8]>, output: &mut Vec<u8>) {
    write_message(&Message { key: Some(name.as_bytes()), payload: value, ..Message::default() }, output);
}

impl<'a> Iterator for Headers<'a> {
    type Item = (&'a str, Option<&'a [u8]>);

    fn next(&mut self) -> Option<Self::Item> {
        let header = read_message(&mut self.0)?;
        Some((str::from_utf8(header.key?).ok()?, header.payload))
    }
}

#[inline]
pub(super) fn read_i64(input: &mut &[u8]) -> Option<i64> {
    read_array(input).map(i64::from_le_bytes)
}

#[inline]
fn write_length_prefixed(bytes: &[u8], output: &mut Vec<u8>) {
    match u8::try_from(bytes.len()) {
        Ok(length) if length < EXTENDED_LENGTH_TAG => output.push(length),
        _ => {
            output.push(EXTENDED_LENGTH_TAG);
            // The cast is lossless: Kafka's lengths have 31 bits, and the sink rejects a message that is too large.
            output.extend_from_slice(&(bytes.len() as u32).to_le_bytes());
        }
    }
    output.extend_from_slice(bytes);
}

#[inline]
fn read_length_prefixed<'a>(input: &mut &'a [u8]) -> Option<&'a [u8]> {
    let length = match *input.split_off_first()? {
        EXTENDED_LENGTH_TAG => u32::from_le_bytes(read_array(input)?) as usize,
        length => usize::from(length),
    };
    input.split_off(..length)
}

#[inline]
fn read_array<const N: usize>(input: &mut &[u8]) -> Option<[u8; N]> {
    input.split_off(..N)?.try_into().ok()
}
