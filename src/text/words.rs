//! Splits a string into words, 64 bytes at a time.
//!
//! A loop over single characters mispredicts a branch for nearly every word. This module instead converts each chunk
//! to a bit mask of word boundaries, and extracts a word with three loads and a mask.

use super::inline::{InlineString, MAX_INLINE_BYTES};
use super::string::{Repr, Text};

/// The size of a chunk, so that a `u64` has one bit for each byte.
const CHUNK_BYTES: usize = 64;
const PADDED_CHUNK_BYTES: usize = 1 + CHUNK_BYTES + MAX_INLINE_BYTES;

impl Text {
    /// Returns the non-empty substrings that are separated by ASCII whitespace or by a byte of `extra_separators`.
    ///
    /// It is several times faster than [`str::split`] followed by `Text::from`.
    ///
    /// ```
    /// use stream_job::Text;
    ///
    /// let line = Text::from("to be, or  not;");
    /// assert_eq!(line.words(b",;").collect::<Vec<_>>(), ["to", "be", "or", "not"]);
    /// assert_eq!(line.words(b"").count(), 4);
    /// ```
    ///
    /// # Panics
    ///
    /// Panics if a separator is not ASCII.
    #[inline]
    pub fn words<const N: usize>(&self, extra_separators: &[u8; N]) -> impl Iterator<Item = Self> {
        assert!(extra_separators.is_ascii(), "the separators of `Text::words` must be ASCII; for others use `split`");
        Words {
            remaining: self,
            chunk: "",
            extra_separators: *extra_separators,
            padded_chunk: [0; PADDED_CHUNK_BYTES],
            boundaries: 0,
        }
    }
}

struct Words<'a, const N: usize> {
    /// The input after the last word that ends in the current chunk.
    remaining: &'a str,
    /// The input from the start of the current chunk on.
    chunk: &'a str,
    extra_separators: [u8; N],
    /// A copy of the current chunk from index 1 on, padded so that a 24-byte load can start at any of its bytes.
    padded_chunk: [u8; PADDED_CHUNK_BYTES],
    /// One bit at the start offset and one at the end offset of each word of the chunk that has not been returned.
    boundaries: u64,
}

impl<const N: usize> Words<'_, N> {
    #[inline(always)]
    fn is_separator(&self, byte: u8) -> bool {
        // `|` does not short-circuit, so the compiler can vectorize the comparison.
        let separators = b" \t\n\x0c\r".iter().chain(&self.extra_separators);
        separators.fold(false, |is_match, separator| is_match | (byte == *separator))
    }

    /// Computes the word boundaries of the next chunk. If one word fills the whole chunk, returns that word instead.
    #[inline(always)]
    fn scan_next_chunk(&mut self) -> Option<Text> {
        let length = self.remaining.len().min(CHUNK_BYTES);
        self.padded_chunk[1..=CHUNK_BYTES].fill(b' ');
        self.padded_chunk[1..=length].copy_from_slice(&self.remaining.as_bytes()[..length]);
        let word_flags: [u8; CHUNK_BYTES] =
            std::array::from_fn(|index| u8::from(!self.is_separator(self.padded_chunk[1 + index])));
        // The multiplication collects the lowest bit of each of the eight bytes in the top byte.
        let pack_flags = |flags: &[u8; 8]| u64::from_le_bytes(*flags).wrapping_mul(0x0102_0408_1020_4080) >> 56;
        let word_mask = word_flags.as_chunks().0.iter().rev().fold(0, |mask, flags| mask << 8 | pack_flags(flags));
        // A word that reaches the end of the chunk may continue, so the next chunk starts with that word.
        let complete_length = CHUNK_BYTES - word_mask.leading_ones() as usize;
        self.chunk = self.remaining;
        if complete_length == 0 {
            let end = self.remaining.bytes().position(|byte| self.is_separator(byte)).unwrap_or(self.remaining.len());
            self.remaining = &self.remaining[end..];
            return Some(self.chunk[..end].into());
        }
        self.remaining = &self.remaining[complete_length.min(length)..];
        self.boundaries = (word_mask ^ (word_mask << 1)) & (u64::MAX >> (CHUNK_BYTES - complete_length));
        None
    }

    /// Removes the lowest boundary, and returns its offset in the chunk.
    #[inline(always)]
    fn take_boundary(&mut self) -> usize {
        let offset = self.boundaries.trailing_zeros() as usize % CHUNK_BYTES;
        self.boundaries &= self.boundaries.wrapping_sub(1);
        offset
    }
}

impl<const N: usize> Iterator for Words<'_, N> {
    type Item = Text;

    #[inline(always)]
    fn next(&mut self) -> Option<Text> {
        while self.boundaries == 0 {
            if self.remaining.is_empty() {
                return None;
            }
            if let Some(long_word) = self.scan_next_chunk() {
                return Some(long_word);
            }
        }
        let start = self.take_boundary();
        let end = self.take_boundary();
        Some(match self.padded_chunk[start..].first_chunk().filter(|_| end - start <= MAX_INLINE_BYTES) {
            Some(window) => Text(Repr::Inline(InlineString::from_window(window, end - start))),
            None => Text(Repr::Shared(self.chunk[start..end].into())),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn matches_str_split_on_random_input() {
        let letters = ['a', 'b', '\0', '\x0b', 'é', '应'];
        let separators = [' ', ',', '\t', '\n', '\x0c', '\r'];
        let mut random = fastrand::Rng::with_seed(1);
        for iteration in 0..20_000 {
            let mean_word_length = [2, 8, 24, 100][iteration % 4];
            let generate_character = |_| {
                let alphabet = if random.usize(..mean_word_length) == 0 { separators } else { letters };
                alphabet[random.usize(..6)]
            };
            let line: String = (0..iteration % 211).map(generate_character).collect();
            let expected = line.split(separators).filter(|word| !word.is_empty()).map(Text::from);
            assert_eq!(Text::from(&*line).words(b",").collect::<Vec<_>>(), expected.collect::<Vec<_>>(), "{line:?}");
        }
    }

    #[test]
    #[should_panic = "must be ASCII"]
    fn rejects_non_ascii_separator() {
        Text::from("é").words(b"\xc3").count();
    }
}
