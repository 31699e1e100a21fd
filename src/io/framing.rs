//! Record boundaries in a file.

use std::ops::Range;

use memchr::{memchr_iter, memchr2_iter, memrchr2};

/// Finds the record boundaries at which a file can be split into blocks, which the workers decode in parallel.
pub trait Framing: Send + Sync {
    /// Returns the length in bytes of the file's header, or `None` if the header does not end within `file_prefix`.
    fn header_length(&self, _file_prefix: &[u8]) -> Option<usize> {
        Some(0)
    }

    /// Returns the length in bytes of the complete records at the start of `bytes`, or 0 if the first record may be
    /// incomplete. `bytes` starts at a record boundary, and `header` is the file's header.
    #[doc(alias = "complete_records_length")]
    fn whole_records(&self, header: &[u8], bytes: &[u8]) -> usize;
}

/// The framing of formats that have one record on each line. The line terminator is LF, CRLF or CR.
#[derive(Debug, Clone, Copy, Default)]
pub struct LineFraming;

impl Framing for LineFraming {
    fn whole_records(&self, _header: &[u8], bytes: &[u8]) -> usize {
        // A trailing CR may be the first byte of a CRLF.
        memrchr2(b'\n', b'\r', bytes.strip_suffix(b"\r").unwrap_or(bytes)).map_or(0, |index| index + 1)
    }
}

/// Returns the byte range of each line of `bytes`, without its terminator.
#[inline]
pub(crate) fn line_ranges(bytes: &[u8]) -> impl Iterator<Item = Range<usize>> {
    let mut terminators = memchr2_iter(b'\n', b'\r', bytes);
    let mut start = 0;
    std::iter::from_fn(move || {
        // The comparison with `start` skips the LF of a CRLF. The last line needs no terminator.
        let end = terminators.find(|index| *index >= start).or((start < bytes.len()).then_some(bytes.len()))?;
        let range = start..end;
        start = end + if bytes[end..].starts_with(b"\r\n") { 2 } else { 1 };
        Some(range)
    })
}

/// Counts the line terminators in `bytes`.
pub(crate) fn count_lines(bytes: &[u8]) -> u64 {
    let bare_cr_count = memchr_iter(b'\r', bytes).filter(|index| bytes.get(index + 1) != Some(&b'\n')).count();
    (memchr_iter(b'\n', bytes).count() + bare_cr_count) as u64
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn treats_lf_crlf_and_cr_as_one_terminator_each() {
        let input = "a\nb\r\n\r\nc\r\rd";
        let lines: Vec<&str> = line_ranges(input.as_bytes()).map(|range| &input[range]).collect();
        assert_eq!(lines, ["a", "b", "", "c", "", "d"]);
        assert_eq!(count_lines(input.as_bytes()), 5);
        assert_eq!(line_ranges(b"a\r\n").count(), 1);
        assert_eq!(LineFraming.whole_records(b"", b"a\nb\r"), 2);
        assert_eq!(LineFraming.whole_records(b"", b"a\rb"), 2);
    }
}
