//! The inline representation of a short string.

use std::num::NonZeroU64;

/// The maximum length of an inline string.
pub const MAX_INLINE_BYTES: usize = 23;

/// A string of at most [`MAX_INLINE_BYTES`] bytes.
///
/// Its 24 bytes in memory are the length plus one, the string, and zero padding. They are declared as three 64-bit
/// words so that copies and comparisons stay in registers.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct InlineString {
    head: NonZeroU64,
    middle: u64,
    tail: u64,
}

impl InlineString {
    /// Copies `bytes`, which must be a complete `str` of at most [`MAX_INLINE_BYTES`] bytes.
    ///
    /// The words are built from overlapping loads, which is several times faster than a variable-length copy.
    #[inline]
    pub fn new(bytes: &[u8]) -> Self {
        let length = bytes.len();
        let load_u64 = |offset: usize| load_word(bytes, offset);
        let load_u32 =
            |offset: usize| bytes[offset..].first_chunk().map_or(0, |chunk| u64::from(u32::from_le_bytes(*chunk)));
        let load_shifted_u8 = |offset: usize| u64::from(bytes[offset]) << (8 * offset);
        let (first, middle, tail) = match length {
            0 => (0, 0, 0),
            1..4 => (load_shifted_u8(0) | load_shifted_u8(length / 2) | load_shifted_u8(length - 1), 0, 0),
            4..8 => (load_u32(0) | load_u32(length - 4) << (8 * (length - 4)), 0, 0),
            8..16 => (load_u64(0), load_u64(length - 8) >> (8 * (15 - length)), 0),
            _ => (load_u64(0), load_u64(7), load_u64(length - 8) >> (8 * (MAX_INLINE_BYTES - length))),
        };
        let head = NonZeroU64::new((first << 8 | (length as u64 + 1)).to_le()).unwrap_or(NonZeroU64::MIN);
        Self { head, middle: middle.to_le(), tail: tail.to_le() }
    }

    /// Copies `window[1..=length]`, which must be a complete `str`, by loading all of `window` and masking the rest.
    #[inline(always)]
    pub fn from_window(window: &[u8; 24], length: usize) -> Self {
        /// From the offset `MAX_INLINE_BYTES - length` on, this has `length + 1` bytes of ones and then zeros.
        const MASKS: [[u8; 24]; 2] = [[0xff; 24], [0; 24]];
        let mask = &MASKS.as_flattened()[MAX_INLINE_BYTES - length..];
        let load_masked = |offset: usize| load_word(window, offset) & load_word(mask, offset);
        let head = NonZeroU64::new((load_masked(0) & !0xff | (length as u64 + 1)).to_le()).unwrap_or(NonZeroU64::MIN);
        Self { head, middle: load_masked(8).to_le(), tail: load_masked(16).to_le() }
    }

    #[inline]
    #[allow(unsafe_code)]
    pub fn as_str(&self) -> &str {
        let length = usize::from(self.head.get().to_ne_bytes()[0] - 1);
        // SAFETY: `InlineString` is 24 initialized bytes without padding. Its only constructors, `new` and
        // `from_window`, receive the bytes of a `str` of at most 23 bytes and store them right after the first byte.
        unsafe {
            let start = std::ptr::from_ref(self).cast::<u8>().add(1);
            std::str::from_utf8_unchecked(std::slice::from_raw_parts(start, length))
        }
    }

    /// Returns the length, the string, and zero padding.
    #[inline]
    pub fn to_padded_bytes(self) -> [u8; 24] {
        let mut bytes = [0; 24];
        bytes[..8].copy_from_slice(&(u64::from_le(self.head.get()) - 1).to_le_bytes());
        bytes[8..16].copy_from_slice(&self.middle.to_ne_bytes());
        bytes[16..].copy_from_slice(&self.tail.to_ne_bytes());
        bytes
    }
}

impl PartialEq for InlineString {
    /// Compares all three words without a branch.
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        (self.head.get() ^ other.head.get()) | (self.middle ^ other.middle) | (self.tail ^ other.tail) == 0
    }
}

/// Reads the little-endian `u64` at `offset`.
#[inline(always)]
fn load_word(bytes: &[u8], offset: usize) -> u64 {
    bytes[offset..].first_chunk().map_or(0, |chunk| u64::from_le_bytes(*chunk))
}
