//! A buffer that holds many strings, for sending them to another worker.
//!
//! Each string is stored as its length and then its bytes. Lengths use only ASCII bytes, so that one UTF-8 validation
//! covers the whole buffer.

use serde::{Deserialize, Serialize};

use super::inline::{InlineString, MAX_INLINE_BYTES};
use super::string::{Repr, Text};

/// Replaces the length byte of a long string. The length follows in five bytes of seven bits, least significant first.
const LONG_STRING_MARKER: u8 = MAX_INLINE_BYTES as u8 + 1;
/// Replaces a string that equals the previous one.
const REPEAT_MARKER: u8 = LONG_STRING_MARKER + 1;
/// The assumed average size of a stored string, for reserving capacity.
const TYPICAL_STRING_BYTES: usize = 16;

/// A sequence of length-prefixed strings.
#[derive(Default, Serialize, Deserialize)]
#[serde(transparent)]
pub struct StringBuffer(#[serde(with = "serde_bytes")] Vec<u8>);

impl StringBuffer {
    /// Creates a buffer with capacity for about `string_count` strings.
    pub fn with_capacity(string_count: usize) -> Self {
        Self(Vec::with_capacity(string_count * TYPICAL_STRING_BYTES))
    }

    #[inline(always)]
    pub fn push_text(&mut self, text: &Text) {
        let Some(padded) = text.to_padded_bytes() else { return self.push_str(text) };
        // A fixed-length copy and a truncation are several times faster than a variable-length copy.
        let end = self.0.len() + 1 + usize::from(padded[0]);
        self.0.extend_from_slice(&padded);
        self.0.truncate(end);
    }

    #[inline]
    pub fn push_str(&mut self, string: &str) {
        if string.len() <= MAX_INLINE_BYTES {
            self.0.push(string.len() as u8);
        } else {
            let digit = |index: u32| ((string.len() as u64) >> (7 * index)) as u8 & 0x7f;
            self.0.extend_from_slice(&[LONG_STRING_MARKER, digit(0), digit(1), digit(2), digit(3), digit(4)]);
        }
        self.0.extend_from_slice(string.as_bytes());
    }

    /// Records that the next string equals the previous one.
    #[inline(always)]
    pub fn push_repeat_marker(&mut self) {
        self.0.push(REPEAT_MARKER);
    }

    /// Pads the buffer and returns a reader for it, or `None` if the buffer is not valid UTF-8.
    pub fn create_reader(&mut self) -> Option<StringBufferReader<'_>> {
        // The reader's fixed-length loads extend past the end of the last string.
        self.0.extend_from_slice(&[0; MAX_INLINE_BYTES]);
        simdutf8::basic::from_utf8(&self.0).ok().map(StringBufferReader)
    }
}

/// A cursor over a [`StringBuffer`]. Its methods return `None` if the buffer is exhausted or corrupt.
#[derive(Clone, Copy)]
pub struct StringBufferReader<'a>(&'a str);

impl<'a> StringBufferReader<'a> {
    /// Consumes a repeat marker if one is next, and returns whether it did.
    #[inline(always)]
    pub fn take_repeat_marker(&mut self) -> bool {
        let Some(remaining) = self.0.strip_prefix(REPEAT_MARKER as char) else { return false };
        self.0 = remaining;
        true
    }

    #[inline(always)]
    pub fn take_str(&mut self) -> Option<&'a str> {
        let (header_length, length) = match *self.0.as_bytes().first_chunk::<6>()? {
            [LONG_STRING_MARKER, digits @ ..] => {
                (6, digits.iter().rev().fold(0, |length, digit| length << 7 | usize::from(*digit)))
            }
            [length, ..] => (1, usize::from(length)),
        };
        let (string, remaining) = self.0.get(header_length..)?.split_at_checked(length)?;
        self.0 = remaining;
        Some(string)
    }

    #[inline(always)]
    pub fn take_text(&mut self) -> Option<Text> {
        let window = self.0.as_bytes().first_chunk()?;
        let string = self.take_str()?;
        Some(if window[0] < LONG_STRING_MARKER {
            Text(Repr::Inline(InlineString::from_window(window, string.len())))
        } else {
            string.into()
        })
    }
}
