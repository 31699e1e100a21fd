//! Parses a file's header row, detects its separator, and maps its columns to the fields of the record type.

use std::borrow::Cow;
use std::collections::HashSet;

use super::parser::{DEFAULT_SEPARATOR, RowParser, SyntaxError, find_complete_rows_length};
use super::record_kind::RecordKind;
use crate::formats::text::{decode_utf8, format_excerpt};
use crate::io::{Framing, line_ranges};

/// The separators that can be detected from a header row, in descending order of priority.
pub(super) const DETECTABLE_SEPARATORS: [u8; 4] = *b",;\t|";

/// The size of a header is limited because every block of a file includes a copy of it.
const MAX_HEADER_BYTES: usize = 4 << 20;

/// The options for reading files into one record type.
pub(super) struct ReaderOptions {
    /// The configured separator, or `None` to detect it.
    pub separator: Option<u8>,
    pub has_header: bool,
    pub record_kind: RecordKind,
}

/// The parsed header of a file.
pub(super) struct Header {
    pub separator: u8,
    /// The name of each column, replaced with the name of its matching field if there is one. It is `None` if rows are
    /// read by position.
    pub column_names: Option<Vec<String>>,
}

/// The first row of a file, as split by `separator`.
struct FirstRow {
    separator: u8,
    values: Vec<String>,
    /// The offset after the row's line terminator, or `None` if the terminator is missing or incomplete.
    end_offset: Option<usize>,
    has_too_many_values: bool,
}

impl ReaderOptions {
    /// Parses and validates `header`, the prefix of a file that [`Framing::header_length`] selected.
    pub fn parse_header(&self, header: &[u8]) -> Result<Header, String> {
        if header.len() > MAX_HEADER_BYTES {
            return Err(format!(
                "the header row exceeds the limit of {} MiB; shorten it, or close an unclosed quotation mark",
                MAX_HEADER_BYTES >> 20
            ));
        }
        decode_utf8(header).map_err(|message| format!("in the header row, {message}"))?;
        let Some(FirstRow { separator, values, has_too_many_values, .. }) = self.parse_first_row(header) else {
            return Ok(Header { separator: self.separator_or_default(), column_names: None });
        };
        if has_too_many_values {
            return Err(format!("cannot parse the header row: {}", SyntaxError::TooManyValues.message()));
        }
        if header.contains(&b'"') && find_complete_rows_length(&[header, b"\n"].concat(), separator) <= header.len() {
            return Err("a quotation mark in the header row is never closed; close it or remove it".to_owned());
        }
        if self.record_kind.is_struct() && values.iter().all(|name| self.find_matching_field(name).is_none()) {
            return Err(format!(
                "the first row, {}, contains none of the expected columns `{}`; remove any title above the header \
                 row, or use `Csv.without_header()` if there is no header row",
                format_excerpt(&values.join(&char::from(separator).to_string())),
                self.record_kind.field_names().join("`, `"),
            ));
        }
        let column_names = self.map_columns_to_fields(&values);
        self.check_no_duplicate_columns(&column_names)?;
        Ok(Header { separator, column_names: (self.record_kind != RecordKind::Positional).then_some(column_names) })
    }

    fn separator_or_default(&self) -> u8 {
        self.separator.unwrap_or(DEFAULT_SEPARATOR)
    }

    /// Parses the first non-blank row of `file_prefix`.
    ///
    /// If no separator is declared or configured, this tries each of [`DETECTABLE_SEPARATORS`]. It prefers the one that
    /// matches the most fields, then one that yields valid syntax, and then the one that yields the most values.
    fn parse_first_row(&self, file_prefix: &[u8]) -> Option<FirstRow> {
        let (directive_length, declared_separator) = parse_separator_directive(file_prefix);
        let bytes = &file_prefix[directive_length..];
        let explicit_separator = declared_separator.or(self.separator);
        let candidates =
            if explicit_separator.is_some() { explicit_separator.as_slice() } else { &DETECTABLE_SEPARATORS };
        let parse_and_score = |&separator: &u8| {
            let mut parser = RowParser::new(bytes, separator);
            let row = parser.next_row()?;
            let mut values = Vec::new();
            let is_valid = decode_utf8(&bytes[row.range.clone()])
                .and_then(|row_text| parser.extract_values(&row, row_text, &mut values))
                .is_ok();
            let values: Vec<String> = values.into_iter().map(Cow::into_owned).collect();
            let matching_field_count = values.iter().filter(|name| self.find_matching_field(name).is_some()).count();
            let end_offset = row.is_terminated.then(|| directive_length + parser.offset());
            let has_too_many_values = row.error == Some(SyntaxError::TooManyValues);
            let score = (matching_field_count, is_valid || has_too_many_values, values.len());
            Some((score, FirstRow { separator, values, end_offset, has_too_many_values }))
        };
        // `max_by_key` returns the last maximum, so reversing makes the first candidate win a tie.
        candidates.iter().rev().filter_map(parse_and_score).max_by_key(|(score, _)| *score).map(|(_, row)| row)
    }

    /// Returns the field whose name equals `column_name`, or else one whose normalized name does.
    fn find_matching_field(&self, column_name: &str) -> Option<&'static str> {
        let field_names = || self.record_kind.field_names().iter().copied();
        field_names()
            .find(|field| *field == column_name)
            .or_else(|| field_names().find(|field| is_equal_after_normalization(field, column_name)))
    }

    /// Replaces each of `column_names` with the name of its matching field, unless another column has exactly that
    /// name.
    fn map_columns_to_fields(&self, column_names: &[String]) -> Vec<String> {
        let exact_names: HashSet<&str> = column_names.iter().map(String::as_str).collect();
        let map_column = |name: &String| {
            self.find_matching_field(name).filter(|field| !exact_names.contains(field)).unwrap_or(name).to_owned()
        };
        column_names.iter().map(map_column).collect()
    }

    /// Fails if two columns that the record type reads have the same name.
    fn check_no_duplicate_columns(&self, column_names: &[String]) -> Result<(), String> {
        let mut unique_names = HashSet::new();
        for name in column_names.iter().map(String::as_str) {
            let is_read = self.record_kind == RecordKind::Map || self.record_kind.field_names().contains(&name);
            if is_read && !name.is_empty() && !unique_names.insert(name) {
                return Err(format!("the header row has two columns named {}; rename one", format_excerpt(name)));
            }
        }
        Ok(())
    }
}

impl Framing for ReaderOptions {
    fn header_length(&self, file_prefix: &[u8]) -> Option<usize> {
        if self.has_header { self.parse_first_row(file_prefix)?.end_offset } else { Some(0) }
    }

    fn whole_records(&self, header: &[u8], bytes: &[u8]) -> usize {
        let separator = self.parse_first_row(header).map_or(self.separator_or_default(), |row| row.separator);
        find_complete_rows_length(bytes, separator)
    }
}

/// Parses a first line such as `sep=;`, with which Excel declares the separator. Returns the length of that line and
/// the separator, or `(0, None)` if there is no such line.
fn parse_separator_directive(file_prefix: &[u8]) -> (usize, Option<u8>) {
    match line_ranges(file_prefix).next().map(|range| &file_prefix[range]) {
        Some(line @ [b's', b'e', b'p', b'=', separator]) if separator.is_ascii() && *separator != b'"' => {
            (line.len(), Some(*separator))
        }
        _ => (0, None),
    }
}

/// Returns whether two names are equal if letter case, whitespace, `_` and `-` are ignored.
pub(super) fn is_equal_after_normalization(left: &str, right: &str) -> bool {
    fn normalize_name(name: &str) -> impl Iterator<Item = char> {
        name.chars().filter(|c| !c.is_whitespace() && !matches!(c, '_' | '-')).flat_map(char::to_lowercase)
    }
    normalize_name(left).eq(normalize_name(right))
}
