//! Parses the two formats of Flink's configuration file into dotted keys.

use std::collections::BTreeSet;

use saphyr_parser::{Event, Parser, ScalarStyle};

use super::nesting::{MAX_KEY_BYTES, MAX_NESTING_DEPTH, nesting_error};
use super::parsed_file::ParsedFile;
use crate::error::ConfigError;
use crate::value::BadValue;

/// Returns whether a key without a value is followed by an indented line, which the legacy format does not allow.
pub(crate) fn has_nested_keys(contents: &str) -> bool {
    let lines: Vec<&str> = contents.lines().map(strip_comment).filter(|line| !line.is_empty()).collect();
    let indentation = |line: &str| line.len() - line.trim_start().len();
    lines.array_windows().any(|[line, next_line]| line.ends_with(':') && indentation(next_line) > indentation(line))
}

fn strip_comment(line: &str) -> &str {
    line.split('#').next().unwrap_or(line).trim_end()
}

/// Parses the legacy format of `flink-conf.yaml`, which has one `key: value` on each line.
///
/// Like Flink, it skips malformed lines. Returns their line numbers.
pub(crate) fn parse_legacy_yaml(contents: &str, file: &mut ParsedFile) -> Vec<usize> {
    let mut skipped_line_numbers = Vec::new();
    for (line_number, line) in (1..).zip(contents.replace("\r\n", "\n").split(['\n', '\r'])) {
        let line = strip_comment(line).trim_start();
        match line.split_once(": ").or_else(|| line.split_once(":\t")) {
            Some((key, value)) => {
                file.add_entry(line_number, strip_quotes(key).to_owned(), strip_quotes(value).to_owned());
            }
            None if matches!(line, "" | "---" | "...") => {}
            None => skipped_line_numbers.push(line_number),
        }
    }
    skipped_line_numbers
}

fn strip_quotes(input: &str) -> &str {
    let input = input.trim();
    ['"', '\''].iter().find_map(|&quote| input.strip_prefix(quote)?.strip_suffix(quote)).unwrap_or(input)
}

/// A YAML mapping whose end has not been parsed yet.
struct OpenMapping {
    /// The mapping's full key followed by a dot, or empty for the root.
    key_prefix: String,
    /// The full key and line number of the entry whose value is parsed next.
    pending_key: Option<(String, usize)>,
}

/// Parses the standard YAML of `config.yaml`, flat or nested. A sequence becomes Flink's list syntax, `a;b`.
pub(crate) fn parse_standard_yaml(contents: &str, file: &mut ParsedFile) {
    let mut mappings: Vec<OpenMapping> = Vec::new();
    let mut defined_keys: BTreeSet<String> = BTreeSet::new();
    // The scalars of the current sequence, and the nesting depth in it. The depth is 0 outside a sequence.
    let mut sequence_items: Vec<String> = Vec::new();
    let mut sequence_depth = 0;

    for event in Parser::new_from_str(contents) {
        let (event, line_number) = match event {
            Ok((event, span)) => (event, span.start.line()),
            Err(yaml_error) => {
                let error = BadValue::new(format_args!("invalid YAML: {}", yaml_error.info()));
                file.add_error(yaml_error.marker().line(), error.help("write `key: value`, and indent with spaces"));
                return;
            }
        };
        // A complete key or value. Events that do not complete one continue the loop.
        let scalar = match event {
            Event::MappingStart(..) if sequence_depth == 0 => {
                let parent_key = mappings.last_mut().and_then(|mapping| mapping.pending_key.take());
                let key_prefix = parent_key.map(|(key, _)| key + ".").unwrap_or_default();
                if mappings.len() == MAX_NESTING_DEPTH || key_prefix.len() > MAX_KEY_BYTES {
                    file.add_error(line_number, nesting_error());
                    return;
                }
                mappings.push(OpenMapping { key_prefix, pending_key: None });
                continue;
            }
            Event::SequenceStart(..) | Event::MappingStart(..) => {
                sequence_depth += 1;
                if mappings.len() + sequence_depth > MAX_NESTING_DEPTH {
                    file.add_error(line_number, nesting_error());
                    return;
                }
                continue;
            }
            Event::SequenceEnd | Event::MappingEnd if sequence_depth > 0 => {
                sequence_depth -= 1;
                if sequence_depth > 0 {
                    continue;
                }
                std::mem::take(&mut sequence_items).join(";")
            }
            Event::MappingEnd => {
                mappings.pop();
                continue;
            }
            Event::Scalar(item, ..) if sequence_depth > 0 => {
                sequence_items.push(item.into_owned());
                continue;
            }
            Event::Scalar(scalar, ScalarStyle::Plain, ..) if matches!(&*scalar, "~" | "null") => String::new(),
            Event::Scalar(scalar, ..) => scalar.into_owned(),
            Event::Alias(_) => {
                let error = BadValue::new("YAML aliases are not supported");
                file.add_error(line_number, error.help("write the value itself"));
                return;
            }
            _ => continue,
        };

        let Some(mapping) = mappings.last_mut() else {
            if !scalar.is_empty() {
                let error = BadValue::new("the file has no keys");
                file.add_error(line_number, error.help("write `key: value`, with a space after the colon"));
            }
            continue;
        };
        let Some((key, key_line_number)) = mapping.pending_key.take() else {
            mapping.pending_key = Some((format!("{}{scalar}", mapping.key_prefix), line_number));
            continue;
        };
        if defined_keys.insert(key.clone()) {
            file.add_entry(key_line_number, key, scalar);
        } else {
            file.errors.push(ConfigError::duplicate_setting(&key, Some(&file.origin_at(key_line_number))));
        }
    }
}
