//! The JSON Lines format.

use std::io::{self, Write};

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::text::{decode_lines, decode_utf8, format_excerpt_around};
use crate::io::{Block, Decode, Decoded, Encode};
use crate::serialization::SerializationFormat;

/// One JSON value on each line or in each message, for any type that implements serde's traits. Blank lines are
/// skipped. Writing NaN or infinity fails.
///
/// ```
/// # use stream_job::prelude::*;
/// fn filter_large_orders(job: &Job, input: &Input, output: &Output) {
///     job.source::<(Text, u64)>("orders", input, Json)
///         .filter(|(_, cents)| *cents > 10_000)
///         .sink("large", output, Json);
/// }
/// ```
#[derive(Debug, Clone, Copy, Default)]
pub struct Json;

impl<T: DeserializeOwned> Decode<T> for Json {
    fn decode(&self, bytes: &[u8]) -> Result<T, String> {
        serde_json::from_str(decode_utf8(bytes)?)
            .map_err(|error| format_depth_error(&error).unwrap_or_else(|| error.to_string()))
    }

    fn decode_block(&self, block: &Block, output: &mut Decoded<T>) -> Result<(), String> {
        let is_blank = |line: &[u8]| line.iter().all(u8::is_ascii_whitespace);
        decode_lines(block, output, is_blank, |line| {
            serde_json::from_str(line).map_err(|error| format_line_error(line, &error))
        });
        Ok(())
    }
}

/// Returns an error message if `error` reports that the input exceeds serde_json's recursion limit.
#[cold]
fn format_depth_error(error: &serde_json::Error) -> Option<String> {
    error.to_string().starts_with("recursion limit exceeded").then(|| {
        format!(
            "the JSON nesting depth exceeds the limit of 127 levels at column {}; flatten the value, or remove the \
             nested field from the record type",
            error.column()
        )
    })
}

/// Formats the `error` from parsing `line`, with an excerpt of the line and a hint for common causes.
#[cold]
fn format_line_error(line: &str, error: &serde_json::Error) -> String {
    if let Some(message) = format_depth_error(error) {
        return message;
    }
    // serde_json parses each line separately, so its line number is always 1.
    let message = error.to_string().replace(" at line 1 column ", " at column ");
    let excerpt = format_excerpt_around(line, error.column());
    let line = line.trim();
    let hint = if line == "[" || line.starts_with("[{") {
        "; JSON Lines has one record on each line, and `jq -c '.[]'` converts an array to that format"
    } else if error.is_eof() {
        "; each record must be on a single line, and `jq -c .` converts indented JSON to that format"
    } else if error.is_syntax() {
        "; each line must contain exactly one JSON value"
    } else {
        ""
    };
    format!("{message} of {excerpt}{hint}")
}

impl<T: Serialize> Encode<T> for Json {
    fn encode(&self, record: &T, output: &mut Vec<u8>) -> Result<(), String> {
        let mut has_null = false;
        let formatter = NullDetectingFormatter { has_null: &mut has_null };
        let mut serializer = serde_json::Serializer::with_formatter(output, formatter);
        record.serialize(&mut serializer).map_err(|error| error.to_string())?;
        // serde_json writes NaN and infinity as `null`, so only a record with a `null` needs the slower check.
        if has_null { SerializationFormat::Json.check_round_trip(record) } else { Ok(()) }
    }

    fn extension(&self) -> &str {
        "jsonl"
    }
}

/// Writes compact JSON, and sets `has_null` when it writes a `null`.
struct NullDetectingFormatter<'a> {
    has_null: &'a mut bool,
}

impl serde_json::ser::Formatter for NullDetectingFormatter<'_> {
    #[inline]
    fn write_null<W: Write + ?Sized>(&mut self, writer: &mut W) -> io::Result<()> {
        *self.has_null = true;
        writer.write_all(b"null")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn skips_blank_lines_and_reports_positions_of_bad_records() {
        let input = "[1,0.1]\r\n  \n[2,\n[\"3\",1]\n[4,2.2250738585072011e-308]";
        let block = Block { file: "a".into(), line: 1, bytes: input.into(), ..Block::default() };
        let mut output = Decoded::<(u8, f64)>::default();
        Json.decode_block(&block, &mut output).unwrap();
        assert_eq!(output.records, [(1, 0.1), (4, "2.2250738585072011e-308".parse().unwrap())]);
        let positions: Vec<_> = output.bad_records.iter().map(|bad_record| &bad_record.position).collect();
        assert_eq!(positions, ["a, line 3", "a, line 4"]);
        assert!(output.bad_records[0].cause.contains("must be on a single line"));
        assert!(output.bad_records[1].cause.contains("expected u8 at column 4"));
    }

    #[test]
    fn quotes_input_around_error_column() {
        let padding = "é".repeat(100);
        let line = format!(r#"["{padding}","wrong","{padding}"]"#);
        let message = format_line_error(&line, &serde_json::from_str::<(String, u8, String)>(&line).unwrap_err());
        let excerpt = message.split_once(" of ").unwrap().1;
        assert!(excerpt.starts_with("...\"é") && excerpt.contains("wrong") && excerpt.ends_with("é\"..."), "{message}");
    }

    #[test]
    fn rejects_non_finite_floats_instead_of_writing_null() {
        #[derive(Serialize)]
        struct Row {
            mean: Option<f32>,
        }
        let mut output = Vec::new();
        Json.encode(&(Row { mean: None }, Some(()), 0.5), &mut output).unwrap();
        assert_eq!(output, br#"[{"mean":null},null,0.5]"#);
        for number in [f32::NAN, f32::INFINITY, f32::NEG_INFINITY] {
            let error = Json.encode(&[Row { mean: Some(number) }], &mut output).unwrap_err();
            assert!(error.starts_with("the field `mean` is NaN or infinite"), "{error}");
            assert!(Json.encode(&f64::from(number), &mut output).is_err());
        }
    }
}
