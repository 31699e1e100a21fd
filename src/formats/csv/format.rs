//! The options of [`Csv`](struct@Csv), and its implementations of [`Decode`] and [`Encode`].

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::header::{Header, ReaderOptions};
use super::parser::{DEFAULT_SEPARATOR, RowParser};
use super::record_kind::RecordKind;
use super::row_deserializer::{check_required_columns, deserialize_by_name, deserialize_by_position};
use super::serializer::{write_header, write_row};
use crate::formats::text::decode_utf8;
use crate::io::{Block, Decode, Decoded, Encode, Framing};

/// Comma-separated values, for tuples and structs that implement serde's traits.
///
/// A struct is read by the column names in the file's header row, and a tuple is read by position. The output has no
/// header row. The constant [`Csv`](const@Csv) has these defaults, and the methods change them.
///
/// ```
/// use stream_job::connectors::Csv;
///
/// let format = Csv.separator(';').with_header();
/// ```
#[derive(Debug, Clone, Copy)]
pub struct Csv {
    separator: Option<u8>,
    has_header: Option<bool>,
    column_names: Option<&'static [&'static str]>,
}

/// The [`Csv`](struct@Csv) format with its default options.
#[allow(non_upper_case_globals)]
pub const Csv: Csv = Csv { separator: None, has_header: None, column_names: None };

impl Csv {
    /// Sets the character that separates values. By default, the separator of an input file is detected from its header
    /// row; the output, and input without a header row, use commas.
    ///
    /// # Panics
    /// Panics if `separator` is not ASCII, or is a quotation mark or a line break.
    #[must_use]
    #[doc(alias = "delimiter")]
    pub const fn separator(self, separator: char) -> Self {
        assert!(
            separator.is_ascii() && !matches!(separator, '"' | '\r' | '\n'),
            "a CSV separator must be an ASCII character other than a quotation mark or a line break"
        );
        Self { separator: Some(separator as u8), ..self }
    }

    /// Starts each output file with a header row of the struct's field names. When reading tuples, skips the first row.
    #[must_use]
    pub const fn with_header(self) -> Self {
        Self { has_header: Some(true), ..self }
    }

    /// Starts each output file with a header row of `names`. Use it for tuples, which have no field names. For input,
    /// it is equivalent to [`with_header`](Self::with_header).
    #[must_use]
    pub const fn with_columns(self, names: &'static [&'static str]) -> Self {
        Self { column_names: Some(names), ..self.with_header() }
    }

    /// Reads files that have no header row. The values fill a struct's fields in declaration order.
    #[must_use]
    pub const fn without_header(self) -> Self {
        Self { has_header: Some(false), column_names: None, ..self }
    }

    fn separator_or_default(&self) -> u8 {
        self.separator.unwrap_or(DEFAULT_SEPARATOR)
    }

    fn create_reader_options<T: DeserializeOwned>(&self) -> ReaderOptions {
        let record_kind = RecordKind::of::<T>();
        let has_header = self.has_header.unwrap_or(record_kind != RecordKind::Positional);
        ReaderOptions { separator: self.separator, has_header, record_kind }
    }
}

impl<T: DeserializeOwned> Decode<T> for Csv {
    fn decode(&self, bytes: &[u8]) -> Result<T, String> {
        let mut parser = RowParser::new(bytes, self.separator_or_default());
        let row = parser.next_row().ok_or("the record is empty")?;
        let mut values = Vec::new();
        parser.extract_values(&row, decode_utf8(&bytes[row.range.clone()])?, &mut values)?;
        if parser.next_row().is_some() {
            return Err("the record has more than one row".to_owned());
        }
        deserialize_by_position(&values)
    }

    fn decode_block(&self, block: &Block, output: &mut Decoded<T>) -> Result<(), String> {
        let options = self.create_reader_options::<T>();
        let Header { separator, column_names } = options.parse_header(&block.header)?;
        // Validating the entire block is faster. Rows are validated individually only if that fails.
        let validated_block = simdutf8::basic::from_utf8(&block.bytes).ok();
        let mut parser = RowParser::new(&block.bytes, separator);
        let mut values = Vec::new();
        while let Some(row) = parser.next_row() {
            let bytes = &block.bytes[row.range.clone()];
            let result = validated_block
                .map_or_else(|| decode_utf8(bytes), |validated| Ok(&validated[row.range.clone()]))
                .and_then(|row_text| parser.extract_values(&row, row_text, &mut values))
                .and_then(|()| match &column_names {
                    Some(column_names) => deserialize_by_name(column_names, &values),
                    None => deserialize_by_position(&values),
                });
            if result.is_err()
                && let Some(column_names) = &column_names
            {
                check_required_columns::<T>(column_names, &values, options.record_kind)?;
            }
            output.add(result, bytes, || block.position(block.line + parser.count_lines_before(&row)));
        }
        Ok(())
    }

    fn framing(&self) -> Box<dyn Framing> {
        Box::new(self.create_reader_options::<T>())
    }
}

impl<T: Serialize> Encode<T> for Csv {
    #[inline]
    fn encode(&self, record: &T, output: &mut Vec<u8>) -> Result<(), String> {
        write_row(record, self.separator_or_default(), output)
    }

    #[inline]
    fn header(&self, record: &T, output: &mut Vec<u8>) -> Result<(), String> {
        match self.has_header {
            Some(true) => write_header(record, self.column_names, self.separator_or_default(), output),
            _ => Ok(()),
        }
    }

    fn extension(&self) -> &str {
        if self.separator == Some(b'\t') { "tsv" } else { "csv" }
    }
}
