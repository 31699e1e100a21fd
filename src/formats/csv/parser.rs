//! Splits CSV bytes into rows and values.
//!
//! The `csv` crate is not used because it would silently misread some files: it treats an unclosed quotation mark, or
//! one that follows a space, as data, and it cannot trim unquoted values without also trimming quoted ones.

use std::borrow::Cow;
use std::ops::Range;

use memchr::{memchr, memchr3};

use crate::io::{Framing, LineFraming, count_lines};

pub(super) const DEFAULT_SEPARATOR: u8 = b',';

/// The maximum number of values in a row, which is four times the column limit of a spreadsheet. Without a limit, a row
/// that consists of separators would use fifty times its size in memory.
const MAX_CELL_COUNT: usize = 65_536;

/// The reason why a row is malformed.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum SyntaxError {
    TooManyValues,
    UnclosedQuote,
    TextAfterClosingQuote,
}

impl SyntaxError {
    pub fn message(self) -> &'static str {
        match self {
            Self::TooManyValues => "the row exceeds the limit of 65,536 values; check its separator and line endings",
            Self::UnclosedQuote => "a quotation mark opens a value and is never closed; close it or remove it",
            Self::TextAfterClosingQuote => {
                "text follows a quoted value; escape a quotation mark inside a value by doubling it"
            }
        }
    }
}

/// One row of the input.
pub(super) struct Row {
    /// The byte range of the row, without its line terminator.
    pub range: Range<usize>,
    /// Whether the row has a complete line terminator. A CR at the end of the input may be the first byte of a CRLF.
    pub is_terminated: bool,
    pub error: Option<SyntaxError>,
}

/// The location of one value in the input.
struct Cell {
    /// The byte range of the value, without the enclosing quotation marks or padding.
    range: Range<usize>,
    is_quoted: bool,
}

/// Parses the rows of a byte slice in sequence.
pub(super) struct RowParser<'a> {
    bytes: &'a [u8],
    separator: u8,
    offset: usize,
    /// The cells of the most recently parsed row.
    cells: Vec<Cell>,
    /// The offset up to which [`count_lines_before`](Self::count_lines_before) has counted.
    counted_offset: usize,
    /// The number of lines before `counted_offset`.
    counted_line_count: u64,
}

impl<'a> RowParser<'a> {
    pub fn new(bytes: &'a [u8], separator: u8) -> Self {
        Self { bytes, separator, offset: 0, cells: Vec::new(), counted_offset: 0, counted_line_count: 0 }
    }

    /// Returns the offset at which the next row starts.
    pub fn offset(&self) -> usize {
        self.offset
    }

    /// Parses the next row, and skips rows that contain only padding and separators.
    pub fn next_row(&mut self) -> Option<Row> {
        while self.offset < self.bytes.len() {
            let row = self.parse_row();
            // Spreadsheets that quote every value write a blank row as `"","",""`. A row in which only the first value
            // is quoted is not blank: the serializer writes a record of empty values that way.
            let is_blank = self.cells.iter().all(|cell| cell.range.is_empty())
                && (!self.cells[0].is_quoted || self.cells.get(1).is_some_and(|cell| cell.is_quoted));
            if !is_blank || row.error.is_some() {
                return Some(row);
            }
        }
        None
    }

    fn parse_row(&mut self) -> Row {
        let bytes = self.bytes;
        let start = self.offset;
        let mut error = None;
        self.cells.clear();
        let end = loop {
            let cell_end = self.parse_cell(&mut error);
            if bytes.get(cell_end) != Some(&self.separator) {
                break cell_end;
            }
            self.offset = cell_end + 1;
            if self.cells.len() == MAX_CELL_COUNT {
                self.cells.pop();
                error = Some(SyntaxError::TooManyValues);
            }
        };
        let terminator_length = if bytes[end..].starts_with(b"\r\n") { 2 } else { 1 };
        self.offset = bytes.len().min(end + terminator_length);
        Row { range: start..end, is_terminated: !matches!(bytes[end..], [] | [b'\r']), error }
    }

    /// Appends the cell that starts at `self.offset` to `self.cells`, and sets `error` if it is malformed. Returns the
    /// offset of the separator or line terminator after the cell.
    fn parse_cell(&mut self, error: &mut Option<SyntaxError>) -> usize {
        let Self { bytes, separator, offset, .. } = *self;
        let find_cell_end =
            |from: usize| memchr3(separator, b'\n', b'\r', &bytes[from..]).map_or(bytes.len(), |index| from + index);
        let start = offset + bytes[offset..].iter().take_while(|byte| is_padding(**byte, separator)).count();
        if bytes.get(start) != Some(&b'"') {
            let end = find_cell_end(start);
            let range = start..start + trim_trailing_padding(&bytes[start..end], separator).len();
            self.cells.push(Cell { range, is_quoted: false });
            return end;
        }
        let closing_quote = find_closing_quote(bytes, start);
        self.cells.push(Cell { range: start + 1..closing_quote.unwrap_or(bytes.len()), is_quoted: true });
        let Some(closing_quote) = closing_quote else {
            *error = Some(SyntaxError::UnclosedQuote);
            return bytes.len();
        };
        let end = find_cell_end(closing_quote + 1);
        if !trim_trailing_padding(&bytes[closing_quote + 1..end], separator).is_empty() {
            *error = Some(SyntaxError::TextAfterClosingQuote);
        }
        end
    }

    /// Replaces `values` with the unescaped values of `row`, and then fails if the row is malformed. `row` must be the
    /// most recently parsed row, and `row_text` its bytes.
    pub fn extract_values<'t>(
        &self,
        row: &Row,
        row_text: &'t str,
        values: &mut Vec<Cow<'t, str>>,
    ) -> Result<(), String> {
        values.clear();
        values.extend(self.cells.iter().map(|cell| {
            let value = &row_text[cell.range.start - row.range.start..cell.range.end - row.range.start];
            if cell.is_quoted && value.contains('"') { value.replace("\"\"", "\"").into() } else { value.into() }
        }));
        row.error.map_or(Ok(()), |error| Err(error.message().to_owned()))
    }

    /// Counts the lines before `row`. The count is incremental, so rows must be passed in ascending order.
    pub fn count_lines_before(&mut self, row: &Row) -> u64 {
        self.counted_line_count += count_lines(&self.bytes[self.counted_offset..row.range.start]);
        self.counted_offset = row.range.start;
        self.counted_line_count
    }
}

/// Returns the length of the complete rows at the start of `bytes`.
///
/// A single worker runs this on all input, so it searches only for quotation marks and does not parse the cells.
pub(super) fn find_complete_rows_length(bytes: &[u8], separator: u8) -> usize {
    let mut offset = 0;
    let mut complete_length = 0;
    loop {
        let quote = memchr(b'"', &bytes[offset..]).map(|index| offset + index);
        let unquoted = &bytes[offset..quote.map_or(bytes.len(), |quote| quote + 1)];
        if let length @ 1.. = LineFraming.whole_records(&[], unquoted) {
            complete_length = offset + length;
        }
        let Some(quote) = quote else { return complete_length };
        let previous_byte = trim_trailing_padding(&bytes[..quote], separator).last();
        let is_opening_quote = previous_byte.is_none_or(|byte| [separator, b'\n', b'\r'].contains(byte));
        let last_quote = if is_opening_quote { find_closing_quote(bytes, quote) } else { Some(quote) };
        let Some(last_quote) = last_quote else { return complete_length };
        offset = last_quote + 1;
    }
}

/// Returns the offset of the quotation mark that closes the one at `opening_quote`. Doubled marks are skipped.
fn find_closing_quote(bytes: &[u8], opening_quote: usize) -> Option<usize> {
    let mut offset = opening_quote + 1;
    loop {
        offset += memchr(b'"', &bytes[offset..])?;
        if bytes.get(offset + 1) != Some(&b'"') {
            return Some(offset);
        }
        offset += 2;
    }
}

/// Returns whether `byte` is whitespace that is trimmed from the ends of an unquoted value.
#[inline]
pub(super) fn is_padding(byte: u8, separator: u8) -> bool {
    matches!(byte, b' ' | b'\t') && byte != separator
}

fn trim_trailing_padding(bytes: &[u8], separator: u8) -> &[u8] {
    &bytes[..bytes.iter().rposition(|byte| !is_padding(*byte, separator)).map_or(0, |index| index + 1)]
}
